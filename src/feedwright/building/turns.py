"""Which of a run's jobs may do what, and when."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from feedwright.building.work import Work
from feedwright.world import machine
from feedwright.world.processes import Cancelled

_JOBS_UNDER_WAY = 3
"""Each has environments and a source tree on disk."""


class Turns:
    """No job compiles until all are solved. Cores compile one by one, in order, so that each gains from the last."""

    def __init__(self, works: Sequence[Work], stopped: threading.Event) -> None:
        self._stopped, self._changed = stopped, threading.Condition()
        self._unplanned, self._unfinished, self._cores = set(works), list(works), list(works)
        self._scripts: list[Work] = []
        self._memory = machine.free_memory()
        self.planning = threading.Semaphore(machine.cores())

    def _wait(self, ready: Callable[[], bool]) -> None:
        while not self._changed.wait_for(ready, timeout=0.1):
            if self._stopped.is_set():
                raise Cancelled

    def planned(self, work: Work, compiles: bool) -> None:
        with self._changed:
            self._unplanned.discard(work)
            self._cores = [other for other in self._cores if compiles or other is not work]
            self._changed.notify_all()
            self._wait(lambda: not self._unplanned and self._unfinished.index(work) < _JOBS_UNDER_WAY)

    @contextmanager
    def script(self, work: Work) -> Iterator[None]:
        """A job's first script is its core. Others may run beside a core, as far as the memory allows."""

        def ready() -> bool:
            needed = sum(one.cpu_count * one.memory_per_compiler for one in (*self._scripts, work))
            return work not in self._cores[1:] and (not self._scripts or needed <= self._memory)

        with self._changed:
            self._wait(ready)
            self._scripts.append(work)
        try:
            yield
        finally:
            with self._changed:
                self._scripts.remove(work)
                self._cores = [other for other in self._cores if other is not work]
                self._changed.notify_all()

    def leave(self, work: Work) -> None:
        with self._changed:
            self._unplanned.discard(work)
            self._unfinished.remove(work)
            self._cores = [other for other in self._cores if other is not work]
            self._changed.notify_all()
