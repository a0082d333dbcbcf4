"""Times the writing and the restoring of a checkpoint: python benchmarks/checkpoint.py [ENTRIES] [MEGABYTES]

The compiler cache is filled with random entries, which is what compressed objects look like to an archive.
"""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.building import checkpoint
from feedwright.building.options import BuildOptions
from feedwright.building.run import opened
from feedwright.demo import write_demo
from feedwright.events import silent
from feedwright.world.cache import cache_dir
from feedwright.world.tools import COMPILER_CACHE


@contextmanager
def runner(project, cache, tools):
    cache.mkdir()
    (cache / "tools").symlink_to(tools)
    os.environ["FEEDWRIGHT_CACHE_DIR"] = str(cache)
    with opened(project, BuildOptions(globs=("*-cpu-generic",)), silent) as (engine, works):
        for work in works:
            engine.reuse(work)
        yield works


@contextmanager
def timed(what):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)")


def main(entries=10_000, megabytes=1000):
    tools = COMPILER_CACHE.ensure().parent
    with TemporaryDirectory() as scratch:
        project, file = write_demo(Path(scratch, "project")), Path(scratch, "checkpoint.zip")
        with runner(project, Path(scratch, "first"), tools) as works:
            since = checkpoint.cache_clock()
            for key in (os.urandom(20).hex() for _ in range(entries)):
                (cache_dir("objects", *key[:2]) / key[2:]).write_bytes(os.urandom(megabytes * 10**6 // entries))
            with timed(f"write {entries} entries, {megabytes} MB"):
                checkpoint.save(file, works, since)
        with runner(project, Path(scratch, "second"), tools) as works, timed("verify and restore"):
            checkpoint.restore(file, works)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
