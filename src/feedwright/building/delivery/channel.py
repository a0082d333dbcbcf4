"""The output folder: an indexed conda channel, into which packages come only by rename."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from feedwright.building.report import Package
from feedwright.system.files import remove, replacing, sha256_of, write_files

Listing = dict[str, dict[str, Any]]


def _rank(record: dict[str, Any]) -> tuple[str, str, int]:
    return record["name"], record["version"], record.get("build_number", 0)


class OutputChannel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            yield

    def _listed(self, subdir: Path) -> Listing:
        try:
            index = msgspec.json.decode((subdir / "repodata.json").read_bytes(), type=dict[str, Any])
        except (FileNotFoundError, msgspec.DecodeError):
            return {}
        return {**index.get("packages", {}), **index.get("packages.conda", {})}

    def holds(self, package: Package) -> bool:
        """The file is there, whole, and in the index."""
        path = self.folder / package.file
        listed = self._listed(path.parent).get(path.name, {})
        return listed.get("sha256") == package.sha256 and path.is_file() and sha256_of(path) == package.sha256

    def publish(self, file: Path, package: Package, *, rebuilt: bool) -> list[str]:
        """If it is `rebuilt` under a name that is there, the packages pinned to the old one go. Returns those."""
        target = self.folder / package.file
        with self._locked():
            for leftover in target.parent.glob(".*.partial"):
                remove(leftover)
            with replacing(target) as draft:
                shutil.copyfile(file, draft)
                before = self._listed(target.parent).get(target.name, {}).get("sha256", package.sha256)
                stale = self._pinned_to(package) if rebuilt and before != package.sha256 else []
                for path in stale:
                    remove(path)
            for subdir in {target.parent, self.folder / "noarch", *(path.parent for path in stale)}:
                self._index(
                    subdir, {name: one for name, one in self._listed(subdir).items() if subdir / name != target}
                )
        return [path.name for path in stale]

    def prefer(self, files: Collection[str]) -> None:
        """Dates these packages in the index after others of their name, version and number, as a new build would be.

        A solver takes the latest, which for a package that was kept could be that of another variant.
        """
        for subdir in {(self.folder / file).parent for file in files}:
            with self._locked():
                listed = self._listed(subdir)
                latest: dict[tuple[str, str, int], int] = {}
                ours = {name: listed[name] for name in listed if f"{subdir.name}/{name}" in files}
                for record in (listed[name] for name in listed.keys() - ours.keys()):
                    latest[_rank(record)] = max(latest.get(_rank(record), 0), record.get("timestamp", 0))
                behind = [one for one in ours.values() if one.get("timestamp", 0) <= latest.get(_rank(one), -1)]
                for record in behind:
                    record["timestamp"] = latest[_rank(record)] + 1000  # some solvers compare whole seconds
                if behind:
                    self._index(subdir, listed)

    def _pinned_to(self, package: Package) -> list[Path]:
        """Directly, or through others."""
        subdirs = {(self.folder / package.file).parent, self.folder / "noarch"}
        left = {subdir / name: record for subdir in subdirs for name, record in self._listed(subdir).items()}
        left.pop(self.folder / package.file, None)
        gone, found = [[package.name, package.version, package.build]], []
        for exact in gone:
            for path, record in list(left.items()):
                if any(spec.replace("==", "").split() == exact for spec in record.get("depends", ())):
                    found.append(path)
                    gone.append([record["name"], record["version"], left.pop(path)["build"]])
        return found

    def _index(self, subdir: Path, listed: Listing) -> None:
        """Writes the index. A file that is not `listed` is read."""
        from feedwright.system.channels import local_record

        sections: dict[str, Listing] = {"packages": {}, "packages.conda": {}}
        for path in sorted([*subdir.glob("*.conda"), *subdir.glob("*.tar.bz2")]):
            record = listed.get(path.name)
            if not record or record.get("size") != path.stat().st_size:
                try:
                    record = msgspec.json.decode(local_record(path).to_json())
                except Exception:  # a damaged file stays out of the index; py-rattler has no one type for it
                    continue
                record = {key: value for key, value in record.items() if key not in ("url", "channel", "fn")}
            sections["packages.conda" if path.suffix == ".conda" else "packages"][path.name] = record
        index = {"info": {"subdir": subdir.name}, **sections, "removed": [], "repodata_version": 1}
        write_files({subdir / "repodata.json": msgspec.json.encode(index)})
        for other in ("repodata.json.zst", "repodata.json.bz2", "repodata_shards.msgpack.zst"):
            remove(subdir / other)  # clients would prefer one that another indexer left
