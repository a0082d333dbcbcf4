"""One job's rehearsal: what its scripts are given, how they are judged, and what becomes of its packages."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from feedwright.building.delivery import secrets
from feedwright.building.engines import acceptance
from feedwright.building.engines.tuned import lanes
from feedwright.building.engines.tuned.delivery import Delivery
from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.engines.tuned.purpose import Purpose, ScriptRun
from feedwright.building.engines.tuned.solver import Solver
from feedwright.building.engines.tuned.testing import run_package_tests, unpack_info
from feedwright.building.environments import prefixes
from feedwright.building.monitoring import logs
from feedwright.building.reuse.journal import Journal
from feedwright.building.work import Work
from feedwright.errors import BuildError, FeedwrightError, MachineError
from feedwright.events import Event
from feedwright.patchfiles.parse import read_diff
from feedwright.rehearsing import forecast, testing
from feedwright.rehearsing.arrangement import Arrangement
from feedwright.rehearsing.events import CARRIES_ON, Command, read_commands, read_events
from feedwright.rehearsing.places import Places
from feedwright.rehearsing.published import against_published
from feedwright.rehearsing.report import NEEDS_REAL, RehearsedJob, Step
from feedwright.rehearsing.wanted import IncludeGraph
from feedwright.system.files import remove
from feedwright.system.package_cache import PRIVATE_CACHE

RULES_OF_CODE = ("unused-dependency", "gpu-code", "blas-flavour")
"""These audit rules miss something in every stand-in."""
# The loader's complaint about a ready-made program that needs our library, and conda-build's about unused libraries.
_OF_EMPTY_CODE = re.compile(r"symbol lookup error|undefined symbol|(?i:overdepending)")


class Rehearsing(Purpose):
    def __init__(self, work: Work, compares: bool) -> None:
        super().__init__(work)
        self.result, self._compares = RehearsedJob(id=work.job.id), compares
        self._arrangement, self._places = Arrangement(work.root), Places(work.run.project, work.resolved)
        self._scripts: dict[int, tuple[ScriptRun, Path]] = {}
        self._graph: IncludeGraph | None = None
        self._starting = threading.Lock()
        self._outputs: dict[str, Output] = {}
        self._own = work.tainted
        self._reached: set[str] = set()
        self._broken: set[str] = set()
        """These packages come of a script that failed, so nothing that needs them is judged."""
        self._doubt = ""
        """This says how a stand-in may have left a gap. No failure after that is the recipe's for certain."""
        self._endings: list[FeedwrightError] = []
        """Each of these ended a lane, and already has its step."""
        self._compared: set[str] = set()
        self._store = Journal(work.root).store
        remove(self._store)
        (self._store / PRIVATE_CACHE).mkdir(parents=True)

    def delivery(self, journal: Journal, solver: Solver, outputs: dict[str, Output]) -> Delivery:
        self._outputs = outputs
        return _Withheld(self, solver, outputs)

    @cached_property
    def _patched(self) -> list[str]:
        patches = (patch for source in self.work.resolved.sources for patch in source.patches)
        return [change.new for patch in patches for change in read_diff(patch.file).changes]

    def script_starts(self, script: ScriptRun, variables: Mapping[str, str]) -> dict[str, str]:
        with self._starting:
            folder = self._arrangement.new_script()
            self._scripts[id(script)] = script, folder
            self._graph = self._graph or IncludeGraph(script.folder)
        self._graph.write(folder / "wanted", script.folder, self._patched, script.environments)
        return self._arrangement.for_script(folder, script.lane.root, variables)

    def script_ended(self, script: ScriptRun, status: int) -> None:
        commands = read_commands(self._scripts[id(script)][1])
        if script.output and self._needs_broken(script.output, "build", "host"):
            self._broken.add(script.output.finalized.file)
            return
        for command in (one for one in commands if one.passed_over or one.refusals):
            reasons = list(dict.fromkeys(command.refusals))[:3] or ["it reads the code of a binary"]
            self._add(Step(script.title, "script", NEEDS_REAL, command.text, self._places.of_command(command), reasons))
            if command.may_leave_gaps:
                self._doubt = self._doubt or f"`{command.text}`, where {reasons[0]}"
        if not status or commands[-1].passed_over:
            self._add(Step(script.title, "script", "passed"))
        else:
            self._script_failed(script, commands)

    def _script_failed(self, script: ScriptRun, commands: list[Command]) -> None:
        work, last = script.lane, commands[-1]
        start = logs.after_last(work.log, CARRIES_ON, script.log_start)
        error = work.failure(f"the script of {script.title} failed", start=start)
        if isinstance(error, MachineError):
            raise error
        step = Step(script.title, "script", "failed", last.text, self._places.of_command(last), list(error.details))
        # A script may tidy up or print a log between a failed test and its `exit`.
        recent = commands[-1 if last.status and last.text != "exit" and not last.text.startswith("exit ") else -5 :]
        if met := next((one for one in recent if one.refusals and not one.passed_over), None):
            self._doubt = self._doubt or f"`{met.text}`, where {met.refusals[0]}"
        self._add(step, work.log)
        if not script.output:
            self._endings.append(error)
            raise error
        self._broken.add(script.output.finalized.file)

    def _needs_broken(self, output: Output, *kinds: str) -> bool:
        return any(record.file_name in self._broken for kind in kinds for record in output.environments[kind])

    def _add(self, step: Step, log: Path | None = None) -> None:
        if step.verdict == "failed" and self._doubt:
            step.verdict, step.details = NEEDS_REAL, [f"its failure may come of {self._doubt}", *step.details]
        elif step.verdict == "failed" and step.kind != "test" and _OF_EMPTY_CODE.search("\n".join(step.details)):
            step.verdict = NEEDS_REAL
        step.log = str(self.work.shown(log)) if log and step.verdict != "passed" else ""
        self.result.steps.append(step)

    def examine(self, work: Work, solver: Solver, output: Output, file: Path) -> None:
        """Tests, audits and compares a package in the lane `work`, and goes on after each fault."""
        if file.name in self._broken or self._needs_broken(output, "test"):
            return
        self._reached.add(file.name)
        self._add(Step(output.title, "package", "passed"))
        unpack_info(work, file)
        with work.phase("test", f"testing {output.title}", quiet=bool(work.compiling)):
            try:
                outcome = run_package_tests(work, solver, output, file, lambda *given: self._testing(output, *given))
                if outcome == "not run":
                    self._add(Step(output.title, "test", NEEDS_REAL, details=["its tests were not run"]))
            except BuildError as error:
                self._add(Step(output.title, "test", "failed", details=[error.message, *error.details]))
            self._audit(solver, output, file)
        if self._compares and output.finalized.index.name not in self._compared:
            self._compared.add(output.finalized.index.name)
            try:
                self.result.published += filter(None, [against_published(work, file, self._own)])
            except FeedwrightError as error:
                said = f"{output.title} is not compared with its published build: {error.message}"
                work.run.report(Event("warning", said, work.job.id))

    @contextmanager
    def _testing(self, output: Output, prefix: Path, log: Path) -> Iterator[dict[str, str]]:
        folder, start = self._arrangement.new_script(), log.stat().st_size if log.exists() else 0
        with testing.watching(prefix, self._own, folder, not (self._graph and self._graph.makes_modules)) as opened:
            yield self._arrangement.for_tests(folder)
        printed = self.work.shown(log).read_bytes()[start:].decode(errors="replace")
        for step in testing.judge(output.title, output.finalized.index.name, folder, opened, printed, self._places):
            self._add(step, log)

    def _audit(self, solver: Solver, output: Output, file: Path) -> None:
        installed = output.environments["run"]
        siblings = [self._store / one.file_name for one in installed if solver.is_sibling(one)]
        foreign = [record for record in installed if not solver.is_sibling(record)]
        try:
            found = acceptance.audited(self.work, file, [one for one in siblings if one != file], foreign)
        except BuildError as error:
            self._add(Step(output.title, "audit", "failed", details=list(error.details) or [error.message]))
        else:
            self.result.findings += [finding for finding in found if finding.rule not in RULES_OF_CODE]
            self._add(Step(output.title, "audit", "passed"))

    def finish(self) -> None:
        """Completes the result, and removes every stand-in that is not in an environment of the rehearsal's own."""
        work, result, error = self.work, self.result, self.work.error
        if isinstance(error, BuildError) and error not in self._endings and not self._broken:
            details = [error.message.removeprefix(f"{work.job.id}: "), *error.details]
            place = error.place or self._places.of_message(error.details)
            self._add(Step("", "job", "failed", "", place, details), work.log)
        result.not_reached = [output.title for file, output in self._outputs.items() if file not in self._reached]
        if any(step.verdict == "failed" for step in result.steps):
            result.verdict = "failed"
        elif error or result.not_reached or not self._outputs:
            result.verdict = NEEDS_REAL
        roots = [lane.root for lane in (work, *work.lanes.values())]
        titles = {str(folder): script.title for script, folder in self._scripts.values()}
        result.costs = list(forecast.costs(self._arrangement.folder / "objects", titles, roots))
        for cost in result.costs:
            cost.causes = [secrets.masked(cause, work.secrets) for cause in cost.causes]
        noted = Counter(fields[0] for folder in titles for fields in read_events(Path(folder)))
        result.parsed, result.preprocessed, result.compiled = noted["parsed"], noted["preprocessed"], noted["compiled"]
        result.seconds = work.result.seconds
        prefixes.release(work.root, self._own)  # also after a failure
        for lane in work.lanes.values():
            lanes.close(lane)
        self._arrangement.remove()
        for folder in (self._store, work.scratch, work.root / "testing"):
            remove(folder)


class _Unkept(Journal):
    def save(self) -> None:
        """A rehearsal leaves no record that a package was made."""


class _Withheld(Delivery):
    """Each package is examined once its siblings are there, and none is published."""

    def __init__(self, rehearsing: Rehearsing, solver: Solver, outputs: dict[str, Output]) -> None:
        super().__init__(rehearsing.work, _Unkept(rehearsing.work.root), solver, outputs)
        self._rehearsing = rehearsing

    def _accept(self, file: str) -> None:
        try:
            if not self._work.run.children.stopped.is_set():
                self._rehearsing.examine(
                    self.lanes[file], self._solver, self._outputs[file], self._journal.store / file
                )
                self._published.add(file)
        except Exception as error:
            self._work.fail(error)
