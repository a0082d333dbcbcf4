"""Starts the worker for a recipe's format in one lane of a job, and answers what it asks."""

import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from feedwright.building.compilers import cache as compiler_cache
from feedwright.building.compilers import launchers
from feedwright.building.engines.tuned.delivery import Delivery
from feedwright.building.engines.tuned.outputs import Group, Output
from feedwright.building.engines.tuned.purpose import Purpose, ScriptRun
from feedwright.building.engines.tuned.scheduler import Scheduler
from feedwright.building.engines.tuned.solver import Records, Solver
from feedwright.building.engines.tuned.workers import RattlerBuild, Worker
from feedwright.building.engines.watch import watching
from feedwright.building.environments import prefixes
from feedwright.building.monitoring import logs
from feedwright.building.monitoring.progress import Progress
from feedwright.building.monitoring.recompiles import RecompileCounter
from feedwright.building.staging.reads import ReadWatch
from feedwright.building.work import Work
from feedwright.events import Event
from feedwright.inputs.folders import is_in_repository
from feedwright.inputs.manifest import SOURCE_APART
from feedwright.system.downloads import download
from feedwright.system.environments import activation
from feedwright.system.files import remove


@dataclass(frozen=True)
class Orders:
    """This is what one lane is to do. The files are the packages' names."""

    lane: Work
    delivery: Delivery
    outputs: Mapping[str, Output]
    groups: Sequence[Group]
    pythons: Mapping[str, str]
    order: list[str]
    build: list[str]
    refresh: dict[str, str]
    download_ahead: Callable[[], None]


class Conversation:
    """`plan` gets what the worker has rendered. If it gives no orders, the worker is let go."""

    def __init__(
        self,
        worker: Worker,
        solver: Solver,
        scheduler: Scheduler,
        work: Work,
        purpose: Purpose,
        plan: "Callable[[Conversation, Sequence[Group]], Orders | None]",
    ) -> None:
        self._worker, self._solver, self._scheduler = worker, solver, scheduler
        self._work, self._purpose, self._plan = work, purpose, plan
        self._in_use: dict[Path, Records] = {}
        self._layout = ""
        self._step = ExitStack()
        self._tools = Path()
        """This is the build environment."""
        self._launchers: dict[str, str] = {}
        self._output: Output | None = None
        self._counter = RecompileCounter(work.scratch / "work")
        self._counts: dict[str, logs.Handover | None] = {}
        staged = work.manifest.recipe | work.manifest.beside
        self._reads = ReadWatch({name: work.stage.path(name) for name, entry in staged.items() if entry.is_file})
        self._read: set[str] = set()

    def planned(self) -> None:
        """Lets another job have its turn to plan."""
        self._step.close()

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """What is read from the stage meanwhile is not read by the build."""
        self._note_engine_reads()
        yield
        self._reads.opened()

    def run(self) -> bool:
        """Returns False if the worker was let go after its plan."""
        self._clear()  # a failed run leaves its folder
        self._work.scratch.mkdir()
        has_built = self._converse()
        self._clear()  # now, beside the tests, since a large tree takes a while to remove
        return has_built

    def _clear(self) -> None:
        for prefix in self._work.scratch.glob("_*_env*"):
            prefixes.put_aside(prefix)
        remove(self._work.scratch)

    def _converse(self) -> bool:
        work, variables = self._work, self._work.engine_variables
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
        return self._worker.settings(self._work)

    def _on_solve(self, specs: list[str], platform: str, pip: bool) -> list[tuple[str, ...]]:
        what = f"an environment with {', '.join(specs[:6])}{' and more' * (len(specs) > 6)}"
        records = self._solver.solve(specs, platform, what, pip, now=True)
        return [(record.name.normalized, str(record.version), str(record.build), record.url) for record in records]

    def _on_run_exports(self, url: str) -> str:
        return str(self._solver.metadata_folder(url))

    def _on_plan(self, groups: Any) -> dict[str, Any]:
        if not (orders := self._plan(self, msgspec.convert(groups, list[Group], strict=False))):
            return {}
        self._orders, self._unmade = orders, set(orders.build)
        return {"order": orders.order, "build": orders.build, "refresh": orders.refresh}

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
        records = self._in_use[Path(prefix)] = self._solver.by_url(urls)
        with self._work.phase("environment", "making environments"):
            prefixes.create(records, Path(prefix), platform, may_give=True, tainted=self._work.tainted)

    def _on_activation(self, prefixes: list[str]) -> str:
        return activation(*map(Path, prefixes))

    def _on_download(self, url: str) -> str:
        source = next((one for one in self._work.resolved.sources if url in one.urls and one.sha256), None)
        return str(download(source.urls, source.sha256, source.place, self._work.run.report)) if source else ""

    def _on_output_starts(self, file: str) -> None:
        self._output = self._orders.outputs[file]
        self._step.close()
        self._step.enter_context(self._work.phase("package", f"packaging {self._output.title}", quiet=True))

    def _on_script_starts(self, name: str, layout: str = "") -> dict[str, str]:
        work = self._work
        self._step.close()
        if layout or not self._counts:
            self._layout = layout or self._on_source_layout(str(work.scratch / "work"))
        elif not self._output:  # the source has just been copied again
            compiler_cache.undate_future(work.scratch / "work")
        if not self._counts:
            self._orders.download_ahead()
        title = self._output.title if self._output else self._title_of_top_level(name)
        with work.phase("wait", "waiting for another compile", quiet=True):
            self._step.enter_context(self._scheduler.script(work, title))
        work.compiling = (f"compiling {title}", work.log.stat().st_size)
        self._step.enter_context(work.phase("compile", work.compiling[0]))
        self._progress = Progress(work.job.id, work.main.root, title, work.log, compiler_cache.statistics_file(work))
        self._step.enter_context(self._progress.shown(work.run.report))
        self._note_engine_reads()
        tools = self._in_use.get(self._tools, [])
        if tools:
            self._launchers |= self._step.enter_context(launchers.in_place(self._tools))
        work.result.uncached = sorted({*work.result.uncached, *compiler_cache.unserved(tools)})
        cached = compiler_cache.variables(work, self._layout, list(chain(*self._in_use.values())))
        self._script = ScriptRun(
            work, title, self._output, work.scratch / "work", list(self._in_use), work.compiling[1]
        )
        return self._purpose.script_starts(self._script, cached)

    def _title_of_top_level(self, name: str) -> str:
        orders = self._orders
        files = (one.file for top, group in orders.groups if top.index.name == name for one in group)
        python = next((orders.pythons[file] for file in files if file in self._unmade), "")
        return f"{name} for Python {python}" if python else name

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
        self._worker.confirm(self._orders.outputs[file.name].finalized, file)
        is_top = self._orders.outputs[file.name].finalized.index.name == self._work.resolved.outputs[0].name
        nothing = logs.Handover("python", core_objects=top.core_objects) if top else None
        self._unmade.discard(file.name)
        self._orders.delivery.packaged(file, self._counts.get(file.name, top if is_top else nothing), self._read)
        self._output = None

    def _on_failed(self, message: str) -> None:
        raise self._work.failure(f"{self._worker.name} failed", said=logs.tidy(message.splitlines()[:20]))
