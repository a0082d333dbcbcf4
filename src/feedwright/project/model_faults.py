"""Runs a model past its faults, so that one does not hide the next.

At the top level of each of its files, a list item, a keyword argument or a statement that fails is left out.
"""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from feedwright.errors import ModelError
from feedwright.project.model_file import explained, run_files
from feedwright.system.files import read_text

_HOLD_ITEMS = ("when", "because")
"""After its first argument, such a call means the same with an item fewer. `first_match` and `choose` would not."""
_NAME = "__attempts__"


def run_past_faults(path: Path) -> tuple[object, list[ModelError]]:
    """Returns what is left of the model's `recipe`, or None, and each fault that is no effect of an earlier one."""
    attempts = _Attempts(path)
    names = run_files(path, read_text(path), attempts.parse, {_NAME: attempts})
    return names.get("recipe"), attempts.faults


class _Attempts:
    def __init__(self, path: Path) -> None:
        self.faults: list[ModelError] = []
        self._path = path
        self._lost_names: set[str] = set()
        """What failed statements would have defined. After a failed `import *`, it holds the star."""
        self._lost_keywords: set[str] = set()

    def parse(self, text: str, path: Path) -> ast.Module:
        try:
            module = ast.parse(text, path)
        except SyntaxError as error:
            module = self._without_line(text, path, error)
        module.body = [attempted for statement in module.body for attempted in _attempted(statement)]
        return module

    def _without_line(self, text: str, path: Path, error: SyntaxError) -> ast.Module:
        """Python stops at the first syntax error. The rest is run only if that line is the file's one such fault."""
        self.faults.append(explained(error, self._path, {}))
        lines, index = text.split("\n"), (error.lineno or 1) - 1
        self._lost_names.update(re.findall(r"\w+|(?<=import )\*", "".join(lines[index : index + 1])))
        with suppress(SyntaxError):
            module = ast.parse("\n".join([*lines[:index], "", *lines[index + 1 :]]), path)
            if re.match(r"\S|\s.*,\s*(#.*)?$", "".join(lines[index : index + 1])):
                self._lost_keywords.update(re.findall(r"(\w+) *=", lines[index]))
                return module
        self._lost_names.add("*")
        return ast.Module([], [])

    def item(self, make: Callable[[], object], names: dict[str, Any]) -> list[object]:
        try:
            return [make()]
        except Exception as error:
            self.failed(error, names)
            return []

    def keyword(self, name: str, make: Callable[[], object], names: dict[str, Any]) -> dict[str, object]:
        if made := self.item(make, names):
            return {name: made[0]}
        self._lost_keywords.add(name)
        return {}

    def failed(self, error: Exception, names: dict[str, Any], *defined: str) -> None:
        quoted = set(re.findall(r"'(\w+)'", str(error)))
        lacks_name = isinstance(error, NameError | ImportError | AttributeError)
        follows = lacks_name and ("*" in self._lost_names or quoted & self._lost_names)
        if not (follows or (isinstance(error, TypeError | KeyError) and quoted & self._lost_keywords)):
            self.faults.append(explained(error, self._path, names))
        self._lost_names.update(defined)


def _code(text: str, place: ast.AST) -> Any:
    """Parses a statement, whose nodes all take this place."""
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _attempted(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
        return [statement]
    if isinstance(statement, ast.ImportFrom) and statement.names[1:]:
        alone = (ast.ImportFrom(statement.module, [name], statement.level) for name in statement.names)
        return [attempted for one in alone for attempted in _attempted(ast.copy_location(one, one.names[0]))]
    nodes = list(ast.walk(statement))
    defined = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    defined += (node.asname or node.name for node in nodes if isinstance(node, ast.alias))
    defined += (node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef))
    # Inside a lambda, `:=` would bind another variable.
    is_plain = not any(isinstance(node, ast.NamedExpr) for node in nodes)
    if is_plain and isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and statement.value:
        unpacks = any(isinstance(target, ast.Tuple) for target in getattr(statement, "targets", ()))
        statement.value = statement.value if unpacks else _AttemptParts().visit(statement.value)
    handler = f"except Exception as __error__:\n {_NAME}.failed(__error__, globals(), *{defined!r})"
    attempt: ast.Try = _code(f"try:\n pass\n{handler}", statement)
    attempt.body = [statement]
    return [attempt]


class _AttemptParts(ast.NodeTransformer):
    def visit_List(self, node: ast.List) -> ast.List:
        if isinstance(node.ctx, ast.Load):
            node.elts = [self._item(one) for one in node.elts]
        return node

    def visit_Call(self, node: ast.Call) -> ast.Call:
        first = 1 if isinstance(node.func, ast.Name) and node.func.id in _HOLD_ITEMS else len(node.args)
        node.args = [*map(self.visit, node.args[:first]), *map(self._item, node.args[first:])]
        for keyword in (one for one in node.keywords if one.arg):
            keyword.arg, keyword.value = None, self._call(f"keyword({keyword.arg!r}, ", keyword.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.Subscript:
        """With an item fewer, an index would mean another."""
        return node

    def _item(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Starred | ast.Constant):
            return node
        return ast.copy_location(ast.Starred(self._call("item(", node), ast.Load()), node)

    def _call(self, start: str, node: ast.expr) -> ast.expr:
        call: ast.Call = _code(f"{_NAME}.{start}lambda: 0, globals())", node).value
        cast(ast.Lambda, call.args[-2]).body = self.visit(node)
        return call
