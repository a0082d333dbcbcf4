"""Nested, conditional lists, and their flat form."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from feedwright.errors import ModelError, Place
from feedwright.model import conditions as c
from feedwright.model.selectors import as_selector
from feedwright.model.text import Reference, pieces

T = TypeVar("T")
U = TypeVar("U")
Items: TypeAlias = "T | When | Sequence[Items[T]]"
"""One value, a `when(...)`, or a list of these to any depth."""

MAX_NESTING = 64
_THIS_PACKAGE = str(Path(__file__).parent)


def caller() -> Place | None:
    """Returns the line of the model that is being run."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_code.co_filename.startswith((_THIS_PACKAGE, "<")):
        frame = frame.f_back
    if not frame or frame.f_globals.get("__name__", "").startswith("feedwright."):
        return None
    return Place(frame.f_code.co_filename, frame.f_lineno)


@dataclass(frozen=True, kw_only=True)
class Part:
    """A part of a model knows its line, and can carry a reason."""

    why: str = field(default="", compare=False)
    place: Place | None = field(default_factory=caller, compare=False, repr=False)


@dataclass(frozen=True)
class When(Part):
    condition: c.Condition
    items: tuple[Any, ...]


def when(condition: c.Condition, *items: Any, why: str = "") -> When:
    """Keeps the items in the jobs where the condition holds."""
    if not isinstance(condition, c.Condition):
        raise ModelError(f"when() starts with a condition, not {condition!r}", hint="such as linux & ~cuda")
    return When(condition, items, why=why)


def because(why: str, *items: Any) -> When:
    """Gives the items a reason, which becomes a comment in the recipe."""
    return When(c.ALWAYS, items, why=why)


def first_match(*alternatives: Any) -> When:
    """Keeps only the first alternative whose condition holds. One that is not a `when(...)` always holds."""
    rest: tuple[Any, ...] = ()
    for one in reversed(alternatives):
        rest = (one, When(~one.condition, rest)) if isinstance(one, When) else (one,)
    return When(c.ALWAYS, rest)


@dataclass(frozen=True, eq=False)
class Choice(Reference):
    alternatives: When


def choose(*alternatives: When | str) -> str:
    """Returns text that depends on the job: `choose(when(cuda, "gpu"), "cpu")`. It can go into other text."""
    return str(Choice(first_match(*alternatives)))


@dataclass(frozen=True)
class Entry(Generic[T]):
    """An entry is a value with the conditions and reasons around it, from the outside in."""

    value: T
    path: tuple[c.Condition, ...] = ()
    reasons: tuple[str, ...] = ()
    place: Place | None = None

    @cached_property
    def condition(self) -> c.Condition:
        return c.all_of(*self.path)

    @cached_property
    def selector(self) -> str:
        return as_selector(self.condition) if self.path else ""

    @cached_property
    def comparisons(self) -> list[c.Equals]:
        """The tests of a variant key in its condition."""
        return [atom for atom in c.atoms(self.condition) if isinstance(atom, c.Equals)]

    @property
    def why(self) -> str:
        return self.reasons[-1] if self.reasons else ""

    def holding(self, value: U) -> "Entry[U]":
        return Entry(value, self.path, self.reasons, self.place)


@dataclass(frozen=True)
class Flattener:
    """Flattens lists for one release, which settles every `since(...)`."""

    version: str
    faults: list[ModelError] | None = None
    """If this is a list, an item that is not valid is left out, and its fault is added here."""

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Raises the block's fault, or notes it and goes on after the block."""
        try:
            yield
        except ModelError as fault:
            if self.faults is None:
                raise
            self.faults.append(fault)

    def __call__(self, items: Any, kinds: Any, what: str, around: Entry[Any]) -> list[Entry[Any]]:
        """Returns the items as entries. `kinds` are the types allowed, and `what` names the field in an error."""
        return list(self._walk(items, kinds, what, around, 0))

    def texts(self, text: str, around: Entry[Any]) -> list[Entry[str]]:
        """Returns one entry for each way in which the choices inside the text can go."""
        if re.search(r"[\x00-\x1f\x7f\x85\u2028\u2029]", text):
            raise ModelError(f"{text!r} holds a line break or another control character", around.place)
        choice = next((piece for piece in pieces(text) if isinstance(piece, Choice)), None)
        if choice is None:
            return [around.holding(text)]
        taken = self(choice.alternatives, str, "choose()", around)
        return [
            replace(entry, place=around.place)
            for one in taken
            for entry in self.texts(text.replace(str(choice), one.value), one)
        ]

    def _walk(self, item: Any, kinds: Any, what: str, around: Entry[Any], depth: int) -> Iterator[Entry[Any]]:
        if depth > MAX_NESTING:
            raise ModelError(f"{what} is nested deeper than the limit of {MAX_NESTING}", around.place)
        if isinstance(item, Part):
            reasons = (*around.reasons, item.why) if item.why else around.reasons
            around = Entry(None, around.path, reasons, item.place or around.place)
        if isinstance(item, When):
            condition = c.substitute(item.condition, self._settle)
            if condition not in around.path and around.condition & condition != around.condition:
                around = replace(around, path=(*around.path, condition))
            if around.condition != c.NEVER:
                yield from self._walk(item.items, kinds, what, around, depth)
        elif isinstance(item, list | tuple):
            for child in item:
                yield from self._walk(child, kinds, what, around, depth + 1)
        else:
            with self.attempt():
                if not isinstance(item, kinds):
                    raise ModelError(f"{what} cannot hold {item!r}", around.place, hint=f"it takes {_names(kinds)}")
                yield from self.texts(item, around) if isinstance(item, str) else [around.holding(item)]

    def _settle(self, atom: c.Condition) -> c.Condition:
        return c.Constant(c.version_numbers(self.version) >= atom.version) if isinstance(atom, c.Since) else atom


def _names(kinds: Any) -> str:
    return ", ".join("text" if kind is str else kind.__name__ for kind in getattr(kinds, "__args__", [kinds]))


def restricted(entries: Sequence[Entry[T]], settle: Callable[[c.Condition], c.Condition]) -> list[Entry[T]]:
    """Returns the entries that are left once `settle` has replaced what it knows, such as "this is not Windows"."""
    paths = ((entry, [c.substitute(step, settle) for step in entry.path]) for entry in entries)
    settled = (replace(entry, path=tuple(step for step in path if step != c.ALWAYS)) for entry, path in paths)
    return [entry for entry in settled if entry.condition != c.NEVER]
