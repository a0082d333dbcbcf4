"""The patch file for a commit, with as much of its old bytes as are still true."""

import codecs
from collections.abc import Collection, Iterable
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


@dataclass(frozen=True)
class Writer:
    """Takes the commits in order."""

    git: Git
    trials: Trials
    tree: Overlay

    def patch_for(self, step: OwnCommit, name: str, old: bytes | None, renew: Collection[str]) -> bytes | None:
        """None for a commit that changes nothing. `renew` lists statuses, and "conda-build", that are not kept."""
        patch, diff = ResolvedPatch(name, name), parse(old or b"")
        same_message = old is not None and step.mail.says_the_same(read_mail(diff.header, name))
        header = without_diffstat(diff.header) if same_message else header_of(self.git, step.commit)
        data = None
        if old is not None and self._is_kept(self.trials.try_bytes(patch, old, self.tree), step, renew):
            body = old.removeprefix(codecs.BOM_UTF8)[len(diff.header) :]
            data = old if same_message else self._safe(patch, header, [body], step)
        elif step.files:
            pointers = render(as_written([change for change in diff.changes if change.moves_submodule]))
            bodies = (diff_of(self.git, step.commit, context) + pointers for context in _CONTEXTS)
            data = self._safe(patch, header, bodies, step)
        self.tree.changed.update(step.files)
        return data

    def _is_kept(self, result: PatchResult, step: OwnCommit, renew: Collection[str] = ()) -> bool:
        def net(after: Files) -> Files:
            return {path: blob for path, blob in after.items() if blob != self.tree.read(path)}

        stale = result.status in renew or (result.conda_build and "conda-build" in renew)
        return result.applies and not stale and net(result.after) == net(step.files)

    def _safe(self, patch: ResolvedPatch, header: bytes, bodies: Iterable[bytes], step: OwnCommit) -> bytes:
        """Returns the first body that gives the commit's files, in a form that stock conda-build applies rightly."""
        misread = InputError(f"the message of {step} would be read as part of its diff", hint="quote that with `> `")
        for body in bodies:
            try:
                if parse(header + body).header != header:
                    raise misread
            except PatchError:
                raise misread from None
            result = self.trials.try_bytes(patch, header + body, self.tree)
            if self._is_kept(result, step):
                if step.files and not result.staged.startswith(header.replace(b"\r\n", b"\n")):
                    raise misread
                return result.staged
        raise PatchError(f"{step} cannot be written as one patch", details=result.explain(), hint="split it")
