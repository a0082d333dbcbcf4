"""The files that would be there if a package were installed with its run dependencies."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from feedwright.auditing.contents import Package
from feedwright.auditing.listings import Listing, listing_of, listings
from feedwright.errors import FeedwrightError
from feedwright.system.files import sha256_of
from feedwright.system.packages import Index, read_paths, spec_name

if TYPE_CHECKING:
    from rattler import RepoDataRecord

    from feedwright.system.channels import Channels

_MOST_LINKS = 40


@dataclass
class Dependencies:
    siblings: list[Path]
    """The given packages that it depends on, directly or not."""
    others: list[Listing]
    unknown: str = ""
    """Why `others` could not be learnt."""


def find_dependencies(
    path: Path,
    given: dict[Path, Index],
    solved: Sequence["RepoDataRecord"] | None,
    channels: Callable[[], "Channels"],
) -> Dependencies:
    from feedwright.system.local_packages import record_of, solve_without_driver, wanted_among

    index = given[path]
    try:
        siblings = wanted_among(index, given)
    except FeedwrightError as error:
        return Dependencies([], [], error.message)
    local = {given[file].name: file for file in (path, *siblings)}
    wanted = {*local, *(spec_name(spec) for file in local.values() for spec in given[file].depends)}
    try:
        if solved is None and any(name not in local and not name.startswith("__") for name in wanted):
            # Nothing is run, so this machine's glibc must not matter.
            virtual = {"__glibc": "2.99"} if index.subdir.startswith("linux") else {}
            extra = [record_of(file, given[file]) for file in local.values()]
            solved = solve_without_driver(channels(), [index.exact_spec], index.subdir, extra, virtual)
        # Whatever else the caller's environment holds, such as test tools, would hide what is missing.
        records, reached = {record.name.normalized: record for record in solved or ()}, []
        while wanted:
            if (record := records.pop(wanted.pop(), None)) is not None:
                wanted |= set(map(spec_name, record.depends))
                reached.append(record)
        others = listings([record for record in reached if record.name.normalized not in local])
    except FeedwrightError as error:
        cause = next((line.strip(" │├└─.") for line in reversed(error.details) if "candidates" in line), "")
        return Dependencies(siblings, [], f"{error.message} ({cause})" if cause else error.message)
    return Dependencies(siblings, sorted(others, key=lambda listing: listing.name))


def as_published(path: Path, index: Index, channels: "Channels") -> list["RepoDataRecord"] | None:
    """The environment that users get, if this very file is in a channel. Its index may correct the requirements."""
    from feedwright.system.local_packages import solve_without_driver

    try:
        solved = solve_without_driver(channels, [index.exact_spec], index.subdir, (), {})
    except FeedwrightError:
        return None
    own = next(record for record in solved if record.name.normalized == index.name.lower())
    return solved if own.sha256 and own.sha256.hex() == sha256_of(path) else None


class Environment:
    def __init__(
        self, package: Package, siblings: list[Package], dependencies: Dependencies, given: dict[Path, Index]
    ) -> None:
        self.siblings = siblings
        self.dependencies = [*(sibling.listing for sibling in self.siblings), *dependencies.others]
        self.listings = [package.listing, *self.dependencies]
        self.unknown = dependencies.unknown
        self._links = {path: target for owner in (*self.siblings, package) for path, target in owner.links.items()}
        own = package.index
        self.given = {path: one for path, one in given.items() if one.subdir in (own.subdir, "noarch")}
        """The packages that were given with it for its platform, and itself."""
        names = {listing.name for listing in self.listings}
        self.unrelated = {path: index for path, index in self.given.items() if index.name not in names}

    @cached_property
    def unrelated_siblings(self) -> list[Listing]:
        """The given packages that it does not depend on."""
        return [listing_of(index.name, read_paths(path)) for path, index in self.unrelated.items()]

    def resolve(self, path: str) -> str | None:
        """Follows links, as far as their targets are known. None if the path leaves the prefix or never ends."""
        done: list[str] = []
        waiting, hops = path.split("/")[::-1], 0
        while waiting:
            part = waiting.pop()
            if part == "..":
                if not done:
                    return None
                done.pop()
            elif part not in ("", "."):
                target = self._links.get("/".join([*done, part]))
                if target is None:
                    done.append(part)
                elif target.startswith("/") or (hops := hops + 1) > _MOST_LINKS:
                    return None
                else:
                    waiting += target.split("/")[::-1]
        return "/".join(done)

    def exists(self, path: str, among: Sequence[Listing] | None = None) -> bool:
        if (real := self.resolve(path)) is None:
            return False
        among = self.listings if among is None else among
        if any(real in listing.paths for listing in among) or any(real in listing.folders for listing in among):
            return True
        # A file list does not say where a link leads, so whatever lies behind a dependency's link may be there.
        while real := posixpath.dirname(real):
            if any(real in listing.links for listing in among):
                return True
        return False

    def providers(self, library: str) -> list[Listing]:
        """The packages that hold a library of that name, in any folder."""
        name = library.rpartition("/")[2].lower()
        return [listing for listing in self.listings if name in listing.libraries]
