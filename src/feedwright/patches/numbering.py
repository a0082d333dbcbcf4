"""Numbers the files of a changed series, with no more renames than its order needs."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from feedwright.patches.submodules import submodule_of


@dataclass(frozen=True)
class Entry:
    """An entry is one patch of the series that is about to be written."""

    name: str
    """A new patch's name has no number until `numbered` gives it one."""
    data: bytes | None = None
    """If this is None, the file keeps its bytes."""
    was: str = ""
    """This is its name so far. A new patch has none."""
    condition: str = ""
    why: str = ""
    commit: str = ""


def split_number(name: str) -> tuple[str, str, str]:
    """Returns the folder, the digits that start the file name, and the rest."""
    folder, file = posixpath.split(name)
    found = re.match(r"\d{1,4}(?=[-_.])", file)
    return (folder, found[0], file[found.end() :]) if found else (folder, "", file)


def submodules_last(entries: Sequence[Entry], before: Sequence[str]) -> list[Entry]:
    """Moves the submodules' patches to the end, unless the recipe already mixes them with the others."""
    kinds = [bool(submodule_of(name)) for name in before]
    return sorted(entries, key=lambda entry: kinds == sorted(kinds) and bool(submodule_of(entry.name)))


def numbered(entries: Sequence[Entry], before: Sequence[str], is_taken: Callable[[str], bool]) -> list[Entry]:
    """Numbers each folder by itself. One that had no gaps gets none; one that had some keeps what numbers it can."""
    result = list(entries)
    for folder in {posixpath.dirname(entry.name) for entry in entries}:
        old = [name for name in before if split_number(name)[0] == folder and split_number(name)[1]]
        numbers = [int(split_number(name)[1]) for name in old]
        width = len(split_number(old[-1])[1]) if old else 4
        spots = [at for at, e in enumerate(entries) if split_number(e.name)[0] == folder and e.was in ("", *old)]
        last = min(numbers, default=1) - 1
        gapless = numbers == list(range(last + 1, last + 1 + len(numbers)))
        if [entries[at].was for at in spots[: len(old)]] == old:
            spots, last = spots[len(old) :], max(numbers, default=0)
        for at in spots:
            entry = entries[at]
            _, digits, rest = split_number(entry.was) if entry.was else ("", "", f"-{posixpath.basename(entry.name)}")
            last = last + 1 if gapless or not digits else max(last + 1, int(digits))
            while (name := posixpath.join(folder, f"{last:0{len(digits) or width}}{rest}")) not in before and is_taken(
                name
            ):
                last += 1
            result[at] = replace(entry, name=name)
    return result
