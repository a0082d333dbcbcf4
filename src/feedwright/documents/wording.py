"""Writes a Document over the file that is there, and leaves each line whose meaning stays as its author wrote it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise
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
        if [moved.get(index) for index in passage.rows] == [*range(start, start + len(passage.rows))]:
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
            if following and lines[following].strip() == row.code:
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
    index = 0
    while index < len(rows):
        if index in spaced:
            yield ""
        if passage := kept.get(index):
            yield from passage.lines
            index += len(passage.rows)
        else:
            yield str(replace(rows[index], indent=max(0, rows[index].indent + _shift_at(index, rows, kept))))
            index += 1


def _shift_at(index: int, rows: Sequence[Row], kept: dict[int, _Passage]) -> int:
    """A new row is indented as the file indents its siblings, or else its parent."""

    def outwards(indexes: range) -> int | None:
        found = (at for at in indexes if at in kept and not rows[at].code.startswith(("#", "{%")))
        return next((at for at in found if rows[at].indent <= rows[index].indent), None)

    above, below = outwards(range(index, -1, -1)), outwards(range(index, len(rows)))
    siblings = (at for at in (above, below) if at is not None and rows[at].indent == rows[index].indent)
    nearest = next(siblings, above)
    return 0 if nearest is None else kept[nearest].shift
