"""The hand-over in a hand-written batch file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from feedwright.adoption.first_step.script_edit import REASON, ScriptEdit, Setting, call_in, is_cache_edit
from feedwright.emit.common import HELPER
from feedwright.scripts.cmd_syntax import Statement, parse
from feedwright.system.files import read_text

_CLEANS = re.compile(r"cmake +--build +\S+ +--target +clean", re.IGNORECASE)
"""A script that counts on a compiler cache deletes the objects, which the hand-over is there to keep."""
_ONLY_SETS = re.compile(r'set +"?(\w+)=.*', re.IGNORECASE)


def with_handover(file: Path, setting: Setting) -> str:
    """Returns the script without its edits of the cache, and with each compile going through the helper."""
    script, program = ScriptEdit(file, r"\s*(@?rem\b|::)"), parse(read_text(file))
    everything = [inner for statement in program for inner in statement.walk()]
    calls = {one: call for one in everything if one.kind == "command" and (call := call_in(one.text))}
    if not calls:
        raise script.refusal(1, "no line compiles with `python setup.py build` or `python -m pip`")
    for first, last in list(_replaced(program, script, set(_only_for_cache_edits(everything)))):
        script.remove(first, last)
    script.require_no_cache_use()

    for one, call in calls.items():
        script.route(one.line, call, f"%_handover% {call.stage or '%_handover_stage%'}")
        if not any(_checks_status(other) and other.line == _last_line(one, script) + 1 for other in everything):
            # This form also works inside brackets, where %ERRORLEVEL% would hold the status from before them.
            text = script.lines[one.line - 1]
            check = f"{text.removesuffix(text.lstrip())}if errorlevel 1 exit 1{script.ending}"
            script.lines[_last_line(one, script) - 1] += check

    lines = [f"@REM {line.format(core=setting.core)}" for line in REASON]
    lines.append(f'set _handover="%RECIPE_DIR%\\{HELPER}" --backend {setting.backend}{script.folder_option()}')
    lines.append(
        "set _handover=%_handover% " + " ".join(f"--python-target={target}" for target in setting.python_targets)
    )
    if any(call.stage is None for call in calls.values()):
        test = f'"%PKG_NAME%" == "{setting.core}"'
        lines.append(f'if {test} (set "_handover_stage=core") else (set "_handover_stage=python")')
    script.insert_above(next(one.line for one in program if not calls.keys().isdisjoint(one.walk())), lines)
    return str(script)


def variables_affected(file: Path) -> set[str]:
    """Returns the variables that the edit adds or removes. In cmd, every variable is in the environment."""
    everything = [inner for statement in parse(read_text(file)) for inner in statement.walk()]
    return {"_handover", "_handover_stage", *_only_for_cache_edits(everything).values()}


def _checks_status(statement: Statement) -> bool:
    exits = len(statement.body) == 1 and statement.body[0].text.lower().startswith("exit")
    return statement.kind == "if" and "errorlevel" in statement.text.lower() and exits and not statement.otherwise


def _only_for_cache_edits(everything: Sequence[Statement]) -> dict[Statement, str]:
    """Returns each loop that only sets a variable which nothing but a cache edit reads, with that variable."""
    found = {}
    for loop in (one for one in everything if one.kind == "for" and len(one.body) == 1):
        if assigned := _ONLY_SETS.fullmatch(loop.body[0].text):
            readers = [one for one in everything if re.search(rf"(?i)[%!]{assigned[1]}\b", one.text)]
            if readers and all(is_cache_edit(one.text) for one in readers):
                found[loop] = assigned[1]
    return found


def _does_nothing_else(statements: Sequence[Statement], idle: set[Statement]) -> list[bool]:
    """Says of each statement whether the hand-over replaces it. The check of such a command's status goes with it."""
    verdicts: list[bool] = []
    for one in statements:
        if one.kind == "command":
            verdicts.append(is_cache_edit(one.text) or bool(_CLEANS.fullmatch(one.text)))
        elif _checks_status(one):
            verdicts.append(bool(verdicts) and verdicts[-1])
        else:
            is_plain_if = one.kind == "if" and bool(one.body) and not one.otherwise
            verdicts.append(one in idle or (is_plain_if and all(_does_nothing_else(one.body, idle))))
    return verdicts


def _replaced(statements: Sequence[Statement], script: ScriptEdit, idle: set[Statement]) -> Iterator[tuple[int, int]]:
    """Yields the first and last line of each statement that goes."""
    verdicts = _does_nothing_else(statements, idle)
    if statements and all(verdicts):
        raise script.refusal(statements[0].line, "a branch would be left empty")
    for one, goes in zip(statements, verdicts, strict=True):
        shares_line = any(other.line == one.line and other is not one for other in statements)
        starts_line = script.lines[one.line - 1].lstrip("@ \t").lower().startswith((one.kind, one.text[:3].lower()))
        if goes and (shares_line or not starts_line):
            raise script.refusal(one.line, "this line does more than the hand-over replaces")
        if goes:
            yield one.line, _last_line(one, script)
        elif not _checks_status(one):
            yield from _replaced(one.body, script, idle)
            yield from _replaced(one.otherwise, script, idle)


def _last_line(statement: Statement, script: ScriptEdit) -> int:
    """The parser keeps only where statements start, so this looks for a continued line and a closing bracket."""
    line = _last_line(statement.body[-1], script) if statement.body else statement.line
    while script.lines[line - 1].rstrip().endswith("^") and line < len(script.lines):
        line += 1
    if statement.body and script.lines[statement.line - 1].rstrip().endswith("("):
        closing = (n for n in range(line + 1, len(script.lines) + 1) if script.lines[n - 1].strip().startswith(")"))
        line = next(closing, line)
    return line
