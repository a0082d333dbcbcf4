"""Compiles and links a stand-in program for real, beside the build tree, when the build first runs it."""

import fcntl
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from feedwright.rehearsing.stand_ins import state
from feedwright.rehearsing.stand_ins.linking import Link, read_link

MOST_OBJECTS = 1000
"""protoc and llvm-tblgen have about 300 each. A larger program is taken to be the product itself."""


class NotPossible(Exception):
    """The program stays a stand-in, for this reason."""


class DoesNotCompile(Exception):
    """The real compiler has refused one of its files, and has said why."""


def real_program(number: str) -> str:
    """Returns the real program's path."""
    if os.path.exists(made := state.path("real", number, "done")):
        return os.path.realpath(made)
    with open(state.path("making-real"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return _make(number)
        except OSError as error:
            raise NotPossible(f"its build tree has changed: {error}") from None


def _make(number: str) -> str:
    links: dict[str, Link] = {}
    objects: dict[str, None] = {}

    def collect(one: str) -> None:
        if os.path.exists(state.path("objects", one)):
            objects[one] = None
        elif one not in links:
            link = read_link(one)
            for _, numbers in link.inputs.values():
                for other in numbers:
                    collect(other)
            links[one] = link  # after those that it needs

    collect(number)
    if len(objects) > MOST_OBJECTS:
        raise NotPossible(f"it is made of {len(objects):,} objects")
    environment = links[number].environment
    with ThreadPoolExecutor(int(environment.get("CPU_COUNT") or 1)) as pool:
        try:
            list(pool.map(lambda one: _compile(one, environment), objects))
        finally:
            pool.shutdown(cancel_futures=True)
    for one, link in links.items():
        _link(one, link, links)
    return _real(number)


def _real(number: str) -> str:
    return os.path.realpath(state.path("real", number, "done"))


def _make_once(number: str, name: str, command: Sequence[str], folder: str, environment: Mapping[str, str]) -> bool:
    os.makedirs(state.path("real", number), exist_ok=True)
    words = [*state.without(command, options=("-o", "--output-file")), "-o", state.path("real", number, name)]
    # The program's caller may be reading its output, or feeding it.
    if subprocess.call(words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        return False
    os.symlink(name, state.path("real", number, "done"))
    return True


def _compile(number: str, environment: Mapping[str, str]) -> None:
    if os.path.exists(_real(number)):
        return
    asked = state.read_compile(state.path("objects", number))
    command = state.without(asked.command, ("-MD", "-MMD", "-MP", f"-o{asked.output}"), ("-MF", "-MT", "-MQ"))
    cached = {**environment, "FEEDWRIGHT_COMPILE_SCRIPT": environment.get("FEEDWRIGHT_REHEARSAL_CACHE", "")}
    if not _make_once(number, "real.o", command, asked.folder, cached):
        is_as_it_was = asked.script == state.script_path() and all(
            os.path.exists(os.path.join(asked.folder, file)) for file in (asked.source, asked.output)
        )
        raise DoesNotCompile if is_as_it_was else NotPossible(f"{asked.source} no longer compiles")
    state.note("compiled", asked.source)


def _link(number: str, link: Link, others: Iterable[str]) -> None:
    if os.path.exists(_real(number)):
        return
    real = {word: _real_input(file, numbers, link) for word, (file, numbers) in link.inputs.items()}
    # The real libraries come before the build tree, where the stand-ins are.
    found = (f"-rpath={state.path('real', other)}" for other in others)
    command = [link.command[0], *(word for flag in found for word in ("-Xlinker", flag))]
    command += [real.get(word, word) for word in link.command[1:] if "--dependency-file" not in word]
    sonames = (re.fullmatch(r"-Wl,--?soname=(.*)", word) for word in link.command)
    soname = state.value_of(link.command, "-Wl,-soname", "-Wl,--soname", "-Wl,-h").removeprefix("-Wl,")
    name = next((one[1] for one in sonames if one), soname) or state.value_of(link.command, "-o") or "a.out"
    if not _make_once(number, os.path.basename(name), command, link.folder, state.real_environment(link.environment)):
        raise NotPossible(f"{name} does not link apart from its build")


def _real_input(file: str, numbers: Sequence[str], link: Link) -> str:
    if not file.endswith(".a"):
        return _real(numbers[0])
    members = [_real(number) for number in numbers]
    archive = os.path.join(os.path.dirname(members[0]), f"{len(members)}-{os.path.basename(file)}")
    if not os.path.exists(archive):
        for at, (_, content) in enumerate(state.archive_members(file) if os.path.exists(file) else ()):
            if not state.numbers_in(content):
                members.append(f"{archive}.{at}.o")
                state.write_whole(members[-1], content)
        # gcc-ar also reads objects that were compiled for link-time optimization.
        beside = re.sub(r"(gcc|g\+\+|cc|c\+\+)$", "gcc-ar", link.command[0])
        archiver = beside if beside != link.command[0] and os.path.exists(beside) else link.environment.get("AR", "ar")
        if subprocess.call([archiver, "qcs", archive, *members], env=link.environment, stdout=sys.stderr):
            raise NotPossible(f"{archiver} cannot make {os.path.basename(file)} anew")
    return archive
