"""Carries the series to a new source, by git's three-way merge."""

import re
from pathlib import Path

from msgspec.structs import replace

from feedwright.errors import InputError, PatchError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.patches.check import check_patches, raise_failures
from feedwright.patches.commits import mail_of
from feedwright.patches.edit import fill, make_base, stack
from feedwright.patches.export import Exported, export_state, refuse_changed_files
from feedwright.patches.history import labels_of, own_commits
from feedwright.patches.merge_proof import PICKED, doubts
from feedwright.patches.old_source import old_side
from feedwright.patches.recipe import Listed
from feedwright.patches.sources import locate
from feedwright.patches.update import Update
from feedwright.patches.worktree import State, WorkTree, checksums
from feedwright.patchfiles.diffs import shown, to_text
from feedwright.patchfiles.trees import Folder
from feedwright.project import Project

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
    the one that it had before its last bump. With none of them, it only tries the series.
    """
    work, listed = WorkTree(project, folder, report), Listed.read(project, report)
    state = work.settled() if work.exists else None
    source = source or locate(listed.source, report)
    inherited = stack(listed, source, report, only="inherited")
    raise_failures(inherited.results, "no patch was changed; update Inherit(...) in the model, then run this again")
    if state is None or old_source or not _is_usable(work, state, listed):
        if state:
            work.refuse_unexported(state)
        if not (old := old_side(listed, old_source, source, report)):
            return _kept_as_it_is(listed, source, report)
        state = fill(work, listed, old, report)
    refuse_changed_files(work, state, listed)
    todo = "".join(f" 'edit {one.id}'" for one in own_commits(work, state, ()))
    base = make_base(work, inherited, report)
    state = replace(state, rebasing_onto=base, before_rebase=work.head, left_to_user="")
    work.save(state)
    # git is to stop after each commit, so that each merge can be checked. It adds the list's file to this command.
    editor = f"sequence.editor=printf '%s\\n' noop{todo} >"
    _run_git(work, state, "-c", editor, "rebase", "--interactive", "--empty=keep", "--onto", base.tip, state.base.tip)
    return _go_on(work, state, listed, edit_list, report)


def _kept_as_it_is(listed: Listed, source: Path, report: Reporter) -> Exported:
    """With no old source, nothing can be shown to be upstream, or to have only moved."""
    results = check_patches(listed.project, (), source, report)
    unknown = "the source that the series was made for is not known: name it with --from"
    raise_failures(results, hint=f"every patch was kept, since {unknown}")
    for patch in dict.fromkeys(result.patch for result in results if result.status in ("offset", "fuzzy")):
        if not patch.inherited:
            report(Event("warning", f"fits other lines than it names, maybe a look-alike; {unknown}", patch.name))
    return Exported(Update(), results)


def _is_usable(work: WorkTree, state: State, listed: Listed) -> bool:
    return work.head != state.head or (
        not state.aside and list(checksums(listed.own).items()) == [*state.patches.items()]
    )


def _under_way(project: Project, folder: Path | None) -> tuple[WorkTree, State]:
    work = WorkTree(project, folder)
    if not work.exists or not (state := work.load()).rebasing_onto:
        raise InputError("no rebase is under way", hint="start one with `feedwright patches rebase --source NEW`")
    return work, state


def resume(
    project: Project, folder: Path | None = None, *, edit_list: bool = True, report: Reporter = silent
) -> Exported:
    """Goes on after a conflict. Edited files need no `git add`."""
    work, state = _under_way(project, folder)
    listed = Listed.read(project, report)
    if work.in_git_rebase:
        if unresolved := _unresolved(work):
            raise _stopped(work, state, "still has a conflict", unresolved)
        # git itself, run by hand, may have gone on to a commit that is still to be checked.
        if _picked(work) in ("", state.left_to_user) or work.git("status", "-suno"):
            work.git("add", "--update")
            _run_git(work, state, "rebase", "--continue")
    return _go_on(work, state, listed, edit_list, report)


def _unresolved(work: WorkTree) -> list[str]:
    tree, changed = Folder(work.folder), work.git("diff", "--name-only", "-z", "HEAD").split(b"\0")
    files = [shown(one) for one in changed if one and (blob := tree.read(to_text(one))) and _MARKER.search(blob.data)]
    # Where git wrote no markers, only the user can say that the file is as it should be.
    for entry in work.git("status", "--porcelain", "-z", "--no-renames").split(b"\0"):
        blob = tree.read(to_text(entry[3:])) if entry else None
        if blob and (entry[:2] in (b"DU", b"UD", b"AU", b"UA") or (entry[:2] in (b"UU", b"AA") and b"\0" in blob.data)):
            files.append(f"{shown(entry[3:])} (settle it with `git add` or `git rm`)")
    return files


def abort(project: Project, folder: Path | None = None) -> None:
    work, state = _under_way(project, folder)
    if work.in_git_rebase:
        work.git("rebase", "--abort")
    elif not work.descends_from(state.base.tip):
        work.git("reset", "--keep", state.before_rebase)
    work.save(replace(state, rebasing_onto=None))


def _picked(work: WorkTree) -> str:
    return work.git.text("rev-parse", "--revs-only", PICKED)


def _conflicting(work: WorkTree) -> list[str]:
    return work.git.names("diff", "--name-only", "--diff-filter=U")


def _run_git(work: WorkTree, state: State, *command: str) -> None:
    done = work.git.attempt("-c", "merge.conflictStyle=diff3", *command)
    if done.returncode and not _conflicting(work):
        work.save(replace(state, left_to_user=_picked(work)))
        hint = "put that right and use --continue, or use --abort"
        raise PatchError("git stopped", Place(str(work.folder)), details=shown(done.stderr).splitlines(), hint=hint)


def _go_on(work: WorkTree, state: State, listed: Listed, edit_list: bool, report: Reporter) -> Exported:
    while work.in_git_rebase:
        _confirm_merge(work, state, listed)
        _run_git(work, state, "rebase", "--continue")
    assert state.rebasing_onto
    if not work.descends_from(state.rebasing_onto.tip):
        raise InputError("the rebase was given up in git", hint="run `feedwright patches rebase --abort`")
    work.refuse_uncommitted()
    state = replace(state, base=state.rebasing_onto, rebasing_onto=None)
    exported = export_state(work, state, listed, lambda result: result.status == "fuzzy", edit_list, report)
    for name in exported.update.removed:
        report(Event("note", "dropped: the new source needs none of it", name))
    return exported


def _confirm_merge(work: WorkTree, state: State, listed: Listed) -> None:
    """Raises unless HEAD holds the whole change of the commit that git has stopped at. Drops one that adds nothing."""
    conflicting = _conflicting(work)
    unproven = doubts(work, listed, conflicting)
    if conflicting and unproven:
        raise _stopped(work, state, "conflicts with the new source", conflicting)
    if unproven:
        problem = "has no sure place in the new source; compare these files with `git show REBASE_HEAD`"
        raise _stopped(work, state, problem, unproven)
    had, has = (work.git("diff-tree", "--no-commit-id", commit) for commit in (PICKED, "HEAD"))
    if conflicting or (had and not has):
        work.git("notes", "remove", "--ignore-missing", PICKED)  # or git would pass the label on to another commit
        work.git("reset", "--hard", "HEAD" if conflicting else "HEAD^")


def _stopped(work: WorkTree, state: State, problem: str, files: list[str]) -> PatchError:
    work.save(replace(state, left_to_user=_picked(work)))
    name = next(iter(labels_of(work, PICKED)), None) or mail_of(work.git, PICKED).subject
    return PatchError(
        f"{shown(name)} {problem}",
        details=[f"{work.folder}/{file}" for file in files],
        hint="edit there, then run `feedwright patches rebase --continue`, or --abort",
    )
