"""Other machines on this one, and a project whose build can be held at known points."""

import hashlib
import os
import time
from pathlib import Path
from zipfile import ZipFile

from building import FILES, edit, tiny

from feedwright.system.cache import cache_dir

DOWNLOADED = ("tools", "index", "packages", "run-exports", "bytecode", "audit")


def own_cache(folder):
    """The variables of a machine that has compiled nothing. To save time, it has downloaded what this one has."""
    folder.mkdir(parents=True)
    for part in DOWNLOADED:
        (folder / part).symlink_to(cache_dir(part).resolve())
    return {**os.environ, "FEEDWRIGHT_CACHE_DIR": str(folder)}


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Gate:
    """While it is closed, the first script to reach it writes down its process id and sleeps."""

    def __init__(self, file):
        self._closed, self._reached = file, Path(f"{file}.reached")
        self.script = (
            f"if rm {file} 2> /dev/null; then echo $$ > {file}.pid; mv {file}.pid {self._reached}; sleep 600; fi\n"
        )

    def close(self):
        self._reached.unlink(missing_ok=True)
        self._closed.touch()

    def reached(self):
        return self._reached.exists() and int(self._reached.read_text())


def gated(root, gates):
    """The tiny project, with one gate after three of its four objects, and one after its first package."""
    mid_compile, mid_job = Gate(gates / "mid-compile"), Gate(gates / "mid-job")
    configure, finish = FILES["recipe/build.sh"].splitlines(keepends=True)
    scripts = {
        "recipe/build.sh": f"{configure}cmake --build build --target core\n{mid_compile.script}{finish}",
        "recipe/install_python.sh": mid_job.script + FILES["recipe/install_python.sh"],
    }
    # With a header from the host prefix, the object's key holds the way there.
    edit(tiny(root, scripts) / "source/one.c", "int one", "#include <zlib.h>\nint one")
    return mid_compile, mid_job


def resealed(original, file, members):
    """A whole checkpoint, with these members changed."""
    with ZipFile(original) as old, ZipFile(file, "w") as new:
        for name, content in ({name: old.read(name) for name in old.namelist()} | members).items():
            new.writestr(name, content)
        new.comment = old.comment
    content = file.read_bytes()[:-64]
    file.write_bytes(content + hashlib.sha256(content).hexdigest().encode())
    return file
