"""Each kind of recipe gives its scripts, options, about and roles, and `diff` sees a change in any of them."""

from pathlib import Path

import pytest
from checks.check_support import checked, small_model, summary
from handwritten.feedstock import X86, edit, feedstock
from support import ROOT, feedwright, write

from feedwright.comparison import diff
from feedwright.generation import generate
from feedwright.project import Project

SPLIT = {
    "meta.yaml": """\
package:
  name: split
  version: "1"
requirements:
  host:
    - zlib
outputs:
  - name: lib
    script: install.sh
    files:
      - lib/*
  - name: py
    build:
      noarch: generic
      script: {{ PREFIX }}/bin/python -m pip install {{ SRC_DIR }} {{ RECIPE_DIR }}
    about:
      license: MIT
""",
    "build.sh": "export LEVEL=1\nmake\n",
    "install.sh": "make install\n",
    "conda_build_config.yaml": "zlib:\n- '1'\n",
}
V1 = {
    "recipe.yaml": """\
context: {level: "1"}
recipe: {name: split, version: "1"}
outputs:
  - staging: {name: split}
    requirements: {host: [zlib]}
    build:
      script:
        env: {LEVEL: "${{ level }}"}
        content: make
  - package: {name: lib}
    inherit: split
    build:
      script: install.sh
      files:
        - lib/*
  - package: {name: py}
    source: {url: "https://example.invalid/a.tar.gz", sha256: %s}
    build:
      noarch: generic
      script: ${{ PYTHON }} -m pip install
    about:
      license: MIT
    tests:
      - package_contents: {lib: [a]}
"""
    % ("ab" * 32),
    "install.sh": "make install\n",
    "conda_build_config.yaml": "zlib:\n- '1'\n",
}


def written(item):
    return Path(item.place.file).read_text().split("\n")[item.place.line - 1]


@pytest.mark.parametrize("files", [SPLIT, V1], ids=["meta.yaml", "recipe.yaml"])
def test_a_top_level_that_is_no_output(tmp_path, files):
    [job] = Project.open(write(tmp_path, files)).resolve()
    [top], outputs = job.staging, {one.name: one for one in job.outputs}
    assert [(one.name, one.role) for one in job.parts[:1]] == [("split", "core")]
    assert [fact.value for fact in top.lists["requirements.host"]] == ["zlib 1.*"]
    assert job.environment["LEVEL"].value == "1"
    [script], [inline] = outputs["lib"].script, outputs["py"].script
    assert (script.file, "install.sh" in written(script)) == (str(tmp_path / "install.sh"), True)
    assert inline.text.split("\n")[inline.place.line - 1].startswith(("${PYTHON} -m", "${PREFIX}/bin/python -m"))
    assert "noarch: generic" in written(*outputs["py"].options["build.noarch"])
    assert "license: MIT" in written(*outputs["py"].about["license"])
    assert "split (staging)" in feedwright("-C", tmp_path, "show", "*").stdout
    assert '"role": "core"' in feedwright("-C", tmp_path, "show", "*", "--json").stdout


@pytest.mark.parametrize(
    ("files", "name", "old", "new", "aspects"),
    [
        (SPLIT, "meta.yaml", "outputs:", "# a note\noutputs:", set()),
        (SPLIT, "build.sh", "make", "make all", {"script"}),
        (SPLIT, "meta.yaml", "- zlib", "- zstd", {"requirements.host"}),
        (SPLIT, "meta.yaml", "lib/*", "bin/*", {"files"}),
        (SPLIT, "meta.yaml", "pip install", "pip install -v", {"script"}),
        (V1, "recipe.yaml", "outputs:", "# a note\noutputs:", set()),
        (V1, "recipe.yaml", 'level: "1"', 'level: "2"', {"environment"}),
        (V1, "recipe.yaml", "content: make", "content: make all", {"script"}),
        (V1, "recipe.yaml", "${{ PYTHON }}", "${{ PREFIX }}", {"script"}),
        (V1, "recipe.yaml", "lib/*", "bin/*", {"build.files"}),
        (V1, "recipe.yaml", "lib: [a]", "lib: [b]", {"test.package_contents.lib"}),
        (V1, "recipe.yaml", "a.tar.gz", "b.tar.gz", {"source"}),
        (V1, "recipe.yaml", "sha256:", "file_name: b, sha256:", {"source.file_name"}),
        (V1, "recipe.yaml", "MIT", "Zlib", {"about.license"}),
        (V1, "install.sh", "install", "install/strip", {"script"}),
    ],
)
def test_diff_names_what_changed(tmp_path, files, name, old, new, aspects):
    edit(write(tmp_path / "new", files) / name, old, new)
    assert {one.aspect for one in diff(tmp_path / "new", str(write(tmp_path / "old", files))).changes} == aspects


def test_roles(tmp_path):
    def roles(project, glob):
        return {one.name: one.role for one in project.resolve([glob])[0].outputs}

    assert roles(Project.open(feedstock(tmp_path)), X86) == {"libtorch": "core", "pytorch": "python"}
    model = Project.open(ROOT)
    assert roles(model, "linux-64-cpu-mkl") == roles(model.as_on_disk(), "linux-64-cpu-mkl")


STEPS = """steps=[
    Env("A", "1"), Flags("CFLAGS", drop="-g"), when(key("CI").is_("azure"), Env("B", "2")), OnActivate("C", "3"),
]"""


@pytest.mark.parametrize(
    ("old", "new"), [('"1"', '"9"'), ('"-g"', '"-O2"'), ('"2"', '"9"'), ('"3"', '"9"'), ("azure", "x")]
)
def test_two_models_are_compared_by_their_statements(tmp_path, old, new):
    for name, steps in (("old", STEPS), ("new", STEPS.replace(old, new))):
        edit(small_model(tmp_path / name, steps) / "recipe/meta.yaml", "path: ..", "path: ../src")
    assert diff(tmp_path / "new", str(tmp_path / "old")).changed == ("linux-64-cpu", "win-64-cpu")


def test_a_model_does_not_differ_from_the_recipe_that_it_generates(tmp_path):
    source = f"url: https://example.invalid/a.tgz\n  sha256: {'ab' * 32}"
    edit(small_model(tmp_path / "model", STEPS) / "recipe/meta.yaml", "path: ..", source)
    generate(Project.open(tmp_path / "model"), out=tmp_path / "out/recipe")
    found = diff(tmp_path / "model", str(tmp_path / "out"))
    assert [one for one in found.changes if one.aspect in ("script", "environment")] == []


def test_inline_text_is_checked_at_its_line(tmp_path):
    write(
        tmp_path,
        {"meta.yaml": "package:\n  name: a\n  version: 1\nbuild:\n  script: |\n    true\n    make | tee log\n"},
    )
    assert summary(checked(tmp_path)) == [("pipefail", "warning", 7)]


def test_a_recipe_yaml_sees_and_names_the_variables_that_it_reads(tmp_path, monkeypatch):
    recipe = """\
context:
  which: LEVEL
package:
  name: a
  version: ${{ env.get("A_VERSION") }}
build:
  number: ${{ 1 if env.exists("A_UNSET") else 2 }}
  script: {content: make, secrets: [A_TOKEN]}
"""
    monkeypatch.setenv("A_VERSION", "4")
    monkeypatch.setenv("A_LEVEL", "high")
    [job] = Project.open(write(tmp_path, {"recipe.yaml": recipe})).resolve()
    assert (job.outputs[0].version, job.outputs[0].build_number) == ("4", 2)
    assert (job.variables, job.volatile) == (("A_TOKEN", "A_UNSET", "A_VERSION"), False)
    write(tmp_path, {"recipe.yaml": recipe + '  string: ${{ env.get("A_" ~ which) }}\n'})
    [job] = Project.open(tmp_path).resolve()
    assert (job.outputs[0].build_string, "A_LEVEL" in job.variables, job.volatile) == ("high", True, True)
    loading = recipe.replace('env.get("A_VERSION")', 'load_from_file("s.json").version')
    [job] = Project.open(write(tmp_path, {"recipe.yaml": loading, "s.json": '{"version": "5"}'})).resolve()
    assert (job.outputs[0].version, job.volatile) == ("5", True)
