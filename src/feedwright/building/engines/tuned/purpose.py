"""What a job is run for. A rehearsal takes the same way as a build, and differs only in these few points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from feedwright.building.engines.tuned.delivery import Delivery
from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.engines.tuned.solver import Solver
from feedwright.building.monitoring.script_state import Recorder
from feedwright.building.reuse.journal import Journal
from feedwright.building.work import Work


@dataclass(frozen=True)
class ScriptRun:
    """This is one run of one of the recipe's scripts."""

    lane: Work
    title: str
    output: Output | None
    """It is None for the top level's script."""
    folder: Path
    environments: Sequence[Path]
    log_start: int


class Purpose:
    """This is a build's purpose: to deliver real packages."""

    may_divide = True
    """With this, a job may have several lanes, which all share the purpose."""
    stops_scripts = False
    """With this, a script fails before its first line."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self._recorders: dict[Path, Recorder] = {}

    def delivery(self, journal: Journal, solver: Solver, outputs: dict[str, Output]) -> Delivery:
        return Delivery(self.work, journal, solver, outputs)

    def script_starts(self, script: ScriptRun, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables to add for the script, given those that a build adds."""
        recorder = self._recorders[script.folder] = Recorder(self.work.main.root, "build", self.work.passed_variables)
        return {**variables, **recorder.variables(stop=self.stops_scripts)}

    def script_ended(self, script: ScriptRun, status: int) -> None:
        """Raises if the job cannot go on."""
        recorder = self._recorders.pop(script.folder, None)
        can_enter = recorder and recorder.ended(status, script.title, script.environments)
        if status:
            error = script.lane.failure(f"compiling {script.title} failed", start=script.log_start)
            raise self.work.with_shell(error, "build") if can_enter else error
