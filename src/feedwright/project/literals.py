"""The line of a string in a model. While a model runs, only calls such as when() can learn their own line."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.system.files import read_text

_KEYWORDS = {"test.skips": "skip"}
_PLACED = ("when", "because", "Output", "Test", "Pytest")
"""What is inside one of these has that call's place, and not the place of a call further out."""
_Located = tuple[str, ast.AST]


class Literals:
    def __init__(self, recipe_dir: Path) -> None:
        self._trees: dict[str, ast.Module] = {}
        self._definitions: dict[str, list[_Located]] = {}
        for path in filter(Path.is_file, recipe_dir.glob("*.py")):
            try:
                self._trees[str(path)] = ast.parse(read_text(path))
            except (SyntaxError, InputError):  # not a part of the model, which has run
                continue
            for node in self._trees[str(path)].body:
                named = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", node)]
                for name in filter(None, (getattr(one, "id", getattr(one, "name", None)) for one in named)):
                    self._definitions.setdefault(name, []).append((str(path), getattr(node, "value", node)))

    def line_of(self, value: str, aspect: str, around: Place | None) -> Place | None:
        """Returns the best match for the value among the strings that the call at `around` reaches."""
        if around is None or around.file not in self._trees or aspect in ("environment", "patches"):
            return around
        keyword = _KEYWORDS.get(aspect, aspect.rpartition(".")[2])
        waiting: list[_Located] = []
        for call in ast.walk(self._trees[around.file]):
            if isinstance(call, ast.Call) and call.lineno == around.line and _is_placed(call):
                given = [one.value for one in call.keywords if one.arg == keyword]
                waiting += [(around.file, node) for node in given or call.args]
        scored = [(_score(node, value), Place(file, node.lineno)) for file, node in self._reached(waiting)]
        score, place = max(scored, key=lambda one: one[0], default=(0, around))
        return place if score else around

    def _reached(self, waiting: list[_Located]) -> Iterator[tuple[str, ast.expr]]:
        """Yields the strings that these nodes lead to, the nearest first."""
        seen: set[str] = set()
        for file, node in waiting:
            if isinstance(node, ast.Name) and node.id not in seen:
                seen.add(node.id)
                waiting += self._definitions.get(node.id, [])
            elif isinstance(node, ast.expr) and _literal_parts(node):
                yield file, node
            elif not _is_placed(node):
                waiting += [(file, child) for child in ast.iter_child_nodes(node)]


def _is_placed(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in _PLACED


def _literal_parts(node: ast.expr) -> list[str]:
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(values):
            return [str(part.value) for part in values if isinstance(part, ast.Constant)]
    return []


def _score(node: ast.expr, value: str) -> int:
    """A whole match beats one that a variant's pin was added to, which beats a word that a function built on."""
    parts = _literal_parts(node)
    if isinstance(node, ast.JoinedStr):
        return 1000 + sum(map(len, parts)) if re.search(".*".join(map(re.escape, parts)), value) else 0
    if value == parts[0] or (value.startswith(f"{parts[0]} ") and " and " not in value):
        return 2000 + len(parts[0])
    return max((len(word) for word in parts[0].split() if len(word) > 2 and value.endswith(word)), default=0)
