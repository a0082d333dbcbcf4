"""One-line faults, each planted alone in this repository's own model."""

import pytest
from checks.check_support import checked, copy_model, plant, said
from support import ROOT

M, E, V = "recipe/model.py", "recipe/environment.py", "conda_build_config.yaml"
GENERATOR = 'Env("CMAKE_GENERATOR", "Ninja"),'
ARCHS_13 = '"7.5 8.0 8.6 9.0 10.0 11.0 12.0+PTX"'
PYTHON_HOST = 'host=[pin("libtorch", exact=True), host'
META_RUN = 'f"pytorch {VERSION} {any_device}_{blas.name}*{BUILD_NUMBER}"'
CONSTRAINT = 'f"pytorch {VERSION} {device}_{blas.name}_*_{BUILD_NUMBER}"'
MAKE = 'when(linux, "make")'

FAULTS = {
    "typo": (M, MAKE, 'when(aarch46, "make")', "recipe-invalid", "did you mean aarch64?"),
    "key": (M, MAKE, 'when(key("blas_imp").is_("mkl"), "make")', "unknown-name", "did you mean blas_impl?"),
    "value": (M, MAKE, 'when(key("blas_impl").is_("mlk"), "make")', "unknown-value", "did you mean mkl?"),
    "dead": (M, MAKE, 'when(osx & aarch64, "make")', "dead-condition", "cannot hold"),
    "dead inside": (M, '"nvtx-c"]', '"nvtx-c", when(~cuda, "x")]', "dead-condition", "cannot hold"),
    "stale": (M, 'cuda.version("12.9")', 'cuda.version("12.6")', "dead-condition", "no job has cuda_compiler_version"),
    "launcher": (M, '"python"), build', '"python"), "sccache", build', "outputs-differ", "sccache is in the build"),
    "zlib": (M, PYTHON_HOST, PYTHON_HOST + ', "zstd"', "outputs-differ", "zstd is in the host list of pytorch"),
    "ignored": (E, GENERATOR, 'Env("CMAKE_CXX_FLAGS", "-w"),', "env-ignored", "CXXFLAGS"),
    "cut": (E, GENERATOR, 'Env("BUILD_PARTS", "a;b"),', "env-cut", "first `;`"),
    "bracket": (E, GENERATOR, 'Env("NOTE", "a[b"),', "env-cut", "unclosed"),
    "twice": (E, "    archs,\n", '    archs, Env("USE_CUDA", 0),\n', "env-twice cuda-setting", "USE_CUDA"),
    "overlap": (E, "when(osx & arm64, Env(", "when(aarch64 | arm64, Env(", "env-twice", "USE_MKLDNN"),
    "pattern": (M, 'when(cuda, "cuda*")', 'when(cuda, "cuda")', "sibling-unmatched", "must match"),
    "one python": (M, META_RUN, 'pin("pytorch", exact=True)', "pin-one-python", "built once"),
    "too early": (M, CONSTRAINT, 'pin("pytorch", exact=True)', "pin-too-early pin-one-python", "not final"),
    "export": (M, ', pin("libtorch", max_pin="x.x")]', "]", "run-exports", "no pin on libtorch"),
    "wide export": (M, 'pin("pytorch", max_pin="x.x")', 'pin("pytorch")', "run-exports", "later minor"),
    "number": (E, '"PYTORCH_BUILD_NUMBER", 0', '"PYTORCH_BUILD_NUMBER", BUILD_NUMBER', "build-number", ".postN"),
    "arch 10": (E, ARCHS_13, '"8.0 10"', "recipe-invalid", "'10' is not a CUDA architecture"),
    "arch 5.0": (E, ARCHS_13, '"5.0 8.0"', "cuda-arch", "it has 7.5 8.0"),
    "suffix": (E, ARCHS_13, '"8.0a"', "cuda-arch", "no architecture 8.0a"),
    "family": (E, ARCHS_13, '"10.0f"', "cuda-arch-parser", "Python extension builds reject"),
    "no list": (V, "- 13.0 ", "- 13.1 ", "job-refused", "CUDA 13.1 has 7.5"),
    "orin": (E, '"8.7+PTX"', '"8.0 8.6 9.0+PTX"', "cuda-orin", "(8.7) is not covered"),
    "compiler": (V, "- 14                         # [aarch64]", "- 15  # [aarch64]", "cuda-host-compiler", "up to 14"),
    "component": (M, 'when(linux, "cuda-driver-dev"', 'when(linux | win, "cuda-driver-dev"', "cuda-component", "NCCL"),
    "no cufile": (M, '"libcufile-dev", ', "", "cuda-component", "USE_CUFILE is on"),
    "target": (E, '"sbsa-linux"', '"aarch64-linux"', "cuda-setting", "targets/sbsa-linux"),
    "accelerate": (V, "# - accelerate                 # [osx]", "  - accelerate", "job-refused", "needs macOS"),
    "onednn": (E, "    because(\"the bundled oneDNN", "    # (\"", "cmake-args", "oneDNN"),
    "bracket skip": ("recipe/skips.py", '"TestNN", "module_b', '"(TestNN", "module_b', "recipe-invalid", "unbalanced"),
    "skip twice": ("recipe/skips.py", '"print")', '"print print")', "skip-twice", "test_print"),
    "patch": (M, "0001-Accept-arch", "0002-Accept-arch", "patch-missing patch-unlisted", "absent"),
    "cited": (E, GENERATOR, GENERATOR + "  # see patch 0031", "patch-cited", "0031"),
    "step": (M, 'Step("link_core")', 'Step("link_cor")', "file-missing", "steps/link_cor.sh"),
    "tool": ("recipe/steps/prepare.sh", "rm -f .g", "pip install git+https://example.invalid/tool.git\nrm -f .g",
             "moving-source", "moving branch"),
    "edit": ("recipe/build.sh", 'USE_ITT="0"', 'USE_ITT="1"', "generated-edited", "by hand"),
    "syntax": ("recipe/steps/link_core.sh", "done", "", "shellcheck", "SC1073"),
}  # fmt: skip


def test_the_model_is_clean():
    assert checked(ROOT) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_its_finding_and_no_other(fault, tmp_path):
    file, old, new, rules, words = FAULTS[fault]
    plant(copy_model(tmp_path) / file, old, new)
    found = checked(tmp_path)
    assert {one.rule for one in found} == set(rules.split())
    assert any(words in said(one) for one in found)
    assert all(one.place and one.place.file.startswith(str(tmp_path)) for one in found)


def test_a_finding_names_its_line_and_each_job_once(tmp_path):
    line = plant(copy_model(tmp_path) / M, PYTHON_HOST, PYTHON_HOST + ', when(osx, "zstd")')
    (found,) = checked(tmp_path)
    assert (found.severity, found.place.line) == ("error", line)
    assert found.subjects == ("osx-64-cpu-generic", "osx-64-cpu-mkl", "osx-arm64-cpu-generic")
    assert checked(tmp_path, "linux-*") == []


def test_a_reason_declares_a_difference(tmp_path):
    plant(copy_model(tmp_path) / M, PYTHON_HOST, PYTHON_HOST + ', because("for the bindings", "zstd")')
    assert checked(tmp_path) == []


def test_a_default_that_some_jobs_replace_is_no_clash(tmp_path):
    plant(copy_model(tmp_path) / E, GENERATOR, GENERATOR + ' Env("USE_X", 0), when(osx, Env("USE_X", 1)),')
    assert checked(tmp_path) == []


def test_a_suffix_needs_this_projects_patch_to_the_parser(tmp_path):
    plant(copy_model(tmp_path) / E, ARCHS_13, '"8.0 9.0a"')
    assert checked(tmp_path) == []
    next((tmp_path / "patches").glob("0001-*")).unlink()
    assert "cuda-arch-parser" in {one.rule for one in checked(tmp_path) if one.severity == "error"}


def test_a_toolkit_that_is_too_old_or_unknown(tmp_path):
    copy_model(tmp_path)
    plant(tmp_path / E, '"12.8", "12.9"', '"12.0", "14.0"')
    plant(tmp_path / V, "- 12.8 ", "- 12.0 ")
    plant(tmp_path / V, "- 12.9                       # [linux]", "- 14.0  # [linux]")
    graded = {one.message: one.severity for one in checked(tmp_path) if one.rule == "cuda-toolkit"}
    assert graded.pop("PyTorch 2.13.0 needs CUDA 12.1 or later, not 12.0") == "error"
    assert list(graded.values()) == ["warning"]
    plant(tmp_path / M, "anchor_python=", 'toolkits=[Toolkit("14.0", "9.0 10.0")], anchor_python=')
    assert any("CUDA 14.0 has no architecture 5.0" in said(one) for one in checked(tmp_path))


@pytest.mark.parametrize(("code", "lost"), [("$(echo $NOTE)", False), ("${NOTE//a/b}", False), ("$NOTE_2", True)])
def test_bash_that_reads_a_variable_does_not_lose_its_first_value(tmp_path, code, lost):
    plant(copy_model(tmp_path) / E, GENERATOR, f'{GENERATOR} Env("NOTE", "a"),\nEnv("NOTE", bash("{code}")),')
    assert ("env-twice" in {one.rule for one in checked(tmp_path)}) == lost
