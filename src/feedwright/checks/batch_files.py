"""cmd fills in every %NAME% of a parenthesised block before it runs the block's first line."""

import re
from collections.abc import Iterator, Sequence

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Edit, Problem
from feedwright.scripts.cmd_syntax import Statement, parse


def _stale(statements: Sequence[Statement], changed: set[str]) -> Iterator[tuple[str, int]]:
    """Yields each read of a name that the block has changed by then. `changed` grows as it goes."""
    for statement in statements:
        yield from (
            (name, statement.line) for name in re.findall(r"%(\w+)[%:]", statement.text) if name.upper() in changed
        )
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
    for path, text in subject.script_files(".bat").items():
        lines = text.split("\n")
        for block in (statement for statement in parse(text) if statement.body):
            for name, line in dict.fromkeys(_stale([block], set())):
                place, is_status = Place(str(path), line), name.upper() == "ERRORLEVEL"
                yield Problem(
                    f"inside this block, %{name}% is what it was before the block",
                    place,
                    "use `if errorlevel 1`" if is_status else f"use !{name}!, with delayed expansion",
                    "warning",
                    edits=_status_edit(place, lines) if is_status else (),
                    cause=f"{path.name} {name.upper()}",
                )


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
