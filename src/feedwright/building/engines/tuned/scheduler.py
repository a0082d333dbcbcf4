"""Which of a run's jobs may do what, and when."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby

from feedwright.building.work import Work
from feedwright.system import machine
from feedwright.system.processes import Cancelled

_JOBS_UNDER_WAY = 3
"""Each has environments and a source tree on disk."""


class Scheduler:
    """No job compiles until all are solved. Cores compile one by one, in order, so that each gains from the last."""

    def __init__(self, works: Sequence[Work], stopped: threading.Event) -> None:
        self._works, self._stopped, self._changed = list(works), stopped, threading.Condition()
        self._unplanned, self._unfinished, self._cores = set(works), list(works), list(works)
        self._scripts: dict[Work, str] = {}
        self._memory = machine.free_memory()
        self.planning = threading.Semaphore(machine.cores())

    def _wait(self, ready: Callable[[], bool]) -> None:
        while not self._changed.wait_for(ready, timeout=0.1):
            if self._stopped.is_set():
                raise Cancelled

    @property
    def jobs(self) -> int:
        return len(self._works)

    def is_far_behind(self, work: Work) -> bool:
        with self._changed:
            return self._unfinished.index(work) >= _JOBS_UNDER_WAY

    def planned(self, work: Work, has_core: bool) -> None:
        with self._changed:
            self._unplanned.discard(work)
            self._cores = [other for other in self._cores if has_core or other is not work]
            self._changed.notify_all()
            self._wait(lambda: not self._unplanned and not self.is_far_behind(work))
            # The first core has the machine to itself until it starts, and the others get ready beside it.
            self._wait(lambda: work not in self._cores[1:] or bool(self._scripts))

    def in_order(self, work: Work, pythons: Mapping[str, str]) -> list[str]:
        """The outputs, given with their Pythons. Every other job takes its later Pythons from the far end.

        So two jobs compile different bindings at once, and then each finds the other's in the cache.
        """
        labels = list(dict.fromkeys(filter(None, pythons.values())))
        if self._works.index(work) % 2 == 0 or len(labels) < 3:
            return list(pythons)
        rank = ["", labels[0], *labels[:0:-1]].index
        runs = groupby(pythons, key=lambda file: bool(pythons[file]))
        return [file for _, run in runs for file in sorted(run, key=lambda file: rank(pythons[file]))]

    @contextmanager
    def script(self, work: Work, output: str) -> Iterator[None]:
        """A job's core is its first script. Others may run beside a core, as far as the memory allows.

        Two jobs never compile the same `output` at once, since the second finds the first one's objects in the cache.
        """

        def ready() -> bool:
            needed = sum(one.cpu_count * one.memory_per_compiler for one in (*self._scripts, work))
            free = not self._scripts or (needed <= self._memory and output not in self._scripts.values())
            return free and work.main not in self._cores[1:]

        with self._changed:
            self._wait(ready)
            self._scripts[work] = output
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                del self._scripts[work]
                self._cores = [other for other in self._cores if other is not work.main]
                self._changed.notify_all()

    def leave(self, work: Work) -> None:
        with self._changed:
            self._unplanned.discard(work)
            self._unfinished.remove(work)
            self._cores = [other for other in self._cores if other is not work]
            self._changed.notify_all()
