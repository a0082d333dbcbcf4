"""Reads the work tree's commits, and tells which patch each one is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from feedwright.errors import InputError, Place
from feedwright.patches.commits import changed_files, diff_of, mail_of
from feedwright.patches.worktree import State, WorkTree
from feedwright.patchfiles.diffs import shown
from feedwright.patchfiles.mail import Mail, read_mail
from feedwright.patchfiles.parse import parse, read_diff
from feedwright.patchfiles.trees import Files
from feedwright.resolved import ResolvedPatch


@dataclass
class OwnCommit:
    """A commit above the inherited patches, with the patch file that it came from, if any."""

    id: str
    mail: Mail
    files: Files
    patch: ResolvedPatch | None = None

    def __str__(self) -> str:
        return f"commit {self.id[:10]} ({shown(self.mail.subject)})"


def labels_of(work: WorkTree, commit: str) -> list[str]:
    """Returns the names of the patches that a commit came from. After a squash there are several."""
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
    commits = []
    for line in work.git.text("rev-list", "--reverse", "--parents", f"{state.base.tip}..HEAD").splitlines():
        commit, *parents = line.split()
        if len(parents) != 1:
            raise InputError(f"commit {commit[:10]} is a merge", Place(str(work.folder)), hint="run `git rebase base`")
        own = OwnCommit(commit, mail_of(work.git, commit), changed_files(work.git, parents[0], commit))
        if own.mail.subject.startswith(("fixup! ", "squash! ", "amend! ")):
            hint = "run `git rebase -i --autosquash base`"
            raise InputError(f"{own} is not squashed yet", Place(str(work.folder)), hint=hint)
        commits.append(own)
    return _identified(work, commits, patches)


def _identified(work: WorkTree, commits: list[OwnCommit], patches: Sequence[ResolvedPatch]) -> list[OwnCommit]:
    """Finds each commit's patch by its note. A cherry-pick loses that, so the change and the subject count too."""
    diffs = {patch: read_diff(patch.file) for patch in patches}
    subjects = {patch: read_mail(diff.header, patch.name).subject for patch, diff in diffs.items()}
    labels = {own.id: labels_of(work, own.id) for own in commits}
    changes = cache(lambda commit: parse(diff_of(work.git, commit)).fingerprint)
    clues: list[Callable[[OwnCommit, ResolvedPatch], bool]] = [
        lambda own, patch: patch.name in labels[own.id] and subjects[patch] == own.mail.subject,
        lambda own, patch: patch.name in labels[own.id][:1],
        lambda own, patch: patch.name in labels[own.id],
        lambda own, patch: diffs[patch].fingerprint == changes(own.id),
        lambda own, patch: subjects[patch] == own.mail.subject,
    ]
    for clue, own in product(clues, commits):
        if not own.patch and (patch := next((patch for patch in diffs if clue(own, patch)), None)):
            own.patch = patch
            del diffs[patch]
    return commits
