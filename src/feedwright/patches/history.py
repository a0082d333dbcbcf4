"""Reads the work tree's commits, and tells which patch each one is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from feedwright.errors import InputError, Place
from feedwright.patches.commits import changed_files, diff_of, mail_of
from feedwright.patches.worktree import State, WorkTree
from feedwright.patchfiles.diffs import shown
from feedwright.patchfiles.mail import Mail, read_mail
from feedwright.patchfiles.parse import parse, read_diff
from feedwright.patchfiles.trees import Files
from feedwright.resolved import ResolvedPatch


@dataclass(frozen=True)
class OwnCommit:
    commit: str
    mail: Mail
    files: Files
    patch: ResolvedPatch | None = None

    def __str__(self) -> str:
        return f"commit {self.commit[:10]} ({shown(self.mail.subject)})"


def labels_of(work: WorkTree, commit: str) -> list[str]:
    """Several, after a squash."""
    return list(filter(None, work.git.text("log", "-1", "--format=%N", commit).splitlines()))


def _refuse_changed_base(work: WorkTree, state: State) -> None:
    if work.descends_from(state.base.tip):
        return
    lost = next((name for commit, name in state.base.inherited.items() if not work.descends_from(commit)), "")
    if lost and work.descends_from(state.base.upstream):
        message = f"the commit of {lost} was changed, moved or dropped, but an inherited patch cannot be rewritten"
    else:
        message = "the commit of the source was changed"
    hint = "make the change in a commit of your own, above the tag `base`; `git reflog` finds the old commits"
    raise InputError(message, Place(str(work.folder)), hint=hint)


def own_commits(work: WorkTree, state: State, patches: Sequence[ResolvedPatch]) -> list[OwnCommit]:
    _refuse_changed_base(work, state)
    steps = []
    for line in work.git.text("rev-list", "--reverse", "--parents", f"{state.base.tip}..HEAD").splitlines():
        commit, *parents = line.split()
        if len(parents) != 1:
            raise InputError(f"commit {commit[:10]} is a merge", Place(str(work.folder)), hint="run `git rebase base`")
        step = OwnCommit(commit, mail_of(work.git, commit), changed_files(work.git, parents[0], commit))
        if step.mail.subject.startswith(("fixup! ", "squash! ", "amend! ")):
            hint = "run `git rebase -i --autosquash base`"
            raise InputError(f"{step} is not squashed yet", Place(str(work.folder)), hint=hint)
        steps.append(step)
    return _identified(work, steps, patches)


def _identified(work: WorkTree, steps: list[OwnCommit], patches: Sequence[ResolvedPatch]) -> list[OwnCommit]:
    """By its note. A cherry-pick loses that, so then by its change, and last by its subject."""
    diffs = {patch: read_diff(patch.file) for patch in patches}
    subjects = {patch: read_mail(diff.header, patch.name).subject for patch, diff in diffs.items()}
    labels = {step.commit: labels_of(work, step.commit) for step in steps}

    def candidates(step: OwnCommit, clue: int) -> list[ResolvedPatch]:
        labelled = [patch for label in labels[step.commit] for patch in diffs if patch.name == label]
        if clue < 2:
            return [patch for patch in labelled if clue or subjects[patch] == step.mail.subject]
        if clue == 2:
            change = parse(diff_of(work.git, step.commit)).fingerprint
            return [patch for patch, diff in diffs.items() if diff.fingerprint == change]
        return [patch for patch in diffs if subjects[patch] == step.mail.subject]

    for clue in range(4):
        for at, step in enumerate(steps):
            if diffs and not step.patch and (found := candidates(step, clue)):
                steps[at] = replace(step, patch=found[0])
                del diffs[found[0]]
    return steps
