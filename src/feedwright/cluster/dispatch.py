"""Keeps the workers busy until each job has a result, and moves a lost worker's job to another."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from feedwright.cluster.attempt import Attempt, Busy, Lost, Shared
from feedwright.cluster.messages import Failure, Order, Outcome
from feedwright.cluster.placement import Need, assign
from feedwright.errors import MachineError
from feedwright.events import Event

_MOST_ATTEMPTS = 3
"""The job itself may be what kills its workers."""
_WAIT_FOR_WORKER_SECONDS = 60
"""For a job whose last fitting worker has gone. Dask's nanny starts one again within seconds."""
_ASK_AGAIN_SECONDS = 2
_TICK_SECONDS = 0.5


@dataclass
class Ended:
    outcome: Outcome
    worker: str = ""
    start: float = 0.0
    """Seconds since the run began, as is `end`."""
    end: float = 0.0


class Dispatcher:
    def __init__(self, shared: Shared, orders: Mapping[Need, Order], began: float, keep_going: bool) -> None:
        self._shared, self._workers, self._orders = shared, shared.workers, orders
        self._began, self._keep_going = began, keep_going
        self._waiting = list(orders)
        self._running: dict[Attempt, tuple[Need, float]] = {}
        self._answers: SimpleQueue[tuple[Attempt, Outcome | BaseException]] = SimpleQueue()
        self._busy_until: dict[str, float] = {}
        self._last_fitted = dict.fromkeys(orders, self.elapsed)
        self._losses: dict[Need, list[str]] = {need: [] for need in orders}
        self.ended: dict[str, Ended] = {}

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def run(self, time_is_up: Callable[[float], bool]) -> bool:
        """False if the time ran out."""
        stopping, in_time = self._shared.stopping, True
        try:
            while self._running or (self._waiting and not stopping.is_set()):
                if time_is_up(self.elapsed) and not stopping.is_set():
                    in_time = False
                    stopping.set()
                self._look_around()
                if not stopping.is_set():
                    self._place()
                with suppress(Empty):
                    self._take(*self._answers.get(timeout=_TICK_SECONDS))
        finally:
            for attempt in self._running:
                attempt.abandon(tell_worker=True)
        return in_time

    def _look_around(self) -> None:
        self._workers.refresh()
        for attempt in [one for one in self._running if one.address not in self._workers.usable]:
            attempt.abandon(tell_worker=False)
            self._take(attempt, Lost("the worker left the cluster"))
        for need in self._orders:
            if any(map(need.fits, self._workers.usable.values())):
                self._last_fitted[need] = self.elapsed
            elif need in self._waiting and self.elapsed - self._last_fitted[need] > _WAIT_FOR_WORKER_SECONDS:
                self._waiting.remove(need)
                self._give_up(need, f"{need}, and no such worker is left", self._workers.listing())

    def _place(self) -> None:
        taken = {attempt.address for attempt in self._running}
        taken |= {name for name, until in self._busy_until.items() if until > self.elapsed}
        idle = {name: machine for name, machine in self._workers.usable.items() if name not in taken}
        for need, address in list(assign(self._waiting, idle)):
            self._waiting.remove(need)
            attempt = Attempt(self._shared, self._orders[need], address)
            self._running[attempt] = need, self.elapsed
            # A daemon, since a call to a worker that has vanished can block for long.
            threading.Thread(target=self._attempt, args=(attempt,), daemon=True).start()
        for need in self._waiting:
            self._shared.report(Event("progress", "waiting for a worker", need.job))

    def _attempt(self, attempt: Attempt) -> None:
        try:
            self._answers.put((attempt, attempt.run()))
        except BaseException as error:
            self._answers.put((attempt, error))

    def _take(self, attempt: Attempt, answer: Outcome | BaseException) -> None:
        if attempt not in self._running:
            return
        need, start = self._running.pop(attempt)
        if isinstance(answer, Outcome):
            self._end(need, Ended(answer, attempt.address, start, self.elapsed))
            return
        if not isinstance(answer, Busy | Lost):
            raise answer
        self._busy_until[attempt.address] = self.elapsed + _ASK_AGAIN_SECONDS
        if isinstance(answer, Lost):
            need.lost_on.append(attempt.address)
            self._losses[need].append(f"{attempt.address}: {answer}")
            self._shared.report(Event("warning", f"lost on {self._losses[need][-1]}", need.job))
        if len(need.lost_on) < _MOST_ATTEMPTS:
            self._waiting.insert(0, need)
        else:
            self._give_up(need, f"{need.job} was lost {_MOST_ATTEMPTS} times", [])

    def _give_up(self, need: Need, message: str, details: list[str]) -> None:
        error = MachineError(message, details=[*self._losses[need], *details])
        self._end(need, Ended(Outcome(failure=Failure.of(error)), end=self.elapsed))

    def _end(self, need: Need, ended: Ended) -> None:
        self.ended[need.job] = ended
        report, failure = ended.outcome.report, ended.outcome.failure
        self._shared.report(
            Event("done", "failed" if failure else report.jobs[0].status if report else "stopped", need.job)
        )
        if failure and not self._keep_going:
            self._shared.stopping.set()
