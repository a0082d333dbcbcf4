"""Awkward text arrives unchanged in every format and shell, or is refused with its place."""

import json
import random
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from emit.shells import (
    ABOUT,
    RECORDER,
    dos,
    flat_of,
    needs_wine,
    recorded,
    run_bash,
    run_cmd,
    texts_of,
    windows_python,
    write_recipe,
)
from support import write

from feedwright.emit import cmd, v0, v1
from feedwright.errors import ModelError
from feedwright.model import Conflict, Env, Expect, Flags, OnActivate, Output, ScikitBuildCore, Step, Test, because, var
from feedwright.project import v1_render
from feedwright.resolved import Job
from feedwright.system.conda_build import engine_environment
from feedwright.system.machine import native_platform
from feedwright.system.packages import extract_info
from feedwright.system.tools import CONDA_BUILD

PARTS = [
    *"'\"`$%!;#&|<>^\\(){}[]*?~:,=@-éab ",
    *["{{", "}}", "{%", "{#", "${{", "[x]", "[0]", "1.10", "true", '"a b"', "  ", ": ", " # ", "[ -f x ]", "  # [win]"],
    *["$HOME", "${HOME}", "$(id)", "%PATH%", "!PATH!", "%~1"],
]
CHANCE = random.Random(11)
VALUES = [*PARTS, "x[0]", *("".join(CHANCE.choices(PARTS, k=CHANCE.randint(2, 7))) for _ in range(70))]
VALUES += [" ".join(CHANCE.choices(PARTS[:21] + ["word"] * 30, k=40)) for _ in range(10)]
VALUES = list(dict.fromkeys(VALUES))


def accepted(format, **places):
    """The values that the format takes. Each of the others is refused with a line of this file."""
    taken = []
    for value in VALUES:
        fields = {name: make(value) for name, make in places.items()}
        output = Output("core", steps=fields.pop("steps", Env("A", 1)), test=fields.pop("test", None))
        try:
            texts_of(flat_of([output], windows=format is cmd, **fields), formats=[v0 if format is cmd else format])
        except ModelError as error:
            assert error.place.file.endswith(("test_values_agree.py", "shells.py")), error
        else:
            taken.append(value)
    assert len(taken) > len(VALUES) / 2
    return taken


def script_case(folder, values, windows):
    """Each value in each part of a script."""
    numbered = list(enumerate(values))
    env = [
        [
            Env(f"SET_{n}", value, why=value),
            Env(f"COPY_{n}", f"<{var(f'SET_{n}')}>"),
            Env(f"FLAGS_{n}", "-a"),
            Flags(f"FLAGS_{n}", add=value),
        ]
        for n, value in numbered
    ]
    flat = flat_of(
        [Output("core")],
        windows,
        env=env,
        expect=[Expect("KEY", value) for value in values if not (windows and "%" in value)],
        backend=ScikitBuildCore(python_targets=["t"], arguments=values),
    )
    write_recipe(folder, {**texts_of(flat, formats=[v0]), "handover.py": RECORDER})
    return {"PKG_NAME": "core", "RECIPE_DIR": folder, "RECORD": folder / "record.json"}


def assert_arrived(folder, values, windows=False):
    seen = recorded(folder / "record.json")
    for n, value in enumerate(values):
        assert seen["environment"][f"SET_{n}"] == value
        if windows and "%" in value:  # unlike cmd, Wine 8 expands the result of an expansion again
            continue
        assert seen["environment"][f"COPY_{n}"] == f"<{value}>"
        assert seen["environment"][f"FLAGS_{n}"] == f"-a {value}"
    arguments = seen["arguments"]
    assert [arguments[at + 1] for at, word in enumerate(arguments) if word == "--expect"] == [
        f"KEY={v}" for v in values if not (windows and "%" in v)
    ]
    assert arguments[-len(values) :] == values


def test_bash(tmp_path):
    (tmp_path / "core-tree").mkdir()
    variables = script_case(tmp_path, VALUES, windows=False)
    done = run_bash(tmp_path / "build.sh", {**variables, "PYTHON": sys.executable}, tmp_path)
    assert done.returncode == 0, done.stderr
    assert_arrived(tmp_path, VALUES)


@needs_wine
def test_cmd(tmp_path):
    values = accepted(cmd, env=lambda value: Env("A", value))
    assert all('"' in value or not value.isascii() for value in VALUES if value not in values)
    for start in range(0, len(values), 30):  # a line of cmd holds 8191 characters
        variables = script_case(tmp_path, values[start : start + 30], windows=True)
        done = run_cmd(tmp_path / "bld.bat", {**variables, "PYTHON": windows_python()}, tmp_path)
        assert done.returncode == 0, done.stdout
        assert_arrived(tmp_path, values[start : start + 30], windows=True)


@pytest.mark.parametrize("shell", ["bash", pytest.param("cmd", marks=needs_wine)])
def test_flags_are_edited_word_by_word(tmp_path, shell):
    odd = "$!^&'"
    edits = Flags("F", drop="-a -s=*", replace={"-r": odd}, extend={"-*x": f";{odd}"}, add="-z")
    env = [Env("F", f"-a  -ab -s=1 -r -x -yx x{odd} -a"), edits, Flags("UNSET", drop="-a")]
    flat = flat_of([Output("core", steps=Step("show"))], env=env)
    write_recipe(tmp_path, texts_of(flat, {"show.sh": 'echo "<$F><$UNSET>"', "show.bat": 'echo "<%F%><%UNSET%>"'}))
    if shell == "bash":
        done = run_bash(tmp_path / "build.sh", {"PKG_NAME": "core"})
    else:
        done = run_cmd(tmp_path / "bld.bat", {"PKG_NAME": "core", "PYTHON": windows_python()}, tmp_path)
    assert f"<-ab {odd} -x;{odd} -yx;{odd} x{odd} -z><>" in done.stdout


def test_activation_in_bash(tmp_path):
    steps = [OnActivate(f"SET_{n}", value) for n, value in enumerate(VALUES)]
    write_recipe(tmp_path, texts_of(flat_of([Output("core", steps=steps)], windows=False)))
    assert run_bash(tmp_path / "build.sh", {"PKG_NAME": "core", "PREFIX": tmp_path}).returncode == 0
    (tmp_path / "use.sh").write_text("set -eu; . etc/conda/activate.d/core_activate.sh; env -0")
    seen = dict(one.split("=", 1) for one in run_bash("use.sh", {}, tmp_path).stdout.split("\0") if one)
    assert [seen[f"SET_{n}"] for n in range(len(VALUES))] == VALUES


@needs_wine
def test_activation_in_cmd(tmp_path):
    values = accepted(cmd, steps=lambda value: OnActivate("A", value))
    steps = [OnActivate(f"SET_{n}", value) for n, value in enumerate(values)]
    use = f"@call etc\\conda\\activate.d\\core_activate.bat\n@{dos(windows_python())} record.py\n"
    write_recipe(tmp_path, texts_of(flat_of([Output("core", steps=steps)])) | {"use.bat": use, "record.py": RECORDER})
    assert run_cmd(tmp_path / "bld.bat", {"PKG_NAME": "core", "PREFIX": tmp_path}).returncode == 0
    run_cmd(tmp_path / "use.bat", {"RECORD": tmp_path / "record.json"}, tmp_path)
    assert [recorded(tmp_path / "record.json")["environment"][f"SET_{n}"] for n in range(len(values))] == values


@pytest.mark.parametrize("shell", ["bash", pytest.param("cmd", marks=needs_wine)])
def test_a_conflict_says_its_message(tmp_path, shell):
    message = " ".join(part for part in PARTS if part.isascii() and part.strip())
    write_recipe(tmp_path, texts_of(flat_of([Output("core", steps=Env("A", 1))], env=Conflict(message))))
    done = run_bash(tmp_path / "build.sh", {}) if shell == "bash" else run_cmd(tmp_path / "bld.bat", {})
    assert done.returncode == 1
    assert f"error: {message}" in done.stderr


def build(format, recipe, output):
    """Builds and tests with the stock engine."""
    channel = write(output, {"empty/noarch/repodata.json": "{}"}) / "empty"
    if format is v0:
        command = [CONDA_BUILD.program("conda-build"), recipe, "--croot", output, "--override-channels"]
    else:
        job = Job("", native_platform(), native_platform(), {})
        (recipe / "v.yaml").write_text(v1_render.variants_text(job))
        arguments = v1_render.job_arguments(job, recipe / "recipe.yaml", recipe / "v.yaml")
        command = [v1_render.RATTLER_BUILD.program("rattler-build"), *arguments, "--output-dir", output]
    command += ["-c", channel.as_uri()]
    done = subprocess.run(command, env=engine_environment(), cwd=recipe, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-500:] + done.stderr[-2000:]
    (package,) = (output / native_platform()).glob("core-1.0-*.conda")
    extract_info(package, output / "unpacked")
    return output / "unpacked/info"


@pytest.mark.parametrize("format", [v0, v1], ids=["conda-build", "rattler-build"])
def test_text_in_the_recipe_survives_a_build_and_its_test(tmp_path, format):
    def command(value):
        return f"say {shlex.quote(value)}"

    values = accepted(
        format,
        test=lambda value: Test(commands=[command(value), f": #{value}"]),
        about=lambda value: replace(ABOUT, summary=value, description=value),
        extra=lambda value: {"key": f"is {value}"},
    )
    assert format is v0 or values == VALUES
    say = f"say() {{ printf '%s\\n' \"$1\" >> {tmp_path}/said; }}"
    commands = [say, *(because(value, command(value), f": #{value}") for value in values), "say x[0]"]
    flat = flat_of(
        [Output("core", steps=Step("file"), test=Test(commands=commands))],
        windows=False,
        about=replace(ABOUT, summary=values[-1]),
        extra={f"key{n}": f"is {value}" for n, value in enumerate(values)},
    )
    texts = texts_of(flat, {"file.sh": 'touch "$PREFIX/file"'}, [format])
    info = build(format, write_recipe(tmp_path / "recipe", texts), tmp_path / "output")
    assert (tmp_path / "said").read_text().split("\n")[:-1] == [*values, "x[0]"]
    about = json.loads((info / "about.json").read_text())
    assert about["summary"] == values[-1]
    assert [about["extra"][f"key{n}"] for n in range(len(values))] == [f"is {value}" for value in values]
