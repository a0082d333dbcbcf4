"""Writes a Document over the file that is there, and leaves each line whose meaning stays as its author wrote it."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, takewhile
from typing import NamedTuple

from feedwright.documents.kept import without_facts
from feedwright.documents.reading import NOTICE, read_document
from feedwright.documents.writing import Row, rows_of, text_of
from feedwright.model.document import Document


class _Passage(NamedTuple):
    """These lines of the file say what these rows do."""

    rows: range
    lines: list[str]
    shift: int
    """The file is indented by this much more than the rows."""


def meaning(text: str, file: str) -> list[str]:
    """Returns the lines in one spelling and without the kept facts, so that only a real edit changes them."""
    return [*map(str, rows_of(without_facts(read_document(text, file), 0)))]


def with_notice(text: str) -> str:
    if NOTICE in text.split("\n"):
        return text
    # Editors look for the schema of a recipe.yaml on its first line.
    first, newline, rest = text.partition("\n") if text.startswith("# yaml-language-server") else ("", "", text)
    return f"{first}{newline}{NOTICE}\n{rest}"


def reworded(document: Document, present: str) -> str:
    """Returns the Document's file, in the spacing, quoting and spelling of the `present` text as far as they agree."""
    plain = text_of(document)
    old, new = (rows_of(read_document(text, document.file)) for text in (present, plain))
    wanted = [*map(str, new)]
    if [*map(str, old)] == wanted:
        return present
    matched = SequenceMatcher(None, [*map(str, old)], wanted, autojunk=False).get_matching_blocks()
    moved = {block.a + step: block.b + step for block in matched for step in range(block.size)}
    kept = {}
    for passage in _passages(old, present.removesuffix("\n").split("\n")):
        start = moved.get(passage.rows.start, -1)
        end = start + len(passage.rows)
        # `then: a` is a list of one, and has no room for a second entry.
        grows = len(passage.rows) > len(passage.lines) and any(one.indent > new[start].indent for one in new[end:][:1])
        if [moved.get(index) for index in passage.rows] == [*range(start, end)] and not grows:
            kept[start] = passage
    text = "\n".join(_merged(new, kept, _spaced(old, present, moved))) + "\n"
    # Indentation that is too irregular to follow could change the meaning.
    return text if [*map(str, rows_of(read_document(text, document.file)))] == wanted else plain


def _starts(rows: Sequence[Row], lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yields the index of each row that begins a line of the file, with the index of that line."""
    last = -1
    for index, row in enumerate(rows):
        if row.place and row.place.line and row.place.line - 1 > last:
            last = row.place.line - 1
            yield index, last
        elif row.code.startswith(("{% e", "then:", "else:")):
            following = next((at for at in range(last + 1, len(lines)) if lines[at].strip()), None)
            if following and lines[following].lstrip().startswith(row.code):
                last = following
                yield index, last


def _passages(rows: Sequence[Row], lines: Sequence[str]) -> Iterator[_Passage]:
    for (first, start), (last, end) in pairwise([*_starts(rows, lines), (len(rows), len(lines))]):
        shift = len(lines[start]) - len(lines[start].lstrip()) - rows[first].indent
        yield _Passage(range(first, last), "\n".join(lines[start:end]).rstrip("\n").split("\n"), shift)


def _spaced(old: Sequence[Row], present: str, moved: dict[int, int]) -> set[int]:
    """Returns the new rows that have an empty line above them."""
    lines = present.split("\n")
    return {moved[index] for index, at in _starts(old, lines) if index in moved and at and not lines[at - 1]}


def _merged(rows: Sequence[Row], kept: dict[int, _Passage], spaced: set[int]) -> Iterator[str]:
    shifts, index = _shifts(rows, kept), 0
    while index < len(rows):
        if index in spaced:
            yield ""
        if passage := kept.get(index):
            by = shifts[index] - passage.shift if _is_yaml(rows[index]) else 0
            yield from (_moved(line, by) for line in passage.lines)
            index += len(passage.rows)
        else:
            yield _moved(str(rows[index]), shifts[index])
            index += 1


def _moved(line: str, by: int) -> str:
    return " " * max(0, len(line) - len(line.lstrip(" ")) + by) + line.lstrip(" ") if line else ""


def _is_yaml(row: Row) -> bool:
    return bool(row.code) and not row.code.startswith(("#", "{%"))


def _siblings(rows: Sequence[Row], index: int) -> Iterator[int]:
    inside = takewhile(lambda at: rows[at].indent >= rows[index].indent, range(index, len(rows)))
    return (at for at in inside if rows[at].indent == rows[index].indent and _is_yaml(rows[at]))


def _shifts(rows: Sequence[Row], kept: dict[int, _Passage]) -> list[int]:
    """Returns how much further each row is indented in the file. Siblings follow the first of them that is kept."""
    shifts, levels = [], {0: 0}
    for index, row in enumerate(rows):
        levels = {indent: shift for indent, shift in levels.items() if indent <= row.indent or not _is_yaml(row)}
        if row.indent not in levels:
            parent = levels[max(indent for indent in levels if indent < row.indent)]
            first = next((at for at in _siblings(rows, index) if at in kept), 0)
            # A list may hang flush with its key, and anything else lies further in.
            fits = first and kept[first].shift >= parent - 1 - rows[first].code.startswith("- ")
            levels[row.indent] = kept[first].shift if fits else parent
        shifts.append(levels[row.indent])
        if row.code.startswith("- "):  # the keys of an item line up with its first
            gap = re.match(r"\s*- ( *)", kept[index].lines[0]) if index in kept else None
            levels[row.indent + 2] = shifts[-1] + (len(gap[1]) if gap else 0)
    return shifts
