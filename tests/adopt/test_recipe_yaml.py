"""recipe.yaml as the input of adopt, and as the result of a conversion. Both tools are real."""

import re
import shutil

import pytest
from adopt.adopting import adopted, contents
from handwritten.feedstock import edit, line_of, variant
from support import feedwright, write

from feedwright.comparison import diff
from feedwright.comparison.renderings import prove
from feedwright.errors import EditsError, InputError
from feedwright.events import silent
from feedwright.generation import generate
from feedwright.project import Project

META = """\
{% set version = "1.10" %}
{% set offset = 0 %}
{% if cuda_compiler_version != "None" %}
{% set offset = offset + 200 %}
{% endif %}

package:
  name: sample-split
  version: {{ version }}

source:
  - url: https://example.invalid/sample-{{ version.replace(".", "_") }}.tar.gz
    sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  # only Windows lacks it
  - url: https://example.invalid/extra.tar.gz  # [win]
    sha256: 1123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef  # [win]
    folder: extra  # [win]

build:
  number: {{ 1 + offset }}
  skip: true  # [osx]

outputs:
  - name: libsample
    script: library.sh   # [unix]
    script: library.bat  # [win]
    build:
      string: gpu_h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}  # [cuda_compiler_version != "None"]
      string: cpu_h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}  # [cuda_compiler_version == "None"]
      detect_binary_files_with_prefix: false
      run_exports:
        - {{ pin_subpackage("libsample", max_pin="x.x") }}
    requirements:
      host:
        - zlib
        - fmt 12.1  # [linux]
    test:
      commands:
        {% for name in ["a", "b"] %}
        - test -f $PREFIX/lib/lib{{ name }}.so  # [linux]
        {% endfor %}
        - echo done

about:
  home: https://example.invalid
  license: MIT
"""


def project(root, meta=META):
    jobs = {"a": ("linux-64", "None"), "b": ("linux-64", "13.0"), "c": ("win-64", "None"), "d": ("osx-64", "None")}
    files = {f".ci_support/{name}.yaml": variant(*job) for name, job in jobs.items()}
    scripts = {"recipe/library.sh": "make\n", "recipe/library.bat": "nmake\n"}
    return adopted(write(root, {"recipe/meta.yaml": meta, **scripts, **files}))


def test_a_meta_yaml_is_converted_and_the_result_can_be_adopted_and_proved(tmp_path):
    recipe = project(tmp_path)
    feedwright("-C", tmp_path, "generate", "--format", "v1")
    text = (recipe / "recipe.yaml").read_text()
    assert not (recipe / "meta.yaml").exists()
    assert ('version: "1.10"' in text, "# only Windows lacks it" in text) == (True, True)
    assert [job.outputs[0].build_number for job in Project.open(tmp_path).resolve()] == [1, 201, 1]
    assert generate(Project.open(tmp_path), check=True).changed == ()

    model = (recipe / "model.py").read_text()
    for name in ("model.py", "feedwright.lock"):
        (recipe / name).unlink()
    adopted(tmp_path)
    assert ((recipe / "model.py").read_text(), (recipe / "recipe.yaml").read_text()) == (model, text)
    for old, new, aspect in [("- osx", "- win", "job"), ("libb.so", "libc.so", "tests"), ("extra\n", "x\n", "source")]:
        found = prove(Project.open(tmp_path), text.replace(old, new), silent).differences
        assert {one.aspect.split(".")[0] for one in found} == {aspect}


def test_a_recipe_goes_to_the_other_format_and_back_and_into_another_folder(tmp_path):
    root, out = tmp_path / "project", tmp_path / "deep/down/out"
    project(root, re.sub(r"(?s)source:.*?\nbuild:", "source:\n  path: ../source\n\nbuild:", META))
    write(root, {"source/file": ""})
    before = contents(root)
    generate(Project.open(root), out=out, format="v1")
    assert contents(root) == before
    assert "path: ../../../project/source" in (out / "recipe.yaml").read_text()
    assert (out / "library.sh").exists()
    assert generate(Project.open(out), check=True).changed == ()
    original = shutil.copytree(root, tmp_path / "original")
    for format in ("v1", "v0"):
        generate(Project.open(root), format=format)
    assert [one.summary for one in diff(root, str(original)).changes] == ["fmt 12.1 -> 12.1.*"]


def test_a_key_without_a_counterpart_is_refused_with_its_line(tmp_path):
    recipe = project(tmp_path, META.replace("      detect", "      track_features: slow\n      detect"))
    before = contents(tmp_path)
    with pytest.raises(InputError, match="track_features") as raised:
        generate(Project.open(tmp_path), format="v1")
    assert raised.value.place.line == line_of(recipe / "meta.yaml", "track_features")
    edit(recipe / "model.py", "recipe = ", "# mine\nrecipe = ")
    with pytest.raises(EditsError, match="writes the model again"):
        generate(Project.open(tmp_path), format="v1")
    assert contents(tmp_path).keys() == before.keys()


def test_a_conversion_that_would_build_something_else_is_refused(tmp_path):
    # A meta.yaml reads the variable between its two assignments, and a context has only its last value.
    later = META.replace("outputs:", "{% set offset = 7 %}\noutputs:")
    project(tmp_path, later)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"(?s)would not build the same.*build number"):
        generate(Project.open(tmp_path), format="v1")
    assert contents(tmp_path) == before
