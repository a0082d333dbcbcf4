"""The default engine. conda-build or rattler-build renders and packages; all else is done here, and only once."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from feedwright.building.engines import BaseEngine, acceptance
from feedwright.building.engines.tuned.scheduler import Scheduler
from feedwright.building.environments import lock_file
from feedwright.building.reuse.journal import Journal
from feedwright.building.reuse.keys import job_inputs, job_key
from feedwright.building.work import Work
from feedwright.errors import Place
from feedwright.system.files import digest, remove
from feedwright.system.machine import INDEX_LIFETIME_SECONDS
from feedwright.system.tools import tools_for

if TYPE_CHECKING:
    from feedwright.building.engines.tuned.purpose import Purpose


class Engine(BaseEngine):
    purpose: "Callable[[Work], Purpose] | None" = None
    """A rehearsal sets this."""

    @cached_property
    def lock(self) -> lock_file.EnvironmentLock | None:
        return lock_file.read_lock(self.run.project) if self.run.options.locked else None

    def count_inputs(self, work: Work) -> None:
        if not work.result.inputs:
            locked = {"lock": digest(self.lock.tools, self.lock.jobs.get(work.name_in_lock))[:16]} if self.lock else {}
            work.result.inputs = job_inputs(work) | locked

    def reuse(self, work: Work) -> bool:
        """Without a worker, if every input is the same and the last solves are still current."""
        self.count_inputs(work)
        journal = Journal(work.root)
        done = journal.content.complete
        if not done or work.resolved.volatile or done.key != job_key(work):
            return False
        if not self.lock and not 0 <= time.time() - done.solved_at < INDEX_LIFETIME_SECONDS:
            return False
        packages = {file: journal.content.made[file].package for file in done.files}
        absent = [file for file, package in packages.items() if not self.run.channel.holds(package)]
        if absent and not all(map(journal.intact, packages)):
            return False
        for file, package in packages.items():  # putting one back may withdraw another
            acceptance.publish(work, journal.store / file, replace(package, reused=True), rebuilt=True, held=not absent)
        work.result.environments = done.environments
        return True

    def start(self, works: Sequence[Work]) -> None:
        from feedwright.building.compilers.cache import install_scripts

        run = self.run
        for tool in tools_for(run.options.format):
            place = Place(str(lock_file.lock_path(run.project)))
            run.tools[tool.name] = lock_file.locked_tool(tool, self.lock, place, run.report) if self.lock else tool
            run.tools[tool.name].ensure(run.report)
        used = {f"engine: {name}": lock_file.installed_pins(tool) for name, tool in run.tools.items()}
        for work in works:
            self.count_inputs(work)
            work.result.environments |= used
            install_scripts(work)
        run.claims = works[0].root / "claims"
        remove(run.claims)
        run.claims.mkdir()
        self.scheduler = Scheduler(works, self.run.children.stopped)

    def build(self, work: Work) -> None:
        from feedwright.building.engines.tuned.session import Session

        try:
            Session(work, self.scheduler, self.lock, self.purpose(work) if self.purpose else None).run()
        finally:
            self.scheduler.leave(work)
