"""Pinned programs from conda-forge, installed into the cache on first use."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from feedwright.errors import MachineError, SolveError
from feedwright.events import Event, Reporter, silent
from feedwright.system import seals
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, remove

_CHECKED: set[Path] = set()
"""A process checks each tool's seal once."""


@dataclass(frozen=True)
class Tool:
    name: str
    specs: tuple[str, ...]

    @property
    def prefix(self) -> Path:
        return cache_dir("tools") / f"{self.name}-{digest(self.name, self.specs)[:8]}"

    @property
    def installed(self) -> bool:
        return seals.seal_file(self.prefix).exists()

    def ensure(self, report: Reporter = silent) -> Path:
        """Returns its environment, installed anew if damaged. Programs hold their path, so it is made in place."""
        prefix = self.prefix
        if not (prefix in _CHECKED and self.installed) and not seals.is_intact(prefix):
            from filelock import FileLock

            with FileLock(prefix.with_name(f"{prefix.name}.lock")):
                if not seals.is_intact(prefix):
                    self._install(report)
        _CHECKED.add(prefix)
        return prefix

    def program(self, name: str, report: Reporter = silent) -> Path:
        prefix = self.ensure(report)
        folders = ("", "bin", "Scripts", "Library/bin", "Library/usr/bin")
        found = shutil.which(name, path=os.pathsep.join(str(prefix / folder) for folder in folders))
        if not found:
            raise MachineError(f"{name} is missing from {prefix}", hint="run `feedwright clean --all`")
        return Path(found)

    def _install(self, report: Reporter) -> None:
        from feedwright.system.channels import Channels
        from feedwright.system.environments import install

        report(Event("progress", "solving, on first use only", self.name))
        try:
            records = Channels().solve(self.specs)
            remove(seals.seal_file(self.prefix))
            remove(self.prefix)
            install(records, self.prefix, subject=self.name, report=report)
        except (MachineError, SolveError) as error:
            raise MachineError(
                f"cannot install {self.name}: {error.message}", details=error.details, hint=error.hint
            ) from None
        seals.seal(self.prefix, unsealed=(".pyc",))  # Python rewrites those
        report(Event("done", "installed", self.name))


_PATCH = "m2-patch" if sys.platform == "win32" else "patch"

CONDA_BUILD = Tool("conda-build", ("python 3.12.*", "conda-build ==26.3.0", "conda ==26.1.1", "py-lief 0.17.*", _PATCH))
COMPILER_CACHE = Tool("sccache", ("sccache",)) if sys.platform == "win32" else Tool("ccache", ("ccache 4.14.*",))
GIT_AND_PATCH = Tool("git", ("git >=2.45", _PATCH))
SHELLCHECK = Tool("shellcheck", ("shellcheck >=0.10",))
PATCHELF = Tool("patchelf", ("patchelf",))


def tools_for(format: str) -> list[Tool]:
    """Returns what the tuned engine needs for a recipe's format. py-rattler-build comes with feedwright."""
    if format == "v0":
        return [CONDA_BUILD, COMPILER_CACHE]
    return [PATCHELF, COMPILER_CACHE] if sys.platform == "linux" else [COMPILER_CACHE]
