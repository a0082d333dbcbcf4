"""Follows a running engine: ninja's progress, and the memory of all its processes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from feedwright.building.monitoring import logs
from feedwright.building.work import Work

_INTERVAL_SECONDS = 1.0


@contextmanager
def watching(work: Work, pid: int) -> Iterator[None]:
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_INTERVAL_SECONDS):
            with suppress(psutil.Error, OSError):
                engine = psutil.Process(pid)
                used = sum(process.memory_info().rss for process in (engine, *engine.children(recursive=True)))
                work.result.peak_memory = max(work.result.peak_memory, used)
                if work.compiling and (steps := logs.ninja_progress(work.log, work.compiling[1]))[1]:
                    work.say(work.compiling[0], *steps)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
