"""Works out which items of a Document's model.py must go, and which must be added, for it to say an edited file."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from feedwright.absorbing.document_code import Body, DocumentCode, Leaf, Route, Slot, Unit, bodies_in, units_of
from feedwright.documents.model_code import codes_of
from feedwright.documents.writing import rows_of
from feedwright.model import conditions as c
from feedwright.model.document import KEPT, Comment, Document, Each, If, Section, parts_of, rewritten
from feedwright.model.items import When
from feedwright.project.model_source import Holder, called, items_of

_LEAST_LIKENESS = 0.4
"""Two blocks that have less than this in common are different ones, and not one that was edited."""


class Computed(Exception):
    """The edit falls inside what this node of the model works out with Python."""

    def __init__(self, node: ast.expr) -> None:
        self.node = node


class MustSplit(Exception):
    """A line with another selector comes between the items of one `when`, just before this one."""

    def __init__(self, outer: Slot, inner: Slot) -> None:
        self.outer, self.inner = outer, inner


@dataclass
class HolderEdit:
    removed: set[int] = field(default_factory=set)
    added: dict[int, list[str]] = field(default_factory=dict)


class Plan:
    def __init__(self, code: DocumentCode, file: str) -> None:
        self._code, self._file = code, file
        self.edits: dict[tuple[Holder, Route], HolderEdit] = defaultdict(HolderEdit)
        self.routes: dict[Route, None] = {}
        """These lead to a variable that is still used after the edit."""

    def compare(self, body: Body, items: Any) -> None:
        """Plans the edits that make the body hold these parts."""
        leaves, wanted = list(self._code.leaves(body)), list(units_of(items, self._code.has_selectors))
        kept = self._matched(leaves, wanted)
        used = [body, *(slot.body for leaf in kept for slot in leaf.slots)]
        gaps = zip([None, *kept], [*kept, None], strict=True)
        for before, after in gaps:
            gone = leaves[leaves.index(before) + 1 if before else 0 : leaves.index(after) if after else None]
            new = wanted[kept[before].stop if before else 0 : kept[after].start if after else None]
            for leaf in gone:
                is_one_line = len(leaf.units) == 1 and not bodies_in(leaf.units[0].part)
                if leaf.is_computed and new and not is_one_line:
                    raise Computed(leaf.node)
            if new:
                slots = self._place(body, before, gone, after, new)
                used += (slot.body for slot in slots)
                self._add(slots[-1], new)
        for leaf in (leaf for leaf in leaves if leaf not in kept):
            slot = next(slot for slot in reversed(leaf.slots) if slot.body in used)
            self.edits[slot.body.holder, slot.body.route].removed.add(slot.number)
        for route in (*(one.route for one in used), *(leaf.route for leaf in kept)):
            self.routes |= dict.fromkeys(route[: length + 1] for length in range(len(route)))
        for leaf, at in kept.items():
            if leaf.bodies:
                self._compare_inside(leaf, wanted[at.start].part)

    def _rows(self, unit: Unit) -> tuple[str, ...]:
        if isinstance(unit.part, Comment) and unit.part.beside:
            return (f"beside {unit.part.text}",)
        parts = rewritten(unit.part, lambda one, _: replace(one, value=0) if getattr(one, "value", 0) is KEPT else None)
        return tuple(map(str, rows_of(Document(self._file, When(unit.condition, tuple(parts))))))

    def _keys(self, unit: Unit) -> Iterator[tuple[str, ...]]:
        """A file is read with each line of a comment as a part, and a model may have them in one."""
        rows = self._rows(unit)
        while rows[1:] and rows[0].startswith("#"):
            yield rows[:1]
            rows = rows[1:]
        yield rows

    def _matched(self, leaves: Sequence[Leaf], wanted: Sequence[Unit]) -> dict[Leaf, range]:
        """Returns the leaves that stay, in order, each with the wanted units that it stands for."""
        keyed = [(leaf, key) for leaf in leaves for unit in leaf.units for key in self._keys(unit)]
        owners, old = [leaf for leaf, _ in keyed], [key for _, key in keyed]
        new = [self._rows(unit) for unit in wanted]
        partner: dict[int, int] = {}
        for tag, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag == "equal":
                partner |= zip(range(start, end), range(first, last), strict=True)
                continue
            for at in (at for at in range(start, end) if owners[at].bodies):
                scores = {n: _likeness(owners[at].units[0], wanted[n], old[at], new[n]) for n in range(first, last)}
                if scores and scores[best := max(scores, key=scores.__getitem__)] >= _LEAST_LIKENESS:
                    partner[at], first = best, best + 1
        kept, reached = {}, 0
        for leaf in leaves:
            found = [partner.get(at, -1) for at, owner in enumerate(owners) if owner is leaf]
            start = found[0] if found else reached  # a leaf may give no line at all
            if start >= 0 and found == [*range(start, start + len(found))]:
                kept[leaf], reached = range(start, start + len(found)), start + len(found)
        return kept

    def _place(
        self, body: Body, before: Leaf | None, gone: Sequence[Leaf], after: Leaf | None, new: Sequence[Unit]
    ) -> tuple[Slot, ...]:
        """Returns the slots that lead to where new parts go, between two leaves that stay."""
        places: list[tuple[Slot, ...]] = []
        for leaf in (*gone[:1], *filter(None, [after])):
            depths = (depth for depth, slot in enumerate(leaf.slots) if not (before and slot in before.slots))
            places += (leaf.slots[: depth + 1] for depth in depths)
        for depth, slot in enumerate(before.slots if before else ()):
            if before and not (after and slot in after.slots):
                places.append((*before.slots[:depth], slot._replace(number=slot.number + 1)))
        places = places or [(Slot(body, len(items_of(body.holder))),)]
        conditions = {unit.condition for unit in new}
        fitting = [
            one for one in places if one[-1].body.condition == c.ALWAYS or {one[-1].body.condition} == conditions
        ]
        if not fitting:
            raise MustSplit(*min(places, key=len)[-2:])

        def rank(slots: tuple[Slot, ...]) -> tuple[int, ...]:
            """A replacement goes where the old line was. An addition stays out of shared lists, and joins a `when`."""
            if gone and slots == gone[0].slots[: len(slots)]:
                return 0, -len(slots)
            holder = slots[-1].body.holder
            joins = called(holder) == "when" and holder.lineno != holder.end_lineno
            return 1, len(slots[-1].body.route), not joins, len(slots)

        return min(fitting, key=rank)

    def _add(self, slot: Slot, units: Sequence[Unit]) -> None:
        parts: list[Any] = []
        for condition, group in groupby(units, key=lambda unit: unit.condition):
            own = c.ALWAYS if condition == slot.body.condition else condition
            parts.append(When(own, tuple(unit.part for unit in group)))
        self.edits[slot.body.holder, slot.body.route].added.setdefault(slot.number, []).extend(codes_of(parts))

    def _compare_inside(self, leaf: Leaf, part: Any) -> None:
        assert isinstance(leaf.node, ast.Call)
        heads, bodies = zip(_head(leaf.units[0].part), _head(part), strict=True), list(leaf.bodies)
        for number, (old, new) in enumerate(heads):
            if old != new:
                self.edits[leaf.node, leaf.route].removed.add(number)
                self.edits[leaf.node, leaf.route].added[number] = [new]
        if isinstance(part, If) and bodies[1:] and not parts_of(part.otherwise):
            bodies.pop()
            self.edits[leaf.node, leaf.route].removed.add(2)
        elif isinstance(part, If) and not bodies[1:] and parts_of(part.otherwise):
            lines = "".join(f"\n{code}," for code in codes_of(part.otherwise)).replace("\n", "\n    ")
            self.edits[leaf.node, leaf.route].added[2] = [f"[{lines}\n]"]
        for body, items in zip(bodies, bodies_in(part), strict=False):
            self.compare(body, items)


def _head(part: Any) -> list[str]:
    """Returns the code of the arguments that come before a block's parts."""
    if not isinstance(part, If | Each | When):
        return []
    (code,) = codes_of(Each(part.name, part.values, ()) if isinstance(part, Each) else If(part.condition, ()))
    call = ast.parse(code, mode="eval").body
    assert isinstance(call, ast.Call)
    return [ast.get_source_segment(code, one) or "" for one in call.args[:-1]]


def _likeness(old: Unit, new: Unit, old_rows: Sequence[str], new_rows: Sequence[str]) -> float:
    """Says how likely it is that one block is the other after an edit. A first line in common counts most."""
    if type(old.part) is not type(new.part) or old.condition != new.condition:
        return 0
    if isinstance(old.part, Section) and (old.part.name, old.part.heading) != (new.part.name, new.part.heading):
        return 0
    return (old_rows[0] == new_rows[0]) + SequenceMatcher(None, old_rows, new_rows, autojunk=False).ratio()
