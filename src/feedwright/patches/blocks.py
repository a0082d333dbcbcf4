"""Reorders and extends a list that has each item on lines of its own, whatever the file's language."""

from collections.abc import Mapping, Sequence
from typing import AnyStr, NamedTuple

from feedwright.patches.numbering import Entry


class TooDynamic(Exception):
    """The list cannot be edited as text. The argument says why."""


class Block(NamedTuple):
    """A block is an item's lines with the comments above it, and it names the patches in that item."""

    start: int
    end: int
    names: tuple[str, ...]


def is_reordered(entries: Sequence[Entry], before: Sequence[str]) -> bool:
    kept = [entry.was for entry in entries if entry.was]
    return kept != [name for name in before if name in kept]


def arranged(
    lines: Sequence[AnyStr],
    blocks: Sequence[Block],
    end: int,
    entries: Sequence[Entry],
    reorder: bool,
    added: Mapping[Entry, AnyStr],
) -> list[AnyStr]:
    """Returns the lines with the blocks in the order of `entries`, and each new patch after the one before it.

    A block that holds none of the entries stays where it is. If all are such, the new patches go to `end`.
    """
    rank = {entry.was: at for at, entry in enumerate(entries) if entry.was}

    def ranks(block: Block) -> list[int]:
        return [rank[name] for name in block.names if name in rank]

    slots = [block for block in blocks if ranks(block)]
    moved = sorted(slots, key=lambda block: min(ranks(block))) if reorder else slots
    texts = [list(lines[block.start : block.end]) for block in moved]
    first: list[AnyStr] = []
    holder = first
    for entry in entries:
        if entry.was:
            holder = next((texts[at] for at in reversed(range(len(moved))) if entry.was in moved[at].names), holder)
        else:
            holder.append(added[entry])
    result = list(lines)
    for slot, text in reversed(list(zip(slots, texts, strict=True))):
        result[slot.start : slot.end] = text
    start = slots[0].start if slots else end
    result[start:start] = first
    return result
