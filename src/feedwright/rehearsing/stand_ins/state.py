"""The folder in which a job's stand-ins, and the code that makes them, keep their records."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MARKER = b"feedwright-stand-in:"
NO_NUMBER = "0" * 18
REFUSED = 86
"""This is the exit status of a stand-in that cannot be made real."""
_NUMBER = re.compile(MARKER + rb"([0-9a-f]{18})")
_LARGEST = {b"\x7fELF": 8 * 2**20, b"!<ar": 128 * 2**20}
"""A stand-in is tiny, so a larger file of either kind is not read."""


class Compile(NamedTuple):
    """This is a compile that a stand-in answered."""

    script: str
    folder: str
    source: str
    output: str
    command: list[str]


def path(*parts: str) -> str:
    return os.path.join(os.environ["FEEDWRIGHT_REHEARSAL"], *parts)


def script_path(*parts: str) -> str:
    """Each run of a script has a folder of its own, within the job's."""
    return os.path.join(os.environ["FEEDWRIGHT_REHEARSAL_SCRIPT"], *parts)


def read_compile(file: str) -> Compile:
    with open(file, "rb") as stream:
        script, folder, source, output, *command = os.fsdecode(stream.read()).split("\0")[:-1]
    return Compile(script, folder, source, output, command)


def numbers_in(content: bytes) -> list[str]:
    return [number.decode() for number in _NUMBER.findall(content)]


def stand_ins_in(file: str) -> list[str]:
    """Returns the number of each stand-in that an object, archive, library or program is made of."""
    try:
        with open(file, "rb") as stream:
            start = stream.read(8)
            if start == b"!<thin>\n":
                return [number for _, content in archive_members(file) for number in numbers_in(content)]
            is_small = os.fstat(stream.fileno()).st_size < _LARGEST.get(start[:4], 0)
            return numbers_in(stream.read()) if is_small else []
    except OSError:
        return []


def archive_members(file: str) -> list[tuple[str, bytes]]:
    """Reads a GNU archive. A thin one, as Meson makes, only names its members."""
    with open(file, "rb") as stream:
        data = stream.read()
    at, names, members = 8, b"", []
    while at + 60 <= len(data):
        name, size, at = data[at : at + 16].rstrip(), int(data[at + 48 : at + 58]), at + 60
        is_table = name in (b"/", b"//", b"/SYM64/")
        if name[1:].isdigit():
            name = names[int(name[1:]) : names.index(b"\n", int(name[1:]))]
        member = os.fsdecode(name.removesuffix(b"/"))
        if data.startswith(b"!<thin>") and not is_table:
            with open(os.path.join(os.path.dirname(file), member), "rb") as stream:
                members.append((member, stream.read()))
            continue
        if name == b"//":
            names = data[at : at + size]
        elif not is_table:
            members.append((member, data[at : at + size]))
        at += size + size % 2
    return members


def claim(name: str) -> bool:
    """Says whether this process is the first of the job to ask for this name."""
    try:
        os.close(os.open(path("claimed", name), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def note(kind: str, text: str) -> None:
    """Adds a line to those that steps.sh writes."""
    with open(script_path("events"), "a", errors="replace") as events:
        events.write(f"{kind}\t0\t\t0\t{' '.join(text.split())[:500]}\n")


def write_whole(file: str, content: bytes) -> None:
    with open(draft := f"{file}.{os.getpid()}", "wb") as stream:
        stream.write(content)
    os.replace(draft, file)


def real_environment(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {**environment, "FEEDWRIGHT_REAL_COMPILER": "1"}


def succeeds_quietly(command: Sequence[str]) -> bool:
    """Runs the real compiler."""
    nowhere = subprocess.DEVNULL
    return not subprocess.call(command, env=real_environment(), stdin=nowhere, stdout=nowhere, stderr=nowhere)


def without(words: Sequence[str], flags: Sequence[str] = (), options: Sequence[str] = ()) -> list[str]:
    """Returns the command without these flags, and without these options and the word after each."""
    kept, rest = [], iter(words)
    for word in rest:
        if word in options:
            next(rest, None)
        elif word not in flags:
            kept.append(word)
    return kept


def value_of(words: Sequence[str], *options: str) -> str:
    """Returns the word after the last of these options, or nothing."""
    return next((words[at] for at in range(len(words) - 1, 0, -1) if words[at - 1] in options), "")
