"""Bash, parsed by tree-sitter into plain nodes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter


class Node(NamedTuple):
    """`kind` is tree-sitter-bash's name for it, or the token itself. Comments are nodes too."""

    kind: str
    text: str
    line: int
    start: int
    end: int
    """Offsets in the file's UTF-8 bytes."""
    named: bool
    children: tuple["Node", ...]
    why: str = ""
    """The comment right above it, or else the one after it on its line."""

    @property
    def parts(self) -> list["Node"]:
        """Its children, without punctuation, keywords and comments."""
        return [child for child in self.children if child.named and child.kind != "comment"]

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def between(self, opening: str, *closing: str) -> list["Node"]:
        """The parts after the token `opening`, up to a child of one of the kinds `closing`."""
        kinds = [child.kind for child in self.children]
        first = kinds.index(opening) + 1 if opening in kinds else len(kinds)
        last = next((index for index in range(first, len(kinds)) if kinds[index] in closing), len(kinds))
        return self._replace(children=self.children[first:last]).parts


def names_read(node: Node) -> list[str]:
    """Returns the variables that this very node reads, apart from its children."""
    if node.kind in ("expansion", "simple_expansion"):
        return re.findall(r"^\s*\$\{?([A-Za-z]\w*)", node.text)
    # These are the signs that `parse` hides from tree-sitter.
    return re.findall(r"(?<!\\)\$([A-Za-z]\w*)", node.text) if node.kind in ("word", "string_content") else []


def comment_above(lines: list[str], line: int) -> str:
    first = line - 1
    while first and lines[first - 1].lstrip().startswith("#") and not lines[first - 1].startswith("#!"):
        first -= 1
    return " ".join(filter(None, (text.strip().strip("#").strip() for text in lines[first : line - 1])))


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    """Text that does not parse gives nodes of the kind ERROR."""
    import tree_sitter
    import tree_sitter_bash

    data, lines = text.encode(), text.split("\n")

    def plain(node: "tree_sitter.Node", in_body: bool) -> Node:
        line, why = node.start_point[0] + 1, ""
        if in_body and node.is_named and node.type != "comment":
            after = node.next_sibling
            beside = after if after and after.type == "comment" and after.start_point[0] == line - 1 else None
            why = comment_above(lines, line) or (source(beside).lstrip("# ") if beside else "")
        body = node.type.endswith(("program", "_statement", "_clause", "_item", "_group"))
        children = tuple(plain(child, body) for child in node.children)
        return Node(node.type, source(node), line, node.start_byte, node.end_byte, node.is_named, children, why)

    def source(node: "tree_sitter.Node") -> str:
        return data[node.start_byte : node.end_byte].decode()

    # tree-sitter ends the word `$A/b:$C/d` at its second `$`. Hidden from it, that sign stays inside a plain word.
    parser, masked = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())), bytearray(data)
    for found in re.finditer(rb"""\$\{?\w+\}?[^\s"'`;&|<>(){}]*""", data):
        for inner in re.finditer(rb"(?<=[^\w}])\$(?=[A-Za-z_])", found[0]):
            masked[found.start() + inner.start()] = ord("_")
    return plain(parser.parse(bytes(masked)).root_node, False)


def quoted_word(text: str, line: int) -> Node:
    """Parses text as if it stood between double quotes on that line."""
    root = parse("\n" * (line - 1) + f'word="{text}"')
    return root.parts[0].children[-1] if root.parts[0].kind == "variable_assignment" else root


def test_words(test: Node) -> list[Node]:
    """The words of `[[ ]]` or `[ ]`, in order. tree-sitter's own grouping of them does not follow bash's."""

    def leaves(node: Node) -> Iterator[Node]:
        if node.kind in ("binary_expression", "unary_expression", "parenthesized_expression", "test_command"):
            for child in node.children:
                yield from leaves(child)
        elif node.kind != "comment":
            yield node

    words: list[Node] = []
    for leaf in list(leaves(test))[1:-1]:
        if words and words[-1].end == leaf.start and words[-1].named and leaf.named:
            last = words.pop()
            leaf = Node("concatenation", last.text + leaf.text, last.line, last.start, leaf.end, True, (last, leaf))
        words.append(leaf)
    return words
