"""cmd fills in every %NAME% of a parenthesised block before it runs the block's first line."""

import re
from collections.abc import Iterator, Sequence

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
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
        for block in (statement for statement in parse(text) if statement.body):
            lines: dict[str, list[int]] = {}
            for name, line in _stale([block], set()):
                lines.setdefault(name, []).append(line)
            for name, (first, *others) in lines.items():
                also = f", here and on line {', '.join(map(str, others))}" if others else ""
                yield Problem(
                    f"inside this block, %{name}% is what it was before the block{also}",
                    Place(str(path), first),
                    "use `if errorlevel 1`"
                    if name.upper() == "ERRORLEVEL"
                    else f"use !{name}!, with delayed expansion",
                    "warning",
                )
