"""Jinja values that depend on the job, as pieces that are each there under a condition."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from feedwright.model import conditions as c
from feedwright.model.text import Reference, pieces

MAX_CASES = 2000


class Unreadable(Exception):
    """A model cannot say this."""


class Piece(NamedTuple):
    value: Any
    condition: c.Condition = c.ALWAYS
    line: int = 0


class Value(NamedTuple):
    """The pieces that hold are joined, listed or added up. Of a `choice`, exactly one holds."""

    kind: Literal["text", "list", "number", "choice"]
    pieces: tuple[Piece, ...]

    def under(self, condition: c.Condition) -> "Value":
        guarded = (piece._replace(condition=condition & piece.condition) for piece in self.pieces)
        return Value(self.kind, tuple(piece for piece in guarded if piece.condition != c.NEVER))

    def assigned(self, new: "Value", condition: c.Condition) -> "Value":
        """Returns the value after a conditional `{% set %}`. One that only appends keeps the earlier pieces."""
        if new.kind == self.kind != "choice" and new.pieces[: len(self.pieces)] == self.pieces:
            added = Value(new.kind, new.pieces[len(self.pieces) :]).under(condition)
            return Value(new.kind, self.pieces + added.pieces)
        if new.kind != self.kind and condition != c.ALWAYS:
            return chosen([*self.under(~condition).cases(~condition), *new.under(condition).cases(condition)])
        return Value(new.kind, self.under(~condition).pieces + new.under(condition).pieces)

    def cases(self, within: c.Condition = c.ALWAYS) -> list[Piece]:
        """Returns each plain value that it can have, with its condition."""
        if any(isinstance(piece.value, str) and "\ue000" in piece.value for piece in self.pieces):
            raise Unreadable
        if self.kind == "choice":
            return list(self.pieces)
        cases = [Piece({"text": "", "list": [], "number": 0}[self.kind], within)]
        for piece in self.pieces:
            added = [piece.value] if self.kind == "list" else piece.value
            both = (
                (Piece(k.value + added, k.condition & piece.condition), Piece(k.value, k.condition & ~piece.condition))
                for k in cases
            )
            cases = [case for pair in both for case in pair if case.condition != c.NEVER]
            if len(cases) > MAX_CASES:
                raise Unreadable
        return cases


def constant(value: Any, line: int) -> Value:
    if isinstance(value, list | tuple):
        return Value("list", tuple(Piece(item, c.ALWAYS, line) for item in value))
    kind: Any = {str: "text", int: "number"}.get(type(value), "choice")
    return Value(kind, (Piece(value, c.ALWAYS, line),))


def chosen(cases: Iterable[Piece], line: int = 0) -> Value:
    """Returns the value that has these cases, which exclude each other and leave none out."""
    grouped: dict[str, list[Piece]] = {}
    for case in cases:
        grouped.setdefault(repr(case.value), []).append(case)
    merged = [Piece(same[0].value, c.any_of(*(one.condition for one in same)), line) for same in grouped.values()]
    return constant(merged[0].value, line) if len(merged) == 1 else Value("choice", tuple(merged))


@dataclass(frozen=True)
class Varying(Reference):
    """Stands in text for pieces of text, each under its condition."""

    pieces: tuple[Piece, ...]


def as_text(parts: Iterable[Piece]) -> str:
    texts = tuple(piece._replace(value=str(piece.value)) for piece in parts)
    return texts[0].value if len(texts) == 1 and texts[0].condition == c.ALWAYS else str(Varying(texts))


def spread(text: str, condition: c.Condition, line: int) -> Iterator[Piece]:
    """Yields the text with each Varying opened up."""
    for part in pieces(text):
        if isinstance(part, Varying):
            for inner in part.pieces:
                yield from spread(inner.value, condition & inner.condition, inner.line or line)
        else:
            yield Piece(str(part), condition, line)
