"""The state of a run, and of each job in it. This is all that an engine is given."""

import copy
import os
import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feedwright.building.delivery import secrets
from feedwright.building.delivery.channel import OutputChannel
from feedwright.building.monitoring import logs, script_state
from feedwright.building.options import BuildOptions
from feedwright.building.plan import Plan
from feedwright.building.report import Job, Package, Phase, Pinned
from feedwright.building.staging.stage import Stage
from feedwright.errors import BuildError, FeedwrightError, MachineError, Place
from feedwright.events import Event, Reporter
from feedwright.inputs.forge_settings import ForgeSettings, read_forge_settings
from feedwright.inputs.manifest import Inputs, Manifest
from feedwright.inputs.variables import passed_variables
from feedwright.model.archs import format_archs, listed_archs
from feedwright.profiles import gb_per_compiler
from feedwright.project import Project
from feedwright.resolved import ResolvedJob
from feedwright.system import machine
from feedwright.system.cache import job_dir
from feedwright.system.conda_build import engine_environment
from feedwright.system.files import remove
from feedwright.system.processes import Cancelled, Children
from feedwright.system.tools import Tool

if TYPE_CHECKING:
    from feedwright.system.channels import Channels

SHELL_HINT = "\n  to look around there: "
_DRAFT_COMPRESSION = 3


@dataclass
class Run:
    project: Project
    options: BuildOptions
    plan: Plan
    channel: OutputChannel
    children: Children
    report: Reporter
    texts: Mapping[str, str] = field(default_factory=dict)
    """A model's generated files."""
    is_rehearsal: bool = False
    """A rehearsal has job folders of its own, so that no build can come upon its stand-ins."""
    began: float = field(default_factory=time.monotonic)
    claims: Path | None = None
    """In this folder, compiles that run at once tell each other what they are compiling."""
    tools: dict[str, Tool] = field(default_factory=dict)
    """The engine's own programs, by name."""
    delivered: dict[str, Package] = field(default_factory=dict)
    publishing: threading.Lock = field(default_factory=threading.Lock)
    crashes: list[BaseException] = field(default_factory=list)
    """Faults of our own, from other threads."""
    _channels: dict[tuple[str, ...], "Channels"] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self.began, 3)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.project, self.texts, filter(None, [self.options.checkpoint]), bool(self.options.source))

    def channels(self, names: tuple[str, ...]) -> "Channels":
        from feedwright.system.channels import Channels

        with self._lock:
            if names not in self._channels:
                self._channels[names] = Channels(names)
            return self._channels[names]

    @cached_property
    def forge(self) -> ForgeSettings:
        return read_forge_settings(self.project)

    @property
    def compression(self) -> int:
        return self.forge.release_compression if self.options.release else _DRAFT_COMPRESSION


def job_folder(project: Project, job: str) -> Path:
    return job_dir(f"{project.root} {job}")


@dataclass
class _Standing:
    error: FeedwrightError | None = None
    trusted: bool = True


class Work:
    def __init__(self, run: Run, resolved: ResolvedJob) -> None:
        self.run, self.resolved, self.job = run, resolved, resolved.job
        self.main, self.lanes = self, dict[int, Work]()
        """A further lane has the job's first lane as `main`, which lists the others."""
        self.root = job_folder(run.project, self.job.id + (" rehearsal" if run.is_rehearsal else ""))
        self.variant_file = self.root / "variant.yaml"
        self.scratch = self.root / "engine"
        # A log that may hold a secret reaches the output folder only once that is blotted out.
        self.log = (self.root if self.secrets else run.channel.folder) / "logs" / f"{self.job.id}.log"
        self.result = Job(id=self.job.id)
        self.packages: list[Package] = []
        self.solves: dict[str, list[Pinned]] = {}
        """Every solve, by a digest of what was asked. One that is here beforehand is repeated exactly."""
        self._standing = _Standing(trusted=not run.is_rehearsal)  # a rehearsed job is never recorded as complete
        self.moved_on: set[str] = set()
        """These files beside the recipe were written to between their count and their copy."""
        self.stops_at_tests: Collection[str] = ()
        """For `feedwright shell`, the tests of these outputs are prepared, and fail before their first line."""
        self.compiling: tuple[str, int] | None = None
        """What is being compiled, and where its part of the log starts."""

    def lane(self, number: int) -> "Work":
        """Returns the same job with a folder and a log of its own, so that a part of it can run beside the rest."""
        if number not in self.lanes:
            lane = self.lanes[number] = copy.copy(self)
            lane.root = job_dir(f"{self.root.name} lane {number}")
            lane.scratch, lane.compiling = lane.root / "engine", None
            lane.log = self.log.with_suffix(f".lane{number}.log")
            lane.stage = Stage(lane.root / "stage", self.run.inputs, self.manifest, self.resolved)
            lane.root.mkdir(exist_ok=True)
        return self.lanes[number]

    @property
    def error(self) -> FeedwrightError | None:
        return self._standing.error

    @property
    def trusted(self) -> bool:
        """This says whether the digests of the job's inputs tell what went into its packages."""
        return self._standing.trusted

    @property
    def name_in_lock(self) -> str:
        """A local variant is locked beside the job that it came from. A tag changes the pins between outputs."""
        tag = [f"--tag {self.run.options.tag}"] if self.run.options.tag else []
        return " ".join([self.job.id, *tag, *self.run.project.local.options])

    @property
    def virtual_packages(self) -> dict[str, str]:
        """A CUDA package is built and tested without a driver."""
        return {"__cuda": self.job.cuda_version} if self.job.has_cuda else {}

    @property
    def virtual_overrides(self) -> dict[str, str]:
        """These variables tell another solver the same."""
        return {f"CONDA_OVERRIDE_{name[2:].upper()}": value for name, value in self.virtual_packages.items()}

    @property
    def cuda_archs(self) -> str:
        listed = self.run.plan.cuda_archs or listed_archs(self.resolved.environment)
        return format_archs(listed) if self.job.has_cuda else ""

    @property
    def marks(self) -> dict[str, str]:
        """For each package's about.json, so that it cannot be taken for a release that it is not."""
        draft = {} if self.run.options.release else {"feedwright-draft": "not a release build"}
        options = ["--source"] if self.run.options.source else []
        options += [f"--tag {self.run.options.tag}"] if self.run.options.tag else []
        # As with --python, the choice of Pythons changes no package, and finished ones are to be kept.
        options += (one for one in self.run.project.local.options if not one.startswith("--variant python="))
        if self.job.has_cuda and self.run.plan.cuda_archs:  # whether it holds is known only after the build
            options.append(f"--cuda-arch {self.cuda_archs} was asked for")
        return draft | ({"feedwright-narrowed": " ".join(options)} if options else {})

    @cached_property
    def memory_per_compiler(self) -> int:
        return gb_per_compiler(self.resolved) * 10**9

    @cached_property
    def cpu_count(self) -> int:
        if (stated := os.environ.get("CPU_COUNT", "")).isdigit() and int(stated):
            return int(stated)
        return machine.compilers_at_once(self.memory_per_compiler)

    @cached_property
    def manifest(self) -> Manifest:
        return self.run.inputs.manifest(self.resolved)

    @cached_property
    def stage(self) -> Stage:
        return Stage(self.root / "stage", self.run.inputs, self.manifest, self.resolved)

    @property
    def recipe(self) -> Path:
        return self.stage.recipe

    @cached_property
    def passed_variables(self) -> dict[str, str]:
        return passed_variables(self.resolved)

    @cached_property
    def engine_variables(self) -> dict[str, str]:
        """These are all the variables that the engine, and so a script, gets."""
        forge = self.run.forge
        stated = {key: value for key, value in forge.conda_build.items() if value not in ("", "null", "~")}
        settings = {"conda_build": stated, "channel_priority": forge.channel_priority}
        return self.passed_variables | engine_environment(settings) | {"CPU_COUNT": str(self.cpu_count)}

    @property
    def can_test(self) -> bool:
        crossed = self.job.platform != self.job.build_platform
        return machine.can_run(self.job.platform) and (self.run.forge.tests_cross_builds or not crossed)

    @property
    def runs_tests(self) -> bool:
        return self.can_test and not self.run.options.no_test

    @property
    def tainted(self) -> set[str]:
        """The packages of these names hold stand-ins."""
        return {output.name for output in self.resolved.outputs} if self.run.is_rehearsal else set()

    def is_wanted(self, name: str) -> bool:
        """Says whether --package leaves this output in the run."""
        return not self.run.options.packages or any(output.name == name for output in self.resolved.outputs)

    @property
    def secrets(self) -> list[str]:
        return secrets.hidden_texts(self.passed_variables)

    def distrust(self, why: str) -> None:
        if self.trusted:
            self.run.report(Event("warning", f"{why}, so the next run will build this job again", self.job.id))
        self._standing.trusted = False

    def say(self, message: str, completed: int = 0, total: int = 0) -> None:
        self.run.report(Event("progress", message, self.job.id, completed, total))

    @contextmanager
    def phase(self, kind: Any, name: str, *, quiet: bool = False) -> Iterator[None]:
        """`kind` is one of Phase's."""
        if not quiet:
            self.say(name)
        start = self.run.elapsed
        try:
            yield
        finally:
            self.result.phases.append(Phase(name, kind, start, self.run.elapsed))

    def fail(self, error: BaseException) -> None:
        """Notes the job's first failure, from any thread, and stops the other jobs unless they are to keep going."""
        if isinstance(error, OSError) and not self.run.children.stopped.is_set():
            place = Place(str(error.filename)) if error.filename else None
            error = MachineError(f"{self.job.id}: {error.strerror or error}", place)
        elif isinstance(error, OSError | Cancelled):
            return
        if not isinstance(error, FeedwrightError):
            self.run.crashes.append(error)
        elif self.error is None:
            self._standing.error, self.result.status, self.result.error = error, "failed", str(error)
        if self.run.crashes or not self.run.options.keep_going:
            self.run.children.stop()

    def shown(self, log: Path) -> Path:
        """Returns the log in the output folder, where secrets are blotted out."""
        target = self.run.channel.folder / "logs" / log.name
        if log != target:
            logs.redact(log, self.secrets, target)
        return target

    def hand_over_logs(self) -> None:
        """Runs at the job's end, and also removes what a failed job left in the cache with secrets in the clear."""
        for log in list(self.log.parent.glob(f"{self.job.id}.*log")):
            self.shown(log)
        script_state.drop_notes(self.root)
        if self.secrets:
            remove(self.log.parent)
            for lane in (self, *self.lanes.values()):
                for path in (*lane.scratch.glob("work*/build_env*.*"), lane.scratch / "rattler"):
                    remove(path)

    def with_shell(self, error: FeedwrightError, stage: script_state.Stage) -> FeedwrightError:
        """Returns the error with the command that goes back to where the script failed."""
        error.hint += SHELL_HINT + script_state.command_line(self.run.project.root, self.job.id, stage)
        return error

    def failure(self, what: str, log: Path | None = None, start: int = 0, said: Sequence[str] = ()) -> FeedwrightError:
        """Returns an error that shows the first real one in the log."""
        log = self.shown(log or self.log)
        self.result.error_log = self.result.error_log or log.relative_to(self.run.channel.folder).as_posix()
        details = [secrets.masked(line, self.secrets) for line in said] or logs.first_error(log, start)
        if re.search(rf"{re.escape(str(self.root))}/stage/\S*\.\./", "\n".join(details)):
            details.append("a large or hidden neighbour is staged only if the recipe names it: $RECIPE_DIR/../NAME")
        kind = MachineError if any("No space left on device" in line for line in details) else BuildError
        return kind(f"{self.job.id}: {what}", details=details, hint=f"the full log is {Place(str(log))}")
