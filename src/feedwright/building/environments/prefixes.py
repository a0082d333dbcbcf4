"""Environments that are kept from one output, and one run, to the next.

Each is a private copy, so a script may write into it. Whatever was added, changed or removed is undone before the
next use, which is much quicker than copying it all again.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
from rattler import RepoDataRecord

from feedwright.building.environments import bytecode
from feedwright.system.environments import install, post_link_script
from feedwright.system.files import remove
from feedwright.system.trees import Entry, scan

_RECORD = "conda-meta/.as-installed"
_State = tuple[int, int, int]
"""These are the mode, the size and the ctime, which a script cannot set back."""


class _Installed(msgspec.Struct):
    name: str
    files: list[str] = []
    sha256: str = ""


def _aside(prefix: Path) -> Path:
    return prefix.parent.parent / f"kept{prefix.name[:6]}"


def put_aside(prefix: Path) -> None:
    """Frees the prefix's path, as removing it would, but keeps a whole environment for the next `create`."""
    if (prefix / _RECORD).exists():
        remove(_aside(prefix))
        prefix.rename(_aside(prefix))
    else:
        remove(prefix)


def create(records: Sequence[RepoDataRecord], prefix: Path, platform: str) -> None:
    put_aside(prefix)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    if not records:
        prefix.mkdir()
        return
    try:
        _aside(prefix).rename(prefix)
        recorded = (prefix / _RECORD).read_bytes()
        (prefix / _RECORD).unlink()
        installed, damaged = _undo_changes(prefix, msgspec.msgpack.decode(recorded, type=dict[str, _State]))
    except (OSError, ValueError):  # there is none, or it is past repair
        remove(prefix)
        recorded, installed, damaged = b"", [], set()
    if damaged or {(record.sha256 or b"?").hex() for record in records} != {one.sha256 for one in installed}:
        if any(post_link_script(one.name, prefix).exists() for one in installed):  # what it made is in no list
            remove(prefix)
        install(records, prefix, platform, reinstall=damaged)
        bytecode.provide(records, prefix, platform)
        recorded = msgspec.msgpack.encode({name: _state(entry) for name, entry in scan(prefix).items()})
    (prefix / _RECORD).write_bytes(recorded)


def _state(entry: Entry) -> _State:
    return entry.mode, entry.size, entry.times[1]


def _undo_changes(prefix: Path, recorded: dict[str, _State]) -> tuple[list[_Installed], set[str]]:
    """Removes what was added. Returns the packages, and the names of those that must be installed again."""
    changed = {name for name, (_, _, ctime) in recorded.items() if ctime}  # a folder comes back with its files
    for name, entry in reversed(scan(prefix).items()):
        if name not in recorded:
            (os.rmdir if entry.is_folder else os.unlink)(entry.path)
        elif recorded[name] == _state(entry):
            changed.discard(name)
        else:
            changed.add(name)
    installed = [msgspec.json.decode(path.read_bytes(), type=_Installed) for path in prefix.glob("conda-meta/*.json")]
    if changed.difference(*(one.files for one in installed)):
        raise ValueError("what changed is in no package's list, so no install would mend it")
    if any(post_link_script(one.name, prefix).relative_to(prefix).as_posix() in changed for one in installed):
        raise ValueError("a post-link script is gone, and what it made would stay")
    return installed, {one.name for one in installed if changed.intersection(one.files)}
