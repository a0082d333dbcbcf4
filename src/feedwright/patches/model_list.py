"""Edits the `patches=[...]` list of a model.py, at the positions that `ast` gives. Every other byte stays."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import replace

from feedwright.model.selectors import parse_selector
from feedwright.model.spelling import condition
from feedwright.patches.blocks import Block, TooDynamic, arranged, is_reordered
from feedwright.patches.numbering import Entry
from feedwright.project.model_source import STEP, ModelSource, called

_NEW = "new:"
"""Marks an added name until the renames are done, since it may equal a name that is about to change."""


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def item_line(entry: Entry) -> str:
    item = (
        f"Patch({_literal(entry.name)}, why={_literal(entry.why)})" if entry.why else f"Patch({_literal(entry.name)})"
    )
    if entry.condition:
        item = f"when({condition(parse_selector(entry.condition))}, {item})"
    return f"{item},"


def _calls(node: ast.AST, *names: str) -> list[ast.Call]:
    return [call for call in ast.walk(node) if isinstance(call, ast.Call) and called(call) in names]


def _strings(node: ast.AST) -> list[tuple[str, ast.Constant]]:
    """Returns the paths in the Patch calls under a node."""
    paths = (
        arg
        for call in _calls(node, "Patch")
        for arg in (*call.args, *(k.value for k in call.keywords if k.arg == "path"))
    )
    return [(path.value, path) for path in paths if isinstance(path, ast.Constant) and isinstance(path.value, str)]


class _Source(ModelSource):
    def find_list(self) -> ast.List | ast.Tuple:
        recipes = _calls(self.tree, "Recipe")
        if len(recipes) != 1 or not recipes[0].keywords or any(not word.arg for word in recipes[0].keywords):
            raise TooDynamic("the model is not one plain call of Recipe")
        value = next((word.value for word in recipes[0].keywords if word.arg == "patches"), None)
        if value is None:
            self.insert_before(recipes[0].keywords[-1], b"patches=[]")
            return self.find_list()
        if isinstance(name := value, ast.Name):
            for node in self.tree.body:
                if isinstance(node, ast.Assign | ast.AnnAssign) and re.match(rf"{name.id}\b", ast.unparse(node)):
                    value = node.value
        if not isinstance(value, ast.List | ast.Tuple):
            raise TooDynamic("`patches` is not a list that is written out here")
        return value

    def spread_list(self) -> ast.List | ast.Tuple:
        """Puts each item of the list on lines of its own, followed by a comma, and returns the list."""
        items = self.find_list()
        start, end = self.span(items)
        spans = [self.span(item) for item in items.elts]
        edges = [start, *(edge for span in spans for edge in span), end]
        gaps = [self.text[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True)]
        if not all(b"\n" in gap for gap in gaps):
            if not self.one_item_a_line(items):
                raise TooDynamic("the list has comments, and several items on one line")
        elif spans and not gaps[-1].lstrip().startswith(b","):
            self.replace(spans[-1][1], spans[-1][1], b",")
        return self.find_list()

    def block(self, item: ast.expr) -> Block:
        return Block(self.first_line(item) - 1, item.end_lineno or 0, tuple(name for name, _ in _strings(item)))

    def remove(self, name: str) -> None:
        while item := next((item for item in self.spread_list().elts if name in self.block(item).names), None):
            part: ast.expr = item
            while len(_calls(part, "Patch", "Inherit")) > 1:
                inner = (node for node in ast.iter_child_nodes(part) if isinstance(node, ast.expr))
                part = next((node for node in inner if name in dict(_strings(node))), item)
                if part is item:
                    raise TooDynamic(f"{name} is too deep inside its item")
            self.remove_item(part)


def edit_list(text: bytes, before: Sequence[str], entries: Sequence[Entry]) -> bytes:
    source = _Source(text)
    names = {entry.was: entry.name for entry in entries}
    if missing := [name for name in before if name not in dict(_strings(source.tree))]:
        raise TooDynamic(f"{missing[0]} is not written out as Patch(...) in this file")
    try:
        for name in (name for name in before if name not in names):
            source.remove(name)
        added = [item_line(entry) for entry in entries if not entry.was]
        if added or is_reordered(entries, before):
            _arrange(source, entries, is_reordered(entries, before))
            source.import_names("\n".join(added))
        for name, node in sorted(_strings(source.tree), key=lambda found: source.span(found[1]), reverse=True):
            if (new := names.get(name, name.removeprefix(_NEW))) != name:
                source.replace(*source.span(node), _literal(new).encode())
    except SyntaxError:
        raise TooDynamic("the list's layout is too unusual") from None
    return bytes(source)


def _arrange(source: _Source, entries: Sequence[Entry], reorder: bool) -> None:
    items = source.spread_list()
    indent = source.margin(items.elts[-1]) if items.elts else source.margin(items) + STEP
    added = {
        entry: indent + item_line(replace(entry, name=_NEW + entry.name)).encode() + source.ending
        for entry in entries
        if not entry.was
    }
    blocks = [source.block(item) for item in items.elts]
    source.set(b"".join(arranged(source.lines, blocks, (items.end_lineno or 0) - 1, entries, reorder, added)))
