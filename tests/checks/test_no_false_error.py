"""Sound recipes, each in a manner that feedstocks have and that a rule once took for a fault."""

import pytest
from checks.check_support import checked
from handwritten.feedstock import edit, feedstock
from support import write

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
