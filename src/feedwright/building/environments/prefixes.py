"""Environments that are kept from one output, job and run to the next.

Each is a private copy, so a script may write into it. Whatever was added, changed or removed is undone before the
next use, which is much quicker than copying it all again.
"""

import os
import stat
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from rattler import RepoDataRecord

from feedwright.building.environments import bytecode, spares
from feedwright.system.environments import Installed, install, installed_in, post_link_script
from feedwright.system.files import remove

_RECORD = "conda-meta/.as-installed"
_State = tuple[int, int, int]
"""These are the mode, the size and the ctime, which a script cannot set back."""
_LISTING = threading.Lock()
"""Threads that list at once hand the interpreter to each other at every file, which costs more than the listing."""


class _Record(msgspec.Struct):
    prefix: bytes
    files: dict[str, _State]


def _aside(prefix: Path) -> Path:
    return prefix.parent.parent / f"kept{prefix.name[:6]}"


def put_aside(prefix: Path) -> None:
    """Frees the prefix's path, as removing it would, but keeps a whole environment for the next `create`."""
    if (prefix / _RECORD).exists():
        remove(_aside(prefix))
        prefix.rename(_aside(prefix))
    else:
        remove(prefix)


def _read_record(prefix: Path) -> _Record:
    return msgspec.msgpack.decode((prefix / _RECORD).read_bytes(), type=_Record)


def release(job_folder: Path, tainted: Collection[str] = ()) -> None:
    """Lets other jobs have the environments of one that has ended. `tainted` is as for `create`."""
    for prefix in job_folder.glob("*/_*_env*"):
        put_aside(prefix)
    for kept in list(job_folder.glob("kept_*")) if spares.CAN_MOVE else ():
        _give(kept, tainted)


def _give(kept: Path, tainted: Collection[str]) -> None:
    try:
        record = _read_record(kept)
        if tainted and not _is_made_clean(kept, record, tainted):
            return
    except (OSError, ValueError):
        remove(kept)
    else:
        spares.give(kept, sum(size for _, size, _ in record.files.values()))


def _is_made_clean(kept: Path, record: _Record, tainted: Collection[str]) -> bool:
    if any(one.name in tainted for one in installed_in(kept)):
        return False
    _, damaged = _undo_changes(kept, record.files)
    (kept / _RECORD).write_bytes(msgspec.msgpack.encode(record))
    return not damaged


def _choose(records: Sequence[RepoDataRecord], kept: Path, may_give: bool, tainted: Collection[str]) -> None:
    """Leaves at `kept` the environment that is quickest to turn into the wanted one, if any is worth it."""
    own = spares.fit(kept, records)
    if own == 1:
        return
    better = spares.best(records, kept.name, own)
    if kept.exists() and may_give and (better or own < spares.FAIR_FIT):
        _give(kept, tainted)
    for spare in () if kept.exists() else better:
        with suppress(OSError):  # another job was quicker
            spare.rename(kept)
            return


def create(
    records: Sequence[RepoDataRecord],
    prefix: Path,
    platform: str,
    *,
    may_give: bool = False,
    tainted: Collection[str] = (),
) -> None:
    """With `may_give`, the last environment at this path may go among the spares.

    A rehearsal names its own packages as `tainted`. An environment then goes only if it holds none of them, and only
    once it is again as it was installed.
    """
    put_aside(prefix)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    if not records:
        prefix.mkdir()
        return
    if spares.CAN_MOVE:
        _choose(records, _aside(prefix), may_give, tainted)
    try:
        _aside(prefix).rename(prefix)
        record = _read_record(prefix)
        (prefix / _RECORD).unlink()
        installed, damaged = _undo_changes(prefix, record.files)
        is_same = not damaged and {one.sha256 for one in installed} == {(one.sha256 or b"?").hex() for one in records}
        has_moved = record.prefix != bytes(prefix)
        if (has_moved or not is_same) and any(post_link_script(one.name, prefix).exists() for one in installed):
            raise ValueError("what a post-link script made is in no list, and would stay")
        if has_moved:
            names = [name for one in installed if one.name not in damaged for name in one.files_with_prefix]
            spares.replace_prefix((prefix / name for name in names), record.prefix, bytes(prefix))
            record = _Record(bytes(prefix), record.files | {name: _state((prefix / name).lstat()) for name in names})
    except (OSError, ValueError):  # there is none, or it is past repair
        remove(prefix)
        is_same, damaged = False, set()
    if not is_same:
        bytecode.provide(install(records, prefix, platform, reinstall=damaged), records, prefix, platform)
        record = _Record(bytes(prefix), _states(prefix))
    (prefix / _RECORD).write_bytes(msgspec.msgpack.encode(record))


def note_moved_back(prefix: Path, before: Mapping[Path, os.stat_result]) -> None:
    """Keeps files that were only moved away and back, which gave them a new ctime, from being installed again."""
    if not (before and (prefix / _RECORD).exists()):
        return
    record = _read_record(prefix)
    for path, old in before.items():
        name = path.relative_to(prefix.resolve()).as_posix()
        if name in record.files and record.files[name][2] == old.st_ctime_ns:
            record.files[name] = (*record.files[name][:2], path.stat().st_ctime_ns)
    (prefix / _RECORD).write_bytes(msgspec.msgpack.encode(record))


def _state(file: os.stat_result) -> _State:
    return file.st_mode, file.st_size, file.st_ctime_ns


def _states(prefix: Path) -> dict[str, _State]:
    """Lists an environment, each folder before its content. This runs for each output, so it does no more than that."""
    found: dict[str, _State] = {}
    folders = [""]
    for folder in folders:
        with _LISTING, os.scandir(f"{prefix}/{folder}") as entries:
            for entry in entries:
                status, name = entry.stat(follow_symlinks=False), folder + entry.name
                if stat.S_ISDIR(status.st_mode):
                    found[name] = (status.st_mode & ~stat.S_ISGID, 0, 0)
                    folders.append(f"{name}/")
                else:
                    found[name] = _state(status)
    return found


def _undo_changes(prefix: Path, recorded: dict[str, _State]) -> tuple[list[Installed], set[str]]:
    """Removes what was added. Returns the packages, and the names of those that must be installed again."""
    changed = {name for name, (_, _, ctime) in recorded.items() if ctime}  # a folder comes back with its files
    for name, state in reversed(_states(prefix).items()):
        if recorded.get(name) == state:
            changed.discard(name)
        elif name not in recorded or stat.S_IFMT(recorded[name][0]) != stat.S_IFMT(state[0]):
            (os.rmdir if stat.S_ISDIR(state[0]) else os.unlink)(prefix / name)
        elif stat.S_ISDIR(state[0]):  # conda-build changes the mode of each folder at the top
            os.chmod(prefix / name, stat.S_IMODE(recorded[name][0]))
        else:
            changed.add(name)
    installed = installed_in(prefix)
    for name in bytecode.put_back(installed, changed, prefix):
        recorded[name] = _state((prefix / name).stat())
        changed.discard(name)
    if changed.difference(*(one.files for one in installed)):
        raise ValueError("what changed is in no package's list, so no install would mend it")
    if any(post_link_script(one.name, prefix).relative_to(prefix).as_posix() in changed for one in installed):
        raise ValueError("a post-link script is gone, and what it made would stay")
    return installed, {one.name for one in installed if changed.intersection(one.files)}
