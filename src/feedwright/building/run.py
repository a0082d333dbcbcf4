"""One run, from its options to its report."""

import importlib
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock, Timeout

from feedwright.building.delivery.channel import OutputChannel
from feedwright.building.engines import BaseEngine
from feedwright.building.monitoring import script_state
from feedwright.building.options import CHECKPOINT_NAME, ENGINES, BuildOptions
from feedwright.building.plan import Plan, plan
from feedwright.building.report import REPORT_NAME, Report
from feedwright.building.reuse import storage
from feedwright.building.staging import stage
from feedwright.building.staging.cuda_archs import doubt_about, replace_archs
from feedwright.building.staging.given_source import as_folder
from feedwright.building.work import Run, Work
from feedwright.errors import FeedwrightError, InputError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.inputs.manifest import SOURCE_APART
from feedwright.inputs.variables import UNCOUNTABLE
from feedwright.model.archs import format_archs
from feedwright.patches import verify
from feedwright.project import Project
from feedwright.resolved import ResolvedSource
from feedwright.system import stored
from feedwright.system.cache import cache_dir
from feedwright.system.downloads import download
from feedwright.system.files import remove, write_files
from feedwright.system.own_files import mark_output
from feedwright.system.processes import Children

PAGE_NAME = "report.html"
_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class Built:
    folder: Path
    report: Report
    errors: tuple[FeedwrightError, ...]
    """One for each job that failed."""


def build(project: Project, options: BuildOptions | None = None, report: Reporter = silent) -> Built:
    """Raises for what is wrong before any job starts. A job's own failure is returned."""
    options = (options or BuildOptions()).settled(project)
    summary = new_report(options)
    with opened(project, options, report) as (engine, works):
        run = engine.run
        summary.release = options.release and not options.no_test
        pending = [work for work in works if not engine.reuse(work)]
        since = _resume(run, works, pending) if options.checkpoint or options.time_limit is not None else 0
        if options.checkpoint:
            pending = [work for work in pending if not engine.reuse(work)]
        for work in works:
            work.result.status = "stopped" if work in pending else "unchanged"
        if pending:
            prepare(engine, pending)
        try:
            in_time = run_jobs(engine, pending)
            if all(work.result.status in ("built", "unchanged") for work in works):
                summary.status = "succeeded"
            elif not in_time:
                summary.status = "out of time"
                summary.checkpoint = str(_suspend(run, works, since))
        except KeyboardInterrupt:
            summary.status = "interrupted"
            raise
        finally:
            summary.seconds, summary.jobs = run.elapsed, [work.result for work in works]
            summary.narrowed = _narrowed(run, works)
            for work in works:
                names = [output.name for output in work.resolved.outputs]
                summary.outputs += sorted(work.packages, key=lambda p: ((*names, p.name).index(p.name), p.build))
            run.channel.prefer({package.file for package in summary.outputs})
            write_report(run.channel.folder, summary, page=bool(pending))
    if pending and in_time:
        storage.trim()
    return Built(run.channel.folder, summary, tuple(work.error for work in works if work.error))


def new_report(options: BuildOptions) -> Report:
    return Report(engine=str(options.engine), started=datetime.now(UTC).isoformat(timespec="seconds"))


def write_report(folder: Path, summary: Report, *, page: bool = True) -> None:
    """A run that had nothing to do has nothing to draw, and an earlier run's page must not pass for its own."""
    remove(folder / PAGE_NAME)
    write_files({folder / REPORT_NAME: stored.encode(summary)})
    if page:
        from feedwright.building.page import render_page

        write_files({folder / PAGE_NAME: render_page(summary, folder).encode()})


def _checkpoint_file(run: Run) -> Path:
    return (run.options.checkpoint or run.channel.folder / CHECKPOINT_NAME).absolute()


def _resume(run: Run, works: Sequence[Work], pending: Sequence[Work]) -> int:
    """Restores the checkpoint, if there is one. Returns the time from which the next one counts."""
    from feedwright.building.reuse import checkpoint

    since, file = checkpoint.cache_clock(), _checkpoint_file(run)
    if run.options.time_limit is not None:  # find out now, and not in six hours, that it cannot be written
        file.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=file.parent).close()
    if run.options.checkpoint and pending:
        if file.exists():
            checkpoint.restore(file, works)
        elif run.options.time_limit is None:
            raise InputError("no such checkpoint", Place(str(file)), hint="with --time-limit, it need not exist yet")
        else:
            run.report(Event("note", f"there is no {Place(str(file))} yet, so this run starts from the beginning"))
    return since


def _suspend(run: Run, works: Sequence[Work], since: int) -> Path:
    from feedwright.building.reuse import checkpoint

    run.report(Event("note", "the time is up; writing a checkpoint"))
    checkpoint.save(_checkpoint_file(run), works, since)
    return _checkpoint_file(run)


@contextmanager
def opened(
    project: Project, options: BuildOptions, report: Reporter, *, is_rehearsal: bool = False
) -> Iterator[tuple[BaseEngine, list[Work]]]:
    """The engine and the jobs of a run, each job locked against other runs."""
    began, options = time.monotonic(), options.settled(project)
    planned = plan(project, options, report)
    with ExitStack() as held:
        held.enter_context(storage.in_use())
        source = as_folder(options.source) if options.source else None
        planned = _with_source(planned, source) if source else planned
        channel = OutputChannel((options.output or project.root / "output").resolve())
        run = Run(project, options, planned, channel, held.enter_context(Children()), report, began=began)
        run.is_rehearsal = is_rehearsal
        module = importlib.import_module(f"feedwright.building.engines.{ENGINES[str(options.engine)]}")
        engine: BaseEngine = module.Engine(run)
        if project.model_file:
            run.texts = stage.generated_texts(project, options.format, bool(source))
            project.fetch_inherited(report)
        mark_output(channel.folder)
        works = [Work(run, resolved) for resolved in planned.jobs]
        for work in sorted(works, key=lambda work: work.root):
            held.enter_context(job_lock(work.root, work.job.id, report))
        yield engine, works


def _with_source(planned: Plan, folder: Path) -> Plan:
    jobs = (
        replace(
            one, sources=(ResolvedSource(path=str(folder), folder=old.folder, patches=old.patches, place=old.place),)
        )
        for one in planned.jobs
        for old in one.sources
    )
    return replace(planned, jobs=tuple(jobs))


def _narrowed(run: Run, works: Sequence[Work]) -> list[str]:
    """The options that had an effect. --cuda-arch counts only if the GPU code of every CUDA job confirms it."""
    options = replace(run.options, cuda_arch="").narrowing(run.project)
    doubts = {work: doubt_about(work.packages) for work in works if run.plan.cuda_archs and work.job.has_cuda}
    for work, doubt in doubts.items():
        if doubt and work.result.status in ("built", "unchanged"):
            run.report(Event("warning", f"--cuda-arch is not confirmed: {doubt}", work.job.id))
    if doubts and not any(doubts.values()):
        options.append(f"--cuda-arch {format_archs(run.plan.cuda_archs)}")
    return options


@contextmanager
def job_lock(folder: Path, job: str, report: Reporter) -> Iterator[None]:
    lock = FileLock(cache_dir("locks") / f"{folder.name}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        report(Event("note", "waiting for another run of this job, or its shell", job))
        lock.acquire()
    try:
        folder.mkdir(exist_ok=True)
        yield
    finally:
        lock.release()


def prepare(engine: BaseEngine, works: Sequence[Work]) -> None:
    """All that can fail before an environment is made: the order of outputs, downloads and patches."""
    run, project = engine.run, engine.run.project
    run.plan.order()
    for source in dict.fromkeys(source for work in works for source in work.resolved.sources):
        if source.urls and source.sha256:
            download(source.urls, source.sha256, source.place, run.report)
    patches = verify([work.resolved for work in works], None, run.report, submodules=project.submodules)
    for work in works:
        for name in work.stage.make(patches[work.job.id]):
            if name in work.manifest.beside:  # it may be the file that takes this run's output, which nothing reads
                work.moved_on.add(name)
            else:
                work.distrust(f"{name.removeprefix(f'{SOURCE_APART}/')} was written to as the run began")
        for name in run.inputs.neighbours(work.resolved.sources).too_large:
            said = f"the recipe may read {name}, which is too large to stage unless it is named as $RECIPE_DIR/{name}"
            run.report(Event("warning", said, work.job.id))
        for name in (name for name, entry in work.manifest.named.items() if entry.content.startswith(UNCOUNTABLE)):
            work.distrust(f"{name.partition('/')[0]} names a folder that is too large to count")
        if work.job.has_cuda and run.plan.cuda_archs:
            replace_archs(work.recipe, run.plan.cuda_archs)
        work.variant_file.write_text(stage.variant_text(work.resolved), encoding="utf-8")
    engine.start(works)
    for work in works:
        script_state.forget(work.root)
        write_files({work.log: b""})
        work.result.log = work.shown(work.log).relative_to(run.channel.folder).as_posix()


def run_jobs(engine: BaseEngine, works: Sequence[Work]) -> bool:
    """False if the time ran out."""
    run = engine.run

    def run_job(work: Work) -> None:
        try:
            engine.build(work)
            work.result.status = "unchanged" if all(package.reused for package in work.packages) else "built"
        except Exception as error:
            work.fail(error)
        work.hand_over_logs()
        work.result.seconds = run.elapsed
        run.report(Event("done", "rehearsed" if run.is_rehearsal else work.result.status, work.job.id))

    # Not Thread.join: on Python 3.11, Ctrl-C during it marks the thread as ended.
    with ThreadPoolExecutor(len(works) or 1) as pool:
        try:
            jobs = [pool.submit(run_job, work) for work in works]
            while (unfinished := wait(jobs, _TICK_SECONDS).not_done) and not run.options.time_is_up(run.elapsed):
                pass
        finally:
            run.children.stop()
    for job in jobs:
        job.result()
    if run.crashes:
        raise run.crashes[0]
    return not unfinished
