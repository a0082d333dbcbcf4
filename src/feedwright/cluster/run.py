"""One run on a cluster, from its options to its merged report."""

import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.building.delivery.channel import OutputChannel
from feedwright.building.options import BuildOptions
from feedwright.building.plan import Plan, plan
from feedwright.building.report import Job, Report
from feedwright.building.reuse import storage
from feedwright.building.run import Built, new_report, write_report
from feedwright.building.selection import matching
from feedwright.cluster.attempt import Shared
from feedwright.cluster.bundle import Bundle, pack
from feedwright.cluster.dispatch import Dispatcher, Ended
from feedwright.cluster.messages import Order, Outcome
from feedwright.cluster.placement import Need
from feedwright.cluster.workers import Workers, connected
from feedwright.errors import InputError, MachineError
from feedwright.events import Event, Reporter, silent
from feedwright.inputs.variables import passed_variables
from feedwright.model.archs import format_archs
from feedwright.project import Project
from feedwright.resolve import python_label
from feedwright.resolved import ResolvedJob
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest
from feedwright.system.own_files import mark_output


def build(project: Project, address: str, options: BuildOptions | None = None, report: Reporter = silent) -> Built:
    """As `feedwright.building.run.build`, on the workers of the Dask scheduler at `address`."""
    options, began = (options or BuildOptions()).settled(project), time.monotonic()
    if options.checkpoint:
        raise InputError("a cluster takes no checkpoint", hint="its workers carry on from their own caches")
    if folders := [name for name in project.local.channels if name.startswith("file:") or Path(name).is_absolute()]:
        raise InputError(f"{folders[0]} would be each worker's own folder of that name", hint="serve it over HTTP")
    channel = OutputChannel((options.output or project.root / "output").resolve())
    mark_output(channel.folder)
    summary, planned = new_report(options), plan(project, options, report, here=False)
    with connected(address) as client, storage.in_use(), TemporaryDirectory(dir=cache_dir("cluster")) as scratch:
        workers = Workers(client, digest(socket.gethostname(), str(project.root))[:16], report)
        workers.refresh()
        planned = replace(planned, jobs=_placeable(planned.jobs, workers, bool(options.globs), report))
        names = list(dict.fromkeys(node.name for node in planned.order()))
        bundle = pack(project, planned, options.source, Path(scratch, "bundle"))
        remote = replace(options, source=bundle.source, output=channel.folder, time_limit=None)
        orders = {Need.of(one): _order(project, planned, one, remote, bundle) for one in planned.jobs}
        dispatcher = Dispatcher(Shared(workers, bundle, channel, names, report), orders, began, options.keep_going)
        in_time = True
        try:
            in_time = dispatcher.run(options.time_is_up)
        except KeyboardInterrupt:
            summary.status = "interrupted"
            raise
        finally:
            _merge(summary, planned.jobs, dispatcher.ended, replace(options, cuda_arch="").narrowing(project))
            summary.release = options.release and not summary.narrowed
            if all(job.status in ("built", "unchanged") for job in summary.jobs):
                summary.status = "succeeded"
            elif not in_time:
                summary.status = "out of time"
            summary.seconds = dispatcher.elapsed
            channel.prefer({package.file for package in summary.outputs})
            write_report(channel.folder, summary, page=any(job.status != "unchanged" for job in summary.jobs))
    failures = (ended.outcome.failure for ended in dispatcher.ended.values())
    return Built(channel.folder, summary, tuple(failure.error() for failure in failures if failure))


def _placeable(jobs: Sequence[ResolvedJob], workers: Workers, named: bool, report: Reporter) -> tuple[ResolvedJob, ...]:
    """Unless the jobs were `named`, those of platforms that the cluster lacks are left out, as in a local run."""
    machines = workers.usable.values()
    wanted = [one for one in jobs if named or any(map(Need.of(one).builds_on, machines))] or jobs
    if homeless := [need for need in map(Need.of, wanted) if not any(map(need.fits, machines))]:
        raise MachineError("no worker fits", details=[*map(str, homeless), *workers.listing()])
    if left_out := sorted({one.job.platform for one in jobs} - {one.job.platform for one in wanted}):
        report(Event("note", f"no worker builds for {', '.join(left_out)}, so those jobs are left out"))
    return tuple(wanted)


def _order(project: Project, planned: Plan, resolved: ResolvedJob, options: BuildOptions, bundle: Bundle) -> Order:
    """With the options narrowed to what this job has. `native` has become this machine's GPUs."""
    job = resolved.job
    pythons = tuple(python for python in options.pythons if python in map(python_label, job.pythons or [{}]))
    packages = tuple(pattern for pattern in options.packages if matching(resolved, [pattern]))
    archs = format_archs(planned.cuda_archs) if job.has_cuda else ""
    return Order(
        job.id,
        replace(options, globs=(job.id,), pythons=pythons, packages=packages, cuda_arch=archs),
        project.root.relative_to(bundle.origin),
        replace(project.local, files=bundle.variant_files),
        bundle.origin,
        bundle.sha256,
        Need.of(resolved).memory,
        passed_variables(resolved),
    )


def _merge(summary: Report, jobs: Sequence[ResolvedJob], ended: Mapping[str, Ended], narrowed: list[str]) -> None:
    for resolved in jobs:
        one = ended.get(resolved.job.id, Ended(Outcome()))
        theirs, failure = one.outcome.report, one.outcome.failure
        job = theirs.jobs[0] if theirs else Job(id=resolved.job.id)
        job.worker, job.seconds = one.worker, one.end
        if failure:
            job.status, job.error = "failed", str(failure.error())
        for phase in job.phases:
            phase.start, phase.end = round(phase.start + one.start, 3), round(phase.end + one.start, 3)
        summary.jobs.append(job)
        if theirs:
            summary.outputs += theirs.outputs
            narrowed += theirs.narrowed
    # A job that did not confirm --cuda-arch leaves it out, and then so does the run.
    everywhere = sum(option.startswith("--cuda-arch") for option in narrowed) == sum(one.job.has_cuda for one in jobs)
    summary.narrowed = [option for option in dict.fromkeys(narrowed) if everywhere or "--cuda-arch" not in option]
