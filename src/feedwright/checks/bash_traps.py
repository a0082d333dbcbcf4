"""What is valid bash, so that ShellCheck passes it, but is wrong in a recipe."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.pieces import at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.checks.variables import PROVIDED
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.resolved import Script
from feedwright.scripts.activation import unguarded_reads
from feedwright.scripts.bash_syntax import Node, parse

_OF_CMD = re.compile(
    r"""(@?(REM|rem|echo\ off)|::|call|copy|xcopy|robocopy|setlocal|del)(\s|$) | set\ +"?\w+=
    | (?!echo|printf|sed|cat|grep|cmd).*%(PREFIX|PYTHON|LIBRARY_\w+|S(RC|P)_DIR|RECIPE_DIR|CMAKE_ARGS|PKG_\w+)%
    | .*\s\^$""",
    re.VERBOSE | re.DOTALL,
)
_ON_QUOTED_GLOB = re.compile(r"""(rm|cp|mv|ls|chmod|cd|pushd|test)\s(?:[^"']|"[^"*]*")*"[^"(]*/[^"({]*\*[^"}]*["]""")
_STARTS_COMMAND = re.compile(r"(make|ninja|cmake|meson|cd|mkdir|export|cp|rm) +[-$\w\"]|(fi|done|popd|else)$|if \[")
_TAKES_CODE = re.compile(r"(echo|printf|eval|trap|grep|awk|perl|alias|find|xargs|\w*log)\b|.* -c ")
_MEANT_FOR_BASH = re.compile(r"\$\{[A-Z_]+[/%#]|[^\\]\$\{?(\w*PREFIX|SRC_DIR|SP_DIR|PY_VER)\b[^/|,@#]*/.*\Wg?'$")
"""Makefiles and the like have variables of their own, so sed is often meant to see a $."""
_NO_SIGN = re.compile(r"(?:^|=|-[IL])((?:BUILD_)?PREFIX|S(?:RC|P)_DIR|RECIPE_DIR)/")
_FLAGS = ("CFLAGS", "CXXFLAGS", "LDFLAGS", "FFLAGS")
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


def _is_set(name: str, script: str) -> bool:
    return bool(re.search(rf"(?m)(^|[\s;(]){name}\+?=", script))


def _quoting(node: Node, script: str) -> Iterator[tuple[str, str]]:
    text = node.text
    if _ON_QUOTED_GLOB.match(text):
        yield "inside quotes * is a plain character, so this names no file", "move the * out of the quotes"
    if re.match(r"\S*(cmake|ctest|configure|make|meson)\b", text):
        for name in re.findall(r'(?<! -[A-Za-z]) "\$\{?(\w+)\}?"(?!\S)', text):
            has_several = re.search(rf"""(?m)^[^#\n]*\b{name}\+?=["'](\$\S+ )? *-\S+ +\S""", script)
            if has_several or name in ("CMAKE_ARGS", "MESON_ARGS"):
                yield f"in quotes, all of {name} is one argument", "remove the quotes"
    if "'" in text and not _TAKES_CODE.match(text):
        for quoted in (one.text for one in node.walk() if one.kind == "raw_string"):
            read = (name for name in re.findall(r"\$\{?(\w{2,})", quoted) if name in PROVIDED or _is_set(name, script))
            if _MEANT_FOR_BASH.search(quoted) if text.startswith("sed") else any(read):
                yield "inside single quotes bash does not fill this variable in", "write double quotes"


def _in_command(node: Node, script: str) -> Iterator[tuple[str, str]]:
    yield from _quoting(node, script)
    if re.match(r"""(["'])[A-Za-z][^"'/]* [^"'/]*\1$|https?://""", node.text):
        yield "bash runs this text as a command", "put echo or # before it"
    first, *rest = (line.strip() for line in node.text.split("\n"))
    if first.endswith("\\") and not re.match(r"\w+=|env|\w*conda|\w*mamba|echo|time|xargs", first):
        for line in filter(_STARTS_COMMAND.match, rest):
            yield f"the \\ above `{line[:30]}` makes it part of this command", "remove that \\"


def _in_assignment(node: Node) -> Iterator[tuple[str, str]]:
    name, sign, value = node.children[0].text, node.children[1].text, node.text.partition("=")[2]
    read = re.findall(r"\$\{?(\w+)", value)
    if sign == "=" and name in _FLAGS and name not in read and re.match(rf"\"\$\{{?({'|'.join(_FLAGS)})\}}? ", value):
        yield f"this drops what {name} held, and extends {read[0]} in its place", f"write ${{{name}}}"
    is_list = name.endswith("PATH") and not re.search("CMAKE|Library", node.text)
    if is_list and re.search(rf"\$\{{?{name}\}}?;|;\$\{{?{name}\b", value):
        yield "on this system a colon parts the folders of a list", "write :"


def _in_word(node: Node, script: str) -> Iterator[tuple[str, str]]:
    lost = re.search(r"(?<![$@%{\\])(?<!ENV)(?<!CACHE)\{([A-Za-z_]\w+)\}", node.text)
    if lost and (lost[1] in PROVIDED or _is_set(lost[1], script) or re.search(rf"\$\{{?{lost[1]}\b", script)):
        yield f"{lost[0]} has no $, so it stays as it is written", f"write ${lost[0]}"
    if glued := re.search(r"\$\{(\w*PREFIX|SRC_DIR|RECIPE_DIR|SP_DIR)\}(bin|lib|include|share|etc)\b", node.text):
        yield f"{glued[1]} does not end in a slash", f"write /{glued[2]}"


def _in_test(text: str) -> Iterator[tuple[str, str]]:
    if re.search(r"""= *"[^"$]*\*[^"$]*"(?!\*)""", text):
        yield "inside quotes * is a plain character, so this never matches", "move the * out of the quotes"
    if re.search(r"(\S+) != [^&|]+\|\| \1 != ", text):
        yield "this always holds, since no value equals both", "write && in place of ||"
    if both := re.search(r"(\S+) ==? ([\w.-]+)\*? (?:&&|-a) \1 ==? ([\w.-]+)\*? ", text.replace('"', "")):
        shorter, longer = sorted(both.group(2, 3), key=len)
        if not longer.startswith(shorter):
            yield "this never holds, since no value equals both", "write || in place of &&"


def _slips(node: Node, script: str) -> Iterator[tuple[str, str]]:
    text = node.text
    if node.kind == "command":
        yield from _in_command(node, script)
    elif node.kind == "variable_assignment":
        yield from _in_assignment(node)
    elif node.kind in ("string", "concatenation") and "\n" not in text:
        yield from _in_word(node, script)
    elif node.kind == "word" and (bare := _NO_SIGN.search(text)):
        yield f"{bare[1]} has no $, so it stays as it is written", f"write ${bare[1]}"
    elif node.kind == "test_command":
        yield from _in_test(text)
    elif node.kind == "command_substitution" and (name := re.fullmatch(r"\$\((\w+)\)", text)):
        is_function = re.search(rf"\b{name[1]} *\(\)|function {name[1]}\b", script)
        if not is_function and (name[1] in PROVIDED or ("_" in name[1] and _is_set(name[1], script))):
            yield f"{text} runs {name[1]} as a command", f"write ${{{name[1]}}}"


@recipe_rule("bash-slip")
def bash_slip(subject: Subject) -> Iterator[Problem]:
    for piece in pieces(subject, ".sh"):
        for node in parse(piece.text).walk():
            for message, fix in _slips(node, piece.text):
                yield piece.located(Problem(message, at(node.line), fix, "warning"))


@recipe_rule("bash-slip")
def no_arguments(subject: Subject) -> Iterator[Problem]:
    """The builder gives a script no arguments, so `$@` outside a function was meant for a file that it writes."""
    files = subject.script_files(".sh")
    scripts = (script for build in subject.builds for part in build.resolved.parts for script in part.script)
    for path in {Path(one.file) for one in scripts if isinstance(one, Script)} & files.keys():
        text = files[path]
        if re.search(r"\$\{?[@1]", text) and not re.search(
            r"\bset --|\b(bash|sh|source) \S*" + re.escape(path.name), "".join(files.values())
        ):
            for node in (one for top in parse(text).parts for one in _outside_functions(top)):
                if node.kind in ("simple_expansion", "expansion") and re.fullmatch(r"\$\{?[@1]\}?", node.text.strip()):
                    message = f"this script gets no arguments, so {node.text.strip()} is empty"
                    yield Problem(message, Place(str(path), node.line), "put \\ before the $", "warning")


def _outside_functions(node: Node) -> Iterator[Node]:
    if node.kind != "function_definition":
        yield node
        yield from (inner for child in node.children for inner in _outside_functions(child))


@recipe_rule("activation-unset")
def activation_unset(subject: Subject) -> Iterator[Problem]:
    for path, text in subject.script_files(".sh").items():
        name = Path(path.parent.name, path.name).as_posix()
        if not re.search(r"(?<![a-z])(de)?activate", name) or path.name.startswith(("install", "build")):
            continue
        for variable, line in unguarded_reads(text):
            message = f"activation stops here under `set -u`, unless the user has set {variable}"
            yield Problem(message, Place(str(path), line), f"write ${{{variable}:-}}", "warning", cause=str(path))
