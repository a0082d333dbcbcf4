"""rehearsal.json: what one rehearsal found."""

from typing import Literal

import msgspec

from feedwright.auditing.differences import PackageComparison
from feedwright.errors import Place
from feedwright.findings import Finding
from feedwright.system.stored import Stored

FOLDER_NAME = "rehearsal"
REPORT_NAME = "rehearsal.json"
Verdict = Literal["passed", "failed", "needs the real build"]
NEEDS_REAL: Verdict = "needs the real build"


class Step(msgspec.Struct, omit_defaults=True):
    output: str
    kind: Literal["job", "script", "package", "test", "audit"]
    verdict: Verdict
    command: str = ""
    """It is empty for a step as a whole."""
    place: Place | None = None
    details: list[str] = []
    """These are the first real error, or the reason why only the real build can tell."""
    log: str = ""


class ScriptCost(msgspec.Struct):
    """This is what the real build will compile in one run of a script."""

    output: str
    objects: int
    for_python: int
    """So many of them have Python's headers on their include path."""
    again: int
    """So many of the others have been compiled before in this job."""
    causes: list[str] = []


class RehearsedJob(msgspec.Struct, kw_only=True):
    id: str
    verdict: Verdict = "passed"
    """It needs the real build only if a stand-in kept the rehearsal from reaching its end."""
    seconds: float = 0.0
    steps: list[Step] = []
    not_reached: list[str] = []
    costs: list[ScriptCost] = []
    parsed: int = 0
    preprocessed: int = 0
    compiled: int = 0
    """These three count the files that went through the front end, the preprocessor alone, and the whole compiler."""
    findings: list[Finding] = []
    published: list[PackageComparison] = []


class Rehearsal(Stored, kw_only=True):
    status: Literal[Verdict, "not rehearsed", "out of time"] = "failed"
    seconds: float = 0.0
    jobs: list[RehearsedJob] = []
    not_rehearsed: list[str] = []
    """These jobs are for another operating system, or are built on another kind of machine."""
