"""Lays out the folder that the stand-ins work in, and gives each script the variables that lead there."""

import itertools
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.system.files import remove

_CODE = Path(__file__).with_name("stand_ins")
_START = (
    "import sys; sys.path.insert(0, sys.argv.pop(1));"
    "from feedwright.rehearsing.stand_ins.helper import main; sys.exit(main())"
)


class Arrangement:
    """Stand-ins are written only below the folder of a script's lane, and in a temporary folder of their own."""

    def __init__(self, job_folder: Path) -> None:
        self.folder, self._numbers = job_folder.resolve() / "stand-ins", itertools.count(1)
        # pip and scikit-build-core build there. Within the job's folder, its path would be too long for a socket.
        self._temporary = TemporaryDirectory(prefix="rehearsal-", ignore_cleanup_errors=True)
        remove(self.folder)
        for name in ("objects", "links", "claimed"):
            (self.folder / name).mkdir(parents=True)
        for name in ("compile.sh", "steps.sh"):  # an upgrade of feedwright must not reach a script that is running
            shutil.copyfile(_CODE / name, self.folder / name)
        command = shlex.join([sys.executable, "-I", "-S", "-c", _START, str(_CODE.parents[2])])
        (self.folder / "helper").write_text(f'#!/bin/bash -p\nexec {command} "$@"\n', encoding="utf-8")
        (self.folder / "helper").chmod(0o755)

    def remove(self) -> None:
        self._temporary.cleanup()
        remove(self.folder)

    def new_script(self) -> Path:
        """Returns the folder for one run of a script, or of a package's tests."""
        script = self.folder / f"script-{next(self._numbers)}"
        for name in ("commands", "wanted"):
            (script / name).mkdir(parents=True)
        for name in ("began", "events", "touched"):
            (script / name).touch()
        return script

    def for_tests(self, script: Path) -> dict[str, str]:
        return self._for_steps(script) | {"FEEDWRIGHT_REHEARSAL_TESTS": "1"}

    def for_script(self, script: Path, lane: Path, of_a_build: Mapping[str, str]) -> dict[str, str]:
        """`of_a_build` leads to the compiler cache, which the real compiles of a rehearsal go on using."""
        return {
            **of_a_build,
            **self._for_steps(script),
            "FEEDWRIGHT_COMPILE_SCRIPT": str(self.folder / "compile.sh"),
            "FEEDWRIGHT_REHEARSAL": str(self.folder),
            "FEEDWRIGHT_REHEARSAL_LANE": str(lane.resolve()),
            "FEEDWRIGHT_REHEARSAL_CACHE": of_a_build.get("FEEDWRIGHT_COMPILE_SCRIPT", ""),
            "FEEDWRIGHT_REHEARSAL_HELPER": str(self.folder / "helper"),
            "CCACHE_DISABLE": "1",  # a ccache of the recipe's own
            **dict.fromkeys(("TMPDIR", "FEEDWRIGHT_REHEARSAL_TMP"), os.path.realpath(self._temporary.name)),
        }

    def _for_steps(self, script: Path) -> dict[str, str]:
        return {"BASH_ENV": str(self.folder / "steps.sh"), "FEEDWRIGHT_REHEARSAL_SCRIPT": str(script)}
