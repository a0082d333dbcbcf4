"""One job under the tuned engine, from its plan to its last package."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from feedwright.building.compilers import cache as compiler_cache
from feedwright.building.engines.tuned import lanes
from feedwright.building.engines.tuned.conversation import Conversation, Orders
from feedwright.building.engines.tuned.delivery import Delivery
from feedwright.building.engines.tuned.outputs import Group, Output, solve_outputs
from feedwright.building.engines.tuned.purpose import Purpose
from feedwright.building.engines.tuned.scheduler import Scheduler
from feedwright.building.engines.tuned.solver import Solver
from feedwright.building.engines.tuned.workers import worker_of
from feedwright.building.environments import prefixes
from feedwright.building.environments.lock_file import EnvironmentLock, LockedSolves, lock_path
from feedwright.building.reuse.journal import Complete, Journal
from feedwright.building.reuse.keys import job_key
from feedwright.building.work import Work
from feedwright.errors import Place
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
        self._conversation = partial(Conversation, self._worker, self.solver, scheduler)
        self.outputs: dict[str, Output] = {}
        self._pythons: dict[str, str] = {}
        self._delivery: Delivery | None = None
        self._beside = ThreadPoolExecutor()
        """It runs the downloads and the further lanes."""

    def plan_only(self) -> None:
        """Fills in `outputs` and the solver, and builds nothing."""
        self._conversation(self._work, self._purpose, self._solve).run()

    def run(self) -> None:
        work, journal = self._work, self._journal
        journal.content.complete = None
        journal.save()
        try:
            self._build()
        except Exception as error:
            work.fail(error)
        finally:
            self._beside.shutdown()
            if self._delivery:
                self._delivery.finish()
            compiler_cache.count(work)
        if not (self._delivery and self._delivery.complete):
            raise work.error or Cancelled
        if work.trusted:
            journal.content.complete = Complete(job_key(work), list(self.outputs), work.result.environments)
            journal.save()
        prefixes.release(work.root, work.tainted)
        for lane in work.lanes.values():
            lanes.close(lane)

    def _build(self) -> None:
        conversation = self._conversation(self._work, self._purpose, self._plan)
        if conversation.run():
            return
        assert self._delivery
        self._wait_for_turn(self._delivery)
        if self._delivery.needs_engine:
            conversation.run()
        else:
            self._delivery.start()

    def _wait_for_turn(self, delivery: Delivery) -> None:
        work = self._work
        all_per_python = all(self._pythons[file] for file in delivery.to_build)
        has_core = bool(delivery.to_build) and not (all_per_python and lanes.may_run_side_by_side(work))
        with work.phase("wait", "waiting for other jobs", quiet=True):
            self._scheduler.planned(work, has_core)
        work.run.channels(work.job.channels).release()  # every job is solved by now

    def _solve(self, conversation: Conversation, groups: Sequence[Group]) -> None:
        self.outputs = solve_outputs(self._work, groups, self.solver, self._journal.store, self._worker.finalize)
        self._pythons = lanes.python_of_each(groups)
        conversation.planned()

    def _plan(self, conversation: Conversation, groups: Sequence[Group]) -> Orders | None:
        work = self._work
        self._solve(conversation, groups)
        self._delivery = delivery = self._purpose.delivery(self._journal, self.solver, self.outputs)
        if self._purpose.may_divide:
            delivery.lanes = lanes.divide(work, self._pythons, self.outputs, self._scheduler.jobs)
        if not delivery.needs_engine or self._scheduler.is_far_behind(work):  # a worker holds over 100 MB as it waits
            return None
        self._wait_for_turn(delivery)
        delivery.start()
        order = self._scheduler.in_order(work, {file: output.python for file, output in self.outputs.items()})
        order += (one.file for _, group in groups for one in group if one.file not in self.outputs)
        orders = partial(self._orders, delivery, order, groups)
        for theirs in map(orders, work.lanes.values()):
            if theirs.build or theirs.refresh:
                with conversation.unwatched():
                    lanes.prepare(theirs.lane)
                self._beside.submit(self._run_lane, theirs)
        return orders(work)

    def _orders(self, delivery: Delivery, order: list[str], groups: Sequence[Group], lane: Work) -> Orders:
        build = [file for file in delivery.to_build if delivery.lanes[file] is lane]
        refresh = {file: kept for file, kept in delivery.to_refresh.items() if delivery.lanes[file] is lane}
        download = partial(self._download, build)
        return Orders(lane, delivery, self.outputs, groups, self._pythons, order, build, refresh, download)

    def _download(self, files: Sequence[str]) -> None:
        work, wanted = self._work, [self.outputs[file].environments for file in files]
        platforms = {"host": work.job.platform, "build": work.job.build_platform}
        platforms |= {"test": work.job.platform} if work.runs_tests else {}
        environments = [(one[kind], platform) for one in wanted for kind, platform in platforms.items()]
        with suppress(RuntimeError):  # the first lane has ended, so there is nothing left to download beside
            self._beside.submit(self.solver.download, environments)

    def _run_lane(self, orders: Orders) -> None:
        def answer(conversation: Conversation, _: Any) -> Orders:
            conversation.planned()
            needed = {other for file in orders.build for other in lanes.needs(self.outputs[file], self.outputs)}
            orders.delivery.wait_for(needed - {*orders.build, *orders.refresh})
            return orders

        try:
            self._conversation(orders.lane, self._purpose, answer).run()
            remove(orders.lane.root / "stage")
        except Exception as error:
            self._work.fail(error)
