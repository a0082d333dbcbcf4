"""Edits a Document's model.py until it says what the edited recipe file does."""

import ast
import textwrap
from collections import defaultdict
from pathlib import Path

from feedwright.absorbing.document_code import DocumentCode, Route, Slot, variables_of
from feedwright.absorbing.document_plan import Computed, HolderEdit, MustSplit, Plan
from feedwright.documents.kept import without_facts
from feedwright.errors import EditsError, Place
from feedwright.model.document import Document
from feedwright.project.model_file import run_model
from feedwright.project.model_source import ModelSource, Position, items_of, position_of

BY_HAND = "nothing was changed; make the edit in the model, or drop it with `feedwright generate --discard-edits`"


def absorb_into_document(model: Path, edited: Document) -> tuple[bytes, list[str]]:
    """Returns the new content of the model's file, and notes on what had to change besides the edit itself."""
    source, notes = ModelSource(model.read_bytes()), []
    used_before = _names_read(source)
    while True:
        code = DocumentCode(source, run_model(model, source.text.decode()), edited.file == "meta.yaml")
        if not (root := code.root()):
            raise EditsError("`recipe` is not a Document whose parts are written out", Place(str(model)), hint=BY_HAND)
        plan = Plan(code, edited.file)
        try:
            plan.compare(root, without_facts(edited).items)
        except Computed as computed:
            message = f"the edit changes what `{source.code_of(computed.node).splitlines()[0]}` works out"
            raise EditsError(message, Place(str(model), computed.node.lineno), hint=BY_HAND) from None
        except MustSplit as split:
            _split(source, split.outer, split.inner)
            continue
        if not (route := _edited_alone(plan)):
            break
        notes.append(f"one user of {route[-1].id} was edited and another was not, so it now has a copy of its own")
        _inline(source, route[-1])
    edits = {position_of(holder): edit for (holder, _), edit in plan.edits.items()}
    for position in sorted(edits, reverse=True):  # an edit moves only what starts after its holder does
        source.edit_items(position, edits[position].removed, edits[position].added)
    for added in (code for edit in edits.values() for codes in edit.added.values() for code in codes):
        source.import_names(f"({added})")
    while unused := [one for name, one in variables_of(source).items() if name in used_before - _names_read(source)]:
        end = unused[-1].end_lineno or 0
        end += end < len(source.lines) and not source.lines[end].strip()
        source.replace(source.offset(source.first_line(unused[-1])), source.offset(end + 1), b"")
    return bytes(source), notes


def _names_read(source: ModelSource) -> set[str]:
    return {node.id for node in ast.walk(source.tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def _edited_alone(plan: Plan) -> Route | None:
    """Returns a route to a shared variable along which it needs other edits than along the rest."""
    uses: dict[str, dict[Route, dict[Position, HolderEdit]]] = defaultdict(dict)
    for route in sorted(plan.routes, key=len):
        below = {position_of(holder): edit for (holder, at), edit in plan.edits.items() if at[: len(route)] == route}
        uses[route[-1].id][route] = below
    for edits in uses.values():
        needs = list(edits.values())
        usual = max(needs, key=lambda one: (needs.count(one), not one))
        if odd := next((route for route, one in edits.items() if one != usual), None):
            return odd
    return None


def _inline(source: ModelSource, name: ast.Name) -> None:
    """Puts a variable's value in the place of this use of it. A list inside a list gives up its brackets."""
    value = variables_of(source)[name.id].value
    code = source.code_of(value)
    is_item = any(isinstance(one, ast.List) and name in one.elts for one in ast.walk(source.tree))
    if is_item and code.startswith("[\n") and code.endswith(",\n]"):
        code = textwrap.dedent(code[2:-3])
    source.rewrite(name, code)


def _split(source: ModelSource, outer: Slot, inner: Slot) -> None:
    """Cuts a holder in two before an item. It means the same, and then there is room between the halves."""
    if names := inner.body.route[len(outer.body.route) :]:
        _inline(source, names[0])
        return
    items = [source.code_of(item) for item in items_of(inner.body.holder)]
    opening, closing = (f"when({items[0]},", ")") if inner.body.start else "[]"
    second = "\n".join([opening, *(textwrap.indent(f"{code},", "    ") for code in items[inner.number :]), closing])
    source.edit_items(position_of(inner.body.holder), range(inner.number, len(items)), {})
    source.edit_items(position_of(outer.body.holder), (), {outer.number + 1: [second]})
