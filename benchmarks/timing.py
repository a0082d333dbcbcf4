"""How the benchmarks time a call or a process. Memory is the peak resident size, so this needs Linux."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from feedwright.system.cache import cache_dir

SHARED = ("tools", "packages", "bytecode", "index", "run-exports", "audit", "downloads", "sources")
"""The package caches, which every run finds warm."""
ONE_RUN_ABOVE_SECONDS = 5
# An installed package has its bytecode; a checkout gets it from the first run.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Ended(NamedTuple):
    megabytes: float


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """0 for a call in this process."""

    def __str__(self) -> str:
        return f"{self.wall:6.2f} s, {self.cpu:6.2f} s of CPU" + f", {self.megabytes:4.0f} MB" * bool(self.megabytes)


def process(*command: object, **options: Any) -> Ended:
    """Ends the benchmark if it fails. GNU time starts it, since a child inherits the memory figure of its parent."""
    with tempfile.NamedTemporaryFile("r") as peak:
        measured = ["time", "-o", peak.name, "-f", "%M", *map(str, command)]
        done = subprocess.run(measured, capture_output=True, text=True, check=False, **options)
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Ended(int(peak.read()) / 1024)


def feedwright(*arguments: object, **options: Any) -> Ended:
    return process(sys.executable, "-m", "feedwright", *arguments, **options)


def with_private_cache(cache: Path) -> dict[str, str]:
    """Makes a cache that shares only what is downloaded, and returns the variables with which feedwright uses it."""
    (cache / "runs").mkdir(parents=True)
    (cache / "runs/trimmed").touch()  # it trims its cache once an hour, and this one is not its own
    for name in SHARED:
        (cache / name).symlink_to(cache_dir(name))
    return {**os.environ, "FEEDWRIGHT_CACHE_DIR": str(cache)}


def timed(action: Callable[[], object], before: Callable[[], object] = lambda: None, runs: int = 3) -> Timing:
    """Medians. `before` is not timed, and a slow action runs once."""
    samples: list[Timing] = []
    while len(samples) < runs and not (samples and samples[0].wall > ONE_RUN_ABOVE_SECONDS):
        before()
        cpu, start = sum(os.times()[:4]), time.perf_counter()
        result = action()
        wall, megabytes = time.perf_counter() - start, result.megabytes if isinstance(result, Ended) else 0
        samples.append(Timing(wall, sum(os.times()[:4]) - cpu, megabytes))
    return Timing(*map(statistics.median, zip(*samples, strict=True)))


def show(label: str, action: Callable[[], object], before: Callable[[], object] = lambda: None, runs: int = 3) -> None:
    print(f"{label:<52}{timed(action, before, runs)}", flush=True)
