"""Reads the structure of a meta.yaml or recipe.yaml from its text, and changes only the lines that are asked for.

A YAML library cannot do this: a meta.yaml is not YAML until its Jinja and selectors are settled for one job.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from feedwright.model.selectors import SELECTOR
from feedwright.system.files import read_text
from feedwright.system.yaml_text import parse_yaml

_BOM = "\ufeff"
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
_YAML = re.compile(
    rf"""(?P<lead>[ \t]*+(?:-(?:[ \t]++|$))?+)
    (?:["']?(?P<key>[\w-]+)["']?[ \t]*:(?:[ \t]++|$))?+
    (?P<value>{_QUOTED}|.*?)
    (?P<rest>(?:(?<=[ \t])|(?<![ \t])[ \t]++)\#.*|(?<![ \t])[ \t]++\[[^\[\]]+\]|)$  # a comment, or a bare selector""",
    re.VERBOSE,
)
_SET = re.compile(rf"(?P<lead>\s*)\{{%-?\s*set\s+(?P<key>\w+)\s*=\s*(?P<value>{_QUOTED}|[\d.]+)\s*-?%\}}(?P<rest>.*)")
_JINJA = re.compile(r"\{%-?\s*(if|for|elif|else|endif|endfor)\b")
_BRANCHES = ("then", "else")


@dataclass(eq=False)
class Node:
    """One line that holds a key, a list item, or a `{% set %}` of a constant."""

    index: int
    parts: re.Match[str]
    path: tuple[str, ...]
    """The keys down to it, without `if`, `then` and `else`. A Jinja constant is under `context`, as in recipe.yaml."""
    parent: "Node | None"
    jinja: dict[int, int]
    """For each Jinja block around it, the index of the block's first line and of its own branch's."""
    children: list["Node"] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.parts["key"] or ""

    @property
    def is_item(self) -> bool:
        return "-" in self.parts["lead"]

    @property
    def column(self) -> int:
        return len(self.parts["lead"])

    @property
    def written(self) -> str:
        """Its value without the quotes, but with any escapes."""
        value = self.parts["value"]
        return value[1:-1] if re.fullmatch(_QUOTED, value) else value

    def values(self, file: Path) -> list[str]:
        """Returns its value, or the items of a list in brackets, as YAML reads them."""
        value = self.parts["value"]
        if self.key == "if" or not value:
            return []
        found = parse_yaml(value, file) if re.fullmatch(rf"{_QUOTED}|\[.*\]", value) else value
        return list(map(str, found)) if isinstance(found, list) else [found]

    @property
    def condition(self) -> str:
        """The selectors and `if` tests on the way to it, as one expression."""
        tests: list[str] = []
        for node in self.lineage():
            if found := SELECTOR.match(f"line{node.parts['rest']}"):
                tests.insert(0, found["selector"])
            if node.key in _BRANCHES and node.parent:
                tests.insert(0, node.parent.written if node.key == "then" else f"not ({node.parent.written})")
        tests = list(dict.fromkeys(tests))
        return " and ".join(f"({test})" if len(tests) > 1 else test for test in tests)

    def lineage(self) -> list["Node"]:
        return [self, *(self.parent.lineage() if self.parent else ())]

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def end(self) -> int:
        """The index after the last line that belongs to it."""
        return max(node.index for node in self.walk()) + 1


class TextLines:
    """A file's lines, each with its end. Put together again, they keep its line ends and its byte order mark."""

    def __init__(self, text: str) -> None:
        self.ending = next((ending for ending in ("\r\n", "\n", "\r") if ending in text), "\n")
        self._mark = _BOM if text.startswith(_BOM) else ""
        self._added = "" if text.endswith(("\n", "\r")) else self.ending
        self.lines: list[str] = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)", text.removeprefix(_BOM) + self._added)

    @staticmethod
    def text_of(file: Path) -> str:
        read_text(file)  # it refuses what is too large, or not UTF-8
        return file.read_bytes().decode()

    def __str__(self) -> str:
        return self._mark + "".join(self.lines).removesuffix(self._added)


class RecipeEditor(TextLines):
    """An edit puts other text, of any number of lines, in an entry of `lines`. So each node's index stays true."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.nodes: list[Node] = []
        self.jinja_ends: dict[int, int] = {}
        """From the index of a Jinja block's first line to that after its last."""
        self._emptied: list[Node] = []
        open_nodes: list[Node] = []
        jinja: dict[int, int] = {}
        for index, line in enumerate(map(str.rstrip, self.lines)):
            if parts := _SET.match(line):
                self.nodes.append(Node(index, parts, ("context", parts["key"]), None, dict(jinja)))
            elif line and not line.lstrip().startswith(("#", "{#", "{%")) and (parts := _YAML.match(line)):
                self.nodes.append(_nested(Node(index, parts, (), None, dict(jinja)), open_nodes))
            for word in _JINJA.findall(re.sub(r"\{#.*?#\}", "", line)):
                if word in ("if", "for"):
                    jinja[index] = index
                elif jinja and word.startswith("end"):
                    self.jinja_ends[jinja.popitem()[0]] = index + 1
                elif jinja:
                    jinja[max(jinja)] = index

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls(cls.text_of(file))

    def find(self, *path: str) -> list[Node]:
        """Returns the nodes whose path ends like this: the key itself, and the items of its list."""
        return [node for node in self.nodes if node.path[-len(path) :] == path]

    def listed(self, key: str, file: Path) -> list[tuple[Node, str]]:
        """Returns each value under a key, wherever the key stands, with its line."""
        return [(node, value) for node in self.find(key) for value in node.values(file)]

    def first_source(self) -> list[Node]:
        """Returns the nodes of the first source, with those that stand for it in another branch of a Jinja block."""
        entries = [child for node in self.nodes if node.path == ("source",) == (node.key,) for child in node.children]
        found: list[Node] = []
        for entry in entries:
            is_alternative = found and any(entry.jinja.get(top, own) != own for top, own in found[0].jinja.items())
            if found and entry.is_item and not is_alternative:
                break
            found += entry.walk()
        return found

    def comment_start(self, index: int) -> int:
        """Returns the index at which the comment above a line starts."""
        while index and self.lines[index - 1].lstrip().startswith("#"):
            index -= 1
        return index

    def comment_above(self, node: Node) -> str:
        return " ".join(line.strip().lstrip("# ") for line in self.lines[self.comment_start(node.index) : node.index])

    def set_value(self, node: Node, value: str, key: str = "") -> None:
        """Writes `value` as it is given, and keeps the line's indentation, selector and comment."""
        line, (start, end) = self.lines[node.index], node.parts.span("value")
        head = f"{node.parts['lead']}{key}: " if key else line[:start]
        self.lines[node.index] = head + value + (" " if value and line.startswith("#", end) else "") + line[end:]

    def blank(self, node: Node) -> None:
        """Takes out a node with all that is under it, but keeps the line numbers, and the dash of its list entry."""
        for inner in node.walk():
            self.lines[inner.index] = self.ending
        if node.is_item:
            self.lines[node.index] = f"{node.parts['lead']}{node.parts['rest']}".rstrip() + self.ending

    def remove(self, node: Node) -> None:
        """Takes out a list item with its comment, and then each `if`, and the list's key, if nothing is left there."""
        others = [one for one in (node.parent.children if node.parent else ()) if one != node and self.lines[one.index]]
        others = [one for one in others if one not in self._emptied]
        if node.key == "then" and others:
            self._emptied.append(node)
            self.set_value(node, "[]", "then")
        elif node.key == "if" or not (node.key and node.is_item):
            start = self.comment_start(node.index) if node.is_item else node.index
            for index in (*range(start, node.index), *(inner.index for inner in node.walk())):
                self.lines[index] = ""
            if node.parent and not others and node.path == node.parent.path:
                self.remove(node.parent)


def _nested(node: Node, open_nodes: list[Node]) -> Node:
    """Puts a node under the nearest open one that can hold it, and leaves it open itself."""

    def holds(outer: Node) -> bool:
        if outer.key == "if" and node.key in _BRANCHES:
            return outer.column <= node.column
        return bool(outer.key) and outer.column < node.column

    while open_nodes and not holds(open_nodes[-1]):
        open_nodes.pop()
    if open_nodes:
        node.parent, node.path = open_nodes[-1], open_nodes[-1].path
        node.parent.children.append(node)
    if node.key not in ("", "if", *_BRANCHES):
        node.path += (node.key,)
    open_nodes.append(node)
    return node
