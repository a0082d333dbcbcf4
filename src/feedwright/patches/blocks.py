"""Reorders and extends a list that has each item on lines of its own, whatever the file's language."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from feedwright.patches.numbering import Entry


class TooDynamic(Exception):
    """The list cannot be edited as text. The argument says why."""


class Block(NamedTuple):
    """An item's lines, with the comments above it, and the patches in it."""

    start: int
    end: int
    names: tuple[str, ...]


def with_comments(lines: Sequence[bytes], start: int, limit: int) -> int:
    while start > limit and lines[start - 1].lstrip().startswith(b"#"):
        start -= 1
    return start


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def line_end(text: bytes) -> bytes:
    return b"\r\n" if b"\r\n" in text else b"\n"


def is_reordered(entries: Sequence[Entry], before: Sequence[str]) -> bool:
    kept = [entry.was for entry in entries if entry.was]
    return kept != [name for name in before if name in kept]


def arranged(
    lines: Sequence[bytes],
    blocks: Sequence[Block],
    end: int,
    entries: Sequence[Entry],
    reorder: bool,
    write: Callable[[Entry], bytes],
) -> list[bytes]:
    """Known blocks trade places, and a new patch follows the one before it. `end` is for a list with none known."""
    rank = {entry.was: at for at, entry in enumerate(entries) if entry.was}

    def ranks(block: Block) -> list[int]:
        return [rank[name] for name in block.names if name in rank]

    slots = [block for block in blocks if ranks(block)]
    moved = sorted(slots, key=lambda block: min(ranks(block))) if reorder else slots
    texts = [[b"".join(lines[block.start : block.end])] for block in moved]
    first: list[bytes] = []
    holder = first
    for entry in entries:
        if entry.was:
            holder = next((texts[at] for at in reversed(range(len(moved))) if entry.was in moved[at].names), holder)
        else:
            holder.append(write(entry))
    result = list(lines)
    for slot, text in reversed(list(zip(slots, texts, strict=True))):
        result[slot.start : slot.end] = text
    start = slots[0].start if slots else end
    result[start:start] = first
    return result
