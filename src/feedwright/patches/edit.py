"""Makes a git work tree with one commit for each patch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.patches.check import PatchResult, Trials, raise_failures
from feedwright.patches.commits import BY_US, Commit, label_commits, write_commits
from feedwright.patches.recipe import Listed
from feedwright.patches.series import merged
from feedwright.patches.sources import locate, open_tree
from feedwright.patches.worktree import BRANCH, Base, State, WorkTree, checksums
from feedwright.patchfiles.diffs import shown
from feedwright.patchfiles.mail import read_mail
from feedwright.patchfiles.parse import read_diff
from feedwright.patchfiles.trees import STATE_FOLDER, Overlay, Tree
from feedwright.project import Project
from feedwright.resolved import ResolvedPatch


@dataclass(frozen=True)
class Edited:
    folder: Path
    commits: tuple[str, ...]
    """These patches have a commit each. Those `aside` clash with another job's patch, and have none."""
    aside: tuple[str, ...]


def edit(
    project: Project,
    source: Path | None = None,
    folder: Path | None = None,
    globs: Sequence[str] = (),
    report: Reporter = silent,
) -> Edited:
    """Commits the patches of all jobs, or of those that `globs` match. An existing work tree is used again."""
    work, listed = WorkTree(project, folder, report), Listed.read(project, report)
    if work.exists:
        work.refuse_unexported(work.settled())
    source = source or locate(listed.source, report)
    patches = stack(listed, source, report, globs)
    hint = "name the source that the series was made for with --source, or run `feedwright patches rebase`"
    raise_failures(patches.results, hint)
    state = fill(work, listed, patches, report)
    return Edited(work.folder, (*state.base.inherited.values(), *state.patches), tuple(state.aside))


@dataclass(frozen=True)
class Stack:
    """A stack holds the patches of several jobs, tried one after another on one source."""

    source: Path
    tree: Tree
    results: list[PatchResult]


def stack(
    listed: Listed,
    source: Path,
    report: Reporter,
    globs: Sequence[str] = (),
    *,
    only: Literal["own", "inherited", ""] = "",
) -> Stack:
    """Tries the inherited patches, then the project's own. One that fits its jobs but not the rest is left out."""
    series = listed.series_of(globs)
    patches = sorted(merged(series), key=lambda patch: not patch.inherited)
    trials = Trials(open_tree(source, patches, report), listed.project.submodules)
    tree, results = Overlay(trials.tree), []
    for patch in (patch for patch in patches if only != ("own" if patch.inherited else "inherited")):
        result = trials.one(patch, tree)
        if not result.applies and _fits_a_job(patch, trials, (one.patches for one in series)):
            report(Event("note", "clashes with another job's patch, so it is left out and kept as it is", patch.name))
        else:
            tree.changed.update(result.after)
            results.append(result)
    return Stack(source, trials.tree, results)


def _fits_a_job(patch: ResolvedPatch, trials: Trials, series: Iterable[Sequence[ResolvedPatch]]) -> bool:
    return any(trials.series(one[: one.index(patch) + 1])[-1].applies for one in series if patch in one)


def _commit(result: PatchResult) -> Commit:
    header = read_diff(result.patch.file).header
    return read_mail(header, result.patch.name), sorted(result.after.items(), key=lambda item: item[1] is not None)


def make_base(work: WorkTree, patches: Stack, report: Reporter) -> Base:
    """Commits the source and the inherited patches."""
    source = patches.source.resolve()
    if work.folder.is_relative_to(source) and STATE_FOLDER not in work.folder.parts:
        raise InputError("the work tree cannot lie inside the source", Place(str(work.folder)))
    facts = source.stat()
    stamp = f"{source} {facts.st_size} {facts.st_ctime_ns}" if source.is_file() else ""
    if work.exists and stamp and (known := work.load().base).stamp == stamp:
        upstream = known.upstream
    else:
        work.create()
        report(Event("progress", "committing", source.name))
        mail = BY_US._replace(message=f"Source: {shown(source.name)}\n")
        upstream = write_commits(work.git, [(mail, patches.tree.files())])[0]
        report(Event("done", "committed", source.name))
    inherited = [result for result in patches.results if result.patch.inherited]
    commits = write_commits(work.git, map(_commit, inherited), upstream)
    return Base(stamp, upstream, dict(zip(commits, (result.patch.name for result in inherited), strict=True)))


def fill(work: WorkTree, listed: Listed, patches: Stack, report: Reporter) -> State:
    base = make_base(work, patches, report)
    own = [result for result in patches.results if not result.patch.inherited]
    commits = write_commits(work.git, map(_commit, own), base.tip)
    names = [result.patch.name for result in own]
    label_commits(work.git, base.inherited | dict(zip(commits, names, strict=True)))
    head = [base.tip, *commits][-1]
    # Until the first checkout is whole, the folder holds nothing of the user's.
    work.git("checkout", "--quiet", "--no-overwrite-ignore" if work.exists else "--force", "-B", BRANCH, head)
    in_order = [patch for patch in listed.own if patch.name in names]
    aside = [patch.name for patch in listed.own if patch.name not in names]
    state = State(base=base, head=head, patches=checksums(in_order), aside=aside)
    work.save(state)
    return state
