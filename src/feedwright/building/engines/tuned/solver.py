"""One job's solves. Its own packages take part before they are built."""

import asyncio
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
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
from feedwright.system.environments import install
from feedwright.system.files import digest, write_files
from feedwright.system.local_packages import record_of
from feedwright.system.package_cache import unpacked
from feedwright.system.packages import Index, members
from feedwright.system.seals import made_once

Records = list[RepoDataRecord]
_RUN_EXPORTS = "info/run_exports.json"


class Solver:
    def __init__(self, work: Work, locked: LockedSolves | None) -> None:
        self._work, self._channels, self._locked = work, work.run.channels(work.job.channels), locked
        self._siblings: dict[str, RepoDataRecord] = {}
        self._by_url: dict[str, RepoDataRecord] = {}
        self._lock = threading.Lock()
        self._asked: set[str] = set()
        self._solved: dict[str, list[Records]] = {}
        """The answers to each request. There is a further one if a new sibling displaces a package of the channel."""

    def expect(self, package: Path, index: Index) -> None:
        self._siblings[package.name] = record_of(package, index)

    def built(self, package: Path) -> None:
        self._siblings[package.name] = local_record(package)

    def is_sibling(self, record: RepoDataRecord) -> bool:
        return record.channel == LOCAL_CHANNEL

    def strangers(self, records: Records) -> Records:
        """Returns those that come from a channel although this job makes a package of that name."""
        own = {record.name.normalized for record in self._siblings.values()}
        return [record for record in records if record.name.normalized in own and not self.is_sibling(record)]

    def solve(self, specs: Sequence[str], platform: str, what: str, pip: bool = True, *, now: bool = False) -> Records:
        """With `now`, the environment is about to be made, so an answer whose siblings are built comes first."""
        request = key = digest(sorted(set(specs)), platform, pip)[:16]
        with self._lock:
            answers = self._solved.setdefault(request, [])
            displaced = self.strangers(answers[0]) if answers and not now else []
            if displaced:
                key = digest(request, sorted(record.name.normalized for record in displaced))[:16]
            if not answers or (displaced and key not in self._asked):
                answers.append(self._solve(specs, platform, what, pip, key) if specs else [])
                self._asked.add(key)
                self._by_url |= {record.url: record for record in answers[-1]}
                self._work.solves[key] = self.pinned(answers[-1])
            current = [self.current(answer) for answer in answers]
        ready = [one for one in current if all(record.sha256 for record in one if self.is_sibling(record))]
        return ready[-1] if now and ready else current[-1]

    def _solve(self, specs: Sequence[str], platform: str, what: str, pip: bool, key: str) -> Records:
        work, siblings, label = self._work, list(self._siblings.values()), f"{self._work.job.id}: {what}"
        exact = self._locked.specs(key, label) if self._locked else exact_specs(work.solves.get(key, []))
        attempt = partial(
            self._channels.solve,
            [*specs, *exact],
            platform,
            extra=siblings,
            virtual=work.virtual_packages,
            pip=pip,
            priority="flexible" if exact else work.run.forge.channel_priority,  # a locked package may be in any channel
        )
        try:
            records = attempt()
        except SolveError as error:
            hint = "the lock file or checkpoint names a package that the channel lacks, or that no longer fits"
            raise SolveError(
                f"{work.job.id}: cannot solve {what}", details=error.details[:30], hint=hint if exact else ""
            ) from None
        # A channel's priority only steers the solver, so each sibling that it passed over is asked for outright.
        insisted: list[str] = []
        for sibling in siblings:
            if any(stranger.name == sibling.name for stranger in self.strangers(records)):
                constraint = f'{sibling.name.normalized}[url="{sibling.url}"]'
                with suppress(SolveError):
                    records = attempt(constraints=[*insisted, constraint])
                    insisted.append(constraint)
        if self._locked:
            self._locked.confirm(key, self.pinned(records), label)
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

        def keep(draft: Path) -> None:
            try:
                content = asyncio.run(read())
            except Exception:  # a local file, a server without ranges, or a zip64 archive that py-rattler misreads
                info = members(download([url], checksum), ("info",))
                content = next((member.read_whole() for member in info if member.path == _RUN_EXPORTS), None)
            write_files({draft / _RUN_EXPORTS: content or b"{}"})

        checksum = (self._by_url[url].sha256 or b"").hex()
        return made_once(cache_dir("run-exports") / digest(checksum or url)[:32], keep)

    def download(self, environments: Iterable[tuple[Records, str]]) -> None:
        """Fills the package cache. py-rattler does that only as part of an install."""
        for records, platform in environments:
            foreign = [record for record in records if not self.is_sibling(record)]
            missing = [record for record in foreign if not unpacked(record).exists()]
            if missing and not self._work.run.children.stopped.is_set():
                python = [record for record in foreign if record.name.normalized == "python" and record not in missing]
                with TemporaryDirectory(dir=self._work.root) as scratch:
                    install([*missing, *python], Path(scratch), platform, link_scripts=False)
