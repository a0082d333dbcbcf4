"""Environments that are kept from one output, and one run, to the next.

Their files are copies, so a script that edits its prefix cannot reach the package cache. Before each use, whatever
was added, changed or removed since the last install is undone.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from rattler import RepoDataRecord

from feedwright.build import bytecode
from feedwright.world.environments import install
from feedwright.world.files import remove

_SEAL = "conda-meta/.sealed"
_BOOKKEEPING = ("conda-meta/", "CACHEDIR.TAG")


class _Installed(msgspec.Struct):
    name: str
    files: list[str] = []
    sha256: str = ""


def _aside(prefix: Path) -> Path:
    return prefix.parent.parent / f"kept{prefix.name[:6]}"


def put_aside(prefix: Path) -> None:
    """In place of removing it."""
    if (prefix / _SEAL).exists():
        remove(_aside(prefix))
        prefix.rename(_aside(prefix))
    else:
        remove(prefix)


def _walk(folder: str, lead: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Files and links by relative path, and each folder after its content with a final slash."""
    with os.scandir(folder) as found:
        entries = list(found)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, f"{lead}{entry.name}/")
            yield f"{lead}{entry.name}/", entry
        else:
            yield lead + entry.name, entry


def _installed(prefix: Path) -> list[_Installed]:
    return [msgspec.json.decode(path.read_bytes(), type=_Installed) for path in prefix.glob("conda-meta/*.json")]


def _undo_edits(prefix: Path, packages: Sequence[_Installed]) -> set[str] | None:
    """Removes what no package owns, and returns the packages with a changed or missing file; None if it cannot tell."""
    sealed = (prefix / _SEAL).stat().st_ctime_ns
    owners = {path: package.name for package in packages for path in package.files}
    folders = {path[: path.rfind("/") + 1] for path in owners} | {"conda-meta/"}
    if any("-post-link." in path for path in owners):  # what such a script made is in no record
        return None
    damaged = set()
    for path, entry in _walk(str(prefix)):
        if path.endswith("/"):
            if owners.pop(path[:-1], None) is None and path not in folders and not os.listdir(entry.path):
                os.rmdir(entry.path)
            continue
        # A script can set a file's mtime back, but not its ctime.
        changed = entry.stat(follow_symlinks=False).st_ctime_ns > sealed
        if path.startswith(_BOOKKEEPING):
            if changed and path.endswith(".json"):
                return None
        elif (owner := owners.pop(path, None)) is None:
            os.unlink(entry.path)
        elif changed:
            damaged.add(owner)
    return damaged | set(owners.values())


def create(records: Sequence[RepoDataRecord], prefix: Path, platform: str) -> None:
    put_aside(prefix)
    if not records:
        prefix.mkdir(parents=True)
        return
    damaged, present = None, set()
    if (_aside(prefix) / _SEAL).exists():
        prefix.parent.mkdir(exist_ok=True)
        _aside(prefix).rename(prefix)
        packages = _installed(prefix)
        damaged, present = _undo_edits(prefix, packages), {package.sha256 for package in packages}
        (prefix / _SEAL).unlink()
        if damaged is None:
            shutil.rmtree(prefix)
    if damaged != set() or present != {(record.sha256 or b"?").hex() for record in records}:
        install(records, prefix, platform, copy=True, reinstall=damaged)
    bytecode.provide(records, prefix, platform)
    (prefix / _SEAL).touch()
