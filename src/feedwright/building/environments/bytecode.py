"""Gives a new environment bytecode that Python accepts.

Without it each run of pip compiles pip again, and the files that this leaves in the prefix would be packaged.
"""

import os
import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import partial
from pathlib import Path

from rattler import RepoDataRecord

from feedwright.system.cache import cache_dir
from feedwright.system.environments import Installed, installed_in
from feedwright.system.files import digest, remove, sha256_of
from feedwright.system.machine import native_platform
from feedwright.system.package_cache import unpacked
from feedwright.system.seals import made_once

_CACHED = re.compile(r"(.*/)__pycache__/([^./]+)\.[^./]+\.pyc")
_HEADER = struct.Struct("<4xIII")
"""After its magic number, bytecode has flags, and its source's time in whole seconds and size."""
_COMPILE = """
import importlib.util, os, py_compile, sys
for name in sys.stdin.read().splitlines():
    py_compile.compile(name, os.path.join(sys.argv[1], importlib.util.cache_from_source(name)), quiet=2)
"""


def provide(new: Sequence[RepoDataRecord], records: Sequence[RepoDataRecord], prefix: Path, platform: str) -> None:
    """`new` are those of the environment's `records` that were just installed."""
    python = next((record for record in records if record.name.normalized == "python"), None)
    if python is None or platform not in (native_platform(), "noarch"):
        return
    names = {record.name.normalized for record in new}
    for package in (one for one in installed_in(prefix) if one.name in names):
        _undo_rounding(package, prefix)
    minor = ".".join(str(python.version).split(".")[:2])
    usual = "Lib/site-packages" if sys.platform == "win32" else f"lib/python{minor}/site-packages"
    site = prefix / (python.python_site_packages_path or usual)
    for record in new:
        if record.noarch.python:  # conda compiles these as it installs, and py-rattler does not
            kept = cache_dir("bytecode") / digest(record.sha256, python.sha256)[:32]
            made_once(kept, partial(_compile, record, prefix, site))
            shutil.copytree(kept, site, copy_function=_copy_if_missing, dirs_exist_ok=True)


def _undo_rounding(package: Installed, prefix: Path) -> None:
    """An archive rounds a source's time, where its bytecode cuts it off. So Python would refuse about half of that."""
    rewritten = set(package.files_with_prefix)
    for cached in filter(None, map(_CACHED.fullmatch, package.files)):
        if (name := f"{cached[1]}{cached[2]}.py") not in rewritten:
            with suppress(OSError, struct.error), open(f"{prefix}/{cached[0]}", "rb") as bytecode:
                flags, time, size = _HEADER.unpack(bytecode.read(_HEADER.size))
                status = os.lstat(source := f"{prefix}/{name}")
                if (flags, time + 1, size) == (0, status.st_mtime, status.st_size):
                    os.utime(source, (time, time))


def put_back(installed: Sequence[Installed], changed: Set[str], prefix: Path) -> list[str]:
    """Copies back those `changed` files that are a package's own bytecode, and returns them.

    Python rewrites the bytecode of sources that hold the prefix, which is no reason to install it all again.
    """
    restored = []
    for package in installed:
        folder = cache_dir("packages") / f"{package.name}-{package.version}-{package.build}"
        for entry in (one for one in package.paths_data.paths if one.path in changed and one.path.endswith(".pyc")):
            original = folder / entry.path
            if not entry.prefix_placeholder and original.is_file() and sha256_of(original) == entry.sha256:
                remove(prefix / entry.path)
                (prefix / entry.path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(original, prefix / entry.path)
                restored.append(entry.path)
    return restored


def _copy_if_missing(source: str, target: str) -> None:
    if not os.path.exists(target):
        shutil.copyfile(source, target)


def _compile(record: RepoDataRecord, prefix: Path, site: Path, draft: Path) -> None:
    original = unpacked(record) / "site-packages"
    sources = "\n".join(str(path.relative_to(original)) for path in original.rglob("*.py"))
    draft.mkdir()
    python = prefix / ("python.exe" if sys.platform == "win32" else "bin/python")
    command = [str(python), "-IBWi", "-c", _COMPILE, str(draft)]
    subprocess.run(command, input=sources.encode(), cwd=site, check=False, capture_output=True)
