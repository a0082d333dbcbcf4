"""cmd fills in every %NAME% of a line, or of a parenthesised block, before it runs any of it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from feedwright.checks.pieces import pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Edit, Problem
from feedwright.scripts.cmd_syntax import Statement, parse

_READ = re.compile(r"%[%~*\d]|%(\w+)(?::[^%]*)?%")
"""`%%NAME%%` is no read yet: `call` fills it in when its turn has come."""


def _stale(statements: Sequence[Statement], changed: set[str]) -> Iterator[tuple[str, int]]:
    """Yields each read of a name that the block has changed by then. `changed` grows as it goes."""
    for statement in statements:
        yield from ((name, statement.line) for name in _READ.findall(statement.text) if name.upper() in changed)
        arms = [set(changed), set(changed)]
        for arm, inner in zip(arms, (statement.body, statement.otherwise), strict=True):
            yield from _stale(inner, arm)
        changed.update(*arms)
        if setting := re.match(r'set +(?:/[ap] +)?"?(\w+)=', statement.text, re.IGNORECASE):
            changed.add(setting[1].upper())
        elif statement.kind == "command" and not re.match(r"echo|exit|goto|call +set", statement.text, re.IGNORECASE):
            changed.add("ERRORLEVEL")


@recipe_rule("cmd-stale-read")
def cmd_stale_read(subject: Subject) -> Iterator[Problem]:
    for piece in pieces(subject, ".bat"):
        lines = piece.text.split("\n")
        for _, grouped in groupby(parse(piece.text), lambda statement: statement.line):
            together = list(grouped)
            for name, line in dict.fromkeys(_stale(together, set())):
                place, is_status = Place(piece.file, line), name.upper() == "ERRORLEVEL"
                if is_status and re.search(r"(?i)&+ *if +%errorlevel%", lines[line - 1]):  # cmd-syntax reports that
                    continue
                unit = "line" if together[1:] and line == together[0].line else "block"
                problem = Problem(
                    f"inside this {unit}, %{name}% is what it was before the {unit}",
                    place,
                    "use `if errorlevel 1`" if is_status else f"use !{name}!, with delayed expansion",
                    "warning",
                    edits=_status_edit(place, lines) if is_status and piece.kind == "file" else (),
                    cause=f"{piece.file} {name.upper()}",
                )
                yield piece.located(problem)


def _status_edit(place: Place, lines: Sequence[str]) -> tuple[Edit, ...]:
    """Delayed expansion sees a negative status too, so it is the mend where the file has switched it on."""
    *above, line = lines[: place.line]
    switches = re.findall(r"(?im)^@?setlocal\b.*\b(en|dis)abledelayedexpansion|^\s*@?(endlocal)", "\n".join(above))
    if switches and switches[-1][0].lower() == "en":
        new = re.sub(r"(?i)%(errorlevel)%", r"!\1!", line)
    else:
        new = re.sub(r"(?i)\bif %errorlevel% neq 0 ", "if errorlevel 1 ", line)
    # `exit %ERRORLEVEL%` would still leave with the old status, which is success.
    return (Edit(place, line, new),) if new != line and "%errorlevel%" not in new.lower() else ()
