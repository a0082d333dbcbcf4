"""Ways in which the Python of a `Recipe` might gain, lose or change one statement of its meta.yaml.

A model can make its lists with any Python, so these are only proposals. Each is tried by generating from it.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from feedwright.absorbing.statements import Statement
from feedwright.model import conditions as c
from feedwright.model.spelling import condition, quoted
from feedwright.project.model_source import Holder, ModelSource, called, items_of, position_of

Proposal = tuple[str, Callable[[ModelSource], None]]
"""This is the name of a file of the model, and the edit of its source."""
_OWN_NAMES = {"package_version": "VERSION", "build": "BUILD_NUMBER"}
_OWNERS = {"patches": "Recipe", "license_file": "About", "skips": "Pytest", "tests": "Pytest"}
_KEYWORDS = {"skips": "skip", "tests": "files", "missing_dso_whitelist": "missing_dso_allowlist"}
_GROUPS = ("", "when", "because")


def value_code(statement: Statement) -> str:
    """Returns the statement's value in the words of a `Recipe`, which passes no Jinja through."""
    if statement.path[-1] == "patches":
        return statement.code.replace('"../', '"', 1)
    return re.sub(
        r"""jinja\((["'])(\w+)\1\)""", lambda m: _OWN_NAMES.get(m[2], f"key({m[1]}{m[2]}{m[1]})"), statement.code
    )


def _item_codes(statement: Statement, why: str) -> list[str]:
    """Returns the statement as an item: for a place that has its condition already, and for any place."""
    value, reason = value_code(statement), f", why={quoted(why)}" if why else ""
    if statement.path[-1] == "patches":
        value, reason = f"Patch({value}{reason})", ""
    plain = f"because({quoted(why)}, {value})" if reason else value
    return [plain] if not statement.terms else [plain, f"when({condition(statement.condition)}, {value}{reason})"]


class Proposer:
    def __init__(self, sources: Mapping[str, ModelSource]) -> None:
        self._sources = sources
        nodes = (node for source in sources.values() for node in ast.walk(source.tree))
        self._parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    def _spelling(self, statement: Statement) -> Iterator[tuple[str, ast.expr]]:
        """Yields each node that has the statement's value. The core's bare `python` and `numpy` are not among them."""
        wanted = ast.dump(ast.parse(f"({value_code(statement)})", mode="eval").body)
        for name, source in self._sources.items():
            for node in ast.walk(source.tree):
                if isinstance(node, ast.Constant | ast.JoinedStr | ast.Call) and ast.dump(node) == wanted:
                    yield name, node

    def _slots(self, node: ast.AST) -> Iterator[tuple[Holder, int]]:
        """Yields the lists and groups that hold a node, from the inside out, each with the index of its item."""
        while parent := self._parents.get(node):
            if isinstance(parent, Holder) and called(parent) in _GROUPS:
                yield from ((parent, index) for index, item in enumerate(items_of(parent)) if item is node)
            node = parent

    def changing(self, old: Statement, new: Statement) -> Iterator[Proposal]:
        for name, node in self._spelling(old):
            yield name, partial(_rewrite, node=node, code=value_code(new))

    def removing(self, statement: Statement) -> Iterator[Proposal]:
        for name, node in self._spelling(statement):
            yield from self._removing_node(name, node)
        # A helper of the model may split one text into several names.
        for name, source in self._sources.items() if statement.path[-1] == "skips" else ():
            for text in (one for one in ast.walk(source.tree) if isinstance(one, ast.Constant)):
                words = str(text.value).split()
                rest = [word for word in words if not statement.code.endswith(f'{word}"')]
                if rest != words:
                    shorter = partial(_rewrite, node=text, code=quoted(" ".join(rest)))
                    yield from [(name, shorter)] if rest else self._removing_node(name, text)

    def _removing_node(self, name: str, node: ast.expr) -> Iterator[Proposal]:
        """A group that would be left empty goes too."""
        for holder, index in self._slots(node):
            if len(items_of(holder)) > 1 + isinstance(holder, ast.Call) or not any(self._slots(holder)):
                is_alone = isinstance(holder, ast.Call) and len(holder.args) == 2
                yield name, partial(_rewrite, node=holder, code="[]") if is_alone else _editing(holder, {index}, {})
                return
        yield name, partial(_rewrite, node=node, code="[]")

    def adding(self, statement: Statement, why: str, neighbours: Sequence[tuple[Statement, int]]) -> Iterator[Proposal]:
        """Each neighbour comes with 1 if the statement follows it, and with 0 if it comes before it."""
        codes = _item_codes(statement, why)
        for neighbour, step in neighbours:
            for name, node in self._spelling(neighbour):
                for holder, index in self._slots(node):
                    yield from ((name, _editing(holder, set(), {index + step: [code]})) for code in codes)
        key = statement.path[-1]
        owner = _OWNERS.get(key) or ("Test" if statement.path[0] == "test" else "Output")
        for name, call in self._calls(owner):
            keyword = _KEYWORDS.get(key, key)
            match next((word.value for word in call.keywords if word.arg == keyword), None):
                case ast.List() as holder:
                    yield from ((name, _editing(holder, set(), {at: codes[-1:]})) for at in range(len(holder.elts) + 1))
                case None:
                    yield name, partial(_add_keyword, call=call, code=f"{keyword}={codes[-1]}")
                case value:
                    yield (
                        name,
                        partial(_rewrite, node=value, code=f"[{self._sources[name].code_of(value)}, {codes[-1]}]"),
                    )
                    for holder in self._lists_named(name, value):
                        yield name, _editing(holder, set(), {len(holder.elts): codes[-1:]})

    def _lists_named(self, name: str, value: ast.expr) -> Iterator[ast.List]:
        for one in self._sources[name].tree.body:
            if isinstance(one, ast.Assign) and isinstance(one.value, ast.List):
                yield from [one.value] if ast.unparse(one.targets[0]) == ast.unparse(value) else ()

    def skipping(self, skip: c.Condition) -> Iterator[Proposal]:
        for name, call in self._calls("Recipe"):
            if stated := next((word.value for word in call.keywords if word.arg == "skip"), None):
                yield name, partial(_rewrite, node=stated, code=condition(skip))
            else:
                yield name, partial(_add_keyword, call=call, code=f"skip={condition(skip)}")

    def _calls(self, function: str) -> Iterator[tuple[str, ast.Call]]:
        for name, source in self._sources.items():
            calls = (node for node in ast.walk(source.tree) if isinstance(node, ast.Call))
            yield from ((name, call) for call in calls if called(call) == function)


def _rewrite(source: ModelSource, node: ast.expr, code: str) -> None:
    source.rewrite(node, code)
    source.import_names(f"({code})")


def _add_keyword(source: ModelSource, call: ast.Call, code: str) -> None:
    if call.keywords:
        source.insert_before(call.keywords[-1], code.encode())
    else:
        source.edit_items(position_of(call), (), {len(call.args): [code]})
    source.import_names(code)


def _editing(holder: Holder, removed: set[int], added: dict[int, list[str]]) -> Callable[[ModelSource], None]:
    def edit(source: ModelSource) -> None:
        source.edit_items(position_of(holder), removed, added)
        for code in (code for codes in added.values() for code in codes):
            source.import_names(f"({code})")

    return edit
