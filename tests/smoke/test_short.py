import json

import pytest
from audit.building import Link, compiled, package
from support import feedwright, published

from feedwright.errors import InputError, MachineError
from feedwright.smoke_tests import smoke

SITE = "lib/python3.12/site-packages"
PYTHON = "python 3.12.*"
# An array library with two faults that the newest NumPy and the default BLAS do not both show.
FAULTY = """
import os, sys
import numpy
from numpy import matmul

def dot(a, b):
    blas = os.path.realpath(sys.prefix + "/lib/libcblas.so.3")
    return numpy.dot(a, b) * (0 if "blis" in blas and a.dtype.kind == "c" else 1)
"""


def failures(results):
    return {(result.environment, result.check): result.detail for result in results if result.is_failure}


def failed_checks(results):
    return {check: detail for (_, check), detail in failures(results).items()}


def test_a_failure_names_the_numpy_and_the_blas(tmp_path):
    files = {
        f"{SITE}/toytorch/__init__.py": FAULTY,
        f"{SITE}/toytorch/_dynamo.py": "import numpy\nnumpy.float_",
        "info/test/run_test.py": "print(\"import: 'toytorch._dynamo'\")\nimport toytorch._dynamo\n",
    }
    results = smoke([package(tmp_path, "toytorch", files, depends=[PYTHON, "numpy >=1.26", "libcblas", "nomkl"])])
    environments = {result.environment for result in results}
    assert {name.rpartition(" ")[2] for name in environments} == {"openblas", "blis", "netlib"}
    [oldest] = [name for name in environments if name.startswith("NumPy 1.26.")]
    [blis] = [name for name in environments if name.endswith("blis")]
    assert failures(results).keys() == {
        (blis, "toytorch: complex dot"),
        *((name, "import toytorch._dynamo") for name in environments - {oldest}),
    }
    assert "gives 0j where (4+0j) is right" in failures(results)[blis, "toytorch: complex dot"]


def test_the_users_own_checks_run_and_a_crash_or_hang_is_pinned_on_its_step(tmp_path):
    scripts = {"crash": "import os; os.abort()", "good": "import mine", "bad": "raise SystemExit(3)"}
    scripts |= {"hang": "import time; time.sleep(600)", "late": ""}
    for name, text in scripts.items():
        (tmp_path / f"{name} é.py").write_text(text)
    made = package(tmp_path, "mine", {f"{SITE}/mine.py": ""}, depends=[PYTHON])
    options = [f"--check={name} é.py" for name in scripts]
    done = feedwright("smoke", made, "--json", "--timeout=6", "--import=absent", *options, cwd=tmp_path, expect=7)
    assert {result["check"]: result["status"] for result in json.loads(done.stdout)["results"]} == {
        "install": "passed",
        "import mine": "passed",
        "import absent": "failed",
        "run crash é.py": "failed",
        "run good é.py": "passed",
        "run bad é.py": "failed",
        "run hang é.py": "timed out",
        "run late é.py": "skipped",
    }


def test_each_library_is_loaded_by_itself(tmp_path):
    core = package(tmp_path, "core", {"lib/libcore.so.1": compiled("libcore.so.1"), "lib/libcore.so": "INPUT(x)"})
    open_ended = compiled("libopen.so", source="int f(void); int g(void) { return f(); }")
    files = {"lib/liba.so": compiled("liba.so", needs=("libcore.so.1",)), "lib/plugins/libopen.so": open_ended}
    assert "load libraries" in feedwright("smoke", core, package(tmp_path, "a", files, depends=["core"])).stdout
    files |= {"lib/libopen.so": open_ended, "lib/libb.so": compiled("libb.so", needs=("libgone.so",))}
    problems = failed_checks(smoke([core, package(tmp_path, "b", files, depends=["core"])]))["load libraries"]
    assert [line.split()[1] for line in problems.splitlines()] == ["libopen.so", "libb.so"]
    assert "libgone.so" in problems


def test_a_cmake_consumer_is_derived_from_the_configs(tmp_path):
    def config(name, file):
        location = f'IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/../../{file}"'
        return f"add_library({name}::{name} SHARED IMPORTED)\nset_property(TARGET {name}::{name} PROPERTY {location})"

    ends_badly = "void _exit(int); __attribute__((constructor)) void f(void) { _exit(9); }"
    files = {
        "lib/libgood.so.1": compiled("libgood.so.1"),
        "lib/libgood.so": Link("libgood.so.1"),
        "lib/libbad.so": compiled("libbad.so", source=ends_badly),
        "lib/cmake/Good/GoodConfig.cmake": config("Good", "libgood.so"),
        "lib/cmake/Bad/BadConfig.cmake": config("Bad", "libbad.so"),
        "lib/cmake/gone/gone-config.cmake": config("gone", "libgone.so"),
        "info/test/run_test.sh": "",
        "info/test/test_time_dependencies.json": '["cmake", "gxx 14.*"]',
    }
    results = smoke([package(tmp_path, "several", files)])
    assert ("find_package(Good)", "passed") in [(result.check, result.status) for result in results]
    failed = failed_checks(results)
    assert failed.keys() == {"find_package(Bad)", "find_package(gone)", "load libraries"}
    assert failed["find_package(Bad)"].endswith("exit status 9")


@pytest.mark.parametrize(
    ("deactivate", "problem"),
    [
        ('if [ -n "$A_BACKUP" ]; then export A=$A_BACKUP; else unset A; fi', "A_BACKUP: unbound variable"),
        ("unset A", "A was 'set-by-the-user' before activation and is None after"),
        ('if [ -n "${A_BACKUP:-}" ]; then export A=$A_BACKUP; else unset A; fi; unset A_BACKUP', None),
    ],
)
def test_deactivation_passes_under_set_u_and_restores_the_users_value(tmp_path, deactivate, problem):
    activate = 'if [ -n "${A:-}" ]; then export A_BACKUP=$A; fi\nexport A=ours'
    files = {"etc/conda/activate.d/a.sh": activate, "etc/conda/deactivate.d/a.sh": deactivate}
    [result] = [result for result in smoke([package(tmp_path, "a", files)]) if result.check == "deactivate a"]
    assert problem in result.detail if problem else result.status == "passed"


def test_what_cannot_be_installed(tmp_path):
    assert "libzlib" in failed_checks(smoke([package(tmp_path, "a", depends=["libzlib >=999"])]))["install"]
    with pytest.raises(MachineError, match="is for osx-arm64"):
        smoke([package(tmp_path, "b", subdir="osx-arm64")])
    with pytest.raises(InputError, match="leaves the package's folder"):
        smoke([package(tmp_path, "c", {"../out": ""})])
    with pytest.raises(InputError, match="depends on Python"):
        smoke([package(tmp_path, "d")], imports=["os"])


@pytest.mark.slow
@pytest.mark.parametrize(("version", "failing"), [("2.13.0", set()), ("2.14.1", {"torch: shared memory"})])
def test_published_pytorch(version, failing):
    results = smoke([published(f"libtorch-{version}"), published(f"pytorch-{version}")])
    assert failed_checks(results).keys() == failing
    assert {"import torch._dynamo", "torch: complex dot", "find_package(Torch)"} <= {result.check for result in results}
