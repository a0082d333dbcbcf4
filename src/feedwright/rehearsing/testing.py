"""Judges each command of a package's tests.

A failure is the recipe's only if no stand-in was so much as opened, or if an import after that is sure to fail.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from feedwright.building.monitoring import logs
from feedwright.rehearsing.events import CARRIES_ON, Command, read_commands
from feedwright.rehearsing.import_hook import hooked
from feedwright.rehearsing.places import Places, lines_of
from feedwright.rehearsing.report import NEEDS_REAL, Step
from feedwright.rehearsing.stand_ins.helper import CHECK
from feedwright.rehearsing.stand_ins.state import stand_ins_in
from feedwright.system.environments import installed_in

_CONFIGURES = r"^cmake (?!.*(--build|--install|-[EP]) )"
# These cannot depend on what an earlier command should have made.
_STANDS_ALONE = re.compile(
    rf"""^(test|\[\[?) (! )?-[a-zA-Z] "?\$\{{?(PREFIX|CONDA_PREFIX|SP_DIR)\b|pip check|{_CONFIGURES}|^pkg-config """
)
_IS_NOT_THERE = re.compile(r": command not found$|No module named '?\w+'?$", re.MULTILINE)
_OF_THE_RUNNER = re.compile(r"(set|unset|export|source|\.|exit|bash -e) ")
_MOST_LINES = 8


@contextmanager
def watching(prefix: Path, own: Collection[str], script: Path, files_are_all: bool) -> Iterator[list[int]]:
    """Yields a list, which then gets the number of the latest event at each time that a stand-in was opened.

    The kernel queues the writes to the file of events and the opening of the stand-ins in the order of happening.
    """
    from inotify_simple import INotify, flags

    files = [prefix / name for package in installed_in(prefix) if package.name in own for name in package.files]
    stand_ins = [file for file in files if not file.is_symlink() and stand_ins_in(str(file))]
    opened: list[int] = []
    with INotify() as queue, hooked(prefix, files, stand_ins, script / "events", files_are_all):
        # With OPEN between them, the kernel does not merge one write with the next.
        events = queue.add_watch(script / "events", flags.OPEN | flags.CLOSE_WRITE)
        for file in stand_ins:
            queue.add_watch(file, flags.OPEN)
        try:
            yield opened
        finally:
            latest = -1
            for event in queue.read(timeout=0):
                if event.mask & flags.Q_OVERFLOW:
                    opened += range(latest, len(lines_of(script / "events")))
                elif event.wd == events:
                    latest += bool(event.mask & flags.CLOSE_WRITE)
                elif event.mask & flags.OPEN:
                    opened.append(latest)


def judge(title: str, name: str, script: Path, opened: Collection[int], log: str, places: Places) -> Iterator[Step]:
    """Yields a step for each line of the tests."""
    commands = read_commands(script)[1:]
    starts = [command.first_event for command in commands]
    readers = {id(commands[bisect_right(starts, event) - 1]) for event in opened if commands}
    said = iter(log.split(CARRIES_ON))
    doubt = ""
    for _, group in groupby(commands, key=lambda command: (command.file, command.line)):
        parts = list(group)
        printed = [next(said, "") for part in parts for _ in range(part.passed_over)]
        failed = next((part for part in parts if part.status), None)
        text, met = _as_written(parts[0]), any(id(part) in readers for part in parts)
        if failed and failed.unimportable and not doubt:
            place = places.of_command(failed, name) or places.of_message([failed.unimportable])
            yield Step(title, "test", "failed", text, place, [failed.unimportable])
        elif failed and met:
            yield Step(title, "test", NEEDS_REAL, text, places.of_command(failed, name), ["it needs this build's code"])
        elif failed:
            details = _last_words(printed[0] if printed else next(said, "")) or [f"its exit status is {failed.status}"]
            place = places.of_command(failed, name) or places.of_message(details[-1:])
            step = Step(title, "test", "failed", text, place, details)
            if doubt and not (_STANDS_ALONE.search(failed.text) or _IS_NOT_THERE.search(details[-1])):
                step.verdict, step.details = NEEDS_REAL, [f"it may depend on `{doubt}`", *details]
            yield step
        elif "/activate.d/" not in parts[0].file and not _OF_THE_RUNNER.match(parts[0].text):
            yield Step(title, "test", "passed", text)
        if met and not (CHECK.search(text) or re.search(_CONFIGURES, text)):
            doubt = text


def _as_written(command: Command) -> str:
    line = "".join(lines_of(command.file)[command.line - 1 : command.line])
    whole = line if command.text.partition(" ")[0] in line and not line.endswith("\\") else command.text
    return re.sub(r"\S+/((run_test|script\d+)\.\w+)", r"\1", whole)


def _last_words(printed: str) -> list[str]:
    """Returns the end of what the last command printed. bash's trace of a command starts with a plus."""
    lines = printed.splitlines()
    start = next((at + 1 for at in reversed(range(len(lines))) if re.match(r"\++ (?!exit )", lines[at])), 0)
    own = [line for line in lines[start:] if not line.startswith("+")]
    first_error = next((at for at, line in enumerate(own) if re.search(r"CMake Error|\berror\b:", line)), None)
    return logs.tidy(own[-_MOST_LINES:] if first_error is None else own[first_error : first_error + _MOST_LINES])
