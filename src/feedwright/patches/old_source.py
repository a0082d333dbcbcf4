"""Finds the source that a series was made for, which a rebase needs as the old side of its merge."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from feedwright.errors import InputError, MachineError, Place
from feedwright.events import Event, Reporter
from feedwright.patches.check import PatchResult, raise_failures
from feedwright.patches.edit import Stack, stack
from feedwright.patches.recipe import Listed
from feedwright.patches.sources import locate
from feedwright.project.release import read_release, rendered_url
from feedwright.resolved import ResolvedPatch, ResolvedSource
from feedwright.system.files import sha256_of
from feedwright.system.git_and_patch import Git


class _BeforeBump(NamedTuple):
    source: ResolvedSource
    patches: Collection[ResolvedPatch]
    """These were in git then, byte for byte, and so are known to be made for that source."""
    is_committed: bool


def old_side(listed: Listed, old: Path | None, new: Path, report: Reporter) -> Stack | None:
    """Returns the series on `old`, or on the recipe's present or previous source. The new source never counts."""
    if old:
        patches = _series_on(listed, old, report)
        misfits = [result for result in patches.results if not _fits(result, listed.own)]
        raise_failures(misfits, hint="--from must name the source that the series was made for")
        return patches
    present, before = listed.source, _before_bump(listed)
    if present.path:
        is_new = Path(present.path).resolve() == new.resolve()
    else:
        is_new = new.is_file() and sha256_of(new) == present.sha256.lower()
    if not is_new and (before is None or before.is_committed):
        with suppress(InputError, MachineError):
            patches = _series_on(listed, locate(present, report), report)
            if all(result.applies or result.patch.inherited for result in patches.results):
                return patches
    if before:
        try:
            patches = _series_on(listed, locate(before.source, report), report)
        except (InputError, MachineError) as error:
            report(Event("note", f"the source from before the last bump is not at hand: {error.message}"))
        else:
            if all(_fits(result, before.patches) for result in patches.results):
                return patches
    return None


def _series_on(listed: Listed, source: Path, report: Reporter) -> Stack:
    """The inherited patches are for the new source. They are left out if they have come to make one of our changes."""
    patches = stack(listed, source, report)
    if listed.project.inherits and not all(_fits(result, listed.own) for result in patches.results):
        alone = stack(listed, source, report, only="own")
        return alone if all(result.applies for result in alone.results) else patches
    return patches


def _fits(result: PatchResult, made_for_it: Collection[ResolvedPatch]) -> bool:
    """A patch that may be for another source has to fit exactly, since it could land on a look-alike."""
    if result.patch in made_for_it:
        return result.applies or result.status == "ambiguous"
    return result.patch.inherited or result.status in ("clean", "empty")


def _before_bump(listed: Listed) -> _BeforeBump | None:
    git, recipe = Git(listed.project.root, search_upwards=True), listed.project.meta_file
    name = recipe.relative_to(git.folder).as_posix()
    bump = git.attempt("log", "-1", "--format=%H^", "-Gsha256", "--", name).stdout.decode().split()
    for revision in ("HEAD", *bump):
        with TemporaryDirectory() as scratch, suppress(InputError):
            then = Path(scratch, recipe.name)
            then.write_bytes(git.attempt("show", f"{revision}:./{name}").stdout)
            if (release := read_release(then)).sha256 not in ("", listed.source.sha256):
                url = rendered_url(release.url, release.version, Place(str(recipe)))
                blobs = git.text("ls-tree", "-r", "--object-only", revision).split()
                at_hand = (patch for patch in listed.own if Path(patch.file).is_file())
                known = [patch for patch in at_hand if git.text("hash-object", "--", patch.file) in blobs]
                return _BeforeBump(ResolvedSource((url,), release.sha256), known, revision != "HEAD")
    return None
