"""Making and activating conda environments."""

import asyncio
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import rattler
from rattler import RepoDataRecord
from rattler.exceptions import InstallerError

from feedwright.errors import MachineError
from feedwright.events import Event, Reporter, silent
from feedwright.system.cache import cache_dir
from feedwright.system.channels import client, without_credentials


class _Progress(rattler.InstallerReporter):
    def __init__(self, subject: str, report: Reporter) -> None:
        self._subject, self._report, self._done, self._total = subject, report, 0, 0

    def on_transaction_start(self, total_operations: int) -> None:
        self._total = total_operations

    def on_transaction_operation_complete(self, operation: int) -> None:
        self._done += 1
        self._report(Event("progress", "installing", self._subject, self._done, self._total))


def install(
    records: Sequence[RepoDataRecord],
    prefix: Path,
    platform: str | None = None,
    *,
    copy: bool = False,
    link_scripts: bool = True,
    reinstall: set[str] | None = None,
    subject: str = "",
    report: Reporter = silent,
) -> None:
    """Brings `prefix` to exactly these packages. Without `copy`, its files are hard links into the package cache."""
    installing = rattler.install(
        list(records),
        prefix,
        cache_dir=cache_dir("packages"),
        reinstall_packages=reinstall,
        platform=rattler.Subdir(platform) if platform not in (None, "noarch") else None,
        execute_link_scripts=link_scripts,
        show_progress=False,
        client=client(),
        reporter=_Progress(subject, report) if subject else None,  # type: ignore[abstract]
        config=rattler.Config.from_toml("allow-hard-links = false") if copy else None,
    )
    try:
        asyncio.run(installing)
    except InstallerError as error:
        raise MachineError(
            f"cannot install packages into {prefix}",
            details=without_credentials(str(error)).splitlines(),
            hint="check the network and the free disk space",
        ) from None


def unpacked(record: RepoDataRecord) -> Path:
    """Its folder in the package cache."""
    return cache_dir("packages") / f"{record.name.normalized}-{record.version}-{record.build}"


def bin_dirs(prefix: Path) -> list[Path]:
    if sys.platform == "win32":
        return [prefix, prefix / "Library/usr/bin", prefix / "Library/bin", prefix / "Scripts", prefix / "bin"]
    return [prefix / "bin"]


def on_path(prefix: Path, env: Mapping[str, str] = os.environ) -> dict[str, str]:
    """`env` with the environment's programs first on PATH. Enough for tools that need no activation."""
    return {**env, "PATH": os.pathsep.join([*map(str, bin_dirs(prefix)), env.get("PATH", os.defpath)])}


def activation(*prefixes: Path) -> str:
    """Bash that activates each environment on top of the one before, as `conda activate --stack` does."""
    lines = []
    for level, prefix in enumerate(prefixes, 1):
        exported = {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": str(prefix), "CONDA_SHLVL": str(level)}
        if level > 1:
            exported[f"CONDA_PREFIX_{level - 1}"] = str(prefixes[level - 2])
        for file in sorted(prefix.glob("etc/conda/env_vars.d/*.json")):
            exported |= msgspec.json.decode(file.read_bytes(), type=dict[str, str])
        lines.append(f'export PATH={shlex.quote(str(prefix / "bin"))}:"$PATH"')
        lines += [f"export {shlex.quote(name)}={shlex.quote(value)}" for name, value in exported.items()]
        lines += [f". {shlex.quote(str(script))}" for script in sorted(prefix.glob("etc/conda/activate.d/*.sh"))]
    return "".join(f"{line}\n" for line in lines)
