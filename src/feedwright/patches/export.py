"""Writes the work tree's commits back as patch files. A patch whose change is the same keeps its bytes."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from feedwright.errors import EditsError, PatchError
from feedwright.events import Event, Reporter, silent
from feedwright.patches.check import PatchResult, Trials, try_series
from feedwright.patches.commits import CommitTree, changed_files, label_commits
from feedwright.patches.history import OwnCommit, own_commits
from feedwright.patches.numbering import Entry
from feedwright.patches.recipe import Listed
from feedwright.patches.submodules import submodule_of
from feedwright.patches.update import Update, named, update
from feedwright.patches.worktree import State, WorkTree, checksums
from feedwright.patches.writing import IsStale, Writer
from feedwright.patchfiles.diffs import shown
from feedwright.patchfiles.mail import slug
from feedwright.patchfiles.parse import read_patch
from feedwright.patchfiles.trees import Overlay, Tree
from feedwright.project import Project
from feedwright.resolved import ResolvedPatch
from feedwright.system.files import sha256_of


@dataclass(frozen=True)
class Exported:
    update: Update
    results: Sequence[PatchResult]
    """Every series is tried afterwards, since a patch may lean on one that some jobs lack."""


def export(
    project: Project,
    folder: Path | None = None,
    *,
    refresh: bool = False,
    edit_list: bool = True,
    report: Reporter = silent,
) -> Exported:
    """Writes the commits back. `refresh` also rewrites patches with offsets or fuzz, or that conda-build gets wrong."""
    work = WorkTree(project, folder, report)

    def is_stale(result: PatchResult) -> bool:
        return refresh and (result.status in ("offset", "fuzzy") or bool(result.conda_build))

    return export_state(work, work.settled(), Listed.read(project, report), is_stale, edit_list, report)


def refuse_changed_files(work: WorkTree, state: State, listed: Listed) -> None:
    now = checksums([patch for patch in listed.own if patch.name in state.patches])
    if list(now.items()) != list(state.patches.items()):
        changed = [name for name, checksum in state.patches.items() if now.get(name) != checksum]
        raise EditsError(
            "the series was changed in the project after the work tree was made",
            details=changed or ["its order differs"],
            hint="undo that, or run `feedwright patches edit` again; to keep commits, first put them on a branch "
            f"and run `git reset --hard {state.head[:12]}` in {work.folder}",
        )


def export_state(
    work: WorkTree, state: State, listed: Listed, is_stale: IsStale, edit_list: bool, report: Reporter
) -> Exported:
    refuse_changed_files(work, state, listed)
    trials = Trials(CommitTree(work.git, state.base.upstream), listed.project.submodules)
    base = Overlay(trials.tree, changed_files(work.git, state.base.upstream, state.base.tip))
    commits = own_commits(work, state, [patch for patch in listed.own if patch.name in state.patches])
    entries = list(_entries(Writer(work.git, trials, Overlay(base), is_stale), commits, listed, report))
    entries = named(listed, _with_aside(entries, listed, state))
    _confirm_tree(entries, commits, listed, trials, base)
    written, after = update(listed, entries, edit_list, report)
    label_commits(work.git, state.base.inherited | {entry.commit: entry.name for entry in entries if entry.commit})
    patches = {entry.name: sha256_of(listed.file_of(entry.name)) for entry in entries if entry.commit}
    aside = [entry.name for entry in entries if not entry.commit]
    work.save(State(base=state.base, head=work.head, patches=patches, aside=aside))
    return Exported(written, [] if written.to_write else try_series(after.series, trials))


def _entries(writer: Writer, commits: Sequence[OwnCommit], listed: Listed, report: Reporter) -> Iterator[Entry]:
    in_use = [name for patch in listed.own if (name := submodule_of(patch.name))]
    patched_by: dict[str, str] = {}
    for own in commits:
        was = own.patch.name if own.patch else ""
        owners = {writer.trials.submodules.owner_of(path, in_use) for path in own.files}
        # A commit that is not all in one submodule must still follow the submodule patches that it builds on.
        owner = owners.pop() if len(owners) == 1 else max((patched_by.get(p, "") for p in own.files), default="")
        name = was or posixpath.join(listed.folder_for(owner), f"{slug(own.mail.subject)}.patch")
        old = read_patch(own.patch.file) if own.patch else None
        if (data := writer.patch_for(own, name, old)) is not None:
            yield Entry(name, None if data == old else data, was, commit=own.id)
        else:
            report(Event("note", f"{own} changes nothing, so it gets no patch"))
        patched_by |= dict.fromkeys(own.files, submodule_of(name))


def _with_aside(entries: Sequence[Entry], listed: Listed, state: State) -> list[Entry]:
    """A patch that has no commit stays behind the one that it followed."""
    result, at = list(entries), 0
    for patch in listed.own:
        if patch.name not in state.patches:
            result.insert(at, Entry(patch.name, None, patch.name))
        at = next((index + 1 for index, entry in enumerate(result) if entry.was == patch.name), at)
    return result


def _confirm_tree(
    entries: Sequence[Entry], commits: Sequence[OwnCommit], listed: Listed, trials: Trials, base: Tree
) -> None:
    """Where submodule patches moved behind the others, the series must still give the work tree."""
    moved = [entry for entry in entries if entry.commit]
    if [entry.commit for entry in moved] == [own.id for own in commits if own.id in {e.commit for e in moved}]:
        return
    tree, wanted = Overlay(base), {path: blob for own in commits for path, blob in own.files.items()}
    for entry in moved:
        data = read_patch(listed.file_of(entry.was)) if entry.data is None else entry.data
        tree.changed.update(trials.try_bytes(ResolvedPatch(entry.name, entry.name), data, tree).after)
    if wrong := [path for path, blob in wanted.items() if tree.read(path) != blob]:
        raise PatchError(
            f"with submodule patches last, the series gives another {shown(wrong[0])}",
            details=[str(own) for own in commits if wrong[0] in own.files],
            hint="reorder or split these commits",
        )
