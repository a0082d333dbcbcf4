"""Writes the work tree's commits back as patch files. A patch whose change is the same keeps its bytes."""

import codecs
import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from feedwright.errors import EditsError, InputError, PatchError
from feedwright.events import Event, Reporter, silent
from feedwright.patches.check import PatchResult, Trials, try_series
from feedwright.patches.commits import CommitTree, changed_files, diff_of, header_of, label_commits
from feedwright.patches.diffs import render, shown
from feedwright.patches.history import Step, own_commits
from feedwright.patches.mail import read_mail, slug, without_diffstat
from feedwright.patches.numbering import Entry
from feedwright.patches.parse import parse, read_patch
from feedwright.patches.placing import as_written
from feedwright.patches.recipe import Listed
from feedwright.patches.submodules import submodule_of
from feedwright.patches.trees import Files, Overlay, Tree
from feedwright.patches.update import Update, named, update
from feedwright.patches.worktree import State, WorkTree, checksums
from feedwright.project import Project
from feedwright.resolved import ResolvedPatch
from feedwright.world.files import sha256_of
from feedwright.world.tools import GIT_AND_PATCH


@dataclass(frozen=True)
class Exported:
    update: Update
    results: Sequence[PatchResult]
    """Every series, tried on the work tree's source afterwards. A patch may lean on one that some jobs lack."""


def export(
    project: Project,
    folder: Path | None = None,
    *,
    refresh: bool = False,
    edit_list: bool = True,
    report: Reporter = silent,
) -> Exported:
    """`refresh` also rewrites the patches that fit with an offset or fuzz, or that conda-build would get wrong."""
    GIT_AND_PATCH.ensure(report)
    work = WorkTree.of(project.root, folder)
    renew = ("offset", "fuzzy", "conda-build") if refresh else ()
    return export_state(work, work.settled(), Listed.read(project, report), renew, edit_list, report)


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
    work: WorkTree, state: State, listed: Listed, renew: Collection[str], edit_list: bool, report: Reporter
) -> Exported:
    refuse_changed_files(work, state, listed)
    trials = Trials(CommitTree(work.git, state.base.upstream), listed.submodules)
    base = Overlay(trials.tree)
    base.changed.update(changed_files(work.git, state.base.upstream, state.base.tip))
    steps = own_commits(work, state, [patch for patch in listed.own if patch.name in state.patches])
    entries = list(_entries(work, steps, listed, trials, Overlay(base), renew, report))
    entries = named(listed, _with_aside(entries, listed, state))
    _confirm_tree(entries, steps, listed, trials, base)
    written, after = update(listed, entries, edit_list, report)
    label_commits(work.git, state.base.inherited | {entry.commit: entry.name for entry in entries if entry.commit})
    patches = {entry.name: sha256_of(listed.file_of(entry.name)) for entry in entries if entry.commit}
    aside = [entry.name for entry in entries if not entry.commit]
    work.save(State(base=state.base, head=work.head, patches=patches, aside=aside))
    return Exported(written, [] if written.to_write else try_series(after.series, trials))


def _gives(result: PatchResult, tree: Tree, files: Files) -> bool:
    def net(after: Files) -> Files:
        return {path: blob for path, blob in after.items() if blob != tree.read(path)}

    return result.applies and net(result.after) == net(files)


def _entries(
    work: WorkTree,
    steps: Sequence[Step],
    listed: Listed,
    trials: Trials,
    tree: Overlay,
    renew: Collection[str],
    report: Reporter,
) -> Iterator[Entry]:
    in_use = [name for patch in listed.own if (name := submodule_of(patch.name))]
    touched: dict[str, str] = {}
    for step in steps:
        patch, header, body = step.patch, None, None
        if patch:
            data = read_patch(Path(patch.file))
            diff, result = parse(data, patch.file), trials.try_bytes(patch, data, tree)
            stale = result.status in renew or (result.conda_build and "conda-build" in renew)
            if step.mail.says_the_same(read_mail(diff.header, patch.name)):
                header = without_diffstat(diff.header)
            if _gives(result, tree, step.files) and not stale:
                body = data.removeprefix(codecs.BOM_UTF8)[len(diff.header) :]
        if patch and header is not None and body is not None:
            yield Entry(patch.name, None, patch.name, commit=step.commit)
        elif body is None and not step.files:
            report(Event("note", f"the commit {shown(step.mail.subject)!r} changes nothing, so it gets no patch"))
        else:
            owners = {trials.submodules.owner_of(path, in_use) for path in step.files}
            # A commit that also leaves its submodule must still follow the patches that it builds on.
            owner = owners.pop() if len(owners) == 1 else max(touched.get(path, "") for path in [*step.files, ""])
            name = patch.name if patch else posixpath.join(listed.folder_for(owner), f"{slug(step.mail.subject)}.patch")
            header = header_of(work.git, step.commit) if header is None else header
            if body is None:
                pointers = [change for change in diff.changes if change.moves_submodule] if patch else []
                body = diff_of(work.git, step.commit) + render(as_written(pointers))
            data = _safe(ResolvedPatch(name, name), header + body, step, trials, tree)
            yield Entry(name, data, patch.name if patch else "", commit=step.commit)
            patch = ResolvedPatch(name, name)
        touched |= dict.fromkeys(step.files, submodule_of(patch.name) if patch else "")
        tree.changed.update(step.files)


def _safe(patch: ResolvedPatch, data: bytes, step: Step, trials: Trials, tree: Tree) -> bytes:
    """In a form that conda-build applies rightly, with no help from feedwright."""
    try:
        result = trials.try_bytes(patch, data, tree)
    except PatchError as error:
        raise InputError(f"the message of {step} reads as a diff: {error.message}", hint="indent that part") from None
    if not _gives(result, tree, step.files):
        raise PatchError(f"{step} cannot be written as one patch", details=result.explain(), hint="split or reword it")
    return result.staged


def _with_aside(entries: Sequence[Entry], listed: Listed, state: State) -> list[Entry]:
    """A patch that has no commit stays behind the one that it followed."""
    result, at = list(entries), 0
    for patch in listed.own:
        if patch.name not in state.patches:
            result.insert(at, Entry(patch.name, None, patch.name))
        at = next((index + 1 for index, entry in enumerate(result) if entry.was == patch.name), at)
    return result


def _confirm_tree(entries: Sequence[Entry], steps: Sequence[Step], listed: Listed, trials: Trials, base: Tree) -> None:
    """Where submodule patches moved behind the others, the series must still give the work tree."""
    by_commit = {step.commit: step for step in steps}
    moved = [entry for entry in entries if entry.commit]
    if [entry.commit for entry in moved] == [step.commit for step in steps if step.commit in {e.commit for e in moved}]:
        return
    tree, wanted = Overlay(base), {path: blob for step in steps for path, blob in step.files.items()}
    for entry in moved:
        data = read_patch(listed.file_of(entry.was)) if entry.data is None else entry.data
        tree.changed.update(trials.try_bytes(ResolvedPatch(entry.name, entry.name), data, tree).after)
    if wrong := [path for path, blob in wanted.items() if tree.read(path) != blob]:
        raise PatchError(
            f"with submodule patches last, the series gives another {shown(wrong[0])}",
            details=[str(step) for step in by_commit.values() if wrong[0] in step.files],
            hint="reorder or split these commits",
        )
