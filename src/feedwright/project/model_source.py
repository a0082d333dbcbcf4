"""Edits the Python of a model at the positions that `ast` gives. Every other byte stays."""

import ast
import codecs
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from feedwright import model

Holder = ast.List | ast.Tuple | ast.Call
"""A holder has items with commas between them."""
Position = tuple[int, int]
STEP = b"    "
_WIDTH = 120


def items_of(holder: Holder) -> list[ast.expr]:
    return holder.args if isinstance(holder, ast.Call) else holder.elts


def position_of(node: ast.expr) -> Position:
    return node.lineno, node.col_offset


def called(node: ast.AST) -> str:
    """Returns the name of the function that a node calls, or nothing if it is no call."""
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


class ModelSource:
    """After each edit `tree` is parsed anew, so earlier nodes no longer hold."""

    def __init__(self, content: bytes) -> None:
        self._mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
        self.ending = b"\r\n" if b"\r\n" in content else b"\n"
        self.set(content.removeprefix(self._mark))

    def __bytes__(self) -> bytes:
        return self._mark + self.text

    def set(self, text: bytes) -> None:
        self.text, self.lines, self.tree = text, text.splitlines(keepends=True), ast.parse(text)

    def offset(self, line: int) -> int:
        """Returns where a line starts. Lines are counted from 1."""
        return sum(map(len, self.lines[: line - 1]))

    def span(self, node: ast.expr | ast.keyword | ast.alias) -> tuple[int, int]:
        return self.offset(node.lineno) + node.col_offset, self.offset(node.end_lineno or 0) + (
            node.end_col_offset or 0
        )

    def code_of(self, node: ast.expr | ast.keyword) -> str:
        """Returns a node's text, as it would be written at the margin."""
        first, *rest = self.text[slice(*self.span(node))].splitlines()
        return b"\n".join([first, *(line.removeprefix(self.margin(node)) for line in rest)]).decode()

    def margin(self, node: ast.expr | ast.keyword | ast.alias) -> bytes:
        line = self.lines[node.lineno - 1]
        return line.removesuffix(line.lstrip(b" \t"))

    def replace(self, start: int, end: int, text: bytes) -> None:
        self.set(self.text[:start] + text + self.text[end:])

    def rewrite(self, node: ast.expr, code: str) -> None:
        self.replace(*self.span(node), self._at_margin(code, node))

    def _at_margin(self, code: str, node: ast.expr) -> bytes:
        return code.encode().replace(b"\n", self.ending + self.margin(node))

    def starts_line(self, node: ast.expr | ast.keyword | ast.alias) -> bool:
        return not self.lines[node.lineno - 1][: node.col_offset].strip()

    def _owns_lines(self, item: ast.expr) -> bool:
        return self.starts_line(item) and bool(re.match(rb",[ \t]*(#.*)?\r?\n", self.text[self.span(item)[1] :]))

    def first_line(self, item: ast.expr | ast.stmt) -> int:
        """Returns the line on which the comment above an item starts, or else the item itself."""
        line = item.lineno
        while line > 1 and self.lines[line - 2].lstrip().startswith(b"#"):
            line -= 1
        return line

    def insert_before(self, node: ast.keyword | ast.alias, text: bytes) -> None:
        gap = self.ending + self.margin(node) if self.starts_line(node) else b" "
        start = self.span(node)[0]
        self.replace(start, start, text + b"," + gap)

    def remove_item(self, item: ast.expr) -> None:
        """Takes an item out of its holder, with its comma, and with its comments if it has lines of its own."""
        start, end = self.span(item)
        if self._owns_lines(item):
            self.replace(self.offset(self.first_line(item)), self.offset((item.end_lineno or 0) + 1), b"")
        elif comma := re.match(rb",[ \t]*(?=[^\s#])", self.text[end:]):
            self.replace(start, end + comma.end(), b"")
        else:
            self.replace(len(self.text[:start].rstrip(b", ")), end, b"")

    def holder_at(self, position: Position) -> Holder:
        return next(one for one in ast.walk(self.tree) if isinstance(one, Holder) and position_of(one) == position)

    def edit_items(self, position: Position, removed: Collection[int], added: Mapping[int, Sequence[str]]) -> None:
        """Removes and adds items of the holder that starts here. Both go by the indexes from before the edit."""
        holder = self.holder_at(position)
        was_one_line, was_empty = holder.lineno == holder.end_lineno, not items_of(holder)
        for index in sorted({*removed, *added}, reverse=True):
            codes = added.get(index, ())
            for step, code in enumerate(codes):
                self._insert_item(self.holder_at(position), index + step, code)
            if index in removed:
                self.remove_item(items_of(self.holder_at(position))[index + len(codes)])
        holder = self.holder_at(position)
        has_outgrown = holder.lineno != holder.end_lineno or len(self.lines[holder.lineno - 1].rstrip()) > _WIDTH
        if was_one_line and added and (has_outgrown or was_empty) and (called(holder) in ("", "when", "because")):
            self.one_item_a_line(holder)

    def _insert_item(self, holder: Holder, index: int, code: str) -> None:
        items = items_of(holder)
        if not items:
            start = self.span(holder)[0] + 1
            self.replace(start, start, self._at_margin(code, holder))
            return
        is_last, near = index == len(items), items[min(index, len(items) - 1)]
        text = self._at_margin(code, near)
        if self._owns_lines(near):
            start = self.offset((near.end_lineno or 0) + 1 if is_last else self.first_line(near))
            self.replace(start, start, self.margin(near) + text + b"," + self.ending)
        else:
            start = self.span(near)[is_last]
            self.replace(start, start, b", " + text if is_last else text + b", ")

    def one_item_a_line(self, holder: Holder) -> bool:
        """Puts each item on lines of its own, but for a call's first. Returns False if a comment is in the way."""
        items: list[ast.expr | ast.keyword] = [*items_of(holder), *getattr(holder, "keywords", ())]
        start, end = self.span(holder)
        edges = [start, *(edge for item in items for edge in self.span(item)), end]
        if any(b"#" in self.text[left:right] for left, right in list(pairwise(edges))[::2]):
            return False
        codes = [f"{self.code_of(item)}," for item in items]
        opening, closing = (f"{ast.unparse(holder.func)}({codes.pop(0)}", ")") if isinstance(holder, ast.Call) else "[]"
        self.rewrite(holder, "\n".join([opening, *(textwrap.indent(code, STEP.decode()) for code in codes), closing]))
        return True

    def import_names(self, code: str) -> None:
        """Imports what this code uses of feedwright.model."""
        used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
        for name in sorted(used.intersection(model.__all__)):
            imports = [n for n in self.tree.body if isinstance(n, ast.ImportFrom) and n.module == model.__name__]
            if any(alias.name in (name, "*") for node in imports for alias in node.names):
                continue
            aliases = imports[0].names if imports else []
            if later := [alias for alias in aliases if alias.name > name and not alias.name.isupper()]:
                self.insert_before(later[0], name.encode())
            elif aliases:
                gap = self.ending + self.margin(aliases[-1]) if self.starts_line(aliases[-1]) else b" "
                end = self.span(aliases[-1])[1]
                self.replace(end, end, b"," + gap + name.encode())
            else:
                first = next(one for one in self.tree.body if not isinstance(one, ast.Expr | ast.ImportFrom))
                start = self.offset(self.first_line(first))
                self.replace(start, start, f"from {model.__name__} import {name}".encode() + self.ending)
