"""Writes the lock file, by solving each job as a build would."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from feedwright.building import locks
from feedwright.building.options import TUNED, BuildOptions
from feedwright.building.run import opened, prepare
from feedwright.building.session import Session
from feedwright.building.turns import Turns
from feedwright.building.work import Work
from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.project import Project
from feedwright.world import machine
from feedwright.world.files import write_files
from feedwright.world.tools import COMPILER_CACHE, CONDA_BUILD


def lock(project: Project, options: BuildOptions | None = None, report: Reporter = silent) -> Path:
    """Locks the jobs that this machine can build, and keeps what the file says of the others."""
    options, path = (options or BuildOptions()).settled(project), locks.lock_file(project)
    if options.engine != TUNED:
        raise InputError(f"{options.engine} builds this recipe, and takes no lock file", Place(str(project.meta_file)))
    content = locks.read_lock(project) if path.exists() else locks.EnvironmentLock()
    with opened(project, options, report) as (engine, works):
        prepare(engine, works)
        turns = Turns(works, engine.run.children.stopped)
        with ThreadPoolExecutor(machine.cores()) as pool:
            try:
                content.jobs |= dict(pool.map(lambda work: (work.job.id, _locked_job(work, turns)), works))
            finally:
                engine.run.children.stop()
    content.tools |= {locks.tool_key(tool): locks.installed_pins(tool) for tool in (CONDA_BUILD, COMPILER_CACHE)}
    content.jobs = dict(sorted(content.jobs.items()))
    write_files({path: locks.encode(content)})
    return path


def _locked_job(work: Work, turns: Turns) -> locks.LockedJob:
    Session(work, turns, None).plan_only()
    solves = dict(sorted(work.solves.items()))
    by_content = {tuple(pins): key for key, pins in solves.items()}
    named = {name: by_content.get(tuple(pins)) for name, pins in work.result.environments.items()}
    work.run.report(Event("done", "locked", work.job.id))
    return locks.LockedJob(solves, {name: key for name, key in named.items() if key})
