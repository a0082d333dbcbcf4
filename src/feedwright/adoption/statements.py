"""A bash script as a model's parts. What a model cannot say exactly stays as it was written."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from feedwright.adoption import code
from feedwright.adoption.shell_conditions import ShellConditions
from feedwright.adoption.values import Unreadable
from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.scripts.bash import ACTIVATED
from feedwright.scripts.bash_syntax import Node

SOURCES_BUILD = re.compile(r"""(?:source|\.|bash) +"?\$\{?RECIPE_DIR\}?"?/build\.sh"?""")
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)")
_CANNOT_FAIL = re.compile(r"""\$\(echo "?\$\{?\w+\}?"? \| sed [^`()]*\)|\$\(\([^$`]*\)\)|\$\{[^`(]*\}""")
"""`export A=$(...)` hides a failure and an Env does not, so other substitutions stay in steps."""


Path = tuple[c.Condition, ...]
"""The tests around a statement, from the outside in."""


class Part(NamedTuple):
    """Either modelled, or else a statement for a step."""

    node: Node
    path: Path
    modelled: code.Code | None = None
    why: str = ""


class Statements:
    def __init__(self, scripts: Sequence[Node], output: str | None) -> None:
        """The first of `scripts` is build.sh, which another may source."""
        self._build = scripts[0]
        everything = [node for script in scripts for node in script.walk()]
        assigned = {n.children[0].text for n in everything if n.kind == "variable_assignment"}
        assigned |= {n.parts[0].text for n in everything if n.kind == "for_statement"}
        self._conditions = ShellConditions(assigned, output)

    def read(self, nodes: Sequence[Node], within: Path = ()) -> list[Part]:
        if c.all_of(*within) == c.NEVER:
            return []
        within = tuple(test for test in within if test != c.ALWAYS)
        return [part for node in nodes for part in self._parts(node, within)]

    def _parts(self, node: Node, within: Path) -> list[Part]:
        with suppress(Unreadable):
            if node.kind in ("if_statement", "case_statement") and not _runs_in_background(node):
                return self._branching(node, within)
            if node.kind == "command" and SOURCES_BUILD.fullmatch(node.text) and not node.text.startswith("bash"):
                return self.read(self._build.parts, within)
            return [Part(node, within, _setting(node), node.why)]
        return [Part(node, within)]

    def _branching(self, node: Node, within: Path) -> list[Part]:
        parts: list[Part] = []
        rest, settled = within, False
        for test, body, why in self._branches(node):
            inner = self.read(body, (*rest, test))
            if len(inner) == 2 and (message := _refusal(*body)):
                inner = [Part(body[1], inner[0].path, code.call("Conflict", code.text(message)))]
            parts += [part._replace(why=part.why or why) if part.modelled else part for part in inner]
            settled |= "PKG_NAME" in node.text.split("\n")[0]
            rest = (*rest, ~test)
        if settled or SOURCES_BUILD.search(node.text):
            return parts
        modelled = any(part.modelled and not code.flat(part.modelled).startswith("Conflict") for part in parts)
        return parts if modelled else [Part(node, within)]

    def _branches(self, node: Node) -> Iterator[tuple[c.Condition, list[Node], str]]:
        if node.kind == "case_statement":
            for item in (part for part in node.parts if part.kind == "case_item"):
                if item.children[-1].kind in (";&", ";;&"):
                    raise Unreadable
                body = item.between(")")
                patterns = item.parts[: len(item.parts) - len(body)]
                yield self._conditions.of_case(node.parts[0], patterns), body, item.why or node.why
            return
        for clause in (node, *(part for part in node.parts if part.kind in ("elif_clause", "else_clause"))):
            if clause.kind == "else_clause":
                yield c.ALWAYS, clause.parts, ""
            else:
                test = self._conditions.of_test(clause.between(clause.children[0].kind, "then"))
                yield test, clause.between("then", "elif_clause", "else_clause"), ""


def _runs_in_background(node: Node) -> bool:
    return any(inner.kind == "&" for inner in node.walk())


def _refusal(*body: Node) -> str:
    """Returns the message of an `echo` and an `exit` with an error."""
    said = re.fullmatch(r'echo +("[^"]*")( +1?>&2)?', body[0].text)
    with suppress(Unreadable):
        return _words(said[1]) if said and re.fullmatch(r"exit +[1-9]\d*", body[-1].text) else ""
    return ""


def _setting(node: Node) -> code.Code:
    exports = node.kind == "declaration_command" and node.children[0].kind == "export" and len(node.parts) == 1
    assignment = node.parts[0] if exports else node
    if assignment.kind != "variable_assignment" or "\n" in assignment.text:
        raise Unreadable
    name, sign, written = re.split(r"(\+?=)", assignment.text, maxsplit=1)
    if not re.fullmatch(r"\w+", name) or not (exports or name in ACTIVATED):
        raise Unreadable
    value = (names.var(name) if sign == "+=" else "") + _words(written)
    if (added := value.removeprefix(f"{names.var(name)} ")) != value and added:
        return code.call("Flags", code.quoted(name), add=code.text(added))
    return code.call("Env", code.quoted(name), value if re.fullmatch(r"0|[1-9]\d*", value) else code.text(value))


def _words(written: str) -> str:
    """Returns one shell word as a model's text."""
    if re.fullmatch(r"'[^'\t]*'", written):
        return written[1:-1]
    inside = written[1:-1] if re.fullmatch(r'"[^\t]*"', written) else written
    if _CANNOT_FAIL.fullmatch(inside) and not _VARIABLE.fullmatch(inside) and (inside != written or '"' not in inside):
        return names.bash(inside)
    if re.search(r'["$`\\\t]' if inside != written else r"""["'$`\\~()]""", _VARIABLE.sub("", inside)):
        raise Unreadable
    return _VARIABLE.sub(lambda found: names.var(found[1] or found[2]), inside)
