"""Puts a launcher in place of each compiler driver of a private build environment, for as long as a script runs.

`$CC` keeps its value and its place, so every build system comes through here, and none can record a trace of it.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from string import Template

from feedwright.building.environments import prefixes
from feedwright.errors import BuildError
from feedwright.system.files import sha256_of
from feedwright.system.packages import read_paths

SCRIPT_VARIABLE = "FEEDWRIGHT_COMPILE_SCRIPT"
"""It names a bash script, which each launcher sources with the driver as `$0` and the driver's arguments as `$@`.

The script reaches the real driver by calling `$0` with FEEDWRIGHT_REAL_COMPILER=1.
"""
_DRIVER = re.compile(r"(.*-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|nvcc|gfortran|flang)(-[0-9.]+)?")
# -p keeps BASH_ENV and an exported `set -x` out. The driver gets its own name, by which it finds its other programs.
_LAUNCHER = Template("""\
#!/bin/bash -p
# feedwright has put this in place of a compiler whose sha256 is $sha256.
if [[ -z "$${FEEDWRIGHT_REAL_COMPILER-}" && -r "$${FEEDWRIGHT_COMPILE_SCRIPT-}" ]]; then
  . "$${FEEDWRIGHT_COMPILE_SCRIPT}"
fi
real="$${0%/*}/"$name
[[ -e "$${real}" ]] || real="$$(dirname "$$(readlink -f "$$0")")/"$name
FEEDWRIGHT_REAL_COMPILER=1 exec -a "$$0" "$${real}" "$$@"
""")


def _drivers(prefix: Path) -> set[Path]:
    """A wrapper script, such as mpicc, is left alone: it calls one of these with all its flags."""
    named = (path.resolve() for path in prefix.glob("bin/[!.]*") if _DRIVER.fullmatch(path.name))
    inside = (path for path in named if path.is_file() and path.is_relative_to(prefix.resolve()))
    return {path for path in inside if _DRIVER.fullmatch(path.name) and not _is_script(path)}


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _hidden(driver: Path) -> Path:
    return driver.with_name(f".{driver.name}.real")


@contextmanager
def in_place(prefix: Path) -> Iterator[dict[str, str]]:
    """Yields the name of each driver, by the sha256 of its launcher. Windows has no launchers."""
    drivers = set() if sys.platform == "win32" else _drivers(prefix)
    launchers, untouched = {}, {}
    for driver in drivers:
        text = _LAUNCHER.substitute(sha256=sha256_of(driver), name=shlex.quote(_hidden(driver).name))
        before = driver.stat()
        driver.rename(_hidden(driver))
        driver.write_text(text)
        driver.chmod(0o755)
        launchers[sha256_of(driver)] = driver
        untouched[driver] = (before, _hidden(driver).stat().st_ctime_ns)
    try:
        yield {sha256: driver.name for sha256, driver in launchers.items()}
    finally:
        restored: dict[Path, os.stat_result] = {}
        for sha256, driver in launchers.items():
            before, changed = untouched[driver]
            # If the script has put something else here, that may call the launcher under another name.
            if driver.is_file() and _hidden(driver).exists() and sha256_of(driver) == sha256:
                if _hidden(driver).stat().st_ctime_ns == changed:
                    restored[driver] = before
                _hidden(driver).replace(driver)
        prefixes.note_moved_back(prefix, restored)


def refuse_copies(package: Path, launchers: Mapping[str, str]) -> None:
    """Raises if a script meant to package a compiler of its build environment, and so took the launcher."""
    for entry in read_paths(package):
        if entry.sha256 and entry.sha256 in launchers and entry.path_type != "softlink":
            raise BuildError(
                f"{entry.path} of {package.name} would be a copy of our launcher, not of {launchers[entry.sha256]}",
                hint="take the compiler from the host environment, or build with a stock engine",
            )
