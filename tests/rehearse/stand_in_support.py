"""Runs a script among stand-ins, with real compilers and build tools but no recipe round it."""

import os
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import CMAKE

from feedwright.building.compilers import launchers
from feedwright.rehearsing.arrangement import Arrangement
from feedwright.rehearsing.events import read_commands, read_events
from feedwright.rehearsing.stand_ins.state import stand_ins_in
from feedwright.rehearsing.wanted import IncludeGraph
from feedwright.system.tools import Tool

COMPILER = Tool("test-gcc", ("gxx 14.*",))


@dataclass
class Ran:
    status: int
    log: str
    folder: Path
    script: Path

    @property
    def commands(self):
        return read_commands(self.script)

    @property
    def noted(self):
        """The files that met the real compiler, by what it did with them."""
        kinds = ("parsed", "preprocessed", "compiled")
        return {kind: sorted(Path(e[4]).name for e in read_events(self.script) if e[0] == kind) for kind in kinds}

    @property
    def kinds(self):
        return Counter(event[0] for event in read_events(self.script))

    def is_stand_in(self, name):
        assert (self.folder / name).is_file()
        return bool(stand_ins_in(str(self.folder / name)))


def private_drivers(tool, prefix):
    """Launchers replace the drivers, so those are copied. All else is a link into the shared tool."""
    shared = tool.ensure()
    (prefix / "bin").mkdir(parents=True)
    for path in (*shared.iterdir(), *(shared / "bin").iterdir()):
        target = prefix / path.relative_to(shared)
        if path.name.endswith(("gcc", "g++", "c++", "cc")) and path.parent.name == "bin":
            shutil.copy(path, target)
        elif not target.exists():
            target.symlink_to(path)
    return prefix


def among_stand_ins(job, text, *, tool=COMPILER, tools=(CMAKE,), patched=()):
    """The source is in `job`/work."""
    work, prefix = job / "work", job / "_build_env"
    if not prefix.exists():
        private_drivers(tool, prefix)
    (work / "conda_build.sh").write_text(text)
    arrangement = Arrangement(job)
    script = arrangement.new_script()
    IncludeGraph(work).write(script / "wanted", work, patched, [tool.prefix])
    path = os.pathsep.join([str(prefix / "bin"), *(str(one.ensure() / "bin") for one in tools), os.environ["PATH"]])
    variables = {"PATH": path, "CC": str(prefix / "bin/gcc"), "CXX": str(prefix / "bin/g++"), "CPU_COUNT": "2"}
    variables |= {"AR": "x86_64-conda-linux-gnu-ar", "SRC_DIR": str(work)} | arrangement.for_script(script, job, {})
    with launchers.in_place(prefix):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-e", work / "conda_build.sh"], cwd=work, env=variables, check=False, **pipes)
    return Ran(done.returncode, done.stdout, work, script)
