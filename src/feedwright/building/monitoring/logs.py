"""Reading build logs, which may be gigabytes long, in constant memory."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from feedwright.system.files import replacing, tail

_BLOCK = 4 * 2**20
_LONGEST_LINE = 400
# From the most telling kind of line to the least. A marker finds candidates fast, and the pattern confirms them.
_ERRORS = (
    (b"error[handover]", rb"error\[handover\]", 40),
    (b"No space left on device", rb"", 0),
    (b"Killed", rb"Killed signal|: line \d+: +\d+ Killed", 0),
    (b"error", rb"\S+[:(]\d+(:\d+)?\)? ?: (fatal )?error\b", 3),
    (b"CMake Error", rb"CMake Error", 6),
    (b"undefined reference", rb"", 2),
    (b"nvcc fatal", rb"", 0),
    (b"ninja: error: ", rb"", 0),
    (b"*** No rule to make target", rb"\.  Stop\.", 0),
    (b"FAILED", rb"^\s*FAILED\b", 6),
    (b": line ", rb"\.sh: line \d+: ", 0),
    (b"Error", rb"^\s*(?!subprocess|conda_build)[\w.]*Error\b", 1),
    (b"rror", rb"^\s*(?i:error)\b", 2),
    (b"ERROR", rb"^\s*ERROR\b", 2),
)


class Handover(msgspec.Struct):
    """The line that the hand-over helper prints after each output."""

    stage: str
    package: str = ""
    python: str = ""
    core_objects: int = 0
    core_objects_compiled: int = 0
    python_objects_compiled: int = 0
    slowest: list[tuple[str, float]] = []
    notes: list[str] = []
    """What the helper healed or compiled again."""


def _blocks(log: Path, start: int) -> Iterator[tuple[int, bytes]]:
    """Pieces that end at a line's end, each with its offset."""
    with log.open("rb") as file:
        file.seek(start)
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            yield file.tell() - len(block), block


def _lines_with(marker: bytes, block: bytes) -> Iterator[tuple[int, bytes]]:
    at = block.find(marker)
    while at >= 0:
        start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at) % (len(block) + 1)
        yield start, block[start:end]
        at = block.find(marker, end)


def handover_reports(log: Path, start: int = 0) -> list[Handover]:
    marker = b"handover-report: {"
    lines = (line for _, block in _blocks(log, start) for _, line in _lines_with(marker, block))
    return [msgspec.json.decode(line[line.index(marker) + len(marker) - 1 :], type=Handover) for line in lines]


def after_last(log: Path, line: str, start: int) -> int:
    """Returns the offset that follows the last such line, or `start` if there is none."""
    found = ((offset, block.rfind(line.encode())) for offset, block in _blocks(log, start))
    return max((offset + at + len(line) for offset, at in found if at >= 0), default=start)


def first_error(log: Path, start: int = 0) -> list[str]:
    """The first line of the most telling kind after `start`, with what belongs to it; else the last lines."""
    best, found = len(_ERRORS), 0
    for offset, block in _blocks(log, start):
        for rank, (marker, pattern, _) in enumerate(_ERRORS[:best]):
            hit = next((at for at, line in _lines_with(marker, block) if re.search(pattern, line[:4000])), None)
            if hit is not None:
                best, found = rank, offset + hit
                break
    if best == len(_ERRORS):
        return tidy(tail(log, start).splitlines()[-8:])
    with log.open("rb") as file:
        file.seek(found)
        lines = file.read(2**16).decode(errors="replace").splitlines()[: _ERRORS[best][2] + 1]
    if best == 0:
        lines = lines[: next((n for n, line in enumerate(lines) if n and not line.startswith(" ")), None)]
    return tidy(lines)


def ninja_progress(log: Path, start: int) -> tuple[int, int]:
    found = re.findall(r"\[(\d+)/(\d+)\] ", tail(log, start))
    return (int(found[-1][0]), int(found[-1][1])) if found else (0, 0)


def tidy(lines: Iterable[str]) -> list[str]:
    def shortened(line: str) -> str:
        line = re.sub(r"[^\s'\"=:;]*/(_h_env|_test_env|host_env)_place\w*", "$PREFIX", line)
        line = re.sub(r"[^\s'\"=:;]*/_?build_env\b", "$BUILD_PREFIX", line)
        line = re.sub(r"[^\s'\"=:;]*/[0-9a-f]{16,}/engine/work\b", "$SRC_DIR", line)
        line = re.sub(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]", "", line).rstrip()
        return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."

    return [shortened(line) for line in lines if line.strip()]


def redact(log: Path, secrets: Iterable[str], target: Path) -> None:
    """Copies the log with these values blotted out."""
    hidden = [os.fsencode(secret) for secret in secrets]
    with replacing(target) as draft, draft.open("wb") as file:
        for _, block in _blocks(log, 0):
            for secret in hidden:
                block = block.replace(secret, b"*" * len(secret))
            file.write(block)
