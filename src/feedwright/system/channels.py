"""Solving against conda channels, whose index is loaded once."""

import asyncio
import ctypes
import re
import threading
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from platform import libc_ver
from typing import Literal

import rattler
from rattler import GenericVirtualPackage, RepoDataRecord, Subdir
from rattler.exceptions import GatewayError, InvalidMatchSpecError, SolverError

from feedwright.errors import InputError, MachineError, SolveError
from feedwright.system import mirrors
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest
from feedwright.system.machine import INDEX_LIFETIME_SECONDS, native_platform

LOCAL_CHANNEL = "file:///local/"
"""Stands for the channel of a package file that is in none."""
Priority = Literal["strict", "flexible", "disabled"]
_Source = Literal["cache-or-fetch", "force-cache-only"]


@cache
def client() -> rattler.Client:
    return rattler.Client.from_config(mirrors.network_config())


@cache
def _detected() -> dict[str, GenericVirtualPackage]:
    found = (package.into_generic() for package in rattler.VirtualPackage.detect())
    return {package.name.normalized: package for package in found}


def virtual_packages(platform: str, versions: Mapping[str, str]) -> list[GenericVirtualPackage]:
    """This machine's, or recent ones for another platform, with `versions` (such as `__cuda`) laid on top."""
    assumed = {
        "linux": {"__unix": "0", "__linux": "5.15", "__glibc": "2.34"},
        "osx": {"__unix": "0", "__osx": "15.5"},
        "win": {"__win": "10"},
    }
    native = platform in (native_platform(), "noarch")
    stated = {**({} if native else assumed.get(platform.split("-")[0], {})), **versions}
    made = {
        name: GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in stated.items()
    }
    return list({**(_detected() if native else {}), **made}.values())


class Channels:
    """These are channels in the order of their priority. One instance serves any number of threads."""

    def __init__(self, names: Sequence[str] = ("conda-forge",)) -> None:
        self.names = tuple(names)
        self._channels = [mirrors.locate(name) for name in names]
        self._gateways: dict[_Source, rattler.Gateway] = {}
        self._lock = threading.Lock()
        self._fetched = False

    @property
    def urls(self) -> list[str]:
        return [channel.base_url for channel in self._channels]

    def solve(
        self,
        specs: Sequence[str],
        platform: str | None = None,
        *,
        extra: Sequence[RepoDataRecord] = (),
        virtual: Mapping[str, str] | None = None,
        strategy: Literal["highest", "lowest", "lowest-direct"] = "highest",
        pip: bool = False,
        priority: Priority = "strict",
        constraints: Sequence[str] = (),
    ) -> list[RepoDataRecord]:
        """`extra` are packages outside the channels, such as ones just built. Where they match, they come first.

        With `pip`, Python brings pip along, as it does for conda. `priority` is conda's `channel_priority`.
        """
        subdir = native_platform() if platform in (None, "noarch") else str(platform)
        wanted = [parse_spec(spec) for spec in specs]
        sources = [*([_Listed(extra)] if extra else []), *self._channels]

        def attempt(source: _Source) -> list[RepoDataRecord]:
            solving = rattler.solve(
                sources,  # type: ignore[arg-type]
                wanted,
                gateway=self._gateway(source),
                platforms=[Subdir(subdir), Subdir("noarch")],
                virtual_packages=virtual_packages(subdir, virtual or {}),
                strategy=strategy,
                add_pip_as_python_dependency=pip,
                channel_priority=rattler.ChannelPriority[priority.title()],
                constraints=constraints,
            )
            return asyncio.run(solving)

        stamp = cache_dir("index") / f"{digest(self.urls, subdir)[:16]}.fetched"
        fresh = stamp.exists() and time.time() - stamp.stat().st_mtime < INDEX_LIFETIME_SECONDS
        order: tuple[_Source, ...] = ("cache-or-fetch", "force-cache-only")
        failures: dict[_Source, Exception] = {}
        # Once this instance has fetched the index, the other gateway would only load it a second time.
        for source in reversed(order) if fresh and not self._fetched else order:
            try:
                records = attempt(source)
            except (GatewayError, SolverError) as error:
                failures[source] = error
                if source == "cache-or-fetch" and isinstance(error, SolverError):
                    break
            else:
                if source == "cache-or-fetch" and not fresh:
                    self._fetched = True
                    stamp.touch()
                return records
        failure = failures["cache-or-fetch"]
        if isinstance(failure, SolverError):
            raise SolveError(f"no set of {subdir} packages meets the requirements", details=str(failure).splitlines())
        raise MachineError(
            f"cannot reach the channel {', '.join(map(without_credentials, self.names))}",
            details=[without_credentials(str(failure).splitlines()[0])],
            hint="connect to the network, or name a mirror as channel_alias in ~/.condarc",
        )

    def builds_of(self, name: str, subdir: str) -> list[RepoDataRecord]:
        """Returns every build of a package, in any of the channels."""
        asking = self._gateway("cache-or-fetch").query(self._channels, [Subdir(subdir)], [name], recursive=False)
        try:
            return [record for records in asyncio.run(asking) for record in records]
        except GatewayError as error:
            raise MachineError(without_credentials(str(error).splitlines()[0])) from None

    def release(self) -> None:
        """Frees the index's memory. A later solve loads it again."""
        with self._lock:
            self._gateways.clear()
            self._fetched = False
        if libc_ver()[0] == "glibc":  # it would keep what each of py-rattler's threads has freed
            ctypes.CDLL(None).malloc_trim(0)

    def _gateway(self, source: _Source) -> rattler.Gateway:
        with self._lock:
            if source not in self._gateways:
                config = rattler.SourceConfig(cache_action=source)
                self._gateways[source] = rattler.Gateway(cache_dir("index"), config, client=client())
            return self._gateways[source]


class _Listed:
    """Records as a channel of their own."""

    def __init__(self, records: Sequence[RepoDataRecord]) -> None:
        self._records = records

    async def fetch_package_records(self, platform: Subdir, name: rattler.PackageName) -> list[RepoDataRecord]:
        return [record for record in self._records if record.subdir == str(platform) and record.name == name]

    def package_names(self, platform: Subdir) -> list[str]:
        return [record.name.normalized for record in self._records if record.subdir == str(platform)]


def parse_spec(spec: str) -> rattler.MatchSpec:
    try:
        return rattler.MatchSpec(spec)
    except InvalidMatchSpecError as error:
        raise InputError(f"{spec!r} is not a valid requirement: {error}") from None


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s@]+@|(?<=/)t/[\w-]+/", "", text)


def local_record(package: Path) -> RepoDataRecord:
    """The record of a package file, for `extra`."""
    return as_local(asyncio.run(RepoDataRecord.from_package_archive(package)), package)


def as_local(record: rattler.PackageRecord, package: Path) -> RepoDataRecord:
    return RepoDataRecord(record, package.name, package.absolute().as_uri(), LOCAL_CHANNEL)
