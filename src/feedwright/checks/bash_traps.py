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


def _in_command(node: Node, script: str) -> Iterator[tuple[str, str]]:
    text = node.text
    if _ON_QUOTED_GLOB.match(text):
        yield "inside quotes * is a plain character, so this names no file", "move the * out of the quotes"
    if re.match(r"""(["'])[A-Za-z][^"'/]* [^"'/]*\1$""", text):
        yield "bash runs this text as a command", "put echo before it"
    if re.match(r"https?://", text):
        yield "bash runs this address as a command", "put # before it"
    for name in (
        re.findall(r'\s"\$\{?(\w+)\}?"(?!\S)', text)
        if re.match(r"\S*(cmake|ctest|configure|make|meson)\b", text)
        else ()
    ):
        if name in ("CMAKE_ARGS", "MESON_ARGS") or re.search(
            rf"""(?m)^[^#\n]*\b{name}\+?=["'](\$\S+ )? *-\S+ +\S""", script
        ):
            yield from (
                ()
                if re.search(rf"-[A-Za-z] +\"\$\{{?{name}", text)
                else [(f"in quotes, all of {name} is one argument", "remove the quotes")]
            )
    if not re.match(r"(echo|printf|eval|trap|grep|awk|perl|alias|find|xargs|\w*log)\b|.* -c ", text):
        for quoted in (one.text for one in node.walk() if one.kind == "raw_string"):
            # Makefiles and the like have variables of their own, which sed is often meant to see.
            pattern = r"\$\{([A-Z_]+)[/%#]|[^\\]\$\{?(\w*PREFIX|SRC_DIR|SP_DIR|PY_VER)\b[^/|,@#]*/.*\W[g]?'$"
            read = re.search(pattern if text.startswith("sed") else r"\$\{?(\w{2,})", quoted)
            name = read[read.lastindex or 0] if read else ""
            if name and (text.startswith("sed") or name in PROVIDED or _is_set(name, script)):
                yield "inside single quotes bash does not fill this variable in", "write double quotes"
    first, *rest = text.split("\n")
    for line in rest if "\\\n" in text and all(part.kind != "variable_assignment" for part in node.parts) else ():
        if _STARTS_COMMAND.match(line.strip()) and not re.match(r"env|\w*conda|\w*mamba|echo|for|time|xargs", first):
            yield f"the \\ above `{line.strip()[:30]}` makes it part of this command", "remove that \\"


def _in_assignment(node: Node) -> Iterator[tuple[str, str]]:
    name, sign, value = node.children[0].text, node.children[1].text, node.text.partition("=")[2]
    read = re.findall(r"\$\{?(\w+)", value)
    if sign == "=" and name in _FLAGS and name not in read and re.match(rf"\"\$\{{?({'|'.join(_FLAGS)})\}}? ", value):
        yield f"this drops what {name} held, and extends {read[0]} in its place", f"write ${{{name}}}"
    if (
        name.endswith("PATH")
        and re.search(rf"\$\{{?{name}\}}?;|;\$\{{?{name}\b", value)
        and not re.search("CMAKE|Library", node.text)
    ):
        yield "on this system a colon parts the folders of a list", "write :"


def _in_word(node: Node, script: str) -> Iterator[tuple[str, str]]:
    lost = re.search(r"(?<![$@%{\\])\{([A-Za-z_]\w+)\}", node.text)
    if lost and (lost[1] in PROVIDED or _is_set(lost[1], script) or re.search(rf"\$\{{?{lost[1]}\b", script)):
        yield f"{lost[0]} has no $, so it stays as it is written", f"write ${lost[0]}"
    if glued := re.search(r"\$\{(\w*PREFIX|SRC_DIR|RECIPE_DIR|SP_DIR)\}(bin|lib|include|share|etc)\b", node.text):
        yield f"{glued[1]} does not end in a slash", f"write /{glued[2]}"


def _slips(node: Node, script: str) -> Iterator[tuple[str, str]]:
    text = node.text
    if node.kind == "command":
        yield from _in_command(node, script)
    elif node.kind == "variable_assignment":
        yield from _in_assignment(node)
    elif node.kind in ("string", "concatenation") and "\n" not in text:
        yield from _in_word(node, script)
    elif node.kind == "word" and (
        bare := re.search(r"(?:^|=|-[IL])((?:BUILD_)?PREFIX|S(?:RC|P)_DIR|RECIPE_DIR)/", text)
    ):
        yield f"{bare[1]} has no $, so it stays as it is written", f"write ${bare[1]}"
    elif node.kind == "test_command":
        if re.search(r"""= *"[^"$]*\*[^"$]*"(?!\*)""", text):
            yield "inside quotes * is a plain character, so this never matches", "move the * out of the quotes"
        if re.search(r"(\S+) != [^&|]+\|\| \1 != ", text):
            yield "this always holds, since no value equals both", "write && in place of ||"
        if (both := re.search(r"""(\S+) ==? ([\w".-]+\*?) (?:&&|-a) \1 ==? ([\w".-]+\*?) """, text)) and not (
            both[2].strip('"*').startswith(both[3].strip('"*')) or both[3].strip('"*').startswith(both[2].strip('"*'))
        ):
            yield "this never holds, since no value equals both", "write || in place of &&"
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
