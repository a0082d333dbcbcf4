"""Sound recipes, each in a manner that feedstocks have and that a rule once took for a fault."""

from pathlib import Path

import pytest
from checks.check_support import checked
from handwritten.feedstock import edit, feedstock
from support import write

from feedwright.checks.spelling import slips
from feedwright.project import Project

STAGED = """\
recipe: {name: all, version: "1.0"}
source: {path: .}
outputs:
  - staging: {name: core}
    build:
      script: {file: build.sh, env: {STAGE: core, PYTORCH_STAGE: core, RELEASE: "1.0"}}
    requirements:
      build: [cmake, ninja, "gcc ${{ gcc_version }}.*"]
      host:
        - if: host_platform == "linux-64"
          then: zlib
  - package: {name: bindings}
    inherit: core
    build:
      script: {file: build.sh, env: {STAGE: bindings, PYTORCH_STAGE: bindings, RELEASE: "1.0"}}
    requirements:
      build: [ninja, cmake, "gcc ${{ gcc_version }}.*"]
      host: [zlib]
"""
SCRIPT = 'echo "${RELEASE:-$PKG_VERSION}"\ncp CMakeCache.txt kept\ncmake --build . --target "$STAGE"\n'
JOB = "target_platform:\n- linux-64\ngcc_version:\n- '13'\n- '14'\n"


def rules(folder):
    return {one.rule for one in checked(folder) if one.severity == "error"}


@pytest.fixture
def staged(tmp_path):
    files = {"recipe/recipe.yaml": STAGED, "recipe/build.sh": SCRIPT, ".ci_support/linux_64_.yaml": JOB}
    return write(tmp_path, files | {"recipe/variants.yaml": "a: [1]\nb: [2]\nzip_keys:\n  - [a, b]\n"})


def test_each_output_is_held_against_the_staging_output_of_its_own_variant(staged):
    assert rules(staged) == set()
    edit(staged / "recipe/recipe.yaml", "host: [zlib]", "host: [zstd]")
    edit(staged / "recipe/build.sh", "${RELEASE:-", "${OTHER:-")
    assert rules(staged) == {"outputs-differ", "staging-variable"}


def test_an_output_that_asks_for_no_tools_inherits_what_was_built(staged):
    write(staged, {"recipe/recipe.yaml": STAGED.rpartition("    requirements:")[0]})
    assert "outputs-differ" not in rules(staged)


def test_a_macros_parameter_is_defined(staged):
    script = "{% macro say(word) %}echo ${{ word }}{% endmacro %}${{ say('a') }}"
    text = f'package: {{name: a, version: "1"}}\nbuild:\n  script: |\n    {script}\n'
    assert rules(write(staged, {"recipe/recipe.yaml": text})) == set()


def test_an_exact_pin_is_right_where_each_python_has_a_job(tmp_path):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    alias = "  - name: alias\n    requirements:\n      run:\n        - {{ pin_subpackage('pytorch', exact=True) }}\n"
    edit(meta, "\nabout:", f"{alias}\nabout:")
    assert "pin-one-python" in rules(tmp_path)
    for job in tmp_path.glob(".ci_support/*"):
        edit(job, "- '3.13'\n", "")
    assert "pin-one-python" not in rules(tmp_path)


@pytest.mark.parametrize(("target", "differs"), [(".", True), ("dist/*.whl", False), ("--find-links dist a", False)])
def test_installing_a_wheel_compiles_nothing(tmp_path, target, differs):
    script = feedstock(tmp_path) / "recipe/build.sh"
    edit(script, "$PYTHON -m pip install .", f"export USE_NUMA=1\n$PYTHON -m pip install {target}")
    assert ("env-differs" in rules(tmp_path)) == differs


@pytest.mark.parametrize(("compiler", "found"), [("nvcc", {"cuda-host-compiler"}), ("clang++", set())])
def test_nvccs_limits_hold_only_for_nvcc(tmp_path, compiler, found):
    meta = "package:\n  name: a\n  version: 1\nrequirements:\n  build:\n    - cuda-nvcc\n    - gxx_linux-64 15\n"
    job = "target_platform:\n- linux-64\ncuda_compiler_version:\n- '12.9'\n"
    files = {"recipe/meta.yaml": meta, "recipe/build.sh": f"export CUDACXX={compiler}\n", ".ci_support/a.yaml": job}
    assert rules(write(tmp_path, files)) == found


def test_conda_build_sets_vc_on_windows(tmp_path):
    meta = "package:\n  name: a\n  version: 1\nbuild:\n  skip: true  # [win and vc<14]\n"
    files = {"recipe/meta.yaml": meta, "recipe/bld.bat": 'if not "%vc%" == "14" exit 1\n'}
    assert rules(write(tmp_path, files | {".ci_support/a.yaml": "target_platform:\n- win-64\n"})) == set()


@pytest.mark.parametrize(("platform", "found"), [("osx-arm64", set()), ("linux-64", {"patch-missing"})])
def test_macos_finds_a_patch_in_any_case(tmp_path, platform, found):
    meta = "package:\n  name: a\n  version: 1\nsource:\n  path: .\n  patches:\n    - mend.patch\n"
    files = {"recipe/meta.yaml": meta, "recipe/Mend.patch": "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n"}
    assert (
        rules(write(tmp_path, files | {".ci_support/a.yaml": f"target_platform:\n- {platform}\n"})) & {"patch-missing"}
        == found
    )


def test_a_staging_output_may_leave_its_script_unnamed(staged):
    script = 'script: {file: build.sh, env: {STAGE: core, PYTORCH_STAGE: core, RELEASE: "1.0"}}'
    edit(staged / "recipe/recipe.yaml", f"    build:\n      {script}\n", "")
    assert rules(staged) == {"staging-variable"}


def found(folder, files, *platforms):
    """The rules of the errors and warnings, with a job for each platform."""
    jobs = {f".ci_support/{one}.yaml": f"target_platform:\n- {one}\n" for one in platforms}
    return [one.rule for one in checked(write(folder, jobs | files), style=False)]


SPLIT = """\
package: {name: all, version: "1"}
outputs:
  - name: one
    script: part.sh
    requirements: {build: [cmake, ninja]}
  - name: two
    script: part.sh
    requirements: {build: [cmake]}
"""
KEEPS = "cp CMakeCache.txt kept\ncmake --build .\n"


@pytest.mark.parametrize(
    ("line", "shared"),
    [
        ("cp CMakeCache.txt kept", True),
        ("sed s/a/b/ kept > build/CMakeCache.txt", True),
        ("rm -f CMakeCache.txt", False),
        ("grep VERSION CMakeCache.txt > version", False),
        ("# cp CMakeCache.txt kept", False),
    ],
)
def test_only_a_cache_that_is_saved_or_rewritten_shows_a_shared_tree(tmp_path, line, shared):
    meta = SPLIT.replace("name: all", "name: one").replace(
        "outputs:\n  - name: one\n    script: part.sh\n    requirements: {build: [cmake, ninja]}\n",
        "requirements: {build: [cmake, ninja]}\noutputs:\n  - name: one\n",
    )
    files = {"recipe/meta.yaml": meta.replace("part.sh", "build.sh"), "recipe/build.sh": f"{line}\ncmake --build .\n"}
    assert ("outputs-differ" in found(tmp_path, files, "linux-64")) == shared


def test_a_top_level_with_no_script_has_no_tree_to_share(tmp_path):
    assert found(tmp_path, {"recipe/meta.yaml": SPLIT, "recipe/part.sh": KEEPS}, "linux-64") == []


def test_an_output_that_inherits_nothing_has_a_tree_of_its_own(staged):
    edit(staged / "recipe/recipe.yaml", "host: [zlib]", "host: [zstd]")
    edit(staged / "recipe/recipe.yaml", "    inherit: core\n", "")
    with (staged / "recipe/recipe.yaml").open("a") as recipe:
        recipe.write("  - package: {name: library}\n    inherit: core\n")
    assert "outputs-differ" not in rules(staged)


def test_rattler_build_builds_an_output_for_each_build_that_it_pins(tmp_path):
    recipe = """\
recipe: {name: all, version: "1"}
outputs:
  - package: {name: a-b}
    requirements: {host: [python], run: [python]}
  - package: {name: tests}
    requirements:
      run:
        - ${{ pin_subpackage("a-b", exact=True) }}
"""
    job = "target_platform:\n- linux-64\npython:\n- 3.12.* *_cpython\n- 3.13.* *_cp313\n"
    assert found(tmp_path, {"recipe/recipe.yaml": recipe, ".ci_support/a.yaml": job}) == []
    outputs = Project.open(tmp_path).resolve()[0].outputs
    pins = [one.lists["requirements.run"][0].value for one in outputs if one.name == "tests"]
    assert sorted(pin.split()[2][:5] for pin in pins) == ["py312", "py313"]


@pytest.mark.parametrize(("more", "rules"), [("", []), ("    build: {number: 1}\n", ["key-unknown"] * 2)])
def test_an_output_without_a_build_section_may_state_its_string(tmp_path, more, rules):
    meta = (
        "package: {name: all, version: '1'}\noutputs:\n  - name: a\n    string: b_0\n    track_features:\n      - c\n"
    )
    assert found(tmp_path, {"recipe/meta.yaml": meta + more}, "linux-64") == rules


ONE = "package: {name: a, version: '1'}\n"


def test_braces_of_cmake_and_an_option_with_its_value_attached_are_no_slips(tmp_path):
    script = 'sed -i.bak "s,/opt,\\$ENV{PREFIX},g" a.cmake\n7z x a.7z -otool_kit\nls tool_kit tool_kit/a tool_kit/b\n'
    assert found(tmp_path, {"recipe/meta.yaml": ONE, "recipe/build.sh": script}, "linux-64") == []
    assert not list(slips({Path("build.sh"): script}, ["tool_kit"]))


@pytest.mark.parametrize(("word", "rules"), [("${{ PYTHON }}", []), ("${PYTHON}", ["cmd-syntax"])])
def test_jinja_gives_a_variable_of_the_build_to_either_shell(tmp_path, word, rules):
    recipe = f"{ONE}build:\n  script:\n    - {word} make.py\nrequirements:\n  host: [python]\n"
    assert found(tmp_path, {"recipe/recipe.yaml": recipe}, "linux-64", "win-64") == rules


def test_a_variant_may_be_empty_on_purpose(tmp_path):
    meta = ONE + "build:\n  script: make  # [kind == 'full']\nrequirements:\n  build:\n    - {{ compiler('c') }}\n"
    job = "target_platform:\n- linux-64\nc_compiler:\n- gcc\nkind:\n- {}\n"
    jobs = {f".ci_support/{kind}.yaml": job.format(kind) for kind in ("full", "empty")}
    assert "script-missing" not in found(tmp_path, {"recipe/meta.yaml": meta, **jobs})


@pytest.mark.parametrize(("tool", "rules"), [("vs2022_win-64", []), ("m2-make", ["program-missing"])])
def test_visual_studio_has_ninja(tmp_path, tool, rules):
    files = {"recipe/meta.yaml": f"{ONE}requirements:\n  build:\n    - {tool}\n", "recipe/bld.bat": "ninja\n"}
    assert found(tmp_path, files, "win-64") == rules


def test_a_value_that_several_jobs_have_is_one_finding(tmp_path):
    job = "target_platform:\n- linux-64\ncuda_compiler_version:\n- '9.2'\nkind:\n- {}\n"
    jobs = {f".ci_support/{kind}.yaml": job.format(kind) for kind in "ab"}
    meta = ONE + "requirements:\n  build:\n    - cuda-nvcc\n"
    assert found(tmp_path, {"recipe/meta.yaml": meta, **jobs}) == ["cuda-toolkit"]


@pytest.mark.parametrize(("name", "rules"), [("recipe.yaml", []), ("meta.yaml", ["patch-broken"])])
def test_rattler_build_deletes_a_file_that_a_patch_only_names(tmp_path, name, rules):
    recipe = f"{ONE}source:\n  path: .\n  patches:\n    - a.patch\n"
    files = {f"recipe/{name}": recipe, "recipe/a.patch": "--- a/link\n+++ /dev/null\n"}
    assert found(tmp_path, files, "linux-64") == rules


@pytest.mark.parametrize(
    ("above", "wanted"),
    [
        ("if exist a (exit 0) else (exit 1)", {("code-lost", "warning"), ("cmd-syntax", "warning")}),
        ("if exist a (echo a) else (exit 1)", {("cmd-syntax", "error")}),
    ],
)
def test_a_slip_that_cmd_never_reaches_breaks_nothing(tmp_path, above, wanted):
    meta = f"{ONE}test:\n  commands:\n    - {above}\n    - if not exist %PREFIX\\b exit 1\n"
    write(tmp_path, {"recipe/meta.yaml": meta, ".ci_support/a.yaml": "target_platform:\n- win-64\n"})
    assert {(one.rule, one.severity) for one in checked(tmp_path, style=False)} == wanted
