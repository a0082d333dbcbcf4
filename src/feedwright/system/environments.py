"""Making and activating conda environments."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import rattler
from filelock import FileLock
from rattler import RepoDataRecord
from rattler.exceptions import InstallerError

from feedwright.errors import BuildError, MachineError
from feedwright.events import Event, Reporter, silent
from feedwright.system import seals
from feedwright.system.cache import cache_dir
from feedwright.system.channels import client, without_credentials
from feedwright.system.files import remove
from feedwright.system.package_cache import drop_damaged, private_cache, unpacked
from feedwright.system.packages import Paths

_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|TERM|TMPDIR|TEMP|TMP|DISPLAY|CPU_COUNT|MAKEFLAGS|CI"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|(CUDA|NVIDIA)_VISIBLE_DEVICES|(OMP|MKL|OPENBLAS)_NUM_THREADS"
    r"|CONDA_BUILD_SYSROOT|SDKROOT|DEVELOPER_DIR|MACOSX_DEPLOYMENT_TARGET|QEMU_LD_PREFIX"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|USER(NAME|PROFILE)|HOME(DRIVE|PATH)|(LOCAL)?APPDATA|ALLUSERSPROFILE"
    r"|(COMMON)?PROGRAM(FILES|FILES\(X86\)|W6432|DATA)|PROCESSOR_\w+|NUMBER_OF_PROCESSORS"
)
_PROXIES = re.compile(r"(?i)(https?|no)_proxy")


class Installed(msgspec.Struct):
    name: str
    version: str = ""
    build: str = ""
    files: list[str] = []
    sha256: str = ""
    paths_data: Paths = msgspec.field(default_factory=lambda: Paths([]))

    @property
    def files_with_prefix(self) -> list[str]:
        return [one.path for one in self.paths_data.paths if one.prefix_placeholder or "entry_point" in one.path_type]


def installed_in(prefix: Path) -> list[Installed]:
    return [msgspec.json.decode(path.read_bytes(), type=Installed) for path in prefix.glob("conda-meta/*.json")]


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
    link_scripts: bool = True,
    reinstall: set[str] | None = None,
    subject: str = "",
    report: Reporter = silent,
) -> list[RepoDataRecord]:
    """Brings `prefix` to exactly these packages, and returns those whose files it has put there.

    Files are reflinked or copied, so no write reaches the cache.
    """
    present = {one.sha256 for one in installed_in(prefix) if one.name not in (reinstall or ())}
    absent = {record.name.normalized for record in records if (record.sha256 or b"?").hex() not in present}
    linked = [one for one in records if one.name.normalized in absent or ("python" in absent and one.noarch.python)]
    folders, cache = [unpacked(record) for record in linked], cache_dir("packages")
    if private := next(filter(None, map(private_cache, records)), None):
        # py-rattler takes one cache at a time, and asks it only for what the prefix lacks.
        shared = [record for record in records if not private_cache(record)]
        install(shared, prefix, platform, link_scripts=False, reinstall=reinstall)
        cache, reinstall = private, None
    # One install at a time, since a damaged package is removed. py-rattler would take a lock of its own anyway.
    with FileLock(cache_dir("packages") / ".installing"):
        drop_damaged(folders)
        installing = rattler.install(
            list(records),
            prefix,
            cache_dir=cache,
            reinstall_packages=reinstall,
            platform=rattler.Subdir(platform) if platform not in (None, "noarch") else None,
            execute_link_scripts=False,  # it would pass over one that fails
            show_progress=False,
            client=client(),
            reporter=_Progress(subject, report) if subject else None,  # type: ignore[abstract]
            config=rattler.Config.from_toml("allow-hard-links = false"),
        )
        try:
            asyncio.run(installing)
        except InstallerError as error:
            raise MachineError(
                f"cannot install packages into {prefix}",
                details=without_credentials(str(error)).splitlines(),
                hint="check the network and the free disk space",
            ) from None
        for folder in folders:
            if folder.exists() and not seals.is_intact(folder):
                seals.seal(folder)
    for record in rattler.PackageRecord.sort_topologically(list(records)) if link_scripts else ():
        if (record.sha256 or b"?").hex() not in present:
            _run_post_link(record, prefix)
    return linked


def post_link_script(name: str, prefix: Path) -> Path:
    return prefix / (f"Scripts/.{name}-post-link.bat" if sys.platform == "win32" else f"bin/.{name}-post-link.sh")


def _run_post_link(record: rattler.PackageRecord, prefix: Path) -> None:
    if not (script := post_link_script(record.name.normalized, prefix)).exists():
        return
    variables = on_path(prefix, inherited_variables()) | {
        "PREFIX": str(prefix),
        "PKG_NAME": record.name.normalized,
        "PKG_VERSION": str(record.version),
        "PKG_BUILDNUM": str(record.build_number),
    }
    in_bash = ["bash", "-c", f"{activation(prefix)}. {shlex.quote(str(script))}"]
    command = ["cmd.exe", "/d", "/c", str(script)] if sys.platform == "win32" else in_bash
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=script.parent, env=variables, check=False, **pipes)  # type: ignore[call-overload]
    remove(prefix / ".messages.txt")
    if done.returncode:
        said = done.stdout.decode(errors="replace").splitlines()[-8:]
        raise BuildError(f"{record.name.normalized} cannot be installed: its post-link script fails", details=said)


def inherited_variables() -> dict[str, str]:
    """Returns the caller's variables that a test or link script may see. It may print them, so none holds a secret."""
    return {
        name: value
        for name, value in os.environ.items()
        if _INHERITED.fullmatch(name) or (_PROXIES.fullmatch(name) and "@" not in value)
    }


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
