"""Keeps the git repository in which patches are commits, and what feedwright remembers about it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter, silent
from feedwright.patchfiles.trees import STATE_FOLDER
from feedwright.project import Project
from feedwright.resolved import ResolvedPatch
from feedwright.system.files import sha256_of, write_files
from feedwright.system.git_and_patch import Git
from feedwright.system.stored import Stored, encode, load
from feedwright.system.tools import GIT_AND_PATCH

BRANCH = "patches"
# These outrank the user's settings and the source's .gitattributes, also when the user runs git here.
_CONFIG = {"core.autocrlf": "false", "notes.rewriteRef": "refs/notes/commits", "core.whitespace": "cr-at-eol"}
_ATTRIBUTES = b"* -text -filter -ident -working-tree-encoding !eol !diff !merge\n"


class Base(msgspec.Struct):
    """The base is the commits below the project's own patches: the source and the inherited patches."""

    stamp: str
    """By this an archive is known again, so that it is not committed twice."""
    upstream: str
    inherited: dict[str, str]
    """This maps each commit to the name of its patch."""

    @property
    def tip(self) -> str:
        return next(reversed(self.inherited), self.upstream)


class State(Stored):
    base: Base
    head: str
    """The patch files last agreed with this commit."""
    patches: dict[str, str]
    """This holds the checksum of each patch that has a commit, by name and in order."""
    aside: list[str]
    """These patches have no commit, since they clash with another job's."""
    rebasing_onto: Base | None = None
    before_rebase: str = ""
    left_to_user: str = ""
    """The rebase last stopped for the user at this commit."""


def checksums(patches: Sequence[ResolvedPatch]) -> dict[str, str]:
    return {patch.name: sha256_of(Path(patch.file)) if Path(patch.file).is_file() else "" for patch in patches}


class WorkTree:
    def __init__(self, project: Project, folder: Path | None, report: Reporter = silent) -> None:
        GIT_AND_PATCH.ensure(report)
        self.folder = folder.resolve() if folder else project.root / STATE_FOLDER / "source"
        self.git, self._state_file = Git(self.folder), self.folder / ".git/feedwright/state.json"

    @property
    def exists(self) -> bool:
        return self._state_file.exists()

    def create(self) -> None:
        if not self._state_file.parent.exists():
            if self.folder.exists() and any(self.folder.iterdir()):
                raise EditsError("holds files, and is not a work tree of feedwright's", Place(str(self.folder)))
            self._state_file.parent.mkdir(parents=True)
        if self.folder.parent.name == STATE_FOLDER:
            write_files({self.folder.parent / ".gitignore": b"*\n"})
        self.git("init", "--template=", f"--initial-branch={BRANCH}")
        write_files({self.folder / ".git/info/attributes": _ATTRIBUTES})
        for setting in _CONFIG.items():
            self.git("config", *setting)

    def load(self) -> State:
        if not self.exists:
            raise InputError("no work tree here", Place(str(self.folder)), hint="`feedwright patches edit` makes one")
        return load(self._state_file, State)

    def save(self, state: State) -> None:
        write_files({self._state_file: encode(state)})
        tags = {"upstream": state.base.upstream, "base": state.base.tip}
        self.git("update-ref", "--stdin", data="".join(f"update refs/tags/{n} {c}\n" for n, c in tags.items()).encode())

    @property
    def head(self) -> str:
        return self.git.text("rev-parse", "HEAD")

    def descends_from(self, commit: str) -> bool:
        return not self.git.attempt("merge-base", "--is-ancestor", commit, "HEAD").returncode

    @property
    def in_git_rebase(self) -> bool:
        return any((self.folder / ".git" / name).exists() for name in ("rebase-merge", "rebase-apply"))

    def settled(self) -> State:
        """Returns the state, and raises if any work is uncommitted or half done."""
        state, place = self.load(), Place(str(self.folder))
        if state.rebasing_onto:
            raise EditsError(
                "a rebase is under way", place, hint="run `feedwright patches rebase` with --continue or --abort"
            )
        if self.in_git_rebase:
            raise EditsError("a git rebase is under way", place, hint="finish it there, or abort it")
        self.refuse_uncommitted()
        if not self.descends_from(f"refs/heads/{BRANCH}"):
            hint = f"go back with `git checkout {BRANCH}`, or make this the series with `git checkout -B {BRANCH}`"
            raise EditsError(f"is at a commit that lacks some of the branch `{BRANCH}`", place, hint=hint)
        return state

    def refuse_uncommitted(self) -> None:
        if dirty := self.git.names("status", "--porcelain", "--no-renames", "--untracked-files=normal"):
            hint = "commit it, or drop it with git"
            raise EditsError("has uncommitted work", Place(str(self.folder)), details=dirty[:20], hint=hint)

    def refuse_unexported(self, state: State) -> None:
        if self.head != state.head:
            hint = f"run `feedwright patches export`, or drop them there with `git reset --hard {state.head[:12]}`"
            raise EditsError("has commits that were not exported", Place(str(self.folder)), hint=hint)
