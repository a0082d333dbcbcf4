"""Writes bld.bat. It has no bracketed blocks, since cmd expands %ERRORLEVEL% once for a whole block."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from feedwright.emit import backends
from feedwright.emit.cmd_text import Switches, argument, assignment, checked_value, echoed, spelled
from feedwright.emit.common import HELPER, NOTICE, Inputs, Reasons, comment, document, script_actions
from feedwright.model.conditions import on_windows
from feedwright.model.flat import Action, FlatOutput, FlatRecipe, keys_of
from feedwright.model.items import Entry, restricted
from feedwright.model.names import var
from feedwright.model.script import Conflict, Env, Expect, Flags, OnActivate, SetupPy, Step

_CHECK = "if %ERRORLEVEL% neq 0 exit /b 1"
_FORGET_STATUS = "cmd /d /c exit 0"
_EDIT_FLAGS = (
    "rem Python that takes VARIABLE ACTION GLOB TEXT, and prints the command that edits each word that matches.",
    'set "_edit=import fnmatch, os, sys; name, action, glob, text = sys.argv[1:]; '
    "new = lambda word: dict(drop='', replace=text, extend=word + text)[action]; "
    "words = [new(w) if fnmatch.fnmatchcase(w, glob) else w for w in os.getenv(name, '').split()]; "
    "value = ' '.join(filter(None, words)).replace(chr(37), 2 * chr(37)); "
    "print('set', chr(34) + name + '=' + value + chr(34))\"",
)


def checked(step: str) -> Iterator[str]:
    """Makes a step stop at its first failure, as under `set -e`. One that tests ERRORLEVEL itself is trusted to."""
    lines = step.strip("\n").split("\n")
    commands = [line for line in lines if not re.match(r"(?i)\s*@?(rem\b|:|$)", line)]
    if any("errorlevel" in line.lower() for line in commands):
        yield from (*lines, _FORGET_STATUS if "errorlevel" in commands[-1].lower() else _CHECK)
        return
    depth = 0
    for line in lines:
        yield line
        if line in commands:
            bare = re.sub(r'\^.|"[^"]*"', "", line)
            depth = max(0, depth + bare.count("(") - bare.count(")"))
            if not depth and not bare.endswith("^"):
                yield _CHECK


class _Script:
    def __init__(self, flat: FlatRecipe, inputs: Inputs) -> None:
        self.flat, self.inputs = flat, inputs
        self.switches = Switches()
        self._labels = count(1)

    def block(self, entries: Sequence[Entry[Action]]) -> list[str]:
        lines: list[str] = []
        reasons = Reasons("rem")
        for entry in restricted(entries, on_windows(True)):
            said, statements = reasons.before([entry]), list(self._statements(entry))
            apart = isinstance(entry.value, Step) or len(statements) > 2
            if entry.path and apart:
                label = f"end_{next(self._labels)}"
                statements = [f"{self.switches.guard(~entry.condition)}goto {label}", *statements, f":{label}"]
            else:
                statements = [self.switches.guard(entry.condition) + statement for statement in statements]
            if apart:
                lines += ["", *said, *statements, ""]
            else:
                lines += ["", *said, *statements] if said else statements
        return lines

    def _statements(self, entry: Entry[Action]) -> Iterator[str]:
        match part := entry.value:
            case Env(name, str(value)):
                yield assignment(name, value, entry.place)
            case Expect(name, str(value)):
                setting = argument(f"{name}={value}", entry.place)
                yield f"set _expected=%_expected% {backends.expect_option(part)} {setting}"
            case OnActivate(name, str(value)):
                yield from _on_activate(name, value, entry)
            case Flags(name):
                for action, glob, text in part.edits:
                    words = " ".join(argument(word, entry.place) for word in (glob, checked_value(text, entry.place)))
                    yield from (f'"%PYTHON%" -c "%_edit%" {name} {action} {words} > _edit.bat', _CHECK)
                    yield from ("call _edit.bat", "del _edit.bat")
                if part.add:
                    yield assignment(name, f"{var(name)} {part.add}", entry.place)
            case Conflict(message):
                yield from (f"{echoed(f'error: {message}', entry.place)} 1>&2", "exit /b 1")
            case Step(name):
                yield from (f"rem steps/{name}.bat", *checked(self.inputs.step_text(entry.holding(part), ".bat")))

    def compile(self, output: FlatOutput) -> list[str]:
        backend = self.flat.backend
        if backend is None or not self.flat.backend_on_windows or output.role == "plain":
            return []
        helper, python = (
            " ".join(argument(word, backend.place) for word in arguments(backend, output))
            for arguments in (backends.helper_arguments, backends.backend_arguments)
        )
        expected = " %_expected%" * (output.role == "core")
        lines = [f'"%PYTHON%" "%RECIPE_DIR%\\{HELPER}" {helper}{expected} -- {python}', _CHECK]
        if output.role == "core" and isinstance(backend, SetupPy):
            lines += ['for /d %%d in (build\\lib.*) do set "CORE_TREE=%CD%\\%%d"', "if not defined CORE_TREE exit /b 1"]
        elif output.role == "core":
            lines += [f'set "CORE_TREE=%CD%\\{backends.core_tree(backend)}"']
        return lines


def _on_activate(name: str, value: str, entry: Entry[Action]) -> Iterator[str]:
    kept = spelled(checked_value(value, entry.place).replace("%", "%%"), entry.place)
    for kind, guard, settings in (
        ("activate", f"@if not defined {name}", (f"{name}_BACKUP=NOT_SET", f"{name}={kept}")),
        ("deactivate", f'@if "%%{name}_BACKUP%%"=="NOT_SET"', (f"{name}=", f"{name}_BACKUP=")),
    ):
        folder = f"%PREFIX%\\etc\\conda\\{kind}.d"
        script = f'"{folder}\\%PKG_NAME%_{kind}.bat"'
        yield f'if not exist "{folder}" mkdir "{folder}"'
        yield from (f'echo {guard} set "{setting}">> {script}' for setting in settings)
        yield f"if not exist {script} exit /b 1"


def render(flat: FlatRecipe, inputs: Inputs, name: str) -> str:
    script, actions = _Script(flat, inputs), script_actions(flat, windows=True)
    scripted = list(enumerate((output for output in flat.outputs if output.has_script), 1))
    body = [*script.block(flat.setup), "", 'set "_expected="', *script.block(flat.expect), ""]
    body += [f'if "%PKG_NAME%"=="{one.value}" goto output_{n}' for n, output in scripted for one in output.names]
    body += ["echo error: the model has no script for %PKG_NAME% 1>&2", "exit /b 1"]
    for number, output in scripted:
        body += ["", f":output_{number}", *script.compile(output), *script.block(output.steps), "exit /b 0"]
    head = [
        "@echo off",
        *comment(NOTICE, "rem"),
        "rem conda-build runs a copy with LF line ends, in which cmd can miss a label.",
        f'if /i "%~nx0"=="conda_build.bat" "%RECIPE_DIR%\\{name}"',
        "setlocal DisableDelayedExpansion",
        _FORGET_STATUS,
    ]
    keys = [f"rem %{key}%" for key in keys_of(actions)]
    used = ["rem conda-build sees a variant key as used only in this spelling.", *keys] if keys else []
    edits = any(isinstance(entry.value, Flags) and entry.value.edits for entry in actions)
    return document([head, used, _EDIT_FLAGS if edits else (), script.switches.lines, body])
