"""Finds what conda-build makes of a patch, and writes one that it cannot get wrong.

conda-build takes the names from lines that start with `--- ` or `+++ `, guesses the strip level by counting which of
them exist, and runs GNU patch in binary mode, dry first.
"""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from feedwright.errors import PatchError
from feedwright.patchfiles.diffs import LINK, Change, Diff, Hunk, paths_of, render, shown, split_lines
from feedwright.patchfiles.parse import parse
from feedwright.patchfiles.placing import as_written, has_prefixes
from feedwright.patchfiles.trees import Blob, Files, Folder, Tree, holds, is_inside, kind_of, parents_of
from feedwright.patchfiles.trial import Trial
from feedwright.system.git_and_patch import gnu_patch

LEVEL_MARK = b"#\r--- this line, with its carriage return, keeps conda-build at strip level 0\n"
"""One name with no folder ends the guessing. Only conda-build starts a line at the CR; rattler-build must not."""


def _names(patch: bytes) -> set[PurePosixPath]:
    text = patch.decode(errors="ignore").replace("\r", "\n")
    found = re.findall(r"^(?:---|\+\+\+) ([^\n\t]+)", text, re.MULTILINE)
    return {PurePosixPath(name) for name in found if name != "/dev/null"}


def _stripped(name: PurePosixPath, level: int) -> str:
    return str(PurePosixPath(*name.parts[level:]))


def _guess_level(names: set[PurePosixPath], tree: Tree) -> int:
    def found(level: int) -> int:
        return sum(bool(kind_of(tree, _stripped(name, level))) for name in names)

    return max(range(min(len(name.parent.parts) for name in names) + 1), key=found)


def disagreement(patch: bytes, tree: Tree, after: Files) -> str:
    """Says what conda-build would do with a patch, unless it would leave the files `after`."""
    if not (names := _names(patch)):
        return "conda-build would stop, since it finds no `---` or `+++` line"
    level = _guess_level(names, tree)
    stripped = sorted(_stripped(name, level) for name in names)
    if folders := [path for path in stripped if kind_of(tree, path) == "folder"]:
        return f"conda-build would stop, since {shown(folders[0])} is a folder"
    named = [path for path in stripped if holds(tree, path)]
    paths = dict.fromkeys([*after, *named])
    links = {folder: blob for path in paths for folder in parents_of(path) if (blob := tree.read(folder))}
    before = {path: tree.read(path) for path in paths if links.keys().isdisjoint(parents_of(path))} | links
    with TemporaryDirectory() as scratch:
        for path, blob in before.items():
            if blob and links.keys().isdisjoint(parents_of(path)):
                Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                blob.write(Path(scratch, path))
        # A dry run differs from the real one only where a step needs an earlier one.
        headers = re.findall(rb"^(?:diff --git|\+\+\+) ", patch, re.MULTILINE)
        simple = all(after.values()) and max(map(headers.count, set(headers)), default=0) <= len(after)
        for options in [()] if simple else [("--dry-run",), ()]:
            done = gnu_patch(Path(scratch), patch, "--batch", f"-Np{level}", *options)
            if done.returncode:
                return f"conda-build would fail, at strip level {level}: {_complaint(done.stdout)}"
        left = dict(Folder(Path(scratch)).files())
    wanted = before | dict(after)
    if strays := [path for path in left if path not in wanted]:
        return f"conda-build would guess strip level {level} and create {shown(strays[0])}"
    wrong = [path for path, blob in wanted.items() if _comparable(left.get(path)) != _comparable(blob)]
    return f"conda-build would succeed, but leave a different {shown(wrong[0])}" if wrong else ""


def _comparable(blob: Blob | None) -> Blob | None:
    return Blob(blob.data) if blob and os.name == "nt" else blob


def _complaint(output: bytes) -> str:
    text = shown(output).replace(",\n", ", ")
    lines = [line for line in text.splitlines() if not line.startswith(("patching ", "checking "))]
    telling = [line for line in lines if "succeeded" not in line] or ["GNU patch fails"]
    return telling[0].rpartition("**** ")[2].strip()


def _pinned(header: bytes, changes: Iterable[Change], mark: bytes = LEVEL_MARK) -> bytes:
    """Paths that start with `./` suit `patch -p0`, `patch -p1` and `git am` alike."""
    return header.replace(b"\r\n", b"\n").replace(LEVEL_MARK, b"") + mark + render(changes, "./", "./")


def made_safe(diff: Diff, trial: Trial, tree: Tree) -> bytes | None:
    """Returns the same patch in a form that conda-build applies as we do, if there is one."""
    if not trial.changes:  # conda-build takes no empty patch, so give a file the mode that it has
        path, blob = next(((path, blob) for path, blob in tree.files() if blob.mode != LINK), ("", None))
        return blob and _pinned(b"", [Change(path, path, old_mode=blob.mode, new_mode=blob.mode)])
    forms = (
        _pinned(header, changes, mark)
        for header in (diff.header, b"")
        for changes in (trial.changes, tuple(_net_changes(tree, trial.after)))
        for mark in (b"", LEVEL_MARK)
    )
    return next((form for form in forms if not disagreement(form, tree, trial.after)), None)


def _net_changes(tree: Tree, after: Files) -> Iterator[Change]:
    """Yields a change with one plain hunk for each file. GNU patch takes any bytes in such a hunk."""
    for path, new in after.items():
        old = tree.read(path)
        if old != new:
            action = "create" if not old else "delete" if not new else "edit"
            texts = [split_lines(blob.data) if blob else [] for blob in (old, new)]
            hunks = (_spanning_hunk(*texts),) if texts[0] != texts[1] else ()
            yield Change(path, path, hunks, action, old.mode if old else 0, new.mode if new else 0)


def _spanning_hunk(old: list[bytes], new: list[bytes]) -> Hunk:
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    start, old_end, new_end = max(head - 3, 0), len(old) - tail, len(new) - tail
    parts = (b" ", old[start:head]), (b"-", old[head:old_end]), (b"+", new[head:new_end]), (b" ", old[old_end:][:3])
    return Hunk(start + bool(old), start + bool(new), tuple(sign + line for sign, lines in parts for line in lines))


def for_conda_build(patch: bytes) -> bytes:
    """Repairs those faults of a patch that show with no tree at hand. `patches.verify` repairs the others too."""
    try:
        diff = parse(patch)
    except PatchError:
        return patch
    changes = as_written([change for change in diff.changes if not change.moves_submodule])
    if not changes or any(change.binary for change in changes) or not all(map(is_inside, paths_of(changes))):
        return patch
    edited = {change.old for change in diff.changes if change.hunks and change.action != "create"}
    names = {str(name) for name in _names(patch)}
    guessable = not edited.isdisjoint(names) and (all("/" in name for name in names) or not has_prefixes(diff.changes))
    intact = bool(diff.header) or not patch.startswith(codecs.BOM_UTF8)
    intact &= patch.endswith(b"\n") and not re.search(rb"^\+\+\+ .*\r$", patch, re.MULTILINE)
    counts = [(int(old or 1), int(new or 1)) for old, new in re.findall(rb"(?m)^@@ -\d+,?(\d*) \+\d+,?(\d*) @@", patch)]
    intact &= counts == [(len(h.side(b"-")), len(h.side(b"+"))) for change in changes for h in change.hunks]
    if intact and (guessable or LEVEL_MARK in diff.header):
        return patch
    return _pinned(diff.header, changes)
