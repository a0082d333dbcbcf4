"""Reads the text of a recipe file as a Document. Each part has its line as its place."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import PurePath
from typing import Any

from feedwright.documents.outline import STATEMENT, Line, outline
from feedwright.documents.values import Spelling
from feedwright.errors import Place
from feedwright.model import conditions as c
from feedwright.model.document import Comment, Document, Each, Field, If, Item, Let, Section, Verbatim, jinja
from feedwright.model.items import When

NOTICE = "# Generated from model.py by feedwright. After an edit here, run `feedwright generate --absorb`."
"""This line heads a generated file. It is no part of the Document."""
_ASSIGNMENT = re.compile(r"\{% *set +([A-Za-z_]\w*) *=\s*(.+?)\s*%\}", re.ASCII | re.DOTALL)


def read_document(text: str, file: str) -> Document:
    """`file` is the path of a meta.yaml or a recipe.yaml. A list's entry comes in a `When`, for its place."""
    name = PurePath(file).name
    lines = [line for line in outline(text, name == "meta.yaml") if line.value != NOTICE]
    return Document(name, _Reader(file, Spelling(name)).parts(lines, ()), place=Place(file))


def _terms(condition: c.Condition) -> tuple[c.Condition, ...]:
    return condition.terms if isinstance(condition, c.All) else () if condition == c.ALWAYS else (condition,)


class _Reader:
    def __init__(self, file: str, spelling: Spelling) -> None:
        self._file, self._spelling = file, spelling
        self._condition = cache(spelling.condition)  # a recipe repeats a few selectors hundreds of times

    def _place(self, line: Line) -> Place:
        return Place(self._file, line.number)

    def _selected(self, line: Line) -> tuple[c.Condition, ...]:
        return _terms(self._condition(line.selector)) if line.selector else ()

    def parts(self, lines: Sequence[Line], known: tuple[c.Condition, ...]) -> list[Any]:
        """`known` has the conditions that a `when` around these lines states already."""
        found: list[Any] = []
        for terms, group in groupby(self._conditional(lines, known), key=lambda one: one[0]):
            parts = [part for _, some in group for part in some]
            found += [When(c.all_of(*terms), tuple(parts), place=None)] if terms else parts
        return found

    def _conditional(
        self, lines: Sequence[Line], known: tuple[c.Condition, ...]
    ) -> Iterator[tuple[tuple[c.Condition, ...], list[Any]]]:
        index = 0
        while index < len(lines):
            line = lines[index]
            if marks := _block_at(lines, index):
                yield (), [self._block(lines, marks, known)]
                index = marks[-1] + 1
                continue
            first = line.children[0] if line.kind == "item" else line
            own = tuple(term for term in self._selected(first) if term not in known)
            inner = (one for one in line.walk() if one.kind not in ("comment", "item"))
            covers = bool(own) and all({*own} <= {*self._selected(one)} for one in inner)
            remark = [Comment(_said(line.remark), beside=True, place=None)] if line.remark else []
            if line.kind == "section":
                items = [*remark, *self.parts(line.children, (*known, *own) if covers else known)]
                heading = c.ALWAYS if covers else c.all_of(*own)
                yield own if covers else (), [Section(line.key, items, heading=heading, place=self._place(line))]
            elif line.kind == "item":
                item = self._branch(line) or Item(self.parts(line.children, (*known, *own) if covers else known))
                yield own if covers else (), [item]
            else:
                yield own, [self._single(line), *remark]
            index += 1

    def _single(self, line: Line) -> Any:
        place = self._place(line)
        match line.kind:
            case "comment":
                return Comment(_said(line.value), place=place)
            case "field":
                return Field(line.key, self._spelling.value(line.value), place=place)
            case "entry":
                if isinstance(value := self._spelling.value(line.value) if line.value else None, str | int):
                    return When(c.ALWAYS, (value,), place=place)
                return Verbatim(f"- {line.value}" if line.value.partition("\n")[0] else f"-{line.value}", place=place)
        found = _ASSIGNMENT.fullmatch(line.value) if _is_plain(line) else None
        if found and (isinstance(constant := _constant(found[2]), list) or "\n" not in line.value):
            return Let(found[1], constant, place=place)
        return Verbatim(line.value, place=place)

    def _block(self, lines: Sequence[Line], marks: list[int], known: tuple[c.Condition, ...]) -> Any:
        """`marks` has the indexes of the block's statements."""
        head, body = lines[marks[0]], self.parts(lines[marks[0] + 1 : marks[1]], known)
        rest = STATEMENT.sub(r"\g<rest>", head.value)
        if head.keyword == "for":
            name, _, values = rest.partition(" in ")
            return Each(name, _constant(values.strip()), body, place=self._place(head))
        if head.keyword == "else":
            return body
        otherwise = self._block(lines, marks[1:], known) if marks[2:] else ()
        return If(self._condition(rest), body, otherwise, place=self._place(head))

    def _branch(self, item: Line) -> When | If | None:
        """Returns the `if`, `then` and `else` of a recipe.yaml, unless it has a form that must be kept key by key."""
        keys = [line.key for line in item.children]
        if not self._spelling.v1 or keys not in (["if", "then"], ["if", "then", "else"]):
            return None
        test, *branches = item.children
        code = self._spelling.text(test.value)
        if not code or "\ue000" in code or "\n" in code or any(line.remark for line in item.children):
            return None
        lists = []
        for branch in branches:
            entries = [line for line in branch.children if line.kind != "comment"]
            if branch.kind == "field" and isinstance(value := self._spelling.value(branch.value), str | int):
                lists.append([When(c.ALWAYS, (value,), place=None)])
            elif entries and all(line.kind in ("entry", "item") for line in entries):
                lists.append(self.parts(branch.children, ()))
            else:
                return None
        condition, place = self._condition(code), self._place(item)
        return If(condition, *lists, place=place) if lists[1:] else When(condition, tuple(lists[0]), place=place)


def _said(comment: str) -> str:
    """Returns a comment's words. A row of hashes stays whole, since it is written back without a space."""
    return comment[1:] if comment.startswith("##") else comment[1:].removeprefix(" ")


def _is_plain(line: Line) -> bool:
    """Says whether the line is one statement, which leaves the space around it alone and holds no selector."""
    return bool(line.keyword) and not re.search(r"^\{%[-+]|[-+]%\}$|(?s:\n.*#|#.*\n)", line.value)


def _block_at(lines: Sequence[Line], start: int) -> list[int]:
    """Returns the indexes of the statements of a Jinja block that starts here, if it ends among these lines too."""
    if lines[start].keyword not in ("if", "for"):
        return []
    marks, depth = [start], 0
    for index in range(start + 1, len(lines)):
        keyword = lines[index].keyword
        if not depth and keyword in ("elif", "else", "endif", "endfor"):
            marks.append(index)
            if keyword.startswith("end"):
                break
        depth += (keyword in ("if", "for")) - (keyword in ("endif", "endfor"))
    shape = " ".join(lines[index].keyword for index in marks)
    within = [one.keyword for line in lines[start : marks[-1] + 1] for one in line.walk()]
    is_whole = re.fullmatch(r"if( elif)*( else)? endif|for endfor", shape) and all(
        within.count(word) == within.count(f"end{word}") for word in ("if", "for")
    )
    is_bare = all(_is_plain(lines[index]) and not (lines[index].selector or lines[index].remark) for index in marks)
    return marks if is_whole and is_bare and (shape[0] == "i" or " in " in lines[start].value) else []


def _constant(code: str) -> Any:
    """Returns a Jinja expression as text, a number or a list of texts where it is one, and else as a reference."""
    with suppress(SyntaxError, ValueError, TypeError):
        value = ast.literal_eval(code) if not re.search(r"\\|\ue000|^0\w", code) else None
        if isinstance(value, str | int) or (isinstance(value, list) and all(isinstance(one, str) for one in value)):
            return value
    return jinja(code)
