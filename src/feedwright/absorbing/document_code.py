"""Finds, for each part of a Document, the item of model.py that makes it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import feedwright.model
from feedwright.model import conditions as c
from feedwright.model.document import Each, If, Item, Section, parts_of
from feedwright.model.items import When
from feedwright.project.model_source import Holder, ModelSource, called, items_of

Route = tuple[ast.Name, ...]
"""These variables were followed, from the Document inwards. A shared list is reached by several routes."""
_FIRST_BODY = {"Document": 1, "Section": 1, "Item": 0, "If": 1, "Each": 2}
"""This argument of each call holds its parts. Those before it are its head."""


class Unit(NamedTuple):
    """A part, with the selector that it has from the `when` calls around it."""

    condition: c.Condition
    part: Any


class Body(NamedTuple):
    """The items of this holder, from `start` on, are parts."""

    holder: Holder
    route: Route
    condition: c.Condition = c.ALWAYS
    start: int = 0


class Slot(NamedTuple):
    body: Body
    number: int

    @property
    def item(self) -> ast.expr:
        return items_of(self.body.holder)[self.number]


@dataclass(eq=False)
class Leaf:
    """An item that is not a plain list or `when` of other items."""

    slots: tuple[Slot, ...]
    """These lead to it from the list of its section, through shared lists and `when` calls."""
    node: ast.expr
    route: Route
    units: list[Unit]
    bodies: list[Body]
    """It has these if it is a call that spells out the parts which it holds."""

    @property
    def is_computed(self) -> bool:
        names = {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)}
        return not self.bodies and not names.issubset(feedwright.model.__all__)


def bodies_in(part: Any) -> list[Any]:
    """Returns the lists of parts that a part holds."""
    if isinstance(part, If):
        return [part.items, part.otherwise]
    return [part.items] if isinstance(part, Section | Item | Each | When) else []


def units_of(items: Any, has_selectors: bool, within: c.Condition = c.ALWAYS) -> Iterator[Unit]:
    """In a recipe.yaml a `when` is a block, and so a unit of its own."""
    for part in parts_of(items):
        if isinstance(part, When) and not part.why and (has_selectors or part.condition == c.ALWAYS):
            yield from units_of(part.items, has_selectors, within & part.condition)
        else:
            yield Unit(within, part)


class DocumentCode:
    def __init__(self, source: ModelSource, names: dict[str, Any], has_selectors: bool) -> None:
        """`names` has the model's variables, after it has run."""
        self._names, self.has_selectors = names, has_selectors
        self.variables = variables_of(source)

    def resolved(self, node: ast.expr, route: Route) -> tuple[ast.expr, Route]:
        while True:
            if isinstance(node, ast.Starred):
                node = node.value
            elif isinstance(node, ast.Name) and node.id in self.variables:
                route, node = (*route, node), self.variables[node.id].value
            else:
                return node, route

    def root(self) -> Body | None:
        document = self.variables.get("recipe")
        return next(iter(self._bodies(document.value, ())), None) if document else None

    def _bodies(self, node: ast.expr, route: Route) -> list[Body]:
        if not isinstance(node, ast.Call) or any(word.arg in ("why", "items", "otherwise") for word in node.keywords):
            return []
        if called(node) == "when":
            return [Body(node, route, start=1)]
        lists = [self.resolved(one, route) for one in node.args[_FIRST_BODY.get(called(node), len(node.args)) :]]
        bodies = [Body(one, its_route) for one, its_route in lists if isinstance(one, ast.List)]
        return bodies if len(bodies) == len(lists) else []

    def _value(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), "model.py", "eval"), self._names)

    def leaves(self, body: Body, above: tuple[Slot, ...] = ()) -> Iterator[Leaf]:
        for number in range(body.start, len(items_of(body.holder))):
            slots = (*above, Slot(body, number))
            node, route = self.resolved(slots[-1].item, body.route)
            if isinstance(node, ast.List):
                yield from self.leaves(Body(node, route, body.condition), slots)
            elif isinstance(node, ast.Call) and called(node) == "when" and self.has_selectors and not node.keywords:
                yield from self.leaves(Body(node, route, body.condition & self._value(node.args[0]), 1), slots)
            else:
                units = list(units_of(self._value(node), self.has_selectors, body.condition))
                yield Leaf(slots, node, route, units, self._bodies(node, route))


def variables_of(source: ModelSource) -> dict[str, ast.Assign]:
    """Returns the variables of the top level that get their value once."""
    stores = [n.id for n in ast.walk(source.tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    assignments = (one for one in source.tree.body if isinstance(one, ast.Assign))
    return {name: one for one in assignments if stores.count(name := ast.unparse(one.targets[0])) == 1}
