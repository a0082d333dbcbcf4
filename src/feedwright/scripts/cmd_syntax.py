"""Batch files, parsed into statements. No kept library parses cmd; this covers what build scripts use."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

_WORD = r'(?:"[^"\n]*"|%\w+:[^%\n]*%|[^\s"=()])+'
_COMMENT = re.compile(r"(?:rem\b|::)(.*)", re.IGNORECASE)
_IF = re.compile(
    rf"""if\ +((?:/i\ +)?(?:not\ +)?
    (?:(?:exist|defined|errorlevel)\ +{_WORD} | {_WORD}(?:\ *==\ *|\ +(?:equ|neq|lss|leq|gtr|geq)\ +){_WORD}))""",
    re.IGNORECASE | re.VERBOSE,
)
_FOR = re.compile(r"(for\s[^\n]*?\sin\s*\(.*?\))\s*do\b", re.IGNORECASE | re.DOTALL)
_ELSE = re.compile(r"[ \t]*else\b", re.IGNORECASE)
_GAP = re.compile(r"[ \t@]*")
_PLAIN = r'(?:"[^"\n]*"?|\^\n?.|>&|[^\n&|{}])*'
_COMMAND = {False: re.compile(_PLAIN.format("")), True: re.compile(_PLAIN.format(")"))}
_JOINT = re.compile(r"[ \t]*(&&|\|\||[&|])")


class Statement(NamedTuple):
    """`text` is a command, a label's name, the test of an `if`, or the head of a `for`.

    `a || b` is an `if` on the text `a` after the command `a`.
    """

    kind: Literal["command", "label", "if", "for", "block"]
    text: str
    line: int
    why: str = ""
    """The comment right above it."""
    body: tuple["Statement", ...] = ()
    otherwise: tuple["Statement", ...] = ()
    blanks: str = ""
    """Those after a command, which `set` takes into its value."""

    def walk(self) -> Iterator["Statement"]:
        yield self
        for inner in (*self.body, *self.otherwise):
            yield from inner.walk()


def _always_exits(statement: Statement) -> bool:
    if statement.kind == "command":
        return bool(re.match(r"exit\b", statement.text, re.IGNORECASE))
    arms = {"if": (statement.body, statement.otherwise), "block": (statement.body,)}.get(statement.kind, ((),))
    return all(any(map(_always_exits, arm)) for arm in arms)


def certain_end(text: str) -> tuple[Statement, Statement] | None:
    """Returns the statement that the script never gets past, and the next one, if there are such."""
    statements = parse(text)
    for index, (statement, following) in enumerate(pairwise(statements)):
        if _always_exits(statement) and not any(one.kind == "label" for one in statements[index:]):
            return statement, following
    return None


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.line = text, 0, 1

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at, self.line = found.end(), self.line + found[0].count("\n")
        return found

    def sign(self, character: str) -> bool:
        self.take(_GAP)
        return bool(self.take(re.compile(re.escape(character))))

    def statements(self, nested: bool) -> tuple[Statement, ...]:
        found: list[Statement] = []
        comments: list[str] = []
        while not (nested and self.sign(")")) and self.at < len(self.text):
            self.take(_GAP)
            if comment := self.take(_COMMENT):
                comments.append(comment[1].strip())
            else:
                found += self.chain(nested, " ".join(filter(None, comments)))
                comments = []
            self.sign("\n")
        return tuple(found)

    def chain(self, nested: bool, why: str) -> tuple[Statement, ...]:
        """The rest of the line."""
        first = self.statement(nested, why)
        found = (first,) if first.text or first.body else ()
        if not (joint := self.take(_JOINT)):
            return found
        rest = self.chain(nested, "")
        return (*found, Statement("if", first.text, first.line, "", rest)) if joint[1] == "||" else (*found, *rest)

    def statement(self, nested: bool, why: str) -> Statement:
        line = self.line
        if self.sign("("):
            return Statement("block", "", line, why, self.statements(True))
        if test := self.take(_IF):
            body = self.statements(True) if self.sign("(") else self.chain(nested, why)
            if not self.take(_ELSE):
                return Statement("if", test[1], line, why, body)
            return Statement(
                "if", test[1], line, why, body, self.statements(True) if self.sign("(") else self.chain(nested, "")
            )
        if head := self.take(_FOR):
            return Statement("for", head[1], line, why, self.chain(nested, why))
        command = self.take(_COMMAND[nested])
        text = command[0].replace("^\n", "").strip() if command else ""
        if text[:1] == ":":
            return Statement("label", "".join(text[1:].lower().split()[:1]), line)
        return Statement(
            "command", text, line, why, blanks=command[0][len(command[0].rstrip(" \t")) :] if command else ""
        )


@lru_cache(maxsize=64)
def parse(text: str) -> tuple[Statement, ...]:
    return _Parser(text).statements(False)
