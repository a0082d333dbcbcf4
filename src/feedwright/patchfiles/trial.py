"""Tries one patch on a tree, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from feedwright.patchfiles.diffs import FILE, LINK, Change, Diff, Hunk, shown
from feedwright.patchfiles.hunks import Fits, try_binary, try_hunks, with_line_ends_of
from feedwright.patchfiles.placing import Changes, readings
from feedwright.patchfiles.trees import Blob, Files, LeavesTree, Overlay, Tree, git_mode, parents_of, real_path

Status = Literal[
    "clean", "offset", "fuzzy", "empty",
    "already upstream", "partly upstream", "ambiguous", "conflict", "refused", "broken",
]  # fmt: skip
APPLIES = ("clean", "offset", "fuzzy", "empty")


@dataclass(frozen=True)
class Remark:
    """A remark says how a hunk, or a change to a whole file, fared."""

    status: Status
    file: str
    line: int
    """This is a line of the patch, not of the file."""
    message: str = ""
    hunk: str = ""


@dataclass(frozen=True)
class Trial:
    changes: Changes
    """The changes have the paths and line ends of this tree."""
    remarks: tuple[Remark, ...]
    after: Files
    """These are the files that the patch touches, with all hunks that fitted."""

    @property
    def status(self) -> Status:
        found = {remark.status for remark in self.remarks}
        if "already upstream" in found and "refused" not in found:
            return "already upstream" if found <= {"already upstream", "ambiguous"} else "partly upstream"
        order: tuple[Status, ...] = ("refused", "conflict", "ambiguous", "fuzzy", "offset", "clean")
        return next((status for status in order if status in found), "empty")


def try_patch(diff: Diff, tree: Tree, submodule_paths: Sequence[str] = ()) -> Trial:
    changes = [change for change in diff.changes if not change.moves_submodule]
    trials = (_try_changes(reading, tree) for reading in readings(changes, tree, submodule_paths))
    first = next(trials)
    return next((trial for trial in trials if trial.status in APPLIES), first) if first.status == "conflict" else first


def _try_changes(changes: Changes, tree: Tree) -> Trial:
    now, mail = Overlay(tree), -1
    placed, remarks = [], []
    for change in changes:
        if change.mail != mail:  # a rename or a copy reads the file as it was before its own mail
            mail, earlier = change.mail, Overlay(tree, now.changed)
        try:
            change = replace(change, old=real_path(now, change.old), new=real_path(now, change.new))
        except LeavesTree:
            remarks.append(_remark("refused", change, "the path leads out of the source tree"))
            continue
        before = (earlier if change.action in ("rename", "copy") else now).read(change.old)
        if before:
            change = replace(change, hunks=with_line_ends_of(before.data, change.hunks))
        elif change.action == "edit" and change.hunks and not change.hunks[0].old_start:
            change = replace(change, action="create")
        placed.append(change)
        remarks += _try_change(change, before, now)
    return Trial(tuple(placed), tuple(remarks), now.changed)


def _remark(status: Status, change: Change, message: str = "", hunk: Hunk | None = None) -> Remark:
    text = shown(bytes(hunk)) if hunk and status == "conflict" else ""
    return Remark(status, shown(change.new), hunk.line if hunk else change.line, message, text)


def _try_change(change: Change, before: Blob | None, tree: Overlay) -> list[Remark]:
    if before is None and change.action != "create":
        if change.action == "delete":
            return [_remark("already upstream", change, "the file is gone")]
        if change.action == "rename" and (moved := tree.read(change.new)):
            return [_remark("already upstream", change, "the file has this name"), *_edit(change, moved)[1]]
        return [_remark("conflict", change, f"the source has no file {shown(change.old)}")]
    if before and before.mode == LINK and LINK not in (change.old_mode, change.new_mode):
        return [_remark("refused", change, "it is a symbolic link, and the patch is for a plain file")]
    after, remarks = _edit(change, None if change.action == "create" else before)
    if change.action in ("create", "rename", "copy"):
        there = tree.read(change.new)
        if there and there.data == after.data and change.action != "rename":
            return [_remark("already upstream", change, "the file is there")]
        if there or tree.is_folder(change.new) or any(map(tree.has_file, parents_of(change.new))):
            return [_remark("conflict", change, "the source has another file or folder in this place")]
    if change.action == "delete" and after.data:
        return [_remark("conflict", change, "the file is not the one that the patch deletes", *change.hunks[:1])]
    if change.action in ("rename", "delete"):
        tree.changed[change.old] = None
    if change.action != "delete":
        tree.changed[change.new] = after
    return remarks or [_remark("clean", change)]


def _edit(change: Change, before: Blob | None) -> tuple[Blob, list[Remark]]:
    data, mode = before or Blob(b"", FILE)
    remarks = []
    if change.new_mode and change.new_mode != change.old_mode:
        mode = git_mode(change.new_mode)
    if change.binary:
        if (patched := try_binary(before and before.data, change)) is not None:
            data = patched
        elif before and try_binary(data, change, "--reverse") is not None:
            remarks.append(_remark("already upstream", change, "the file holds this data"))
        else:
            remarks.append(_remark("conflict", change, "the binary data is damaged, or is for another file"))
    elif change.hunks:
        data, fits = try_hunks(data, change.hunks)
        remarks += [_hunk_remark(change, hunk, fit) for hunk, fit in zip(change.hunks, fits, strict=True)]
    if before and before.mode != mode:
        remarks.append(_remark("clean", change))
    elif change.action == "edit" and change.old_mode != change.new_mode and not (change.hunks or change.binary):
        remarks.append(_remark("already upstream", change, "the file has this mode"))
    return Blob(data, mode), remarks


def _hunk_remark(change: Change, hunk: Hunk, fits: Fits) -> Remark:
    fit, backward = fits
    if backward:
        where = f"at an offset of {backward.distance}" if backward.distance else "at its place"
        seen = f"the lines {where} look as if this hunk were applied"
        if fits.is_ambiguous:
            return _remark("ambiguous", change, f"{seen}, but it also fits at an offset of {fit.distance}", hunk)
        return _remark("already upstream", change, seen, hunk)
    if fit.failed:
        return _remark("conflict", change, f"the hunk for line {hunk.old_start} fits nowhere", hunk)
    if fit.fuzz:
        return _remark("fuzzy", change, f"fits with fuzz {fit.fuzz}", hunk)
    if fit.distance:
        return _remark("offset", change, f"fits at an offset of {fit.distance}", hunk)
    return _remark("clean", change, hunk=hunk)
