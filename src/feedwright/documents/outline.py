"""Splits a recipe file into its lines, nested by their indentation.

No YAML library can do this. A meta.yaml is YAML only after its selectors and Jinja have run, which leaves one job.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from feedwright.model.selectors import SELECTOR

STATEMENT = re.compile(r"\{%[-+]?\s*(?P<keyword>\w+)\s*(?P<rest>(?:(?!%\}).)*?)\s*[-+]?%\}", re.DOTALL)
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
_KEY = re.compile(r"""("[^"]*"|'[^']*'|[^\s"'\[{#][^#]*?)\s*:(?=\s|$)""")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'""")
_CLOSERS = ("else", "elif", "endif", "endfor")


@dataclass(eq=False)
class Line:
    kind: Literal["section", "field", "item", "entry", "comment", "statement", "other"]
    """An item is a dash that keys follow, and an entry is a dash with a value."""
    number: int
    column: int
    key: str = ""
    value: str = ""
    """A value that goes on over several lines has them all, with their comments, and indented from `column`."""
    selector: str = ""
    remark: str = ""
    children: list["Line"] = field(default_factory=list)

    def walk(self) -> Iterator["Line"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def keyword(self) -> str:
        found = STATEMENT.fullmatch(self.value) if self.kind == "statement" else None
        return found["keyword"] if found else ""


def outline(text: str, has_selectors: bool) -> list[Line]:
    root = Line("section", 0, -1)
    stack, waiting, openers = [root], list[Line](), list[Line]()
    for line in (*_Scanner(text, has_selectors).lines(), Line("other", 0, 0)):
        if line.kind in ("comment", "statement"):
            waiting.append(line)
            continue
        depth = max(index for index, parent in enumerate(stack) if _holds(parent, line))
        for index, one in enumerate(waiting):
            del stack[max(depth, _depth_of(waiting[index:], line, stack, openers)) + 1 :]
            stack[-1].children.append(one)
            if one.keyword in ("if", "for"):
                openers.append(stack[-1])
            elif one.keyword in ("endif", "endfor"):
                del openers[-1:]
        waiting.clear()
        del stack[depth + 1 :]
        stack[-1].children.append(line)
        if line.kind in ("section", "item"):
            stack.append(line)
    return root.children[:-1]


def _holds(parent: Line, line: Line) -> bool:
    hangs = parent.kind == "section" and line.kind in ("item", "entry") and line.column == parent.column
    return line.column > parent.column or hangs


def _depth_of(waiting: list[Line], following: Line, stack: list[Line], openers: list[Line]) -> int:
    """Returns how deep the first of these comments and statements lies, or 0 if it goes with the line that follows.

    The end of a Jinja block lies beside its start, and so does what comes before that end.
    """
    opened = 0
    for line in waiting:
        if line.keyword in _CLOSERS and not opened:
            return stack.index(openers[-1]) if openers and openers[-1] in stack else 0
        opened += (line.keyword in ("if", "for")) - (line.keyword in ("endif", "endfor"))
    if waiting[0].kind == "comment" and waiting[0].column > following.column:
        return max(index for index, parent in enumerate(stack) if parent.column < waiting[0].column)
    return 0


def _masked(text: str) -> str:
    return _JINJA.sub(lambda found: "x" * len(found[0]), text)


def _is_open(jinja: str) -> bool:
    return bool(re.search(r"\{[{%#]", _masked(jinja)))


def _column(text: str) -> int:
    return len(text) - len(text.lstrip(" "))


class _Scanner:
    def __init__(self, text: str, has_selectors: bool) -> None:
        self._rows, self._has_selectors = text.removesuffix("\n").split("\n"), has_selectors
        self._next = 0

    def lines(self) -> Iterator[Line]:
        while self._next < len(self._rows):
            row = self._rows[self._next].rstrip()
            self._next += 1
            number, column, words = self._next, _column(row), row.lstrip()
            if words.startswith("#"):
                yield Line("comment", number, column, value=words)
            elif self._is_statement(words):
                while _is_open(words) and self._next < len(self._rows):
                    words += "\n" + self._dedented(self._rows[self._next], column)
                    self._next += 1
                yield self._ended(Line("statement", number, column, value=words))
            elif words:
                yield from self._yaml(number, column, words)

    def _is_statement(self, words: str) -> bool:
        return self._has_selectors and words.startswith(("{%", "{#"))

    def _yaml(self, number: int, column: int, words: str) -> Iterator[Line]:
        dash = re.match(r"-(\s+|$)", words)
        start = dash.end() if dash else 0
        key = _KEY.match(_masked(words), start) if not words.startswith("- ", start) else None
        if dash and key:
            yield Line("item", number, column)
        if key:
            line = Line("field", number, column + start, words[start : key.end(1)], words[key.end() :].lstrip())
            if not line.value or line.value.startswith("#"):
                line.kind = "section"
                yield self._ended(line)
                return
        else:
            line = Line("entry" if dash else "other", number, column, value=words[start:])
        line.value = "\n".join([line.value, *self._continuation(line)])
        yield self._ended(line)

    def _continuation(self, line: Line) -> list[str]:
        """Takes the lines that are indented under a value."""
        end = start = self._next
        is_block = line.value.startswith(("|", ">"))
        statement = ""
        for index in range(start, len(self._rows)):
            row = self._rows[index]
            if _is_open(statement) or self._is_statement(row.lstrip()):
                statement += row
                continue
            if not row.strip():
                continue
            if row.lstrip().startswith("#") and not (is_block and _column(row) > line.column):
                continue
            if _column(row) <= line.column:
                break
            end = index + 1
        self._next = end
        return [self._dedented(row, line.column) for row in self._rows[start:end]]

    @staticmethod
    def _dedented(row: str, column: int) -> str:
        return row[min(column, _column(row)) :]

    def _ended(self, line: Line) -> Line:
        """Moves a comment and a selector out of a value that has one line."""
        masked = _masked(line.value)
        quoted = _QUOTED.match(masked)
        found = re.compile(r"(^|\s)#").search(masked, quoted.end() if quoted else 0)
        if "\n" in line.value or not found:
            return line
        line.value, line.remark = line.value[: found.start()].rstrip(), line.value[found.start() :].strip()
        if self._has_selectors and (selected := SELECTOR.match(f"x {line.remark}")):
            line.selector = selected["selector"].strip()
            around = (selected["comment"], selected.string[selected.end("selector") + 1 :])
            words = " ".join(filter(None, (one.strip("# \t") for one in around)))
            line.remark = words and f"# {words}"
        return line
