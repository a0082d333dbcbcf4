"""The program that compile.sh and the stand-ins turn to for all that is too much for bash."""

import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

from feedwright.rehearsing.stand_ins import state

CHECK = re.compile(
    r"(^|[/ ])(ctest|pytest|py\.test|unittest|nosetests|meson test|run_test\.py)( |$)"
    r"|(^|/)(g?make|ninja|cmake --build)( .*)? (check|installcheck|tests?)(-\S+)?( |$)"
    r"| -c ['\"]?(import|from) |^\S+ (-h|--help|--version)$"
)
"""A command like this only checks the build, and so makes nothing that a later step could miss."""


def _callers() -> Iterator[str]:
    """Yields the command line of each process between this one and the recipe's script."""
    process = os.getppid()
    try:
        while b"FEEDWRIGHT_REHEARSAL=" in _about(process, "environ"):
            yield os.fsdecode(_about(process, "cmdline")).replace("\0", " ").strip()
            process = int(_about(process, "stat").rpartition(b")")[2].split()[1])
    except OSError:
        return


def _about(process: int, name: str) -> bytes:
    with open(f"/proc/{process}/{name}", "rb") as file:
        return file.read()


def _become(program: str, words: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, list(words), environment)


def _refuse(why: str, is_check: bool) -> int:
    state.note("checked" if is_check else "touched", why)
    with open(state.script_path("touched"), "a") as flag:
        flag.write("\n")
    sys.stderr.write(f"feedwright: this needs the real build: {why}\n")
    return state.REFUSED


def _started(action: str, number: str, words: Sequence[str]) -> int:
    """A stand-in program has been run, or a stand-in library loaded, in place of this process."""
    from feedwright.rehearsing.stand_ins.making_real import DoesNotCompile, NotPossible, real_program

    name = os.path.basename(words[0])
    is_tested = any(map(CHECK.search, _callers()))
    if action == "loaded":
        return _refuse(f"{name} loads a library of this build", is_tested or bool(CHECK.search(" ".join(words))))
    if "--gtest_list_tests" in words:  # CMake asks this of each test program as soon as it is linked
        sys.stdout.write("Rehearsal.\n  needs_the_real_build\n")
        return 0
    if is_tested:
        return _refuse(f"a test runs {name}", is_check=True)
    try:
        _become(real_program(number), words, {re.sub("^_D_", "LD_", name): text for name, text in os.environ.items()})
    except NotPossible as reason:
        return _refuse(f"{name} is run, and {reason}", bool(CHECK.search(" ".join(words))))
    except DoesNotCompile:
        return 1


def main() -> int:
    action, *words = sys.argv[1:]
    if action == "sample":
        from feedwright.rehearsing.stand_ins.sampling import sample

        return sample(words[0], words[1].split(), words[2], words[3:])
    if action == "template":
        from feedwright.rehearsing.stand_ins.templates import write_for_bash

        return write_for_bash(words[0], words[1:])
    if action == "link":
        from feedwright.rehearsing.stand_ins.linking import link

        if (status := link(words)) is None:
            _become(words[0], words, state.real_environment())
        return status
    return _started(action, words[0].partition(":")[2], words[1:])
