"""Checks git's merge of one commit in a rebase, which may have put a change in the wrong place or lost it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from feedwright.patches.commits import CommitTree, diff_of
from feedwright.patches.history import labels_of
from feedwright.patches.recipe import Listed
from feedwright.patches.series import merged
from feedwright.patches.worktree import WorkTree
from feedwright.patchfiles.diffs import Change, paths_of, shown, to_text
from feedwright.patchfiles.parse import parse, read_diff
from feedwright.patchfiles.placing import as_written
from feedwright.patchfiles.same_place import merge_doubts
from feedwright.patchfiles.trees import Blob

PICKED = "REBASE_HEAD"


def doubts(work: WorkTree, listed: Listed, conflicting: Sequence[str]) -> list[str]:
    """Returns the reasons why HEAD may lack the change of the commit that git has stopped at.

    There can be none even at a conflict, where upstream took the change and went on to edit the lines beside it.
    """
    changes = as_written(parse(diff_of(work.git, PICKED, context=0)).changes)
    found = [doubt for change in changes for doubt in _doubts(work, change, is_merged=not conflicting)]
    found += sorted(set(conflicting) - set(map(shown, paths_of(changes))))
    left = () if conflicting else as_written(parse(diff_of(work.git, "HEAD", context=0)).changes)
    absorbed, names = _lines_of(changes) - _lines_of(left), labels_of(work, PICKED)
    series = [one for one in listed.series if not names or any(patch.name in names for patch in one.patches)]
    for patch in merged(listed.series) if absorbed else ():
        is_partial = patch.inherited and not all(patch in one.patches for one in series)
        if is_partial and (shared := absorbed & _lines_of(as_written(read_diff(patch.file).changes))):
            found.append(f"{shown(min(shared)[0])}: {patch.name} makes this change, but not in all of the same jobs")
    return found


def _lines_of(changes: Sequence[Change]) -> Counter[tuple[str, bytes]]:
    lines = ((change.new, line) for change in changes for hunk in change.hunks for line in hunk.lines)
    return Counter((path, line) for path, line in lines if line[:1] != b" " and line[1:].strip())


def _doubts(work: WorkTree, change: Change, is_merged: bool) -> Iterator[str]:
    """Yields the reasons for one file."""

    def read(commit: str, path: str) -> Blob | None:
        return CommitTree(work.git, commit, path).read(path)

    path = change.new
    patched, now = read(PICKED, path), read("HEAD", path)
    if is_merged and patched and not now:
        renames = work.git("diff-tree", "-r", "-z", "-M", "-l0", "--diff-filter=R", PICKED, "HEAD").split(b"\0")
        path = dict(zip(map(to_text, renames[1::3]), map(to_text, renames[2::3]), strict=True)).get(path, path)
        now = read("HEAD", path)
    if change.action == "rename" and not is_merged and read("HEAD", change.old):
        yield f"{shown(change.old)}: it still has this name"
    if now == patched:
        return
    if not (patched and now) or (change.old_mode != change.new_mode and now.mode != patched.mode):
        yield f"{shown(path)}: it is not the file that the patch leaves"
        return
    before = read(f"{PICKED}^", change.old) or Blob(b"")
    unmerged = (read("HEAD^", path) or read("HEAD^", change.old) or Blob(b"")) if is_merged else now
    for doubt in merge_doubts(before.data, patched.data, change.hunks, unmerged.data, now.data):
        yield f"{shown(path)}: {doubt}"
