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
_OPTIONS = ("--norc", "--shell=bash", "--severity=info", "--format=json", *(f"-e{c}" for c in _USUAL_IN_RECIPES))
_ADVICE = {
    1007, 1083, 1087, 1115, 2010, 2011, 2027, 2038, 2043, 2044, 2045, 2046, 2048, 2053, 2063, 2064, 2065, 2068,
    2069, 2090, 2115, 2120, 2124, 2139, 2140, 2145, 2163, 2166, 2174, 2199, 2206, 2207, 2209, 2254, 2320,
}  # fmt: skip
"""These of its warnings and errors are on quoting and on habits that recipes get away with. The others show a line
which does not do what it says."""
_HARMFUL_NOTES = {
    2094: "a file is read and written at once",
    2251: "a status that `!` keeps from stopping the script",
    2269: "a variable that is given its own value",
}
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
            harmful = one.code in _HARMFUL_NOTES if one.level == "info" else one.code not in _ADVICE
            # `NAME= command arguments` is an idiom, while `NAME= value` runs the value.
            harmful |= one.code == 1007 and bool(_SPACED_VALUE.fullmatch(piece.text.split("\n")[one.line - 1]))
            severity: Severity = "error" if broken else "warning" if harmful else "style"
            if one.level == "info" and not harmful:
                continue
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
