"""Follows a running engine: ninja's progress, and the memory of all its processes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from feedwright.building.monitoring import logs
from feedwright.building.work import Work

_INTERVAL_SECONDS = 1.0


@contextmanager
def watching(work: Work, pid: int, doing: str = "") -> Iterator[None]:
    """`doing` is for an engine whose scripts cannot be told apart. ninja's steps are then reported under it."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_INTERVAL_SECONDS):
            with suppress(psutil.Error, OSError):
                engine = psutil.Process(pid)
                used = sum(process.memory_info().rss for process in (engine, *engine.children(recursive=True)))
                work.result.peak_memory = max(work.result.peak_memory, used)
                if doing and (steps := logs.ninja_progress(work.log, 0))[1]:
                    work.say(doing, *steps)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
