"""Writes the lock file, by solving each job as a build would."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from feedwright.building.engines.tuned.scheduler import Scheduler
from feedwright.building.engines.tuned.session import Session
from feedwright.building.environments import lock_file
from feedwright.building.options import TUNED, BuildOptions
from feedwright.building.run import opened, prepare
from feedwright.building.work import Work
from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.project import Project
from feedwright.system import machine
from feedwright.system.files import write_files
from feedwright.system.tools import tools_for


def lock(project: Project, options: BuildOptions | None = None, report: Reporter = silent) -> Path:
    """Locks the jobs that this machine can build, and keeps what the file says of the others."""
    whole = replace(options or BuildOptions(), packages=(), no_test=False)  # a lock serves every output and its tests
    options, path = whole.settled(project), lock_file.lock_path(project)
    if options.engine not in TUNED:
        raise InputError(f"{options.engine} builds this recipe, and takes no lock file", Place(str(project.meta_file)))
    content = lock_file.read_lock(project) if path.exists() else lock_file.EnvironmentLock()
    with opened(project, options, report) as (engine, works):
        prepare(engine, works)
        scheduler = Scheduler(works, engine.run.children.stopped)
        with ThreadPoolExecutor(machine.cores()) as pool:
            try:
                content.jobs |= dict(pool.map(lambda work: (work.name_in_lock, _locked_job(work, scheduler)), works))
            finally:
                engine.run.children.stop()
    content.tools |= {lock_file.tool_key(tool): lock_file.installed_pins(tool) for tool in tools_for(options.format)}
    content.jobs = dict(sorted(content.jobs.items()))
    write_files({path: lock_file.encode(content)})
    return path


def _locked_job(work: Work, scheduler: Scheduler) -> lock_file.LockedJob:
    Session(work, scheduler, None).plan_only()
    solves = dict(sorted(work.solves.items()))
    by_content = {tuple(pins): key for key, pins in solves.items()}
    named = {name: by_content.get(tuple(pins)) for name, pins in work.result.environments.items()}
    work.run.report(Event("done", "locked", work.job.id))
    return lock_file.LockedJob(solves, {name: key for name, key in named.items() if key})
