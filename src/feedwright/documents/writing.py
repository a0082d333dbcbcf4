"""Lays a Document out as the lines of its recipe file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from feedwright.documents.values import Spelling
from feedwright.emit.common import WIDTH, comment
from feedwright.errors import ModelError, Place
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.document import Comment, Document, Each, Field, If, Item, Let, Section, Verbatim, parts_of
from feedwright.model.items import Choice, Entry, Flattener, Part, When
from feedwright.model.selectors import SELECTOR


@dataclass(frozen=True)
class Row:
    """A row is one line of the file."""

    indent: int
    code: str
    place: Place | None = None
    """This is the part that begins on the line, if one does."""
    selector: str = ""
    remark: str = ""
    """This comment ends the line."""

    def __str__(self) -> str:
        words = filter(None, (self.code, self.remark, self.selector and f"# [{self.selector}]"))
        return " " * self.indent + text if (text := "  ".join(words)) else ""


def rows_of(document: Document) -> list[Row]:
    writer = _Writer(Spelling(document.file))
    writer.add(document.items, 0, c.ALWAYS, document.place)
    return writer.rows


def text_of(document: Document) -> str:
    """Returns the file in feedwright's own spacing, with an empty line before each section of the top level."""
    lines: list[str] = []
    above = None
    for row in rows_of(document):
        if above and above.indent and not row.indent and row.code:
            lines.append("")
        lines.append(str(row))
        above = row
    return "\n".join(lines) + "\n"


class _Writer:
    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self.rows: list[Row] = []

    def add(self, items: Any, indent: int, within: c.Condition, around: Place | None) -> None:
        for part in parts_of(items):
            place = part.place if isinstance(part, Part) else around
            try:
                if isinstance(part, Part) and part.why:
                    self.rows += (Row(indent, line, place) for line in comment(part.why))
                self._add(part, indent, within, place)
            except ModelError as error:
                raise ModelError(error.message, error.place or place, hint=error.hint) from None

    def _add(self, part: Any, indent: int, within: c.Condition, place: Place | None) -> None:
        spelling = self.spelling
        match part:
            case str() | Field(value=str()) if alternatives := _alternatives(part):
                self.add(alternatives, indent, within, place)
            case str() | int():
                self._lines(f"- {spelling.scalar(part)}", indent, within, place)
            case Verbatim(text):
                self._lines(text, indent, within, place)
            case Field(name, value):
                self._lines(f"{name}: {spelling.scalar(value)}", indent, within, place)
            case Comment(text) if part.beside and self.rows and "\n" not in text:
                if not (spelling.v1 or self.rows[-1].selector) and SELECTOR.match(f"x # {text}"):
                    raise ModelError(f"the brackets in {text!r} would be taken for a selector", hint="put it above")
                self.rows[-1] = replace(self.rows[-1], remark=_commented(text))
            case Comment(text):
                self._lines("\n".join(map(_commented, text.splitlines() or [""])), indent, c.ALWAYS, place)
            case Section(name, items):
                self._lines(f"{name}:", indent, within & part.heading, place)
                self.add(items, indent + 2, within, place)
            case Item(items):
                self._item(items, indent, within, place)
            case When(c.ALWAYS, items):
                self.add(items, indent, within, place)
            case When(condition, items) | If(condition, items) if spelling.v1:
                self._branch(condition, items, getattr(part, "otherwise", ()), indent, place)
            case When(condition, items):
                self.add(items, indent, within & condition, place)
            case Let() | Each() if spelling.v1:
                raise ModelError(f"a recipe.yaml has no {type(part).__name__}", hint="use a Field of `context`")
            case Let(name, list(values)) if len(jinja_code(values, spelling)) > WIDTH and within == c.ALWAYS:
                listed = "".join(f"    {jinja_code(one, spelling)},\n" for one in values)
                self._lines(f"{{% set {name} = [\n{listed}] %}}", indent, within, place)
            case Let(name, value):
                self._lines(f"{{% set {name} = {jinja_code(value, spelling)} %}}", indent, within, place)
            case Each(name, values, items):
                self._lines(f"{{% for {name} in {jinja_code(values, spelling)} %}}", indent, c.ALWAYS, place)
                self.add(items, indent, within, place)
                self._lines("{% endfor %}", indent)
            case If():
                self._block(part, indent, within)
            case _:
                raise ModelError(f"a Document cannot hold {part!r}", hint="see docs/adopt.md for its parts")

    def _lines(self, text: str, indent: int, within: c.Condition = c.ALWAYS, place: Place | None = None) -> None:
        if within != c.ALWAYS and self.spelling.v1:
            raise ModelError("a recipe.yaml has no selectors")
        selector = "" if within == c.ALWAYS else self.spelling.test(within)
        first, *others = text.split("\n")
        self.rows += [
            Row(indent, first, place, selector),
            *(Row(indent, one, None, one and selector) for one in others),
        ]

    def _item(self, items: Any, indent: int, within: c.Condition, place: Place | None) -> None:
        start = len(self.rows)
        self.add(items, indent + 2, within, place)
        # Comments and Jinja may come before the first key, which carries the dash.
        for index, row in enumerate(self.rows[start:], start):
            if not row.code.startswith(("#", "{%")):
                self.rows[index] = replace(row, indent=indent, code=f"- {row.code}")
                return

    def _branch(self, condition: c.Condition, then: Any, otherwise: Any, indent: int, place: Place | None) -> None:
        for part in _entries([then, otherwise]):
            if isinstance(part, Field | Section):
                hint = 'give the key one value, such as jinja("a if linux else b")'
                raise ModelError("in a recipe.yaml only the entries of a list have conditions", part.place, hint=hint)
        test = self.spelling.test(condition)
        self._lines(f"- if: {self.spelling.scalar(test)}", indent, place=place)
        for key, items in (("then", then), ("else", otherwise)):
            if key == "then" or parts_of(items):
                self._lines(f"{key}:", indent + 2)
                self.add(items, indent + 4, c.ALWAYS, None)

    def _block(self, part: If, indent: int, within: c.Condition) -> None:
        keyword = "if"
        while True:
            self._lines(f"{{% {keyword} {self.spelling.test(part.condition)} %}}", indent, place=part.place)
            self.add(part.items, indent, within, part.place)
            rest = parts_of(part.otherwise)
            if len(rest) != 1 or not isinstance(rest[0], If):
                break
            part, keyword = rest[0], "elif"
        if rest:
            self._lines("{% else %}", indent)
            self.add(rest, indent, within, part.place)
        self._lines("{% endif %}", indent)


def _entries(items: Any) -> Iterator[Any]:
    for part in parts_of(items):
        yield from _entries(part.items) if isinstance(part, When) else [part]


def _commented(text: str) -> str:
    return f"#{text}" if not text or text.startswith("#") else f"# {text}"


def _alternatives(part: str | Field) -> Sequence[When]:
    """Returns a line for each way in which a `choose()` inside the text can go, or nothing if there is none."""
    text = part if isinstance(part, str) else part.value
    if not any(isinstance(piece, Choice) for piece in t.pieces(text)):
        return ()
    found = Flattener("0").texts(text, Entry(None))
    return [When(e.condition, (e.value if isinstance(part, str) else replace(part, value=e.value),)) for e in found]


def jinja_code(value: Any, spelling: Spelling) -> str:
    """Returns text, a number or a list of these as a Jinja expression."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(jinja_code(one, spelling) for one in value)}]"
    if isinstance(value, bool | int):
        return str(value)
    if not isinstance(value, str):
        raise ModelError(f"{value!r} is not a value", hint="give text, a whole number or a list")
    parts = t.pieces(value) or [""]
    codes = [json.dumps(one, ensure_ascii=False) if isinstance(one, str) else spelling.code(one) for one in parts]
    if len(parts) == 1:
        return codes[0]
    return " ~ ".join(code if isinstance(one, str) else f"({code})" for one, code in zip(parts, codes, strict=True))
