"""ShellCheck's findings, kept by the content of each script."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import MachineError, Place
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
    1007: "a blank after = runs the value as a command",
    1078: "a quote that is not closed on its line",
    2050: "a test of a constant, where a $ was forgotten",
    2193: "a comparison that can never hold",
    2215: "an option stands where a command should, after a lost backslash",
    2288: "a command name that ends in punctuation",
}
"""Those of ShellCheck's warnings that show a line which does not do what it says."""
_QUOTING = {1087, 2068, 2145, 2199}
"""Those of its errors that are about how arrays are quoted, which recipes get away with."""
_SYNTAX_CODES = range(1000, 2000)


class _Comment(msgspec.Struct):
    line: int
    level: str
    code: int
    message: str


def _comments(text: str, subject: Subject) -> list[_Comment]:
    kept = cache_dir("shellcheck") / f"{digest(text, _OPTIONS, SHELLCHECK.specs)}.json"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(kept.read_bytes(), type=list[_Comment])
    command = [str(SHELLCHECK.program("shellcheck", subject.report)), *_OPTIONS, "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=MAX_SECONDS, check=False)
    if done.returncode not in (0, 1):
        raise MachineError(f"it ended with status {done.returncode}")
    write_files({kept: done.stdout})
    return msgspec.json.decode(done.stdout, type=list[_Comment])


@recipe_rule("shellcheck")
def shellcheck(subject: Subject) -> Iterator[Problem]:
    for path, text in subject.script_files(".sh").items():
        try:
            comments = _comments(text, subject)
        except (MachineError, subprocess.TimeoutExpired) as error:
            subject.not_run.add("shellcheck")
            reason = error.message if isinstance(error, MachineError) else f"it took over {MAX_SECONDS} s"
            yield Problem(f"ShellCheck did not run: {reason}", None, "run this once with a network", "warning")
            return
        for one in comments:
            broken = one.level == "error" and one.code in (1072, 1073)
            if one.code not in _SYNTAX_CODES or broken or not any(other.code == 1072 for other in comments):
                harmful = one.code in _HARMFUL or (one.level == "error" and one.code not in _QUOTING)
                severity: Severity = "error" if broken else "warning" if harmful else "style"
                cause = "" if broken else f"SC{one.code}"
                fix = f"see SC{one.code} in ShellCheck's wiki"
                yield Problem(one.message, Place(str(path), one.line), fix, severity, cause=cause)
