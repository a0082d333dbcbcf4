"""What is valid bash, so that ShellCheck passes it, but is wrong in a recipe."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.pieces import at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.scripts.activation import unguarded_reads
from feedwright.scripts.bash_syntax import Node, parse

_OF_CMD = re.compile(
    r"""(@?(REM|rem|echo\ off)|::|call|copy|xcopy|robocopy|setlocal|del)(\s|$) | set\ +"?\w+=
    | (?!echo|printf|sed|cat|grep|cmd).*%(PREFIX|PYTHON|LIBRARY_\w+|S(RC|P)_DIR|RECIPE_DIR|CMAKE_ARGS|PKG_\w+)%
    | .*\s\^$""",
    re.VERBOSE | re.DOTALL,
)
_ON_QUOTED_GLOB = re.compile(r"""(rm|cp|mv|ls|chmod|cd|pushd|test)\s(?:[^"']|"[^"*]*")*"[^"(]*/[^"({]*\*[^"}]*["]""")
_STATEMENTS = ("command", "declaration_command", "variable_assignment")


@recipe_rule("bash-syntax")
def bash_syntax(subject: Subject) -> Iterator[Problem]:
    for piece in pieces(subject, ".sh"):
        if re.search(r"(?im)%\w+%|\^$|^\s*(@|::|(rem|call|x?copy|robocopy|setlocal|del) |set +\S+=)", piece.text):
            nodes = list(parse(piece.text).walk())
            functions = {node.parts[0].text for node in nodes if node.kind == "function_definition"}
            for node in nodes:
                if node.kind in _STATEMENTS and _OF_CMD.match(node.text) and node.text.split()[0] not in functions:
                    fix = "write it for bash, or keep it to Windows"
                    yield piece.located(Problem("this is cmd's syntax, and bash runs it", at(node.line), fix))


def _slip(node: Node, script: str) -> tuple[str, str] | None:
    if node.kind == "command" and _ON_QUOTED_GLOB.match(node.text):
        return "inside quotes * is a plain character, so this names no file", "move the * out of the quotes"
    if node.kind == "test_command" and re.search(r"""= *"[^"$]*\*[^"$]*"(?!\*)""", node.text):
        return "inside quotes * is a plain character, so this never matches", "move the * out of the quotes"
    if node.kind == "test_command" and re.search(r"(\S+) != [^&|]+\|\| \1 != ", node.text):
        return "this always holds, since no value equals both", "write && in place of ||"
    if node.kind == "command" and re.match(r"sed [^'\"]*'s[^']*\$\{[A-Z_]+[/%#][^']*'", node.text):
        return "inside single quotes bash does not fill this variable in", "write double quotes"
    if node.kind in ("string", "concatenation") and "\n" not in node.text:
        lost = re.search(r"(?<![$@%{\\])\{([A-Za-z_]\w+)\}", node.text)
        if (
            lost
            and "$" in node.text
            and re.search(rf"\$\{{?{lost[1]}\b|(?<![\w-]){lost[1]}=", script.replace(node.text, ""))
        ):
            return f"{lost[0]} has no $, so it stays as it is written", f"write ${lost[0]}"
        if glued := re.search(
            r"\$\{(PREFIX|BUILD_PREFIX|SRC_DIR|RECIPE_DIR|SP_DIR)\}(bin|lib|include|share|etc)\b", node.text
        ):
            return f"{glued[1]} does not end in a slash", f"write /{glued[2]}"
    return None


@recipe_rule("bash-slip")
def bash_slip(subject: Subject) -> Iterator[Problem]:
    for piece in pieces(subject, ".sh"):
        for node in parse(piece.text).walk():
            if slip := _slip(node, piece.text):
                yield piece.located(Problem(slip[0], at(node.line), slip[1], "warning"))


@recipe_rule("branch-repeated")
def branch_repeated(subject: Subject) -> Iterator[Problem]:
    for piece in (one for one in pieces(subject, ".sh") if "elif" in one.text):
        for chain in (node for node in parse(piece.text).walk() if node.kind == "if_statement"):
            seen: dict[str, int] = {}
            for clause in (chain, *(part for part in chain.parts if part.kind == "elif_clause")):
                test = " ".join(one.text for one in clause.between(clause.children[0].kind, "then"))
                if seen.setdefault(test, clause.line) != clause.line:
                    message = "an earlier branch has the same condition, so this one is never taken"
                    yield piece.located(Problem(message, at(clause.line), "correct the condition", "warning"))


@recipe_rule("activation-unset")
def activation_unset(subject: Subject) -> Iterator[Problem]:
    for path, text in subject.script_files(".sh").items():
        name = Path(path.parent.name, path.name).as_posix()
        if not re.search(r"(?<![a-z])(de)?activate", name) or path.name.startswith(("install", "build")):
            continue
        for variable, line in unguarded_reads(text):
            message = f"activation stops here under `set -u`, unless the user has set {variable}"
            yield Problem(message, Place(str(path), line), f"write ${{{variable}:-}}", "warning", cause=str(path))
