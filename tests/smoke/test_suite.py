import json

import pytest
from audit.building import package
from support import feedwright

from feedwright.smoke_tests import run_suite
from feedwright.system.package_tests import test_requirements
from feedwright.system.packages import extract_info

TESTS = """
import pathlib, time

def first_time(name):
    mark = pathlib.Path({marks!r}, name)
    with mark.open("a") as file:
        file.write("x")
    return mark.read_text() == "x"

def test_flaky():
    assert not first_time("flaky")

def test_sound():
    first_time("sound")
"""


def suite(folder, more="", flags=""):
    files = {
        "info/test/run_test.sh": f"pytest {flags} test_it.py",
        "info/test/test_it.py": TESTS.format(marks=str(folder)) + more,
        "info/test/test_time_dependencies.json": '["pytest", "python 3.12.*"]',
    }
    return package(folder, "suite", files)


def statuses(results):
    return {result.check.removeprefix("test_it.py::"): result.status for result in results}


def test_a_test_that_fails_again_is_told_from_a_flaky_one(tmp_path):
    more = "def test_broken():\n    assert 0\ndef test_hangs():\n    time.sleep(600)\n"
    results = run_suite([suite(tmp_path, more)], test_timeout=0.5)
    assert statuses(results) == {
        "test suite": "failed",
        "test_flaky": "flaky",
        "test_broken": "failed",
        "test_hangs": "failed",
    }
    assert (tmp_path / "sound").read_text() == "x", "a retry runs only what failed"


@pytest.mark.slow
def test_a_flaky_suite_passes_and_a_retry_reaches_what_an_early_stop_left_out(tmp_path):
    results = json.loads(feedwright("smoke", "--suite", "--json", suite(tmp_path, flags="-x")).stdout)["results"]
    assert [result["status"] for result in results] == ["flaky", "flaky"]
    assert (tmp_path / "sound").exists()


@pytest.mark.parametrize(
    ("script", "status"),
    [("true", "passed"), ("false\ntrue", "failed"), ("touch TEST_FAILED", "failed"), ("sleep 600", "timed out")],
)
def test_how_a_script_ends(tmp_path, script, status):
    made = package(tmp_path, "a", {"info/test/run_test.sh": script})
    assert statuses(run_suite([made], timeout=2 if "sleep" in script else 60, retries=0)) == {"test suite": status}


def test_tests_see_conda_builds_variables_and_none_of_the_callers_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("UPLOAD_TOKEN", "hunter2")
    files = {
        "etc/conda/activate.d/a.sh": "export ACTIVATED=yes",
        "lib/python3.12/site-packages/a.py": "",
        "info/hash_input.json": '{"blas_impl": "mkl", "python": "3.12.* *_cpython"}',
        "info/test/data/file": "",
        "info/test/run_test.py": "import a; open('python-ran', 'w')",
        "info/test/run_test.sh": """
            env
            test -f python-ran -a -f "$SRC_DIR/data/file" -a -f "$SP_DIR/a.py" -a "$PYTHON" = "$PREFIX/bin/python"
            test "$PKG_NAME $PKG_VERSION $PKG_BUILDNUM $PY_VER $SHLIB_EXT" = "a 1.0 0 3.12 .so"
            test "$CONDA_BUILD_STATE $blas_impl $ACTIVATED ${python:-unset}" = "TEST mkl yes unset"
            test "$CPU_COUNT" -ge 1
        """,
    }
    [result] = run_suite([package(tmp_path, "a", files, depends=["python 3.12.*"])], retries=0)
    assert result.status == "passed", result.detail
    assert "hunter2" not in result.log.read_text()


def test_requirements_of_the_test_environment(tmp_path):
    files = {"info/test/run_test.pl": "", "info/test/test_time_dependencies.json": '["make"]'}
    extract_info(package(tmp_path, "a", files), tmp_path / "a")
    assert test_requirements(tmp_path / "a/info") == ["a ==1.0 0", "make", "perl"]
    assert statuses(run_suite([package(tmp_path, "b")])) == {"test suite": "skipped"}


V1_TESTS = """
- python:
    imports: [json, MODULE]
    pip_check: false
    python_version: '3.12'
- script:
    content:
    - test "$(cat data.txt) $GREETING $PKG_NAME" = "data hello v1"
    - test -e "$CONDA_PREFIX/include/zlib.h"
    - test ! -e "$PREFIX/include/zlib.h"
    env:
      GREETING: hello
    cwd: etc/conda/test-files/v1/1
  requirements:
    build: [zlib]
- script:
  - COMMAND
  - test -f share/thing
- downstream: other
"""


@pytest.mark.parametrize(("module", "command", "status"), [("os", "true", "passed"), ("absent", "false", "failed")])
def test_each_test_of_a_recipe_yaml_has_its_own_environment(tmp_path, module, command, status):
    files = {
        "info/tests/tests.yaml": V1_TESTS.replace("MODULE", module).replace("COMMAND", repr(command)),
        "etc/conda/test-files/v1/1/data.txt": "data",
        "share/thing": "",
    }
    results = run_suite([package(tmp_path, "v1", files)], retries=0)
    assert [result.status for result in results] == [status, "passed", status], [one.detail for one in results]
