"""One file that carries an unfinished run to another machine: its journals, its packages and its compiled objects.

It is a zip archive whose comment, and so whose last 64 bytes, is the sha256 of all that comes before.
"""

import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec
import zstandard

from feedwright.building.delivery import secrets
from feedwright.building.report import Pinned
from feedwright.building.reuse.journal import Content, Journal
from feedwright.building.reuse.keys import MACHINE, MACHINE_READ, OF_THIS_CHECKOUT
from feedwright.building.work import Work
from feedwright.errors import BuildError, InputError, Place
from feedwright.events import Event
from feedwright.system.cache import cache_dir
from feedwright.system.files import replacing
from feedwright.system.machine import native_platform
from feedwright.system.stored import Stored
from feedwright.system.tools import COMPILER_CACHE

_SAVED = "checkpoint.json"
_SEAL_BYTES = 64
_BLOCK = 2**20
_OBJECT = re.compile(r"objects/((?:[0-9a-f]/){2,4}\w{20,})", re.ASCII)
_PACKAGE = re.compile(r"\w[\w.+!-]*", re.ASCII)
_START_OVER = "delete it to start from the beginning"


class SavedJob(msgspec.Struct):
    inputs: dict[str, str]
    journal: Content
    solves: dict[str, list[Pinned]]
    """The next run takes the same packages, however the channel has moved, or it would compile with other ones."""


class Saved(Stored, kw_only=True):
    platform: str
    jobs: dict[str, SavedJob]


def cache_clock() -> int:
    """The time by the compiler cache's own disk. The cache renews the time of each entry that it reads."""
    (mark := cache_dir("objects") / ".clock").touch()
    return mark.stat().st_mtime_ns


def save(file: Path, works: Sequence[Work], since: int) -> None:
    """With the cache's entries that were made, used or restored `since` that reading of `cache_clock`."""
    content = Saved(platform=native_platform(), jobs={})
    with replacing(file) as draft:
        with ZipFile(draft, "w", strict_timestamps=False) as archive:  # all that goes in is compressed already
            for work in works:
                journal, wanted = Journal(work.root), {(one.name, one.version) for one in work.resolved.outputs}
                journal.content.made = {
                    name: made
                    for name, made in journal.content.made.items()
                    if (made.package.name, made.package.version) in wanted
                    and journal.intact(name)
                    and (made.accepted or _is_clean(journal.store / name, work))
                }
                for name in journal.content.made:
                    archive.write(journal.store / name, f"packages/{work.job.id}/{name}")
                content.jobs[work.job.id] = SavedJob(work.result.inputs, journal.content, work.solves)
            _save_objects(archive, since, secrets.sought({k: v for w in works for k, v in w.passed_variables.items()}))
            archive.writestr(_SAVED, msgspec.json.encode(content))
            archive.comment = bytes(_SEAL_BYTES)
        seal = _seals(draft)[0]
        with draft.open("r+b") as stream:
            stream.seek(-_SEAL_BYTES, os.SEEK_END)
            stream.write(seal)


def _is_clean(package: Path, work: Work) -> bool:
    with suppress(BuildError):
        secrets.refuse_leaks(package, work.passed_variables)
        return True
    return False


def _holds_a_secret(entry: str, values: Mapping[str, bytes]) -> bool:
    """ccache's entry is a short header and a zstd frame."""
    with open(entry, "rb") as file:
        start = file.read(_BLOCK).find(zstandard.FRAME_HEADER)
        file.seek(max(start, 0))
        blocks = zstandard.ZstdDecompressor().read_to_iter(file) if start >= 0 else file
        try:
            return bool(secrets.leaked_in(blocks, values))
        except zstandard.ZstdError:
            return True


def _save_objects(archive: ZipFile, since: int, hidden: Mapping[str, bytes]) -> None:
    objects = str(cache_dir("objects"))
    for path in (os.path.join(folder, name) for folder, _, names in os.walk(objects) for name in names):
        member = f"objects{path[len(objects) :]}".replace(os.sep, "/")
        try:
            wanted = _OBJECT.fullmatch(member) and os.stat(path).st_mtime_ns >= since
            if wanted and not (hidden and _holds_a_secret(path, hidden)):
                archive.write(path, member)
        except FileNotFoundError:  # another run's ccache is trimming the cache
            continue


def _seals(file: Path) -> tuple[bytes, bytes]:
    """The one that the content calls for, and the one that the file has."""
    content, size = hashlib.sha256(), file.stat().st_size - _SEAL_BYTES
    with file.open("rb") as stream:
        for start in range(0, size, _BLOCK):
            content.update(stream.read(min(_BLOCK, size - start)))
        return content.hexdigest().encode(), stream.read()


def restore(file: Path, works: Sequence[Work]) -> None:
    """Changes nothing unless the file is whole and is of these jobs, whose `result.inputs` must be filled in."""
    place, report = Place(str(file)), works[0].run.report
    if len(set(_seals(file))) > 1:
        raise InputError("is damaged, or is no checkpoint: its checksum is wrong", place, hint=_START_OVER)
    try:
        with ZipFile(file) as archive:
            content = _read_saved(archive, place)
            _confirm(content, {work.job.id: work.result.inputs for work in works}, place)
            objects = [found for name in archive.namelist() if (found := _OBJECT.fullmatch(name))]
            store = cache_dir("objects")
            for found in objects:
                _extract(archive, found[0], store / found[1])
            for work in works:
                if (saved := content.jobs.get(work.job.id)) and not work.packages:  # else it is done here already
                    _restore_job(archive, work, saved)
    except (BadZipFile, KeyError, msgspec.DecodeError) as error:
        raise InputError(f"is damaged: {error}", place, hint=_START_OVER) from None
    if objects and COMPILER_CACHE.name == "ccache":  # it keeps within its limit by counters, which this renews
        recount = {"CCACHE_DIR": str(store), "CCACHE_CONFIGPATH": os.devnull, "CCACHE_MAXSIZE": "0"}
        subprocess.run([COMPILER_CACHE.program("ccache", report), "-c"], env=recount, capture_output=True, check=False)
    packages = sum(len(job.journal.made) for job in content.jobs.values())
    report(Event("note", f"carrying on from {place} (packages: {packages}, compiler cache entries: {len(objects)})"))


def _read_saved(archive: ZipFile, place: Place) -> Saved:
    text, known = archive.read(_SAVED), Stored().format_version
    if (found := msgspec.json.decode(text, type=Stored).format_version) != known:
        hint = "use the release of feedwright that wrote it"
        raise InputError(f"has format {found}, and this release reads {known}", place, hint=hint)
    content, members = msgspec.json.decode(text, type=Saved), set(archive.namelist())
    for job, saved in content.jobs.items():
        for name in saved.journal.made:
            if not _PACKAGE.fullmatch(name) or f"packages/{job}/{name}" not in members:
                raise BadZipFile(f"it lacks the package {name}")
    return content


def _confirm(content: Saved, inputs: dict[str, dict[str, str]], place: Place) -> None:
    """Another release's objects are as good as ours. Its packages are made again, and its digests mean other things."""
    differences = []
    if content.platform != native_platform():
        differences.append(f"it was made on {content.platform}, and this machine is {native_platform()}")
    for job, saved in content.jobs.items():
        if job not in inputs:
            differences.append(f"{job}: this run does not build that job")
            continue
        names = {name for name, _ in saved.inputs.items() ^ inputs[job].items()}.difference(OF_THIS_CHECKOUT)
        if names and "feedwright" not in names:
            differences.append(f"{job}: changed since then: {', '.join(sorted(names))}")
    if differences:
        hint = f"give the same project and options as then, or {_START_OVER}"
        raise InputError("is the checkpoint of another build", place, details=differences, hint=hint)


def _extract(archive: ZipFile, member: str, target: Path) -> None:
    with replacing(target) as draft, archive.open(member) as stream, draft.open("wb") as copy:
        shutil.copyfileobj(stream, copy, _BLOCK)


def _restore_job(archive: ZipFile, work: Work, saved: SavedJob) -> None:
    journal = Journal(work.root)
    for name, made in saved.journal.made.items():
        made.read |= {MACHINE_READ: work.result.inputs[MACHINE]}  # the user has asked to carry on here
        own = journal.intact(name)
        if not (own and (own.keys, own.read) == (made.keys, made.read) and own.accepted >= made.accepted):
            _extract(archive, f"packages/{work.job.id}/{name}", journal.store / name)
            journal.content.made[name] = made
    complete = saved.journal.complete
    whole = complete and set(complete.files) <= set(saved.journal.made)
    # A finished job stays finished, however long ago it was solved.
    journal.content.complete = msgspec.structs.replace(complete, solved_at=time.time()) if complete and whole else None
    journal.save()
    work.solves |= saved.solves
