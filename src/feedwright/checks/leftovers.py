"""What an edit left behind: a merge's markers, an exit put in for a trial, or a value that nothing gets to use."""

import re
from collections.abc import Iterator

from feedwright.checks.history import is_unmerged
from feedwright.checks.pieces import Piece, at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.checks.variables import PROVIDED
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.scripts import bash_syntax, cmd_syntax

_INHERITED = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS", "MESON_ARGS", "PATH")


@recipe_rule("conflict-left")
def conflict_left(subject: Subject) -> Iterator[Problem]:
    for path, text in subject.project.written_files.items():
        if found := re.search(r"(?m)^(<{7}|>{7}) \S", text):
            place = Place(str(path), text.count("\n", 0, found.start()) + 1)
            yield Problem("this is the marker of a merge conflict", place, "resolve the conflict")


def _top_level(piece: Piece) -> list[tuple[str, int]]:
    """Returns the statements that stand under no condition, each with its line."""
    if piece.suffix == ".sh":
        return [(one.text, one.line) for one in bash_syntax.parse(piece.text).parts]
    shown = {"command": "{}", "label": ":{}"}
    return [(shown.get(one.kind, "(").format(one.text), one.line) for one in cmd_syntax.parse(piece.text)]


def _in_script(piece: Piece, subject: Subject) -> Iterator[tuple[str, str, int]]:
    statements = _top_level(piece)
    for index, (text, line) in enumerate(statements):
        following, following_line = [*statements[index + 1 : index + 2], (":", 0)][0]
        stands_alone = piece.text.split("\n")[line - 1].strip() == text
        if (
            re.fullmatch(r"(?i)exit( +/b)?( +\d+)?", text)
            and stands_alone
            and following[0] != ":"
            and piece.kind == "file"
        ):
            yield f"the script always ends here, so nothing from line {following_line} on runs", "remove it", line
        if re.match(r"\S*(cmake|configure|meson)\b", text):
            given: dict[str, str] = {}
            for name, value in re.findall(r"\s\"?-D ?(\w+)(?::\w+)?=([^\s\"]+)", re.sub(r'="[^"]*"', "=", text)):
                if given.setdefault(name, value) != value:
                    yield f"{name} is given both {given[name]} and {value}", "keep one of them", line
    end = cmd_syntax.certain_end(piece.text) if piece.suffix == ".bat" else None
    if end and end[0].kind == "if":
        yield "both branches end the script, so no later command runs", "exit only on a failure", end[0].line
    for number, text in enumerate(piece.text.split("\n"), 1) if piece.suffix == ".sh" else ():
        if (found := re.match(r"\s*(?:export )?(\w+)=(\S.*)", text)) and is_unmerged(subject, piece.place(number)):
            name, value = found.groups()
            if name in _INHERITED and re.fullmatch(r"""["']?-[^$]*""" if name != "PATH" else r"[^:(]*/bin\W?", value):
                yield f"this drops what the compilers' activation put in {name}", f"start it with ${{{name}}}", number


@recipe_rule("code-lost")
def code_lost(subject: Subject) -> Iterator[Problem]:
    for piece in (*pieces(subject, ".sh"), *pieces(subject, ".bat")):
        for message, fix, line in _in_script(piece, subject):
            yield piece.located(Problem(message, at(line), fix, "warning"))


@recipe_rule("variable-unused")
def variable_unused(subject: Subject) -> Iterator[Problem]:
    """A variable that has just come in, and that nothing reads, was meant to be read somewhere."""
    files = subject.project.written_files
    everything = re.sub(r"(?m)^\s*#.*", "", "\n".join(files.values()))
    for path, text in () if subject.project.model_file else files.items():
        pattern = {".sh": r"\s*(\w+)\+?=(?:\"[^\"]*\"|[^\s\\]*)\s*$", ".yaml": r"\s*\{%-? *set +(\w+) *="}.get(
            path.suffix
        )
        for number, line in enumerate(text.split("\n"), 1) if pattern else ():
            found, place = re.match(pattern or "", line), Place(str(path), number)
            if not found or found[1] in PROVIDED or not is_unmerged(subject, place):
                continue
            if not re.search(rf"(?<!set )\b{found[1]}\b(?!\+?=[^=])|export {found[1]}\b|set -a", everything):
                message = f"nothing reads {found[1]}" + ", and it is not exported" * (path.suffix == ".sh")
                yield Problem(message, place, "use it, or remove it", "warning", cause=found[1])
