"""A Document's keys, taken out of their sections so that they can move to others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from feedwright.errors import InputError
from feedwright.model import conditions as c
from feedwright.model.document import Comment, Field, If, Item, Let, Section, parts_of


@dataclass
class Entry:
    """This is one key with its value or its list, wherever it was nested."""

    path: str
    part: Field | Section | Let
    condition: c.Condition = c.ALWAYS
    comments: list[Comment] = field(default_factory=list)


def refusal(what: str, part: Any) -> InputError:
    hint = "reword it, or convert this recipe by hand"
    return InputError(f"{what} has no counterpart in the other format", getattr(part, "place", None), hint=hint)


def _has_keys(items: Any) -> bool:
    return any(
        isinstance(part, Field | Section) or (isinstance(part, If) and _has_keys([part.items, part.otherwise]))
        for part in parts_of(items)
    )


def entries_of(
    items: Any, path: str = "", within: c.Condition = c.ALWAYS, comments: list[Comment] | None = None
) -> Iterator[Entry]:
    """`comments` has those that wait for their subject."""
    entry, comments = None, [] if comments is None else comments
    for part in parts_of(items):
        match part:
            case Comment():
                (entry.comments if entry and part.beside else comments).append(replace(part, beside=False))
            case If(condition, then, otherwise):
                yield from entries_of(then, path, within & condition, comments)
                yield from entries_of(otherwise, path, within & ~condition, comments)
            case Section(name, body) if _has_keys(body):
                yield from entries_of(body, f"{path}{name}.", within & part.heading, comments)
            case Field() | Section() | Let():
                holds = within & getattr(part, "heading", c.ALWAYS)
                yield (entry := Entry(path + part.name, part, holds, [*comments]))
                comments.clear()
            case _:
                raise refusal("a list that has keys among its entries", part)


def nested(keys: Sequence[tuple[list[str], list[Any]]], parent: str = "") -> list[Any]:
    """Returns sections that hold these parts at their paths."""
    parts: list[Any] = []
    for name in dict.fromkeys(path[0] for path, _ in keys):
        below = [(path[1:], value) for path, value in keys if path[0] == name]
        parts += [part for path, value in below if not path for part in value]
        if inner := nested([one for one in below if one[0]], name):
            parts.append(Item(inner) if parent == "tests" else Section(name, inner))
    return parts
