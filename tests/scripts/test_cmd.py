"""Batch files. The expected values follow cmd's documented rules; tests/checks holds the reader against Wine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from feedwright.resolved import Job, ResolvedOutput, Script
from feedwright.scripts import follow

JOB = Job("job", "win-64", "win-64", {"cuda": "12.8"})


def traced(folder, text):
    script = Script(str(write(folder, {"bld.bat": text.replace("\n", "\r\n")}) / "bld.bat"), ".bat")
    return follow(ResolvedOutput("core", "1", 0, "", script=(script,)), JOB, folder)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('set "A=x (y)" \nSET a=%A%;%LIB%\nset B=1\nset "B="', {"A": "x (y);%LIB%"}),
        (
            'if "%cuda:~0,2%"=="13" (set A=1) else if not "%cuda%" == "None" (\n set A=2\n) else (\n set A=3\n)',
            {"A": "2"},
        ),
        (
            "setlocal EnableDelayedExpansion\nset A=1\nif 1==1 (\n set A=2\n set B=%A%\n set C=!A!\n)",
            {"A": "2", "B": "1", "C": "2"},
        ),
        ("if defined CUDA goto Skip\nset A=1\n:skip\nset B=%cuda:.=%", {"B": "128"}),
        ('if /I "%PKG_NAME%"=="CORE" if 9 lss 10 set A=1&& set B=2', {"A": "1", "B": "2"}),
        ("call :one\nexit /b 0\n:one\nset A=1\ngoto :eof", {"A": "1"}),
        ("setlocal\nset A=1\nif errorlevel 1 (endlocal & exit /b 1)\nendlocal\nset B=1", {"B": "1"}),
        ("if exist x set A=1", {"A": "$(either '1' or '%A%')"}),
        ("set A=1\npip install . ^\n  -v || exit 1\nset B=2", {"A": "1"}),
        ("if 1==1 (\n  rem a remark (with brackets)\n  set A=1\n)", {"A": "1"}),
    ],
)
def test_exports(script, expected, tmp_path):
    trace = traced(tmp_path, script)
    assert {name: fact.value for name, fact in trace.environment.items()} == expected
    assert trace.failure is None


def test_a_sure_failure_and_a_reason(tmp_path):
    trace = traced(tmp_path, '@REM why\nset A=1\nif not "%cuda%"=="13.0" (\n  echo no list\n  exit /b 1\n)\n')
    assert (trace.failure.value, trace.failure.place.line) == ("no list", 5)
    assert trace.environment["A"].why == "why"


PIECES = [
    "if ",
    "not ",
    "a==a ",
    "(",
    ")",
    " else ",
    "\n",
    '"',
    "%",
    "!",
    "set ",
    "A=",
    "^",
    "&",
    "||",
    ":a",
    "goto ",
    "rem ",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=6, max_size=6))
def test_broken_scripts_are_followed_as_far_as_they_go(tmp_path_factory, scripts):
    folder = tmp_path_factory.mktemp("broken")
    for script in scripts:
        assert traced(folder, script).files == [folder / "bld.bat"]
