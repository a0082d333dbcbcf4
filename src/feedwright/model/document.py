"""A recipe in the order and shape of its own file. `feedwright adopt` writes this kind of model.

A `Recipe` leaves the layout to feedwright. A `Document` states it, so it can say whatever a recipe file can, and it
generates the file that the maintainers know. Both are written with the same conditions and references.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model.items import Part, When
from feedwright.model.text import Reference, checked_name


@dataclass(frozen=True)
class Jinja(Reference):
    code: str


@dataclass(frozen=True)
class Expression(c.Condition):
    code: str


def jinja(code: str) -> str:
    """Refers to the value of a Jinja expression, which the build tool works out. It is passed through as it is."""
    return str(Jinja(code.strip()))


def expression(code: str) -> c.Condition:
    """Returns a condition in the build tool's own words. It is passed through as it is."""
    return Expression(code.strip())


class _Kept:
    def __repr__(self) -> str:
        return "KEPT"


KEPT = _Kept()
"""This stands for a value that lives in the recipe file, where conda-forge's bots edit it."""


@dataclass(frozen=True)
class Verbatim(Part):
    """This YAML or Jinja is passed through as it is, either as lines of its own or as a value."""

    text: str


@dataclass(frozen=True)
class Comment(Part):
    text: str
    _: KW_ONLY
    beside: bool = False
    """With this set, it ends the line before it."""


@dataclass(frozen=True)
class Field(Part):
    """A key has one value."""

    name: str
    value: Any


@dataclass(frozen=True)
class Let(Part):
    """A Jinja variable of a meta.yaml gets a value."""

    name: str
    value: Any

    def __post_init__(self) -> None:
        checked_name(self.name, "a variable")


@dataclass(frozen=True)
class Section(Part):
    """A key holds fields and sections, or a list. Text and each `Item` are entries of the list."""

    name: str
    items: Any = ()
    _: KW_ONLY
    heading: c.Condition = c.ALWAYS
    """This is a selector for the key's line alone."""


@dataclass(frozen=True)
class Item(Part):
    """An entry of a list, such as an output or a source, that has keys of its own."""

    items: Any


@dataclass(frozen=True)
class If(Part):
    """This is `when` as a block: `{% if %}` in meta.yaml, and `if`, `then` and `else` in recipe.yaml."""

    condition: c.Condition
    items: Any
    otherwise: Any = ()


@dataclass(frozen=True)
class Each(Part):
    """A loop of a meta.yaml. Inside it, `jinja(name)` is the present value."""

    name: str
    values: Any
    items: Any


@dataclass(frozen=True)
class Document(Part):
    file: str
    """The keys and the passed-through text are those of this file, `meta.yaml` or `recipe.yaml`."""
    items: Any
    _: KW_ONLY
    left_over: tuple[str, ...] | list[str] = ()
    """`adopt --force` lists here what its proof found. Nothing is generated until the list is gone."""

    def __post_init__(self) -> None:
        if self.file not in ("meta.yaml", "recipe.yaml"):
            raise ModelError(f'a Document starts with "meta.yaml" or "recipe.yaml", not {self.file!r}')


def parts_of(items: Any) -> list[Any]:
    """Returns one part, or lists of parts to any depth, as one list."""
    return [part for one in items for part in parts_of(one)] if isinstance(items, list | tuple) else [items]


def inside(part: Any) -> list[Any]:
    """Returns the parts that this one holds."""
    return parts_of([getattr(part, "items", ()), getattr(part, "otherwise", ())]) if isinstance(part, Part) else []


def walk(items: Any) -> Iterator[Any]:
    for part in parts_of(items):
        yield part
        yield from walk(inside(part))


def rewritten(items: Any, change: Callable[[Any, tuple[str, ...]], Any], path: tuple[str, ...] = ()) -> list[Any]:
    """Returns the parts after `change`, which gets each one in order with the names of the sections around it.

    What it returns takes the part's place. If that is None, the part stays and those inside it get their turn.
    """
    result = []
    for part in parts_of(items):
        if (changed := change(part, path)) is not None:
            part = changed
        elif isinstance(part, Section):
            part = replace(part, items=rewritten(part.items, change, (*path, part.name)))
        elif isinstance(part, If):
            then = rewritten(part.items, change, path)
            part = replace(part, items=then, otherwise=rewritten(part.otherwise, change, path))
        elif isinstance(part, Item | Each | When):
            part = replace(part, items=tuple(rewritten(part.items, change, path)))
        result += parts_of(part)
    return result
