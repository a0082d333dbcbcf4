"""Opens a job's build or test environment: as it failed, or else as it is before the first script."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.building.engines.tuned.delivery import Delivery
from feedwright.building.engines.tuned.engine import Engine
from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.engines.tuned.purpose import Purpose, ScriptRun
from feedwright.building.engines.tuned.solver import Solver
from feedwright.building.monitoring import script_state
from feedwright.building.monitoring.script_state import ScriptState, Stage
from feedwright.building.options import BuildOptions
from feedwright.building.reuse import storage
from feedwright.building.reuse.journal import Journal
from feedwright.building.run import job_lock, opened, prepare, run_jobs
from feedwright.building.selection import matching
from feedwright.building.work import job_folder
from feedwright.errors import InputError, MachineError
from feedwright.events import Event, Reporter, silent
from feedwright.project import Project
from feedwright.system.environments import activation

_OF_THE_TERMINAL = ("TERM", "COLORTERM", "DISPLAY", "SSH_AUTH_SOCK")


@dataclass(frozen=True)
class Shell:
    """This is all that is needed to start a program in a job's environment."""

    job: str
    title: str
    """This names the output whose script or tests it is for."""
    has_failed: bool
    script: Path
    folder: Path
    variables: Mapping[str, str]
    missing: Sequence[str]
    """These may have been secret, so they were not kept, and the caller has none of that name."""
    start_up: Path
    """Bash reads this file first."""

    def command(self, program: Sequence[str] = ()) -> list[str]:
        """Returns what to run in `folder` with `variables`: an interactive bash, or else this program."""
        if program:
            return ["bash", "-c", f'. {shlex.quote(str(self.start_up))}; exec "$@"', "feedwright shell", *program]
        return ["bash", "--noprofile", "--rcfile", str(self.start_up)]


@contextmanager
def shell(
    project: Project, id: str, options: BuildOptions | None = None, report: Reporter = silent, *, test: bool = False
) -> Iterator[Shell]:
    """Yields the shell, and keeps other runs of the job waiting meanwhile.

    `options` count only where no script has failed, and then they say what to prepare.
    """
    if sys.platform == "win32":
        raise MachineError("`shell` needs a job whose scripts run in bash")
    stage: Stage = "test" if test else "build"
    if not script_state.load(job_folder(project, id), stage):
        id = project.for_building().resolve_one(id, report).job.id
    folder, options = job_folder(project, id), options or BuildOptions()
    with ExitStack() as held:
        scratch = Path(held.enter_context(TemporaryDirectory()))
        with storage.in_use(), job_lock(folder, id, report):
            if state := script_state.load(folder, stage):
                yield _shell(id, state, scratch, has_failed=True)
                return
        wanted = replace(options, globs=(id,), output=scratch / "output", no_test=True)
        yield _shell(id, held.enter_context(_prepared(project, wanted, stage, report)), scratch, has_failed=False)


def _shell(job: str, state: ScriptState, scratch: Path, *, has_failed: bool) -> Shell:
    # Both engines leave CONDA_BUILD to the script's first lines, and the compilers' flags depend on it.
    activating = f"{{\nexport CONDA_BUILD=1\n{activation(*map(Path, state.environments))}}} > /dev/null\n"
    setup = "" if state.is_activated else activating
    start_up, prompt = scratch / "start-up.sh", shlex.quote(rf"({job}) \W \$ ")
    start_up.write_text(f"{setup}PS1={prompt}\n", encoding="utf-8")
    variables, missing = state.with_callers_values()
    variables |= {name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ}
    return Shell(job, state.title, has_failed, Path(state.script), Path(state.folder), variables, missing, start_up)


class _FirstScript(Purpose):
    """This stops a build as its first script starts."""

    may_divide, stops_scripts = False, True

    def delivery(self, journal: Journal, solver: Solver, outputs: dict[str, Output]) -> Delivery:
        delivery = super().delivery(journal, solver, outputs)
        delivery.start_over()
        return delivery


class _FirstTest(Purpose):
    """This stops a run as the tests of a package that is already built start."""

    may_divide = False

    def script_starts(self, script: ScriptRun, variables: Mapping[str, str]) -> dict[str, str]:
        hint = "build it first, with the same options; --no-test will do"
        raise InputError(f"{self.work.job.id}: {script.title} is not built as the recipe now stands", hint=hint)


@contextmanager
def _prepared(project: Project, options: BuildOptions, stage: Stage, report: Reporter) -> Iterator[ScriptState]:
    with opened(project, options, report) as (engine, (work,)):
        if not isinstance(engine, Engine):
            raise InputError(f"{engine.run.options.engine} keeps no environment to enter")
        engine.purpose = _FirstTest if stage == "test" else _FirstScript
        work.stops_at_tests = matching(work.resolved, options.packages or ["*"]) if stage == "test" else []
        prepare(engine, [work])
        work.run.report = lambda event: None if event.kind == "done" else report(event)  # it would say "failed"
        run_jobs(engine, [work])
        state = script_state.load(work.root, stage)
        script_state.forget(work.root)  # nothing has failed
        report(Event("done", "prepared" if state else "failed", work.job.id))
        if not state:
            raise work.error or InputError(f"{work.job.id} has no {stage} script that runs in bash")
        yield state
