"""Times the writing and the restoring of a checkpoint: python benchmarks/checkpoint.py [ENTRIES] [MEGABYTES]

The compiler cache is filled with random entries, which is what compressed objects look like to an archive.
"""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import show

from feedwright.building.options import BuildOptions
from feedwright.building.reuse import checkpoint
from feedwright.building.run import opened
from feedwright.demo import write_demo
from feedwright.events import silent
from feedwright.system.cache import cache_dir
from feedwright.system.tools import COMPILER_CACHE


@contextmanager
def runner(project, cache, tools):
    cache.mkdir()
    (cache / "tools").symlink_to(tools)
    os.environ["FEEDWRIGHT_CACHE_DIR"] = str(cache)
    with opened(project, BuildOptions(globs=("*-cpu-generic",)), silent) as (engine, works):
        for work in works:
            engine.reuse(work)
        yield works


def main(entries=10_000, megabytes=1000):
    tools = COMPILER_CACHE.ensure().parent
    with TemporaryDirectory() as scratch:
        project, file = write_demo(Path(scratch, "project")), Path(scratch, "checkpoint.zip")
        with runner(project, Path(scratch, "first"), tools) as works:
            since = checkpoint.cache_clock()
            for key in (os.urandom(20).hex() for _ in range(entries)):
                (cache_dir("objects", *key[:2]) / key[2:]).write_bytes(os.urandom(megabytes * 10**6 // entries))
            show(f"write {entries} entries, {megabytes} MB", lambda: checkpoint.save(file, works, since), runs=1)
        with runner(project, Path(scratch, "second"), tools) as works:
            show("verify and restore", lambda: checkpoint.restore(file, works), runs=1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
