"""ShellCheck's findings, kept by the content of each script."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from feedwright.checks.pieces import Piece, at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import MachineError
from feedwright.findings import Problem, Severity
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, write_files
from feedwright.system.tools import SHELLCHECK

MAX_SECONDS = 60
_USUAL_IN_RECIPES = {
    1090: "a sourced file's path is known only in the build",
    2034: "conda-build or a later step reads the variable",
    2154: "conda-build sets the variable",
    2155: "export with a command's output",
    2164: "scripts run with -e",
    2188: "a bare redirection empties a file",
}
_OPTIONS = ("--norc", "--shell=bash", "--severity=warning", "--format=json", *(f"-e{c}" for c in _USUAL_IN_RECIPES))
_HARMFUL = {
    1078: "a quote that is not closed on its line",
    2050: "a test of a constant, where a $ was forgotten",
    2089: "quotes inside a variable's value, which do not hold words together",
    2193: "a comparison that can never hold",
    2215: "an option stands where a command should, after a lost backslash",
    2288: "a command name that ends in punctuation",
}
"""Those of ShellCheck's warnings that show a line which does not do what it says."""
_QUOTING = {1087, 2068, 2145, 2199}
"""Those of its errors that are about how arrays are quoted, which recipes get away with."""
_MADE_BY_JINJA = {2050, 2078, 2157, 2193}
"""In a recipe, a test of a constant is what is left of a test of a variant key."""
_SPACED_VALUE = re.compile(r"""\s*(export )?\w+= +("[^"]*"|[^\s=]+)\s*""")
_SYNTAX_CODES = range(1000, 2000)


class _Comment(msgspec.Struct):
    line: int
    level: str
    code: int
    message: str
    file: str = ""


def _comments(texts: Sequence[str], subject: Subject) -> dict[str, list[_Comment]]:
    """Returns the comments on each text. One run of ShellCheck reads all that it has not seen."""
    kept = {text: cache_dir("shellcheck") / f"{digest(text, _OPTIONS, SHELLCHECK.specs)}.json" for text in texts}
    found = {}
    for text, path in kept.items():
        with suppress(FileNotFoundError, msgspec.DecodeError):
            found[text] = msgspec.json.decode(path.read_bytes(), type=list[_Comment])
    if unseen := {f"{index}.part": text for index, text in enumerate(kept) if text not in found}:
        command = [str(SHELLCHECK.program("shellcheck", subject.report)), *_OPTIONS, *unseen]
        with TemporaryDirectory() as scratch:
            for name, text in unseen.items():
                Path(scratch, name).write_bytes(text.encode())
            done = subprocess.run(command, cwd=scratch, capture_output=True, timeout=MAX_SECONDS, check=False)
        if done.returncode not in (0, 1):
            raise MachineError(f"it ended with status {done.returncode}")
        said = msgspec.json.decode(done.stdout, type=list[_Comment])
        found |= {text: [one for one in said if one.file == name] for name, text in unseen.items()}
        write_files({kept[text]: msgspec.json.encode(found[text]) for text in unseen.values()})
    return found


def _problems(piece: Piece, comments: Sequence[_Comment]) -> Iterator[Problem]:
    for one in comments:
        broken = one.level == "error" and one.code in (1072, 1073, 1088, 1089)
        if one.code not in _SYNTAX_CODES or broken or not any(other.code == 1072 for other in comments):
            harmful = one.code in _HARMFUL or (one.level == "error" and one.code not in _QUOTING)
            # `NAME= command arguments` is an idiom, while `NAME= value` runs the value.
            harmful |= one.code == 1007 and bool(_SPACED_VALUE.fullmatch(piece.text.split("\n")[one.line - 1]))
            severity: Severity = "error" if broken else "warning" if harmful else "style"
            if piece.kind == "file" or (severity != "style" and one.code not in _MADE_BY_JINJA):
                cause = "" if broken else f"SC{one.code}"
                fix = f"see SC{one.code} in ShellCheck's wiki"
                yield piece.located(Problem(one.message, at(one.line), fix, severity, cause=cause))


@recipe_rule("shellcheck")
def shellcheck(subject: Subject) -> Iterator[Problem]:
    # An inline script may still have Jinja that only rattler-build can render.
    scripts = [one for one in pieces(subject, ".sh") if one.kind == "file" or "${{" not in one.text]
    try:
        comments = _comments([one.text for one in scripts], subject)
    except (MachineError, subprocess.TimeoutExpired) as error:
        subject.not_run.add("shellcheck")
        reason = error.message if isinstance(error, MachineError) else f"it took over {MAX_SECONDS} s"
        yield Problem(f"ShellCheck did not run: {reason}", None, "run this once with a network", "warning")
        return
    for piece in scripts:
        yield from _problems(piece, comments[piece.text])
