"""Reads what steps.sh and the helper have noted during one run of a script."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

CARRIES_ON = "feedwright: the rehearsal carries on\n"
"""steps.sh prints this after each failure that it passes over."""


@dataclass
class Command:
    """This is one step of a script, with all that happened until the next began."""

    file: str
    line: int
    text: str
    first_event: int
    status: int = 0
    passed_over: int = 0
    """The script went on after a failure so many times, since a function or a subshell fails with its last command."""
    refusals: list[str] = field(default_factory=list)
    """These say why a stand-in that was run or loaded stayed one."""
    may_leave_gaps: bool = False
    """Something other than a test met a stand-in, so a later step may miss what it should have made."""
    unimportable: str = ""
    """This names a module that a test would go on to import, and that is not there."""


def read_events(script: Path) -> Iterator[list[str]]:
    with (script / "events").open(encoding="utf-8", errors="replace", newline="\n") as lines:
        yield from (fields for line in lines if len(fields := line[:-1].split("\t", 4)) == 5)


def read_commands(script: Path) -> list[Command]:
    commands = [Command("", 0, "", 0)]
    for number, (kind, status, file, line, text) in enumerate(read_events(script)):
        last = commands[-1]
        if kind == "step":
            commands.append(Command(os.path.normpath(file), int(line or 0), text, number))
        elif kind in ("failed", "passed-over"):
            if not last.status and text != "exit":  # the first of them is the innermost
                last.file, last.line, last.text = os.path.normpath(file), int(line or 0), text
            last.status = last.status or (int(status) if status.isdigit() else 1)
            last.passed_over += kind == "passed-over"
        elif kind in ("checked", "touched"):
            last.refusals.append(text)
            last.may_leave_gaps |= kind == "touched"
        elif kind == "unimportable":
            importer = file.rpartition("/site-packages/")[2].rpartition("/test_tmp/")[2]
            last.unimportable = f"{importer}:{line} would import {text}, which the test's environment lacks"
    return commands
