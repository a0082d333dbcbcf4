"""A meta.yaml as one YAML tree for all jobs, in which each value has its condition."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes
from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.error import YAMLError

from feedwright.adoption.expressions import BARE_HASH, JINJA, Expressions
from feedwright.adoption.values import Piece, Unreadable, Value, as_text, constant
from feedwright.errors import InputError, Place
from feedwright.model import conditions as c
from feedwright.model.names import HASH
from feedwright.project.handwritten_text import read_lines
from feedwright.system.files import read_text


class Template:
    def __init__(self, path: Path, seen: Mapping[str, Sequence[str]], version: str) -> None:
        """`version` stands in for the recipe's own, which shows its branch for a release candidate."""
        self.path, self._version = path, version
        self.lines = read_lines(read_text(path))
        self._selector = cache(self._read_selector)
        self.expressions = Expressions(seen, self._selector)
        self._rows: list[list[Piece]] = [[]]
        self._line = 1
        self.rows: list[Piece] = []
        try:
            self._run(JINJA.parse("\n".join(line.code for line in self.lines)).body, c.ALWAYS)
            self.rows = list(map(_joined, self._rows))
            self.root = Node(self, YAML(typ="base", pure=True).compose("\n".join(row.value for row in self.rows)))
        except (Unreadable, TemplateSyntaxError, YAMLError) as error:
            mark = getattr(error, "problem_mark", None)
            line = self.rows[min(mark.line, len(self.rows) - 1)].line if mark else getattr(error, "lineno", self._line)
            hint = "write this line with plainer Jinja or selectors, and adopt again"
            raise InputError("a model has no way to say this", Place(str(path), line), hint=hint) from None

    def why(self, line: int) -> str:
        return self.lines[line - 1].why if line else ""

    def _read_selector(self, line: int) -> c.Condition:
        if not (selector := self.lines[line - 1].selector if line <= len(self.lines) else ""):
            return c.ALWAYS
        # A selector sees no Jinja variables.
        reader = Expressions(self.expressions.seen, lambda _: c.ALWAYS)
        reader.tried = self.expressions.tried
        output: Any = JINJA.parse("\n" * (line - 1) + f"{{{{ {selector} }}}}").body[0]
        return reader.condition(output.nodes[-1])

    def _run(self, body: Sequence[nodes.Node], within: c.Condition) -> None:
        variables = self.expressions.variables
        for node in body if within != c.NEVER else ():
            self._line = node.lineno
            match node:
                case nodes.Output(nodes=parts):
                    for part in parts:
                        self._write(part, within)
                case nodes.Assign(target=nodes.Name(name="version"), node=nodes.Const()):
                    variables["version"] = constant(self._version, node.lineno)
                case nodes.Assign(target=nodes.Name(name=name), node=expression):
                    value = self.expressions.value(expression)
                    before = variables.get(name, Value(value.kind, ()))
                    variables[name] = before.assigned(value, within & self._selector(node.lineno))
                case nodes.If():
                    rest = within
                    for branch in (node, *node.elif_):
                        self._line = branch.lineno
                        test = self.expressions.condition(branch.test)
                        self._run(branch.body, rest & test)
                        rest &= ~test
                    self._run(node.else_, rest)
                case nodes.For(target=nodes.Name(name=name), test=None, else_=[]):
                    if (items := self.expressions.value(node.iter)).kind != "list":
                        raise Unreadable
                    outside = dict(variables)
                    for item in items.pieces:
                        variables[name] = constant(item.value, item.line)
                        self._run(node.body, within & item.condition)
                        variables.clear()
                        variables.update(outside)
                case _:
                    raise Unreadable

    def _write(self, node: nodes.Node, within: c.Condition) -> None:
        self._line = node.lineno
        texts = (
            node.data.split("\n") if isinstance(node, nodes.TemplateData) else [as_text(self.expressions.text(node))]
        )
        for offset, text in enumerate(texts):
            self._rows += [[]] if offset else []
            self._line = node.lineno + offset
            self._rows[-1].append(Piece(text, within & self._selector(self._line), self._line))


def _joined(row: list[Piece]) -> Piece:
    """A line has the condition of its first word."""
    first = next((piece for piece in row if piece.value.strip()), Piece(""))
    texts = (p.value if p.condition == first.condition or not p.value.strip() else as_text([p]) for p in row)
    return first._replace(value="".join(texts).replace(f"h{BARE_HASH}", HASH) if first.value else "")


class Node(NamedTuple):
    template: Template
    yaml: Any
    around: c.Condition = c.ALWAYS

    def _row(self, node: Any) -> Piece:
        return self.template.rows[int(node.start_mark.line)]

    def entries(self) -> Iterator[tuple[str, "Node"]]:
        """A key may be there several times, under different conditions."""
        for key, value in self.yaml.value if isinstance(self.yaml, MappingNode) else ():
            yield key.value, Node(self.template, value, self.around & self._row(key).condition)

    def items(self) -> list["Node"]:
        """Returns the items of a list. Anything else is a list of one."""
        return [self._replace(yaml=one) for one in self.yaml.value] if isinstance(self.yaml, SequenceNode) else [self]

    def under(self, key: str) -> list["Node"]:
        return [item for name, node in self.entries() if name == key for item in node.items()]

    def values(self, *path: str) -> list[Piece]:
        if path:
            return [value for node in self.under(path[0]) for value in node.values(*path[1:])]
        if not (isinstance(self.yaml, ScalarNode) and self.yaml.value):
            return []
        row = self._row(self.yaml)
        return [Piece(self.yaml.value, self.around & row.condition, row.line)]
