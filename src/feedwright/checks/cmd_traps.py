"""What cmd reads otherwise than it was meant, in batch files, inline scripts and test commands."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from feedwright.checks.pieces import Piece, at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, Severity
from feedwright.scripts.cmd_syntax import Statement, certain_end, parse
from feedwright.scripts.shell import is_compile


class _Trap(NamedTuple):
    pattern: str
    """It is searched for in a command, in any case."""
    message: str
    fix: str
    severity: Severity = "error"


_OUTSIDE_QUOTES = r'(?:[^"]|"[^"]*")*?'
_TRAPS = (
    _Trap(r"^--?[a-z]|^/[a-z]\b", "cmd takes this option for a command", "end the line above with ^, and no blank"),
    _Trap(r"^else\b", "cmd does not join this else to an if", "write `) else (` on one line"),
    _Trap(r"^if\b", "cmd cannot read this if", 'write it as `if "%A%" == "b" (`, with every quote closed'),
    _Trap(r"^for\b", "cmd cannot read this for", "write it as `for %%a in (...) do (`"),
    _Trap(r"^#", "# starts no comment in cmd, so this line fails", "write REM", "warning"),
    _Trap(
        r"^(export|unset|source|elif|fi|esac|done|then)(\s|$)|^\[\[? |^\w+=\S",
        "this is bash, and cmd runs it",
        "write it for cmd, or keep it from Windows",
    ),
    _Trap(
        r"^test +(! +)?-[a-z] ", "Windows has test only where git's tools are on PATH", "write `if exist`", "warning"
    ),
    _Trap(
        r"^(?!echo|.*\b(bash|sh|sed|powershell|pwsh)\b).*\$\{?(PREFIX|SRC_DIR|SP_DIR|RECIPE_DIR|CPU_COUNT|CMAKE_ARGS"
        r"|BUILD_PREFIX|PYTHON|CONDA_PREFIX|LIBRARY_(BIN|LIB|INC|PREFIX)|PKG_(NAME|VERSION)|SHLIB_EXT)\b",
        "cmd does not fill in $NAME",
        "write %NAME%",
        "warning",
    ),
    _Trap(r"^(?!echo|cd|dir|pushd).*\s\\$", "\\ does not continue a line in cmd", "write ^"),
    _Trap(
        rf"^(?!echo|bash|sh\b|sed|grep){_OUTSIDE_QUOTES}\s-[ckm] +'[^']*\s",  # MSYS programs read them themselves
        "single quotes do not hold words together in cmd",
        "write double quotes",
    ),
    _Trap(
        r"""^(?!echo|set)(?:[^"']|"[^"]*"|'[^']*')*\s'[^']*$""",
        "single quotes do not hide &, | or a line's end from cmd",
        "write double quotes",
        "warning",
    ),
    _Trap(r'^set +"?\w+ +=', "the blank before = becomes part of the variable's name", "remove the blank"),
    _Trap(
        r'^set +(\w+)="[^"]*%\1%[^"]*"$',
        "the quotes become part of the value, which is then passed on as one word",
        'write set "NAME=value"',
        "warning",
    ),
    _Trap(
        rf"^(copy|xcopy|del|erase|move|ren|rd|rmdir|md|mkdir|type|mklink)\b(?!.* -\w){_OUTSIDE_QUOTES}"
        r'(?<=[\w%!.*])(?<! /\w)/[^\s"]{2}',
        "this command takes / in a path for the start of an option",
        "write \\",
        "warning",
    ),
    _Trap(r"^(rd|rmdir)\b.*[*?]", "rmdir takes no wildcard", "write del for files, or a for loop", "warning"),
    _Trap(
        r"%LIBRARY_(?:LIB(?::[^%]*)?%\\+lib|BIN%\\+bin|INC%\\+include|PREFIX%\\+Library)\\",
        "the variable ends in this folder already",
        "remove it from the path",
        "warning",
    ),
    _Trap(rf"^copy\b{_OUTSIDE_QUOTES}\+\+", "copy takes + for joining files", "put the name in double quotes"),
    _Trap(
        r'^robocopy(\s+/\S+)*\s+(?!/)\S*([*?]\S*|\.(dll|lib|exe|pyd|h|txt|pdb)"?)(\s|$)',
        "robocopy's source is a folder, with no wildcard",
        "write robocopy SOURCE TARGET FILES",
    ),
    _Trap(r'^(?!echo)[^"]*("[^"]*"[^"]*)*"[^"]*\^$', "^ does not continue a line inside quotes", "close the quote"),
    _Trap(
        r'^(?!echo|.*\\")[^"]*("[^"]*"[^"]*)*"[^"]*$', "a quote is never closed", "close it, or remove it", "warning"
    ),
    _Trap(r"^(?!echo|set).*\s@?(REM|::)\s", "a comment after a command becomes its arguments", "move it up", "warning"),
)
_WHOLE_REFERENCE = re.compile(r"%%|%~[\w$:]+|%[\d*]|%[\w()!.-]+(:[^%]*)?%")
_END = "the_end_of_the_script"


def _statements(text: str) -> list[Statement]:
    return [inner for statement in parse(text) for inner in statement.walk()]


def _in_statement(statement: Statement, labels: set[str]) -> Iterator[Problem]:
    text, place = statement.text, at(statement.line)
    if statement.kind == "command":
        if trap := next((one for one in _TRAPS if re.search(one.pattern, text, re.IGNORECASE)), None):
            yield Problem(trap.message, place, trap.fix, trap.severity)
        jump = re.match(r"goto +:?([\w-]+)$|call +:([\w-]+)", text, re.IGNORECASE)
        if jump and (jump[1] or jump[2]).lower() not in labels:
            yield Problem(f"there is no label {jump[1] or jump[2]}", place, "add the label, or correct the name")
        if text.startswith(")"):
            fix = "look above for a ) that ends the block early; write it as ^) or in quotes"
            yield Problem("this ) closes no block", place, fix, "warning")
    if statement.kind == "for" and re.search(r"\s%[a-z]\s+in\b", text, re.IGNORECASE):
        yield Problem("in a script, the variable of a for has two signs", place, "write %%a")
    elif lone := re.search(r"%([A-Z][A-Z_\d]{2,})", _WHOLE_REFERENCE.sub("", text)):
        yield Problem(f"%{lone[1]} has no closing %, so cmd does not fill it in", place, f"write %{lone[1]}%")
    options = re.match(r'for +/f +"([^"]*)"', text, re.IGNORECASE) if statement.kind == "for" else None
    for word in re.findall(r"(?:^| )([a-z]{2,})=", options[1].lower()) if options else ():
        if word not in ("tokens", "delims", "skip", "eol"):
            yield Problem(f"for /f has no option {word}", place, "write tokens, delims, skip or eol")
    if statement.kind == "if":
        if re.fullmatch(r"(not +)?errorlevel +(0|[a-z]\S*)", text, re.IGNORECASE):
            yield Problem("`if errorlevel N` takes a number, and means N or more", place, "write `if errorlevel 1`")
        elif not statement.body and not statement.otherwise and re.match(r"(not +)?exist ", text, re.IGNORECASE):
            yield Problem("this if has nothing to do", place, "put its command on the same line", "warning")


def _in_lines(text: str) -> Iterator[Problem]:
    lines = [line.strip() for line in text.split("\n")]
    blocks = [range(one.line, max(inner.line for inner in one.walk()) + 1) for one in parse(text) if one.body]
    for number, (line, following) in enumerate(pairwise(lines), 1):
        inside = line.startswith("::") and (following.startswith(")") or any(number - 1 in one for one in blocks))
        closed = inside and any(number - 1 in one and number in one for one in blocks)
        if (closed and (not following or following.startswith("::"))) or (inside and following.startswith(")")):
            message = "inside a block :: is a label, and cmd takes the next line for its command"
            yield Problem(message, at(number), "write REM", "style" if re.match(r"::[^)]*$", following) else "warning")
        if re.match(r'(?i)(?!@?rem|::|echo|if )[^"]*[^>&]&+ *if +%errorlevel%', line):
            yield Problem(
                "%ERRORLEVEL% is filled in before this line runs", at(number), "write `if errorlevel 1`", "warning"
            )
        if re.match(r"(?i)(?!@?rem|::).* \^$", line) and re.match(r"(?i)if +(not +)?[%!]?errorlevel", following):
            yield Problem("this ^ makes the next line part of the command", at(number), "remove the ^")
    last = parse(f"{text}\n\n{_END}\n")[-1:]
    if last and last[0].body and any(one.text == _END for one in last[0].walk()):
        yield Problem("this block is never closed, so cmd runs nothing from here on", at(last[0].line), "add the )")


@recipe_rule("cmd-syntax")
def cmd_syntax(subject: Subject) -> Iterator[Problem]:
    for piece in pieces(subject, ".bat"):
        statements = _statements(piece.text)
        labels = {"eof", *(one.text for one in statements if one.kind == "label")}
        end = certain_end(piece.text)
        for statement in statements:
            is_dead = end and statement.line > end[0].line and statement.line >= end[1].line
            for problem in _in_statement(statement, labels):
                yield piece.located(problem._replace(severity="warning") if is_dead else problem)
        yield from map(piece.located, _in_lines(piece.text))
        yield from map(piece.located, _undelayed(piece, statements, subject))


def _undelayed(piece: Piece, statements: Sequence[Statement], subject: Subject) -> Iterator[Problem]:
    """A script that another one calls has the caller's setting."""
    name = piece.file.replace("\\", "/").rpartition("/")[2]
    callers = (text for text in subject.script_files(".bat").values() if name in text)
    if not any("enabledelayedexpansion" in text.lower() for text in (piece.text, *callers)):
        for statement in statements:
            if read := re.search(r"!([A-Za-z_]\w+)(:[^!]*)?!", statement.text):
                message = f"!{read[1]}! stays as it is written, since delayed expansion is off"
                fix = "put `setlocal EnableDelayedExpansion` at the top"
                yield Problem(message, at(statement.line), fix, "warning", cause=f"delayed {piece.file}")


def _with_next(statements: Sequence[Statement], after: Sequence[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """Yields each command with the next statement that reads or replaces its status, if there is one."""
    for index, statement in enumerate(statements):
        rest = [*statements[index + 1 :], *after]
        yield from _with_next(statement.body, rest)
        yield from _with_next(statement.otherwise, rest)
        idle = re.compile(r"(echo|endlocal|set (?!.*errorlevel))", re.IGNORECASE)
        following = next((one for one in rest if one.kind != "label" and not idle.match(one.text)), None)
        if statement.kind == "command" and following:
            yield statement, following


@recipe_rule("cmd-status")
def cmd_status(subject: Subject) -> Iterator[Problem]:
    """cmd has no `set -e`. The builders check after each test command, and rattler-build after each inline one."""
    for piece in pieces(subject, ".bat"):
        checked = piece.kind == "test" or (piece.kind == "inline" and subject.project.format == "v1")
        lines = piece.text.split("\n")
        for command, following in _with_next(parse(piece.text), ()):
            text, place = command.text, at(command.line)
            reads = "errorlevel" in following.text.lower() or following.line == command.line or following.text == text
            reads = reads or bool(re.match(r"exit( +/b)?$|goto\b", following.text, re.IGNORECASE))
            if re.match(r"robocopy\b", text, re.IGNORECASE):
                if re.fullmatch(r"errorlevel 1|[%!]errorlevel[%!] +(neq|gtr) +0", following.text, re.IGNORECASE):
                    message = "robocopy ends with 1 when it has copied files, which the next line takes for a failure"
                    yield piece.located(Problem(message, place, "write `if errorlevel 8`"))
            elif re.match(r'"?[^\s"]+\.(bat|cmd)\b', text, re.IGNORECASE):
                message = "without `call`, cmd does not come back from another batch file"
                yield piece.located(Problem(message, place, "put `call` before it", "warning"))
            elif is_compile(text) and not (checked or reads or "&&" in lines[command.line - 1]):
                message = "cmd goes on if this build command fails, and its status is lost"
                fix = "put `if errorlevel 1 exit 1` after it"
                yield piece.located(Problem(message, place, fix, "warning", cause=f"unchecked {piece.file}"))
