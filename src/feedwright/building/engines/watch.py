"""Follows a running engine: ninja's progress, and the memory of all its processes."""

from contextlib import AbstractContextManager, suppress

import psutil

from feedwright.building.monitoring import logs
from feedwright.building.monitoring.repeating import every_second
from feedwright.building.work import Work


def watching(work: Work, pid: int, doing: str = "") -> AbstractContextManager[None]:
    """`doing` is for an engine whose scripts cannot be told apart. ninja's steps are then reported under it."""

    def look() -> None:
        with suppress(psutil.Error):
            engine = psutil.Process(pid)
            used = sum(process.memory_info().rss for process in (engine, *engine.children(recursive=True)))
            work.result.peak_memory = max(work.result.peak_memory, used)
            if doing and (steps := logs.ninja_progress(work.log, 0))[1]:
                work.say(doing, *steps)

    return every_second(look)
