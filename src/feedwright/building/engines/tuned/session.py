"""One job under the tuned engine: starts the worker for its recipe's format, and answers what it asks."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from feedwright.building.compilers import cache as compiler_cache
from feedwright.building.compilers import launchers
from feedwright.building.engines.tuned.delivery import Delivery
from feedwright.building.engines.tuned.outputs import Group, Output, solve_outputs
from feedwright.building.engines.tuned.purpose import Purpose, ScriptRun
from feedwright.building.engines.tuned.scheduler import Scheduler
from feedwright.building.engines.tuned.solver import Records, Solver
from feedwright.building.engines.tuned.workers import RattlerBuild, worker_of
from feedwright.building.engines.watch import watching
from feedwright.building.environments import prefixes
from feedwright.building.environments.lock_file import EnvironmentLock, LockedSolves, lock_path
from feedwright.building.monitoring import logs
from feedwright.building.monitoring.progress import Progress
from feedwright.building.monitoring.recompiles import RecompileCounter
from feedwright.building.reuse.journal import Complete, Journal
from feedwright.building.reuse.keys import job_key
from feedwright.building.staging.reads import ReadWatch
from feedwright.building.work import Work
from feedwright.errors import Place
from feedwright.events import Event
from feedwright.inputs.folders import is_in_repository
from feedwright.inputs.manifest import SOURCE_APART
from feedwright.system.downloads import download
from feedwright.system.environments import activation
from feedwright.system.files import remove
from feedwright.system.processes import Cancelled


class Session:
    def __init__(
        self, work: Work, scheduler: Scheduler, lock: EnvironmentLock | None, purpose: Purpose | None = None
    ) -> None:
        self._purpose = purpose or Purpose(work)
        self._work, self._scheduler, self._journal = work, scheduler, Journal(work.root)
        job = lock.jobs.get(work.name_in_lock) if lock else None
        locked = LockedSolves(job.solves if job else {}, Place(str(lock_path(work.run.project)))) if lock else None
        self.solver = Solver(work, locked)
        self._worker = worker_of(work, self.solver)
        self.outputs: dict[str, Output] = {}
        self._delivery: Delivery | None = None
        self._in_use: dict[Path, Records] = {}
        self._layout = ""
        self._step = ExitStack()
        self._downloads = ThreadPoolExecutor(1)
        self._tools = Path()
        """This is the build environment."""
        self._launchers: dict[str, str] = {}
        self._output: Output | None = None
        self._counter = RecompileCounter(work.scratch / "work")
        self._counts: dict[str, logs.Handover | None] = {}
        self._plan_only = False
        staged = work.manifest.recipe | work.manifest.beside
        self._reads = ReadWatch({name: work.stage.path(name) for name, entry in staged.items() if entry.is_file})
        self._read: set[str] = set()

    def plan_only(self) -> None:
        """Fills in `outputs` and the solver, and builds nothing."""
        self._plan_only = True
        self._converse()

    def run(self) -> None:
        work, journal = self._work, self._journal
        journal.content.complete = None
        journal.save()
        try:
            self._build()
        except Exception as error:
            work.fail(error)
        finally:
            if self._delivery:
                self._delivery.finish()
            self._downloads.shutdown(cancel_futures=True)
            compiler_cache.count(work)
        if not (self._delivery and self._delivery.complete):
            raise work.error or Cancelled
        if work.trusted:
            journal.content.complete = Complete(job_key(work), list(self.outputs), work.result.environments)
            journal.save()
        self._purpose.release_environments()
        remove(work.scratch)

    def _build(self) -> None:
        if self._converse():
            return
        assert self._delivery
        self._wait_for_turn(self._delivery)
        if self._delivery.needs_engine:
            self._converse()
        else:
            self._delivery.start()

    def _wait_for_turn(self, delivery: Delivery) -> None:
        work = self._work
        with work.phase("wait", "waiting for other jobs", quiet=True):
            self._scheduler.planned(work, compiles=bool(delivery.to_build))
        work.run.channels(work.job.channels).release()  # every job is solved by now

    def _converse(self) -> bool:
        """False if the worker was let go after its plan."""
        work = self._work
        for prefix in work.scratch.glob("_*_env*"):  # a failed run left them
            prefixes.put_aside(prefix)
        remove(work.scratch)
        work.scratch.mkdir()
        variables = work.engine_variables
        with self._step, self._reads, work.log.open("ab") as log:
            self._step.enter_context(self._scheduler.planning)
            self._step.enter_context(work.phase("plan", "rendering and solving"))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            command = self._worker.command()
            starting = work.run.children.start(command, cwd=work.scratch, env=variables, **pipes)
            with starting as worker, watching(work, worker.pid):
                assert worker.stdin and worker.stdout
                for line in worker.stdout:
                    request, arguments = msgspec.json.decode(line)
                    if work.error:
                        raise work.error
                    if request == "finished":
                        return True
                    handler: Callable[..., Any] = getattr(self, f"_on_{request}")
                    answer = handler(**arguments)
                    if request == "plan" and not answer:
                        return False
                    worker.stdin.write(msgspec.json.encode(answer) + b"\n")
                    worker.stdin.flush()
            raise work.failure(f"{self._worker.name} ended without a word; was it killed for want of memory?")

    def _on_settings(self) -> dict[str, Any]:
        return self._worker.settings()

    def _on_solve(self, specs: list[str], platform: str, pip: bool) -> list[tuple[str, ...]]:
        what = f"an environment with {', '.join(specs[:6])}{' and more' * (len(specs) > 6)}"
        records = self.solver.solve(specs, platform, what, pip, now=True)
        return [(record.name.normalized, str(record.version), str(record.build), record.url) for record in records]

    def _on_run_exports(self, url: str) -> str:
        return str(self.solver.metadata_folder(url))

    def _on_plan(self, groups: Any) -> dict[str, Any]:
        work = self._work
        finalized = msgspec.convert(groups, list[Group], strict=False)
        self.outputs = solve_outputs(work, finalized, self.solver, self._journal.store, self._worker.finalize)
        self._step.close()
        if self._plan_only:
            return {}
        self._delivery = delivery = self._purpose.delivery(self._journal, self.solver, self.outputs)
        if not delivery.needs_engine or self._scheduler.is_far_behind(work):  # a worker holds over 100 MB as it waits
            return {}
        self._wait_for_turn(delivery)
        delivery.start()
        order = self._scheduler.in_order(work, {file: output.python for file, output in self.outputs.items()})
        order += (one.file for _, group in finalized for one in group if one.file not in self.outputs)
        return {"order": order, "build": delivery.to_build, "refresh": delivery.to_refresh}

    def _on_environments(self, file: str) -> dict[str, Any]:
        assert isinstance(self._worker, RattlerBuild)
        return self._worker.requirements.environments(file)

    def _on_source_layout(self, folder: str) -> str:
        """Each package of a recipe.yaml has a source of its own, which has just been copied."""
        compiler_cache.undate_future(Path(folder))
        return compiler_cache.source_layout(Path(folder))

    def _on_put_aside(self, prefix: str) -> None:
        self._in_use.pop(Path(prefix), None)
        prefixes.put_aside(Path(prefix))

    def _on_create(self, prefix: str, urls: list[str], platform: str) -> None:
        self._tools = Path(prefix)  # the build environment is made last
        records = self._in_use[Path(prefix)] = self.solver.by_url(urls)
        with self._work.phase("environment", "making environments"):
            prefixes.create(records, Path(prefix), platform)

    def _on_activation(self, prefixes: list[str]) -> str:
        return activation(*map(Path, prefixes))

    def _on_download(self, url: str) -> str:
        source = next((one for one in self._work.resolved.sources if url in one.urls and one.sha256), None)
        return str(download(source.urls, source.sha256, source.place, self._work.run.report)) if source else ""

    def _on_output_starts(self, file: str) -> None:
        self._output = self.outputs[file]
        self._step.close()
        self._step.enter_context(self._work.phase("package", f"packaging {self._output.title}", quiet=True))

    def _on_script_starts(self, name: str, layout: str = "") -> dict[str, str]:
        work = self._work
        assert self._delivery
        self._step.close()
        if layout or not self._counts:
            self._layout = layout or self._on_source_layout(str(work.scratch / "work"))
        elif not self._output:  # the source has just been copied again
            compiler_cache.undate_future(work.scratch / "work")
        if not self._counts:
            wanted = [self.outputs[file].environments for file in self._delivery.to_build]
            platforms = {"host": work.job.platform, "build": work.job.build_platform}
            platforms |= {"test": work.job.platform} if work.runs_tests else {}
            self._downloads.submit(
                self.solver.download, [(one[k], at) for one in wanted for k, at in platforms.items()]
            )
        title = self._output.title if self._output else name
        with work.phase("wait", "waiting for another compile", quiet=True):
            self._step.enter_context(self._scheduler.script(work, title))
        work.compiling = (f"compiling {title}", work.log.stat().st_size)
        self._step.enter_context(work.phase("compile", work.compiling[0]))
        self._progress = Progress(work.job.id, work.root, title, work.log, compiler_cache.statistics_file(work))
        self._step.enter_context(self._progress.shown(work.run.report))
        self._note_engine_reads()
        tools = self._in_use.get(self._tools, [])
        if tools:
            self._launchers |= self._step.enter_context(launchers.in_place(self._tools))
        work.result.uncached = sorted({*work.result.uncached, *compiler_cache.unserved(tools)})
        cached = compiler_cache.variables(work, self._layout, list(chain(*self._in_use.values())))
        self._script = ScriptRun(title, self._output, work.scratch / "work", list(self._in_use), work.compiling[1])
        return self._purpose.script_starts(self._script, cached)

    def _on_script_ended(self, status: int) -> None:
        work = self._work
        start, work.compiling = self._script.log_start, None
        self._step.close()
        self._purpose.script_ended(self._script, status)
        self._progress.remember()
        self._read |= self._reads.opened()
        reported = logs.handover_reports(work.log, start)
        for note in (note for report in reported for note in report.notes):
            work.run.report(Event("warning", note, work.job.id))
        self._counts[self._output.finalized.file if self._output else ""] = (
            reported[-1] if reported else self._counter.after_script()
        )
        if self._output:
            self._step.enter_context(work.phase("package", f"packaging {self._output.title}"))

    def _note_engine_reads(self) -> None:
        """What the engine makes of the recipe is in each output's key, so only a script's read of that counts."""
        self._read |= self._reads.opened() - {self._worker.recipe_file}

    def _on_recipe_copy(self, begins: bool) -> None:
        """The engine reads all the recipe's files for the package's info folder, which has a key of its own."""
        if begins:
            self._note_engine_reads()
        else:
            self._read |= self._reads.opened() - self._work.manifest.recipe.keys()

    def _on_packaged(self, path: str) -> None:
        assert self._delivery
        self._step.close()
        self._note_engine_reads()
        manifest = self._work.manifest
        # A source that keeps its place may yet be named by its absolute path, and so be read where it lies.
        sources = {} if SOURCE_APART in manifest.sources else manifest.sources
        unstaged = (manifest.linked | manifest.named | sources).items()
        written = (entry.path for name, entry in unstaged if not is_in_repository(name) and entry.was_written())
        if name := next(chain(self._read & self._work.moved_on, written), ""):
            self._work.distrust(f"{name} was written to during the build")
        file, top = Path(path), self._counts.get("")
        launchers.refuse_copies(file, self._launchers)
        self._worker.confirm(self.outputs[file.name].finalized, file)
        is_top = self.outputs[file.name].finalized.index.name == self._work.resolved.outputs[0].name
        nothing = logs.Handover("python", core_objects=top.core_objects) if top else None
        self._delivery.packaged(file, self._counts.get(file.name, top if is_top else nothing), self._read)
        self._output = None

    def _on_failed(self, message: str) -> None:
        raise self._work.failure(f"{self._worker.name} failed", said=logs.tidy(message.splitlines()[:20]))
