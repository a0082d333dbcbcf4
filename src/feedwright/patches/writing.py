"""Writes the patch file for a commit, with as much of its old bytes as are still true."""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from feedwright.errors import InputError, PatchError
from feedwright.patches.check import PatchResult, Trials
from feedwright.patches.commits import diff_of, header_of
from feedwright.patches.history import OwnCommit
from feedwright.patchfiles.diffs import render
from feedwright.patchfiles.mail import read_mail, without_diffstat
from feedwright.patchfiles.parse import parse
from feedwright.patchfiles.placing import as_written
from feedwright.patchfiles.trees import Files, Overlay
from feedwright.resolved import ResolvedPatch
from feedwright.system.git_and_patch import Git

_CONTEXTS = (3, 30, 10**6)
"""In a file that repeats itself, a hunk with three lines of context may look as if it were applied already."""
IsStale = Callable[[PatchResult], bool]
"""This says whether a patch that still gives the right files is to be written afresh even so."""


@dataclass(frozen=True)
class Writer:
    """A writer must be given the commits in order, since it lays each over its tree."""

    git: Git
    trials: Trials
    tree: Overlay
    is_stale: IsStale

    def patch_for(self, own: OwnCommit, name: str, old: bytes | None) -> bytes | None:
        """Returns the patch for a commit, or None if it changes nothing."""
        patch, diff = ResolvedPatch(name, name), parse(old or b"")
        same_message = old is not None and own.mail.says_the_same(read_mail(diff.header, name))
        header = without_diffstat(diff.header) if same_message else header_of(self.git, own.id)
        data = None
        result = self.trials.try_bytes(patch, old, self.tree) if old else None
        if old and result and self._gives(result, own) and not self.is_stale(result):
            body = old.removeprefix(codecs.BOM_UTF8)[len(diff.header) :]
            data = old if same_message else self._safe(patch, header, [body], own)
        elif own.files:
            pointers = render(as_written([change for change in diff.changes if change.moves_submodule]))
            bodies = (diff_of(self.git, own.id, context) + pointers for context in _CONTEXTS)
            data = self._safe(patch, header, bodies, own)
        self.tree.changed.update(own.files)
        return data

    def _gives(self, result: PatchResult, own: OwnCommit) -> bool:
        def net(after: Files) -> Files:
            return {path: blob for path, blob in after.items() if blob != self.tree.read(path)}

        return result.applies and net(result.after) == net(own.files)

    def _safe(self, patch: ResolvedPatch, header: bytes, bodies: Iterable[bytes], own: OwnCommit) -> bytes:
        """Returns the first body that gives the commit's files, in a form that stock conda-build applies rightly."""
        misread = InputError(f"the message of {own} would be read as part of its diff", hint="quote that with `> `")
        for body in bodies:
            try:
                if parse(header + body).header != header:
                    raise misread
            except PatchError:
                raise misread from None
            result = self.trials.try_bytes(patch, header + body, self.tree)
            if self._gives(result, own):
                if own.files and not result.staged.startswith(header.replace(b"\r\n", b"\n")):
                    raise misread
                return result.staged
        raise PatchError(f"{own} cannot be written as one patch", details=result.explain(), hint="split it")
