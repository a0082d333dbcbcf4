"""Carries the series to a new source, by git's three-way merge."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from feedwright.errors import InputError, MachineError, PatchError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.patches.commits import CommitTree, diff_of, mail_of
from feedwright.patches.edit import Stack, fill, make_base, stack
from feedwright.patches.export import Exported, export_state, refuse_changed_files
from feedwright.patches.history import labels_of, refuse_changed_base
from feedwright.patches.recipe import Listed
from feedwright.patches.sources import locate
from feedwright.patches.worktree import State, WorkTree, checksums
from feedwright.patchfiles.diffs import Change, paths_of, shown, to_text
from feedwright.patchfiles.parse import parse
from feedwright.patchfiles.trees import Folder
from feedwright.patchfiles.trial import try_patch
from feedwright.project import Project
from feedwright.resolved import ResolvedSource
from feedwright.system.tools import GIT_AND_PATCH

_MARKER = re.compile(rb"^(<{7} HEAD|\|{7} parent of |>{7} [0-9a-f]{7})", re.MULTILINE)


def rebase(
    project: Project,
    source: Path | None = None,
    old_source: Path | None = None,
    folder: Path | None = None,
    *,
    edit_list: bool = True,
    report: Reporter = silent,
) -> Exported:
    """Rebases onto `source`, or the recipe's, and exports. At a conflict it raises PatchError and leaves the tree.

    It starts from `old_source`, else from a work tree that is up to date, else from the recipe's source, or
    the one that it had before its last bump.
    """
    GIT_AND_PATCH.ensure(report)
    work, listed = WorkTree.of(project.root, folder), Listed.read(project, report)
    state = work.settled() if work.exists else None
    if source and not source.exists():
        raise InputError("no such source folder or archive", Place(str(source)))
    if state is None or old_source or not _is_usable(work, state, listed):
        if state:
            work.refuse_unexported(state)
        state = fill(work, listed, *_old_side(listed, old_source, source, report), report)
    refuse_changed_files(work, state, listed)
    refuse_changed_base(work, state)
    source = source or locate(listed.source, report)
    hint = "no patch was changed; update Inherit(...) in the model, then run this again"
    base = make_base(work, source, stack(listed, source, report, hint, inherited_only=True), report)
    state = replace(state, rebasing_onto=base, before_rebase=work.head)
    work.save(state)
    return _go_on(work, state, listed, edit_list, report, "--empty=drop", "--onto", base.tip, state.base.tip)


def _old_side(listed: Listed, old: Path | None, new: Path | None, report: Reporter) -> tuple[Path, Stack]:
    """The first source at hand that takes the series. The new one will do where nothing conflicts."""
    hint = "a three-way merge needs the source that the series was made for: name it with --from"
    problems = []
    others = chain[Path | ResolvedSource]([listed.source], listed.earlier_sources(), filter(None, [new]))
    for candidate in [old] if old else others:
        try:
            path = candidate if isinstance(candidate, Path) else locate(candidate, report)
            return path, stack(listed, path, report, hint, lenient=True)
        except (InputError, MachineError, PatchError) as problem:
            problems.append(problem)
    raise next((problem for problem in problems if isinstance(problem, PatchError)), problems[0])


def _is_usable(work: WorkTree, state: State, listed: Listed) -> bool:
    return work.head != state.head or (
        not state.aside and list(checksums(listed.own).items()) == [*state.patches.items()]
    )


def _under_way(project: Project, folder: Path | None) -> tuple[WorkTree, State]:
    work = WorkTree.of(project.root, folder)
    if not work.exists or not (state := work.load()).rebasing_onto:
        raise InputError("no rebase is under way", hint="start one with `feedwright patches rebase --source NEW`")
    return work, state


def resume(
    project: Project, folder: Path | None = None, *, edit_list: bool = True, report: Reporter = silent
) -> Exported:
    """Goes on after a conflict. Edited files need no `git add`."""
    work, state = _under_way(project, folder)
    listed = Listed.read(project, report)
    if not work.in_git_rebase:
        return _finish(work, state, listed, edit_list, report)
    tree, changed = Folder(work.folder), work.git("diff", "--name-only", "-z", "HEAD").split(b"\0")
    open_files = [shown(p) for p in changed if p and (blob := tree.read(to_text(p))) and _MARKER.search(blob.data)]
    # Where git wrote no markers, only the user can say that the file is as it should be.
    for entry in work.git("status", "--porcelain", "-z", "--no-renames").split(b"\0"):
        blob = tree.read(to_text(entry[3:])) if entry else None
        if blob and (entry[:2] in (b"DU", b"UD", b"AU", b"UA") or (entry[:2] in (b"UU", b"AA") and b"\0" in blob.data)):
            open_files.append(f"{shown(entry[3:])} (settle it with `git add` or `git rm`)")
    if open_files:
        raise _conflict(work, "still has a conflict", open_files)
    work.git("add", "--update")
    return _go_on(work, state, listed, edit_list, report, "--continue")


def abort(project: Project, folder: Path | None = None) -> None:
    work, state = _under_way(project, folder)
    if work.in_git_rebase:
        work.git("rebase", "--abort")
    elif not work.descends_from(state.base.tip):
        work.git("reset", "--keep", state.before_rebase)
    work.save(replace(state, rebasing_onto=None))


def _go_on(work: WorkTree, state: State, listed: Listed, edit_list: bool, report: Reporter, *args: str) -> Exported:
    while (done := work.git.attempt("-c", "merge.conflictStyle=diff3", "rebase", *args)).returncode:
        files = work.git.names("diff", "--name-only", "--diff-filter=U")
        if not files:
            hint = "put that right and use --continue, or use --abort"
            raise PatchError("git stopped", Place(str(work.folder)), details=shown(done.stderr).splitlines(), hint=hint)
        if not _went_upstream(work, files):
            raise _conflict(work, "conflicts with the new source", files)
        args = ("--skip",)
    return _finish(work, state, listed, edit_list, report)


def _went_upstream(work: WorkTree, conflicting: list[str]) -> bool:
    """git also stops where upstream took the change and went on to edit the lines beside it."""
    diff = parse(diff_of(work.git, "REBASE_HEAD"))
    theirs, ours = CommitTree(work.git, "HEAD"), CommitTree(work.git, "REBASE_HEAD")
    trial = try_patch(diff, theirs)

    def taken(change: Change) -> bool:
        """Lines that look like the change, but stood elsewhere in the file all along, are no proof."""
        now, patched = (
            Counter(blob.data.splitlines() if (blob := tree.read(change.new)) else ()) for tree in (theirs, ours)
        )
        added, removed = (
            Counter(line.rstrip(b"\r\n") for hunk in change.hunks for line in hunk.signed(sign) if line.strip())
            for sign in (b"+", b"-")
        )
        return all(now[line] >= patched[line] for line in added - removed) and all(
            now[line] <= patched[line] for line in removed - added
        )

    in_patch = set(conflicting) <= set(map(shown, paths_of(trial.changes)))  # if not, upstream has renamed a file
    return trial.status == "already upstream" and in_patch and all(map(taken, trial.changes))


def _conflict(work: WorkTree, problem: str, files: list[str]) -> PatchError:
    name = next(iter(labels_of(work, "REBASE_HEAD")), None) or mail_of(work.git, "REBASE_HEAD").subject
    return PatchError(
        f"{shown(name)} {problem}",
        details=[str(work.folder / file) for file in files],
        hint="edit there, then run `feedwright patches rebase --continue`, or --abort",
    )


def _finish(work: WorkTree, state: State, listed: Listed, edit_list: bool, report: Reporter) -> Exported:
    assert state.rebasing_onto
    if not work.descends_from(state.rebasing_onto.tip):
        raise InputError("the rebase was given up in git", hint="run `feedwright patches rebase --abort`")
    work.refuse_uncommitted()
    exported = export_state(
        work, replace(state, base=state.rebasing_onto, rebasing_onto=None), listed, ("fuzzy",), edit_list, report
    )
    for name in exported.update.removed:
        report(Event("note", "dropped: the new source needs none of it", name))
    return exported
