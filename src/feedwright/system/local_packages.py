"""Solving with package files that are in no channel yet."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from rattler import BuildString, PackageRecord, RepoDataRecord

from feedwright.errors import InputError, Place, SolveError
from feedwright.system.channels import Channels, as_local, parse_spec
from feedwright.system.packages import Index, spec_name


def record_of(package: Path, index: Index) -> RepoDataRecord:
    """Enough to solve with. Unlike `local_record` it does not read the file, so it has no checksum to install by."""
    try:
        record = PackageRecord(
            index.name,
            index.version,
            BuildString(index.build),
            index.build_number,
            index.subdir,
            depends=list(index.depends),
            constrains=list(index.constrains),
        )
    except Exception as error:  # py-rattler has a type for each field
        raise InputError(f"info/index.json is not valid: {error}", Place(str(package))) from None
    return as_local(record, package)


def wanted_among(index: Index, given: Mapping[Path, Index]) -> list[Path]:
    """Those of `given` that a package depends on, directly or through each other: for each name, the best match."""
    found: dict[str, Path] = {}
    specs = list(index.depends)
    for wanted in specs:
        name = spec_name(wanted)
        if name in (index.name, *found):
            continue
        on_name = [spec for spec in specs if spec_name(spec) == name]
        matching = [
            path
            for path, other in given.items()
            if other.name == name
            and other.subdir in (index.subdir, "noarch", other.subdir if index.subdir == "noarch" else "")
            and all(parse_spec(spec).matches(record_of(path, other)) for spec in on_name)
        ]
        if matching:
            found[name] = max(matching, key=lambda path: _likeness(index, given[path]))
            specs += given[found[name]].depends
    return list(found.values())


def _likeness(index: Index, other: Index) -> tuple[int, int]:
    """Of several builds, the one for the same Python and variant shares the most requirements."""
    return len(set(index.depends) & set(other.depends)), other.build_number


def solve_without_driver(
    channels: Channels,
    specs: Sequence[str],
    platform: str | None,
    extra: Sequence[RepoDataRecord],
    virtual: Mapping[str, str],
    strategy: Literal["highest", "lowest-direct"] = "highest",
) -> list[RepoDataRecord]:
    """Pretends that there is a GPU driver only where one is required, as it would change what CPU packages get."""
    try:
        return channels.solve(specs, platform, extra=extra, virtual=virtual, strategy=strategy)
    except SolveError:
        return channels.solve(specs, platform, extra=extra, virtual={**virtual, "__cuda": "99"}, strategy=strategy)


def with_home_channels(packages: Sequence[Path], channels: Sequence[str]) -> list[str]:
    """`channels`, after any indexed folder that holds one of the packages, as a build's output folder does."""
    homes = (package.absolute().parent for package in packages)
    local = [str(home.parent) for home in homes if (home / "repodata.json").is_file() and _is_channel(home.parent)]
    named = [str(Path(name).absolute()) if _is_channel(Path(name)) else name for name in channels]
    return list(dict.fromkeys([*local, *named]))


def _is_channel(folder: Path) -> bool:
    return (folder / "noarch/repodata.json").is_file()
