"""Batch code that cmd accepts, and that does not do what it seems to."""

import re
from collections.abc import Iterator

from feedwright.checks.pieces import at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.checks.variables import PROVIDED
from feedwright.findings import Problem
from feedwright.scripts.cmd_syntax import Statement, parse

_SIDE = r"""("[^"]*"|[^\s"=]+)"""
_COMPARISON = re.compile(rf"(?i)(?:/i +)?(?:not +)?{_SIDE}(?: *== *| +(?:equ|neq) +){_SIDE}")
_READ_TWICE = r"(echo|set|call|start)\b|.*\b(cmd|sed)\b"
"""cmd may read the text of these a second time."""
_DOUBLED = re.compile(rf"(?i)(?!{_READ_TWICE}).*?%%(\w\w+)%%")
_SLIPS = (
    (r'^set +"\w+="[^"]*"$', "the quote after = becomes part of the value", "remove it"),
    (r"^set +\w+='[^']*'$", "single quotes become part of the value", 'write set "NAME=value"'),
    (r'^set +"?(PATH|LIB|INCLUDE)=.*(%\1%:|:%\1%)', "Windows parts the folders of a list with ;", "write ;"),
    (r'^set +"?[%$]\w+%?=', "set takes the name of a variable, and not its value", "remove the signs"),
    (r"^set +[-+][eux]+$", "this is bash's set, and cmd only lists variables", "remove it"),
    (r'^set +"?\w+\+=', "cmd has no +=, so this sets another variable", "write set NAME=%NAME% more"),
    (r"^(rmdir|rd|del|copy|move|xcopy) +-[a-z]+ ", "this command's options start with /", "write them for cmd"),
    (r"%(PATH|LIB|INCLUDE)%\\\w", "this is a list of folders, so only its last one gets the ending", "name the folder"),
    (r"> */dev/null", "Windows has no /dev/null", "write nul"),
    (r"^(ren|rename) +\S+ +\S*\\\S+$", "ren takes a bare name for its target", "write move"),
    (
        r"^(?!.*\b(bash|sh|sed|powershell|pwsh)\b).*\$\((nproc|pwd|which|uname|dirname)\b",
        "cmd has no $()",
        "use for /f",
    ),
    (r'^(?!.*\b(bash|sh|sed)\b)(?!echo)[^"]*"[^"]*\w\\\$\w', "cmd keeps the \\ before this $", "remove the \\"),
    (
        rf'^(?!{_READ_TWICE}|.*!)[^"]*("[^"]*"[^"]*)*"[^"]*\w\^[|&<>]',
        "inside quotes ^ is a plain character, which the program gets",
        "remove the ^",
    ),
)
_OF_BASH = re.compile(r"\$\{?([A-Z][A-Z_]+)\b")


def _slips(statement: Statement, script: str, given: set[str]) -> Iterator[tuple[str, str]]:
    text = statement.text
    if statement.kind == "if" and (sides := _COMPARISON.fullmatch(text)):
        quoted, bare = sorted(sides.groups(), key=lambda side: not side.startswith('"'))
        name = bare.strip("%!")
        if quoted.startswith('"') and '"' not in bare and not re.search(rf'(?i)set +{re.escape(name)}="', script):
            yield "cmd compares the quotes too, so these are never equal", "put both sides in quotes"
        elif not re.search("[%!]", text) and sides[1].strip('"') in given:
            yield "this compares a variable's name, and not its value", "write %NAME%"
    if statement.kind == "if" and re.match(r"(?i)robocopy\b", text):  # this is how `||` is parsed
        yield "robocopy ends with 1 when it has copied files, which || takes for a failure", "write `if errorlevel 8`"
    if statement.kind in ("if", "command") and (doubled := _DOUBLED.match(text)) and doubled[3] in PROVIDED:
        yield f"%% is a plain %, so cmd does not fill in {doubled[3]}", f"write %{doubled[3]}%"
    if statement.kind == "command":
        yield from ((message, fix) for pattern, message, fix in _SLIPS if re.search(pattern, text, re.IGNORECASE))
        if re.match(r"(?i)echo.*>", text) and not re.search(r"\.(sh|cmake)\b", text):
            names = (name for name in _OF_BASH.findall(text) if name.startswith("PKG_") or f"%{name}%" in script)
            yield from ((f"cmd writes ${name} as it stands", f"write %{name}%") for name in names)


@recipe_rule("cmd-slip")
def cmd_slip(subject: Subject) -> Iterator[Problem]:
    for piece in pieces(subject, ".bat"):
        given = {*subject.values, *re.findall(r'(?i)\bset +"?(\w+)=', piece.text), "PKG_NAME", "ARCH"}
        for statement in (inner for one in parse(piece.text) for inner in one.walk()):
            for message, fix in _slips(statement, piece.text, given):
                yield piece.located(Problem(message, at(statement.line), fix, "warning"))
        for number, line in enumerate(piece.text.split("\n"), 1) if "^|" in piece.text else ():
            if any("^|" in word and re.search(r"\w\|\w", word) for word in re.sub(r'"[^"]*"', "", line).split()):
                message = "one | of this word has no ^ before it, so cmd takes it for a pipe"
                yield piece.located(Problem(message, at(number), "write ^|", "warning"))
