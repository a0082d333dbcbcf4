"""One-line faults, planted in conda-forge's own recipe and rendered by conda-build."""

import pytest
from checks.check_support import checked, copy_feedstock, plant

M, S, B = "recipe/meta.yaml", "recipe/build.sh", "recipe/bld.bat"
JOBS = ["linux-64-cuda13.0-mkl", "linux-aarch64-cuda12.9-generic-tegra", "win-64-cuda12.8-mkl"]
ARCHS_13 = "7.5;8.0;8.6;9.0;10.0;11.0;12.0+PTX"
EXACT = "{{ pin_subpackage('pytorch', exact=True) }}"
CUDA = '# [cuda_compiler_version != "None"]'

FAULTS = {
    "typo": (M, 'lstm_cpu" %}                                   # [aarch64]', 'lstm_cpu" %}  # [aarch46]',
             "unknown-name", "did you mean aarch64?"),
    "value": (M, '- nomkl                             # [blas_impl != "mkl"]', '- nomkl  # [blas_impl != "mlk"]',
              "unknown-value", "did you mean mkl?"),
    "dead": (M, 'qengine" %}                                    # [osx and arm64]', 'qengine" %}  # [osx and aarch64]',
             "dead-condition", "cannot hold"),
    "none": (M, "- __cuda                            " + CUDA, "- __cuda  # [cuda_compiler_version]",
             "selector-type", 'true even when it is "None"'),
    "float": (M, '== "13.0"]', "== 13.0]", "selector-type", "write '13.0'"),
    "order": (M, "cudnn.enabled\"             " + CUDA, 'cudnn.enabled"  # [str(cuda_compiler_version) < "12.10"]',
              "selector-order", "12.8, 12.9"),
    "remark": (M, "VERBOSE=all        # [win]", "VERBOSE=all  # [win] (for now)", "selector-ignored", "always stays"),
    "index": (M, "- pip check", "- echo x[0]", "selector-accidental", "[0]"),
    "launcher": (M, "        - sccache   # [win]", "        - sccache", "outputs-differ", "sccache is in the build"),
    "zlib": (M, "        - zlib\n", "\n", "outputs-differ", "zlib is in the host list of libtorch"),
    "pattern": (M, "cuda*_{{ blas_impl }}*", "cuda_{{ blas_impl }}*", "sibling-unmatched", "cuda130_mkl"),
    "one python": (M, "- pytorch {{ version }} cpu_{{ blas_impl }}*{{ build }}     # [cuda_compiler_version ==",
                   f"- {EXACT}  # [cuda_compiler_version !=", "pin-one-python", "pytorch-gpu is built once"),
    "too early": (M, "- openblas * openmp_*          # [unix and blas_impl != \"mkl\"]", f"- {EXACT}",
                  "pin-too-early", "not final"),
    "export": (M, "        - {{ pin_subpackage('libtorch', max_pin='x.x') }}", "", "run-exports", "no pin on libtorch"),
    "brackets": (M, 'skips ~ "))"', 'skips ~ ")"', "skips-invalid", "never closed"),
    "patch": (M, "0005-Fix-FindOpenBLAS", "0005-Fix-FindOpenBlas", "patch-missing", "absent"),
    "CUDAFLAGS": (S, "export CMAKE_CUDA_FLAGS", "export CUDAFLAGS", "env-late", "CMAKE_CUDA_FLAGS"),
    "ignored": (S, 'export CXXFLAGS="$CXXFLAGS -w"', "export CMAKE_CXX_FLAGS=-w", "env-ignored", "CXXFLAGS"),
    "cut": (S, "export USE_ITT=0", 'export USE_ITT="0;1"', "env-cut", "USE_ITT"),
    "unexported": (S, "export USE_SYSTEM_FMT", "USE_SYSTEM_FMT", "env-unexported", "USE_SYSTEM_FMT"),
    "differs": (S, "  # Trick Cmake", "  export USE_NUMA=1 # Trick Cmake", "env-differs", "USE_NUMA"),
    "twice": (S, "echo '${CXX}'=${CXX}", "export BUILD_TEST=1", "env-twice", "BUILD_TEST"),
    "number": (S, "BUILD_NUMBER=0", "BUILD_NUMBER=$PKG_BUILDNUM", "build-number", ".postN"),
    "blas": (S, "BLAS=OpenBLAS", "BLAS=Accelerate", "blas-value", "vecLib"),
    "sed": (S, '${SRC_DIR}#g"', '${SRC_DIR}#"', "cmake-args", "g flag"),
    "platform": (S, '"$target_platform" == "osx-64"', '"$target_platform" == "osx64"', "unknown-value", "osx-64?"),
    "key": (S, '"$c_compiler"', '"$c_complier"', "unknown-name", "did you mean c_compiler?"),
    "arch 10": (S, ARCHS_13, "10;5.0;9.0a", "cuda-arch", "CUDA 13.0 has 7.5"),
    "orin": (S, '"8.7+PTX"', '"8.0;8.6;9.0+PTX"', "cuda-orin", "(8.7) is not covered"),
    "flag": (B, "10.0;12.0+PTX", "10.3", "cuda-arch", "CUDA 12.8 has no architecture 10.3"),
}  # fmt: skip
APART = {
    "script": (M, "script: build.sh", "script: built.sh", "recipe-invalid", "built.sh"),
    "no list": (S, "            13.0)", "            13.1)", "job-refused", "CUDA 13.0 has 7.5"),
    "no export": (S, f'export TORCH_CUDA_ARCH_LIST="{ARCHS_13}"', ":", "cuda-no-list", "CUDA 13.0 has 7.5"),
}
"""These take away what others are planted in."""
UPSTREAM_WARNINGS = {
    "cmd-syntax",
    "cmd-stale-read",
    "outputs-differ",
    "patch-cited",
    "pipefail",
    "skip-twice",
    "env-twice",
}


def reported(found, rule, words):
    return [one for one in found if one.rule == rule and words in f"{one.message} {one.fix}"]


@pytest.mark.parametrize("release", ["libtorch-2.13.0", pytest.param("libtorch-2.14.1", marks=pytest.mark.slow)])
def test_a_published_recipe_has_no_error_and_its_known_warnings(release, tmp_path):
    found = checked(copy_feedstock(tmp_path, release))
    assert [one for one in found if one.severity == "error"] == []
    assert UPSTREAM_WARNINGS - {"env-twice"} <= {one.rule for one in found} <= UPSTREAM_WARNINGS


@pytest.fixture(scope="module")
def all_planted(tmp_path_factory):
    """One rendering serves them all. The slow test below plants each alone."""
    folder = copy_feedstock(tmp_path_factory.mktemp("feedstock"), globs=JOBS)
    lines = {name: plant(folder / file, old, new) for name, (file, old, new, *_) in FAULTS.items()}
    return checked(folder), lines


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_an_error_at_its_line(fault, all_planted):
    found, lines = all_planted
    file, _, _, rule, words = FAULTS[fault]
    (first, *_) = reported(found, rule, words)
    assert first.severity == "error"
    assert first.place.file.endswith(file)
    assert first.place.line == lines[fault] or fault in ("zlib", "export", "brackets")


def test_the_inherited_parser_takes_no_suffix(all_planted):
    assert reported(all_planted[0], "cuda-arch-parser", "does not take 9.0a")
    assert reported(all_planted[0], "cuda-arch", "no architecture 5.0")


def test_a_launcher_is_reported_for_each_other_job(all_planted):
    (found,) = reported(all_planted[0], "outputs-differ", "sccache")
    assert list(found.subjects) == JOBS[:2]


@pytest.mark.parametrize(
    "fault", ["no list", *(pytest.param(name, marks=pytest.mark.slow) for name in FAULTS | APART if name != "no list")]
)
def test_a_fault_alone(fault, tmp_path):
    file, old, new, rule, words = (FAULTS | APART)[fault]
    plant(copy_feedstock(tmp_path, globs=JOBS[:1] if fault in APART else JOBS) / file, old, new)
    errors = [one for one in checked(tmp_path) if one.severity == "error"]
    assert reported(errors, rule, words)
    assert {one.rule for one in errors} <= {rule, "pin-one-python", "cuda-arch-parser"}
