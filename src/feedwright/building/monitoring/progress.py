"""Follows one script: the objects that are done, their total, and the time left."""

import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from feedwright.building.monitoring import logs
from feedwright.building.monitoring.compiles import Tally
from feedwright.building.monitoring.forecast import Course, History, share_compiled
from feedwright.building.monitoring.repeating import every_second
from feedwright.errors import InputError
from feedwright.events import Event, Reporter
from feedwright.system import stored
from feedwright.system.files import write_files

_LATEST_OBJECTS = 20
_saving = threading.Lock()


class _Times(stored.Stored):
    scripts: dict[str, History] = {}
    """By the script's title, and also by its output's name, which serves for a Python that is new."""


def _load(file: Path) -> _Times:
    try:
        return stored.load(file, _Times)
    except InputError:
        return _Times()


class Progress:
    """`statistics` is the log to which the compiler cache adds this script's compiles, and `log` gets its output."""

    def __init__(self, job: str, job_folder: Path, title: str, log: Path, statistics: Path) -> None:
        self._job, self._file, self._log = job, job_folder / "times.json", log
        self._title, self._names = title, dict.fromkeys([title, title.partition(" ")[0]])
        self._tally = Tally(statistics, statistics.stat().st_size if statistics.exists() else 0)
        self._log_start, self._began = log.stat().st_size, time.monotonic()
        known = _load(self._file).scripts
        self._history = next((known[name] for name in self._names if name in known), History())
        self._course = Course([], 0)
        self._samples = [(0, 0)]

    def look(self) -> Event:
        """Reads what is new, and returns how things stand."""
        tally, course = self._tally, self._course
        tally.update()
        course.seconds = round(time.monotonic() - self._began, 2)
        if tally.objects > course.objects:
            course.points.append((tally.objects, course.seconds))
            self._samples.append((tally.objects, tally.objects - tally.hits))
        done, waited = course.objects, course.seconds - (course.points[-1][1] if course.points else 0)
        left = self._history.left(done, waited, share_compiled(self._samples, _LATEST_OBJECTS))
        total, unit = (self._history.objects if done <= self._history.objects else 0), "object"
        if not total and (steps := logs.ninja_progress(self._log, self._log_start))[1]:
            (done, total), unit = steps, "step"
        return Event("progress", f"compiling {self._title}", self._job, done, total, unit, left or None)

    def remember(self) -> None:
        """Keeps the times of a script that has succeeded."""
        self.look()
        with _saving:
            times = _load(self._file)
            for name in self._names:
                times.scripts.setdefault(name, History()).add(self._course, self._samples[-1][1])
            write_files({self._file: msgspec.json.encode(times)})

    def shown(self, report: Reporter) -> AbstractContextManager[None]:
        return every_second(lambda: report(self.look()))
