"""A meta.yaml as single statements, so that an edit can be told apart from a change of layout."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from feedwright.documents.kept import without_facts
from feedwright.documents.model_code import codes_of
from feedwright.documents.reading import read_document
from feedwright.generation.fingerprints import significant_lines
from feedwright.model import conditions as c
from feedwright.model.document import Comment, Field, If, Item, Let, Section, parts_of, walk
from feedwright.model.items import When
from feedwright.model.spelling import quoted

_ADDS_WORDS = re.compile(r"""jinja\((["'])(skips|tests) \+ (\(.*\))\1\)""")
"""This is how a generated file builds the lists of a pytest command."""


@dataclass(frozen=True)
class Statement:
    output: str
    """This is empty at the top level."""
    path: tuple[str, ...]
    terms: frozenset[c.Condition]
    """All of these must hold. They come from its selector and from the blocks around it."""
    code: str
    """This is its value as a Document would have it."""
    is_entry: bool = True
    condition: c.Condition = field(default=c.ALWAYS, compare=False)
    comments: tuple[str, ...] = field(default=(), compare=False)
    line: int | None = field(default=None, compare=False)

    @property
    def is_job_skip(self) -> bool:
        return (self.output, self.path, self.code) == ("", ("build",), 'Field("skip", True)')


def statements_of(text: str) -> list[Statement]:
    unfolded = dict(significant_lines("meta.yaml", text))  # a bot folds long lines
    lines = (unfolded.get(number, "") for number in range(1, text.count("\n") + 2))
    document = without_facts(read_document("\n".join(lines), "meta.yaml"))
    return list(_Walker().walk(document.items, "", (), c.ALWAYS, None))


def comments_of(text: str) -> str:
    """Returns the words of all comments as one line, since a model's reasons are wrapped anew."""
    comments = (one.text for one in walk(read_document(text, "meta.yaml").items) if isinstance(one, Comment))
    return " ".join(word for comment in comments for word in comment.split())


class _Walker:
    def __init__(self) -> None:
        self._comments: list[str] = []

    def walk(
        self, items: Any, output: str, path: tuple[str, ...], within: c.Condition, line: int | None
    ) -> Iterator[Statement]:
        for part in parts_of(items):
            place = getattr(part, "place", None)
            at = place.line if place else line
            match part:
                case Comment(text):
                    self._comments += [] if part.beside else [" ".join(text.split())]
                case When(condition, inner):
                    yield from self.walk(inner, output, path, within & condition, at)
                case If(condition, then, otherwise):
                    yield from self.walk(then, output, path, within & condition, at)
                    yield from self.walk(otherwise, output, path, within & ~condition, at)
                case Section(name, inner):
                    yield from self.walk(inner, output, (*path, name), within & part.heading, at)
                case Item(inner) if path == ("outputs",):
                    name = next((one.value for one in walk(inner) if isinstance(one, Field) and one.name == "name"), "")
                    yield from self.walk(inner, str(name), (), within, at)
                case Item(inner):
                    yield from self.walk(inner, output, path, within, at)
                case _:
                    terms = frozenset(within.terms if isinstance(within, c.All) else {within} - {c.ALWAYS})
                    comments, self._comments = tuple(self._comments), []
                    for its_path, code, is_entry in _values(part, path):
                        yield Statement(output, its_path, terms, code, is_entry, within, comments, at)


def _values(part: Any, path: tuple[str, ...]) -> list[tuple[tuple[str, ...], str, bool]]:
    """Returns the path and code of each value that a part states, and whether that is an entry of a list."""
    code = "".join(codes_of(part))
    if isinstance(part, Let) and (found := _ADDS_WORDS.search(code)):
        with suppress(SyntaxError, ValueError):
            if isinstance(words := ast.literal_eval(found[3]), tuple):
                bare = (re.sub(r"^\((.*)\)$", r"\1", str(word)) for word in words)
                return [((*path, found[2]), quoted(word), True) for word in bare]
    return [(path, code, isinstance(part, str))]
