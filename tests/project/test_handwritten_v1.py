import json
import subprocess

import pytest
from feedstocks.real_feedstocks import stock_rattler_build_command
from support import feedwright, write

from feedwright import BuildOptions
from feedwright.project import Project
from feedwright.project.v1_render import render

RECIPE = """context:
  version: "1.2"
package:
  name: thing
  version: ${{ version }}
source:
  path: ../source
build:
  number: 3
  skip: blas_impl == "blis"
  script:
    - export BLAS=${{ blas_impl | upper }}
    - cmake --build .
requirements:
  host:
    - python
    - fmt
    # the vendor's headers
    - if: blas_impl == "mkl"
      then: mkl-devel
  run_exports:
    - ${{ pin_subpackage("thing", upper_bound="x.x") }}
tests:
  - script:
      - pytest -k "not (a or (B and c))"
"""
VARIANTS = "python: ['3.11', '3.12']\nblas_impl: [mkl, generic, blis]\nfmt: ['12.1']\n"


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path, {"recipe/recipe.yaml": RECIPE, "recipe/variants.yaml": VARIANTS, "source/x": ""})


def test_it_resolves_with_places_and_reasons(folder):
    resolved, later = Project.open(folder).resolve(["*mkl"])
    assert [(one.python, one.build_string) for one in (*resolved.outputs, *later.outputs)] == [
        ("3.11", "py311h1234567_3"),
        ("3.12", "py312h1234567_3"),
    ]
    lists = resolved.outputs[0].lists
    assert [fact.value for fact in lists["requirements.host"]] == ["python 3.11.*", "fmt 12.1.*", "mkl-devel"]
    last = lists["requirements.host"][-1]
    assert (last.place.line, last.condition, last.why) == (20, 'blas_impl == "mkl"', "the vendor's headers")
    assert [fact.value for fact in lists["build.run_exports"]] == ["thing >=1.2,<1.3.0a0"]
    assert [fact.value for fact in lists["test.skips"]] == ["a", "B and c"]
    assert (resolved.environment["BLAS"].value, resolved.environment["BLAS"].place.line) == ("MKL", 12)
    assert resolved.sources[0].path == str(folder / "source")


def test_it_is_built_by_rattler_build_unless_told_otherwise(folder):
    assert BuildOptions().settled(Project.open(folder)).engine == "rattler-build-tuned"
    assert "cannot read this recipe" in feedwright("-C", folder, "build", "--engine", "conda-build", expect=2).stderr


def test_the_verbs_read_it(folder, tmp_path_factory):
    assert {id.split("-")[-2] for id in feedwright("-C", folder, "list").stdout.split()} == {"generic", "mkl"}
    assert "mkl-devel" in feedwright("-C", folder, "show", "*mkl-py3.12").stdout
    done = feedwright("-C", folder, "check", "--json", expect=None)
    assert "findings" in json.loads(done.stdout)
    assert done.returncode < 2, done.stdout
    older = write(
        tmp_path_factory.mktemp("older"),
        {"recipe/recipe.yaml": RECIPE.replace("- fmt", "- zlib"), "recipe/variants.yaml": VARIANTS},
    )
    assert "zlib" in feedwright("-C", folder, "diff", older, expect=None).stdout


@pytest.mark.parametrize(("old", "new", "line"), [("- fmt", "- fmt 12", 17), ("  host:", "  hots:", 15)])
def test_a_mistake_gives_its_line(folder, old, new, line):
    write(folder, {"recipe/recipe.yaml": RECIPE.replace(old, new)})
    assert f"recipe.yaml:{line}" in feedwright("-C", folder, "list", expect=2).stderr


def test_a_render_is_repeated_only_when_something_that_it_reads_has_changed(folder, monkeypatch):
    def rendered():
        events = []
        [job, _] = Project.open(folder).resolve(["*mkl"], events.append)
        return any("rendering" in event.message for event in events), job.outputs[0].version

    write(folder, {"recipe/recipe.yaml": RECIPE.replace('"1.2"', f'${{{{ env.get("V", default="1") }}}} # {folder}')})
    assert [rendered(), rendered()] == [(True, "1"), (False, "1")]
    monkeypatch.setenv("UNREAD", "2")
    assert rendered() == (False, "1")
    monkeypatch.setenv("V", "2")
    assert rendered() == (True, "2")
    write(folder, {"recipe/variants.yaml": VARIANTS.replace("12.1", "12.2")})
    assert rendered() == (True, "2")
    write(folder, {"recipe/recipe.yaml": RECIPE.replace('"1.2"', '${{ load_from_file("v.json").v }}')})
    for version in "34":
        write(folder, {"recipe/v.json": json.dumps({"v": version})})
        assert rendered() == (True, version)


def test_diff_goes_by_meaning(folder, tmp_path_factory):
    def diff(text):
        other = write(tmp_path_factory.mktemp("other"), {"recipe/recipe.yaml": text, "recipe/variants.yaml": VARIANTS})
        write(other, {"source/x": ""})
        return feedwright("-C", folder, "diff", other, expect=None).stdout

    respelled = RECIPE.replace("${{ version }}", '"1.2"').replace('blas_impl == "mkl"', 'blas_impl != "generic"')
    assert diff(respelled.replace("    - python\n", "    - python  # with a comment\n")) == diff(RECIPE)
    changed = diff(RECIPE.replace("mkl-devel", "mkl-include"))
    assert "mkl-include" in changed
    assert "no rebuild needed (2 jobs): linux-64-cpu-generic-py3.11, linux-64-cpu-generic-py3.12" in changed


@pytest.mark.parametrize("file", ["variants.yaml", "conda_build_config.yaml"])
def test_a_value_has_the_type_and_so_the_hash_that_rattler_build_gives_it(tmp_path, file):
    values = {"a": "14", "b": "'14'", "c": "2.10", "d": "false", "e": "'false'", "f": "True  # 'True'", "g": "-1"}
    script = " ".join(f"${{{{ {key} }}}}" for key in values)
    files = {
        "recipe/recipe.yaml": f"package: {{name: t, version: 1}}\nbuild:\n  script: echo {script}\n",
        f"recipe/{file}": "".join(f"{key}:\n  - {value}\n" for key, value in values.items()),
    }
    recipe, variants = (write(tmp_path, files) / name for name in files)
    command = stock_rattler_build_command(recipe, variants, tmp_path / "output", render_only=True)
    [stock] = json.loads(subprocess.check_output(command))
    [[ours]] = render(recipe, Project.open(tmp_path).jobs())
    assert ours.variant == stock["build_configuration"]["variant"]
    assert ours.recipe["build"]["string"] == stock["recipe"]["build"]["string"]
