"""report.json: what one run did."""

from typing import Literal

import msgspec

from feedwright.findings import Finding
from feedwright.system.stored import Stored

REPORT_NAME = "report.json"


class Phase(msgspec.Struct):
    name: str
    kind: Literal["plan", "wait", "environment", "compile", "package", "test"]
    start: float
    """Seconds since the run began, as is `end`."""
    end: float


class Package(msgspec.Struct, kw_only=True):
    name: str
    version: str
    build: str
    file: str
    """From the output folder."""
    sha256: str
    size: int
    job: str
    python: str = ""
    tests: Literal["passed", "none", "not run"] = "none"
    """`not run` is for a package of another platform, on a machine with no emulator for it."""
    reused: bool = False
    """An earlier run made it, from the same inputs."""
    core_objects: int | None = None
    core_objects_recompiled: int | None = None
    """Null where it could not be counted, as in a build that does not use CMake and ninja."""
    python_objects_compiled: int | None = None
    slowest: list[tuple[str, float]] = []
    findings: list[Finding] = []
    gpu_code: list[str] = []
    """With --cuda-arch, the architectures that its binaries have code for."""


class Pinned(msgspec.Struct, frozen=True, array_like=True):
    name: str
    version: str
    build: str
    sha256: str


class Job(msgspec.Struct, kw_only=True):
    id: str
    status: Literal["built", "unchanged", "failed", "stopped"] = "stopped"
    seconds: float = 0.0
    log: str = ""
    error: str = ""
    error_log: str = ""
    """This is the log that shows the error, which may be a test's."""
    worker: str = ""
    """The cluster's worker that ran it."""
    inputs: dict[str, str] = {}
    """A digest of each input, so that two runs can be compared."""
    environments: dict[str, list[Pinned]] = {}
    cache_hits: int = 0
    cache_misses: int = 0
    uncached: list[str] = []
    """The job's languages and build systems that the compiler cache cannot serve, such as Fortran."""
    peak_memory: int = 0
    """In bytes, over the engine and all that it started."""
    phases: list[Phase] = []


class Outcome(msgspec.Struct):
    """A part of `feedwright ci`, or one of its smoke checks."""

    name: str
    status: str
    seconds: float = 0.0
    detail: str = ""
    subject: str = ""


class Report(Stored, kw_only=True):
    engine: str
    started: str
    seconds: float = 0.0
    status: Literal["succeeded", "failed", "interrupted", "out of time"] = "failed"
    release: bool = False
    narrowed: list[str] = []
    """The options that made this run less than, or other than, what the recipe states."""
    checkpoint: str = ""
    """The file that a run wrote when its time ran out."""
    jobs: list[Job] = []
    outputs: list[Package] = []
    findings: list[Finding] = []
    """About the recipe, or about the packages as a set. Only `ci` fills in this and the two below."""
    steps: list[Outcome] = []
    smoke: list[Outcome] = []
