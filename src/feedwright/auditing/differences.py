"""What differs between two packages: files, modes, links, requirements, sizes, sonames and exported symbols."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

import msgspec

from feedwright.auditing.formats.exports import Exports, read_exports
from feedwright.auditing.rules.case import some
from feedwright.system.cache import cache_dir
from feedwright.system.packages import Index, Member, decode_metadata, members, package_index, spec_name
from feedwright.system.units import count, size

_NOTABLE_GROWTH, _NOTABLE_BYTES = 0.1, 100_000
_RUN_EXPORTS = "info/run_exports.json"
_PYTHON_TAG = re.compile(r"(?<=python)3\.\d+t?|(?<=cpython-)3\d+t?")


class PackageChange(msgspec.Struct, frozen=True):
    """With nothing `before` the subject is new, and with nothing `after` it is gone."""

    kind: Literal["file", "mode", "link", "requirement", "size", "soname", "symbols"]
    subject: str
    before: str
    after: str


class PackageComparison(msgspec.Struct):
    old: str
    new: str
    changes: list[PackageChange] = []
    warnings: list[str] = []
    """These are the changes that are likely to break something."""


@dataclass
class _Side:
    """Its files are keyed by their paths with no version in them, so that a new release is not all new files."""

    file: Path
    index: Index
    paths: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    executable: dict[str, bool] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    exports: dict[str, Exports] = field(default_factory=dict)
    run_exports: list[str] = field(default_factory=list)

    def general(self, path: str) -> str:
        return re.sub(rf"(?<![\d]){re.escape(self.index.version)}(?!\d)", "*", _PYTHON_TAG.sub("*", path))

    def kind(self, key: str) -> str:
        return "" if key not in self.paths else f"link to {self.links[key]}" if key in self.links else "file"


def _read(package: Path, code: bool) -> _Side:
    side = _Side(package, package_index(package))
    for member in members(package):
        if member.path == _RUN_EXPORTS:
            stated = decode_metadata(member.read_whole(), object, package, member.path)
            lists = stated.values() if isinstance(stated, dict) else [stated]
            side.run_exports = [str(spec) for specs in lists if isinstance(specs, list) for spec in specs]
        elif not member.path.startswith("info/"):
            side.paths[key := side.general(member.path)] = member.path
            if member.symlink is not None:
                side.links[key] = member.symlink
                continue
            side.executable[key] = bool(member.mode & 0o100)
            side.sizes[key] = side.sizes.get(side.general(member.hardlink or ""), member.size)
            if code and (exports := _exports_of(member)):
                side.exports[key] = exports
    return side


def _exports_of(member: Member) -> Exports | None:
    if ".so" not in member.path or not (chunk := member.read()).startswith(b"\x7fELF"):
        return None
    with TemporaryFile(dir=cache_dir("audit")) as copy:
        while chunk:
            copy.write(chunk)
            chunk = member.read()
        return read_exports(copy)


def compare_packages(old: Path, new: Path, *, code: bool = True, siblings: Collection[str] = ()) -> PackageComparison:
    """Without `code`, sizes, sonames and symbols are left out. Of the `siblings`, only the names are compared."""
    before, after = _read(old, code), _read(new, code)
    found = PackageComparison(old.name, new.name, [*_files(before, after), *_requirements(before, after, siblings)])
    lost = [one.subject for one in found.changes if one.kind == "mode" and one.before == "executable"]
    # A library needs no execute bit, and CMake gives it none on Debian.
    if lost := [path for path in lost if not re.search(r"\.so[.\d]*$", path)]:
        found.warnings.append(f"no longer executable: {some(lost)}")
    if gone := [one.subject for one in found.changes if one.before.startswith("link") and not one.after]:
        found.warnings.append(f"{count(len(gone), 'link')} went: {some(gone)}")
    if code:
        found.changes += _sizes(before, after)
        _compare_code(before, after, found)
    return found


def _files(old: _Side, new: _Side) -> Iterator[PackageChange]:
    for key, path in sorted((old.paths | new.paths).items()):
        if old.general(old.kind(key)) != new.general(new.kind(key)):
            yield PackageChange("link" if key in old.links or key in new.links else "file", path, *_both(old, new, key))
        elif key in old.executable and old.executable[key] != new.executable[key]:
            modes = ("executable" if side.executable[key] else "not executable" for side in (old, new))
            yield PackageChange("mode", path, *modes)


def _both(old: _Side, new: _Side, key: str) -> tuple[str, str]:
    return old.kind(key), new.kind(key)


def _requirements(old: _Side, new: _Side, siblings: Collection[str]) -> Iterator[PackageChange]:
    def by_name(side: _Side) -> Mapping[str, str]:
        found: dict[str, list[str]] = {}
        lists = {"": side.index.depends, " (constraint)": side.index.constrains, " (run export)": side.run_exports}
        for suffix, specs in lists.items():
            for spec in sorted(specs):
                found.setdefault(spec_name(spec) + suffix, []).append(
                    spec_name(spec) if spec_name(spec) in siblings else spec
                )
        return {name: "; ".join(dict.fromkeys(specs)) for name, specs in found.items()}

    before, after = by_name(old), by_name(new)
    for name in sorted({*before, *after}):
        if before.get(name) != after.get(name):
            yield PackageChange("requirement", name, before.get(name, ""), after.get(name, ""))


def _sizes(old: _Side, new: _Side) -> Iterator[PackageChange]:
    totals = sum(old.sizes.values()), sum(new.sizes.values())
    if size(totals[0]) != size(totals[1]):
        yield PackageChange("size", "all files", *map(size, totals))
    for key in sorted(old.sizes.keys() & new.sizes.keys()):
        if abs(new.sizes[key] - old.sizes[key]) > max(_NOTABLE_BYTES, old.sizes[key] * _NOTABLE_GROWTH):
            yield PackageChange("size", new.paths[key], size(old.sizes[key]), size(new.sizes[key]))


def _libraries(side: _Side) -> dict[str, tuple[str, Exports]]:
    """A library's file name ends in numbers of its own, which may change with each build."""
    return {re.sub(r"\.so[.\d*]*$", ".so", key): (side.paths[key], one) for key, one in side.exports.items()}


def _compare_code(old: _Side, new: _Side, found: PackageComparison) -> None:
    before, after, promise = _libraries(old), _libraries(new), _promise(old, new)
    still_there = {symbol for _, library in after.values() for symbol in library.strong | library.weak}
    for key, (path, was) in sorted(before.items()):
        path, now = after.get(key, (path, Exports("", frozenset(), frozenset())))
        is_linked_to = promise and was.soname and "site-packages/" not in path
        if was.soname != now.soname and key in after:
            found.changes.append(PackageChange("soname", path, was.soname, now.soname))
        if (
            was.soname != now.soname
            and is_linked_to
            and not any(was.soname == Path(p).name for p in new.paths.values())
        ):
            found.warnings.append(f"{was.soname} is gone, though {promise}")
        lost, gained = was.strong - now.strong - now.weak, now.strong - was.strong - was.weak
        if (lost or gained) and key in after:
            told = (f"{count(len(names), 'symbol')}: {some(names)}" if names else "" for names in (lost, gained))
            found.changes.append(PackageChange("symbols", path, *told))
        if is_linked_to and key in after and (gone := lost - still_there):
            found.warnings.append(f"{path} loses {count(len(gone), 'symbol')}, though {promise}: {some(gone)}")


def _promise(old: _Side, new: _Side) -> str:
    """Says how the old package's run export lets the new one stand in for it, if it does."""
    from feedwright.system.channels import parse_spec
    from feedwright.system.local_packages import record_of

    index, record = new.index, record_of(new.file, new.index)
    spec = next((spec for spec in old.run_exports if parse_spec(spec).matches(record)), "")
    return f"the run export `{spec}` admits {index.version}" if spec else ""
