"""One job's solves. Its own packages take part before they are built."""

import asyncio
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import RepoDataRecord

from feedwright.building.environments.lock_file import LockedSolves, exact_specs
from feedwright.building.report import Pinned
from feedwright.building.work import Work
from feedwright.errors import SolveError
from feedwright.system.cache import cache_dir
from feedwright.system.channels import LOCAL_CHANNEL, client, local_record
from feedwright.system.downloads import download
from feedwright.system.environments import install, unpacked
from feedwright.system.files import digest, write_files
from feedwright.system.local_packages import record_of
from feedwright.system.packages import Index, members, spec_name

Records = list[RepoDataRecord]
_RUN_EXPORTS = "info/run_exports.json"


class Solver:
    def __init__(self, work: Work, locked: LockedSolves | None) -> None:
        self._work, self._channels, self._locked = work, work.run.channels(work.job.channels), locked
        self._siblings: dict[str, RepoDataRecord] = {}
        self._by_url: dict[str, RepoDataRecord] = {}
        self._lock = threading.Lock()
        self._solved: dict[str, Records] = {}

    def expect(self, package: Path, index: Index) -> None:
        self._siblings[package.name] = record_of(package, index)

    def built(self, package: Path) -> None:
        self._siblings[package.name] = local_record(package)

    def is_sibling(self, record: RepoDataRecord) -> bool:
        return record.channel == LOCAL_CHANNEL

    def solve(self, specs: Sequence[str], platform: str, what: str, pip: bool = True) -> Records:
        key = digest(sorted(set(specs)), platform, pip)[:16]
        with self._lock:
            if key not in self._solved:
                self._solved[key] = self._solve(specs, platform, what, pip, key) if specs else []
                self._by_url |= {record.url: record for record in self._solved[key]}
                self._work.solves[key] = self.pinned(self._solved[key])
            return self.current(self._solved[key])

    def _solve(self, specs: Sequence[str], platform: str, what: str, pip: bool, key: str) -> Records:
        job, siblings = self._work.job.id, list(self._siblings.values())
        exact = (
            self._locked.specs(key, f"{job}: {what}") if self._locked else exact_specs(self._work.solves.get(key, []))
        )
        try:
            virtual = self._work.virtual_packages
            records = self._channels.solve(
                [*specs, *exact], platform, extra=siblings, virtual=virtual, pip=pip, strict=not exact
            )
        except SolveError as error:
            hint = (
                "the lock file or checkpoint names a package that the channel lacks, or that no longer fits"
                if exact
                else ""
            )
            raise SolveError(f"{job}: cannot solve {what}", details=error.details[:30], hint=hint) from None
        own = {record.name.normalized for record in siblings} & set(map(spec_name, specs))
        if what.startswith("the test") and (
            strangers := [r.file_name for r in records if r.name.normalized in own and not self.is_sibling(r)]
        ):
            hint = "a pattern for a sibling must match the build string of this job's package"
            raise SolveError(f"{job}: {what} would take {strangers[0]} from the channel", hint=hint)
        if self._locked:
            self._locked.confirm(key, self.pinned(records), f"{job}: {what}")
        return records

    def pinned(self, records: Records) -> list[Pinned]:
        foreign = sorted((record for record in records if not self.is_sibling(record)), key=lambda r: r.file_name)
        return [
            Pinned(r.name.normalized, str(r.version), str(r.build), (r.sha256 or r.md5 or b"").hex()) for r in foreign
        ]

    def current(self, records: Iterable[RepoDataRecord]) -> Records:
        """With each sibling as it is now, which for one that is built includes its checksum."""
        return [self._siblings[record.file_name] if self.is_sibling(record) else record for record in records]

    def by_url(self, urls: Iterable[str]) -> Records:
        return self.current(self._by_url[url] for url in urls)

    def metadata_folder(self, url: str) -> Path:
        """A folder with the package's info/run_exports.json, if it has one, without waiting for the whole download."""
        from rattler.package_streaming import PackageArchive

        async def read() -> bytes | None:
            return await (await PackageArchive.from_url(client(), url)).read_file(_RUN_EXPORTS)

        checksum = (self._by_url[url].sha256 or b"").hex()
        folder = cache_dir("run-exports") / digest(checksum or url)[:32]
        if not (folder / _RUN_EXPORTS).exists():
            try:
                content = asyncio.run(read())
            except Exception:  # a local file, a server without ranges, or a zip64 archive that py-rattler misreads
                info = members(download([url], checksum), ("info",))
                content = next((member.read_whole() for member in info if member.path == _RUN_EXPORTS), None)
            write_files({folder / _RUN_EXPORTS: content or b"{}"})
        return folder

    def download(self, environments: Iterable[tuple[Records, str]]) -> None:
        """Fills the package cache. py-rattler does that only as part of an install."""
        for records, platform in environments:
            foreign = [record for record in records if not self.is_sibling(record)]
            missing = [record for record in foreign if not unpacked(record).exists()]
            if missing and not self._work.run.children.stopped.is_set():
                python = [record for record in foreign if record.name.normalized == "python" and record not in missing]
                with TemporaryDirectory(dir=self._work.root) as scratch:
                    install([*missing, *python], Path(scratch), platform, link_scripts=False)
