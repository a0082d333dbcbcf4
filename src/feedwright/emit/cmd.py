"""bld.bat. It has no bracketed blocks, since cmd expands %ERRORLEVEL% once for a whole block."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from feedwright.emit import backends
from feedwright.emit.cmd_text import AWKWARD, Switches, argument, assignment, matches
from feedwright.emit.common import HELPER, NOTICE, Inputs, Reasons, comment
from feedwright.errors import ModelError
from feedwright.model.conditions import on_windows
from feedwright.model.flat import Action, FlatOutput, FlatRecipe, keys_in
from feedwright.model.items import Entry, restricted
from feedwright.model.names import var
from feedwright.model.script import Conflict, Env, Expect, Flags, OnActivate, SetupPy, Step

_CHECK = "if %ERRORLEVEL% neq 0 exit /b 1"
_FORGET_STATUS = "cmd /d /c exit 0"
_RUN_ORIGINAL = (
    "rem conda-build runs a copy with LF line ends, in which cmd can miss a label.",
    r'if /i "%~nx0"=="conda_build.bat" "%RECIPE_DIR%\bld.bat"',
)
_NEXT_WORD = """
rem Moves the first word of _rest to _word.
:next_word
set "_word="
:next_character
if not defined _rest exit /b 0
set "_character=!_rest:~0,1!"
set "_rest=!_rest:~1!"
if "!_character!"==" " if defined _word exit /b 0
if not "!_character!"==" " set "_word=!_word!!_character!"
goto next_character"""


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
            if entry.path and (isinstance(entry.value, Step | OnActivate) or len(statements) > 4):
                label = f"end_{next(self._labels)}"
                statements = [f"{self.switches.guard(~entry.condition)}goto {label}", *statements, f":{label}"]
            else:
                statements = [self.switches.guard(entry.condition) + statement for statement in statements]
            apart = len(statements) > 4 or isinstance(entry.value, Step)
            lines += [*[""] * bool(said or apart), *said, *statements, *[""] * apart]
        return lines

    def _statements(self, entry: Entry[Action]) -> Iterator[str]:
        match part := entry.value:
            case Env(name, str(value)):
                yield assignment(name, value, entry.place)
            case Expect(name, str(value)):
                yield assignment("_expected", f"{var('_expected')} --expect {argument(f'{name}={value}')}", entry.place)
            case OnActivate(name, str(value)):
                yield from _on_activate(name, value, entry)
            case Flags(name):
                for action, glob, text in part.edits:
                    new = {"drop": "", "replace": text, "extend": var("_word") + text}[action]
                    yield from self._edit(
                        name, matches("_word", glob, entry.place) + assignment("_word", new, entry.place)
                    )
                if part.add:
                    yield assignment(name, f"{var(name)} {part.add}", entry.place)
            case Conflict(message):
                yield from (assignment("_line", f"error: {message}", entry.place), ">&2 echo !_line!", "exit /b 1")
            case Step(name):
                yield from (f"rem steps/{name}.bat", *checked(self.inputs.step_text(entry.holding(part), ".bat")))

    def _edit(self, name: str, change: str) -> Iterator[str]:
        label = f"edit_{next(self._labels)}"
        yield from (f'set "_rest=!{name}!"', f'set "{name}="', f":{label}", "call :next_word")
        yield f"if defined _word {change}"
        yield f'if defined _word if defined {name} set "_word= !_word!"'
        yield from (f'set "{name}=!{name}!!_word!"', f"if defined _rest goto {label}")

    def compile(self, output: FlatOutput) -> list[str]:
        backend = self.flat.backend
        if backend is None or not self.flat.backend_on_windows or output.role == "plain":
            return []
        helper, python = (
            " ".join(map(argument, arguments(backend, output)))
            for arguments in (backends.helper_arguments, backends.python_arguments)
        )
        expected = var("_expected") if output.role == "core" else ""
        lines = [
            assignment("_arguments", f"{helper}{expected} -- {python}", backend.place),
            f'"!PYTHON!" "!RECIPE_DIR!\\{HELPER}" !_arguments!',
            _CHECK,
        ]
        if output.role == "core" and isinstance(backend, SetupPy):
            lines += ['for /d %%d in (build\\lib.*) do set "CORE_TREE=!CD!\\%%d"']
            lines += ["if not defined CORE_TREE exit /b 1"]
        elif output.role == "core":
            lines += [f'set "CORE_TREE=!CD!\\{backends.WHEEL_TREE}"']
        return lines


def _on_activate(name: str, value: str, entry: Entry[Action]) -> Iterator[str]:
    if re.search('["!]', value):
        raise ModelError('on Windows, a value for OnActivate cannot hold " or !', entry.place)
    yield assignment("_value", value, entry.place)
    yield 'if defined _value set "_value=!_value:%%=%%%%!"'
    was_unset = f'@if "%%{name}_BACKUP%%"=="NOT_SET"'
    for kind, guard, settings in (
        ("activate", f"@if not defined {name}", (f"{name}_BACKUP=NOT_SET", f"{name}=!_value!")),
        ("deactivate", was_unset, (f"{name}=", f"{name}_BACKUP=")),
    ):
        folder = f"!PREFIX!\\etc\\conda\\{kind}.d"
        script = f'"{folder}\\!PKG_NAME!_{kind}.bat"'
        yield f'if not exist "{folder}" mkdir "{folder}"'
        yield from (f'>>{script} echo {guard} set "{setting}"' for setting in settings)
        yield f"if not exist {script} exit /b 1"


def render(flat: FlatRecipe, inputs: Inputs) -> str:
    script = _Script(flat, inputs)
    scripted = [output for output in flat.outputs if output.has_script]
    body = [*script.block(flat.setup), "", 'set "_expected="', *script.block(flat.expect), ""]
    for number, output in enumerate(scripted, 1):
        body += [f'if "!PKG_NAME!"=="{name.value}" goto output_{number}' for name in output.names]
    body += [">&2 echo error: the model has no script for !PKG_NAME!", "exit /b 1"]
    for number, output in enumerate(scripted, 1):
        body += ["", f":output_{number}", *script.compile(output), *script.block(output.steps), "exit /b 0"]
    body += [_NEXT_WORD] * ("call :next_word" in body)

    actions = restricted([*flat.setup, *flat.expect, *(s for out in scripted for s in out.steps)], on_windows(True))
    keys = sorted({key for entry in actions for key in keys_in(entry)} - {"target_platform"})
    used = {char: name for char, name in AWKWARD.items() if any(f"!{name}!" in line for line in body)}
    head = ["@echo off", *comment(NOTICE, "rem"), *_RUN_ORIGINAL]
    if used:
        head += ["setlocal DisableDelayedExpansion", *(f'set "{name}={char}"' for char, name in used.items())]
    head += ["setlocal EnableDelayedExpansion", _FORGET_STATUS]
    if keys:
        head += ["", "rem conda-build sees a variant key as used only in this spelling.", *(f"rem %{k}%" for k in keys)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join([*head, "", *script.switches.lines, "", *body])) + "\n"
