"""Decides whether a series already makes the change of a patch that is being imported."""

import re
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path

from feedwright.errors import InputError, MachineError
from feedwright.events import Reporter
from feedwright.patches.check import Trials
from feedwright.patches.numbering import Entry
from feedwright.patches.recipe import Listed
from feedwright.patches.series import merged
from feedwright.patches.sources import locate, open_tree
from feedwright.patchfiles.diffs import Diff
from feedwright.patchfiles.parse import parse, read_diff, read_patch
from feedwright.patchfiles.trees import Overlay
from feedwright.resolved import ResolvedPatch


class Twins:
    """Two patches are twins if they have the same lines and context. They may still be for two look-alike places."""

    def __init__(self, listed: Listed, source: Path | None, report: Reporter) -> None:
        self._listed, self._source, self._report = listed, source, report
        self._unmatched: dict[Hashable, list[ResolvedPatch]] = {}
        for patch in merged(listed.series):
            diff = read_diff(patch.file)
            self.forget_undone(diff)
            self._unmatched.setdefault(_text_of(diff), []).append(patch)

    def forget_undone(self, diff: Diff) -> None:
        """A patch that another one reverts no longer makes its change."""
        self._unmatched.pop(_text_of(diff, reverse=True), None)

    def match(self, entry: Entry, data: bytes) -> tuple[ResolvedPatch | None, str]:
        """Returns the entry's twin, if any, and why that may not be the same change. A twin is proven only once."""
        twins = self._unmatched.get(_text_of(parse(data)), [])
        found: tuple[ResolvedPatch | None, str] = None, ""
        for twin in twins:
            if not (doubt := self._doubt(entry, data, twin)):
                twins.remove(twin)
                return twin, ""
            found = twin, doubt
        return found

    def _doubt(self, entry: Entry, data: bytes, twin: ResolvedPatch) -> str:
        if twin.condition and twin.condition.replace("'", '"').split() != entry.condition.replace("'", '"').split():
            return f"only when {twin.condition}"
        texts = data, read_patch(twin.file)
        ours, theirs = ([hunk for change in parse(text).changes for hunk in change.hunks] for text in texts)
        same_lines = [hunk.old_start for hunk in ours] == [hunk.old_start for hunk in theirs]
        edited = [
            change for change in parse(data).changes if change.hunks and change.action not in ("create", "delete")
        ]
        # git's id of the old file names the source that both were made for.
        our_ids, their_ids = (re.findall(rb"(?m)^index ([0-9a-f]{7})", text) for text in texts)
        if not edited or (same_lines and len(our_ids) >= len(edited) and our_ids == their_ids):
            return ""
        headings = [hunk.heading.strip() for hunk in ours]
        if not same_lines and not (any(headings) and headings == [hunk.heading.strip() for hunk in theirs]):
            return "for other lines"
        try:
            trials = self._trials
        except (InputError, MachineError) as error:
            return f"only the source can show that it is for the same place (--source names it): {error.message}"
        for series in (one.patches for one in self._listed.series if twin in one.patches):
            tree = Overlay(trials.tree)
            if any(result.patch == twin and not result.applies for result in trials.series(series, tree)):
                return "it does not apply to the source"
            if any(blob != tree.read(path) for path, blob in trials.try_bytes(twin, data, tree).after.items()):
                return "the source has another place where this one fits"
        return ""

    @cached_property
    def _trials(self) -> Trials:
        source = self._source or locate(self._listed.source, self._report)
        return Trials(open_tree(source, merged(self._listed.series), self._report), self._listed.project.submodules)


def _text_of(diff: Diff, *, reverse: bool = False) -> Hashable:
    signs = (b"+", b"-") if reverse else (b"-", b"+")
    hunks = [hunk for change in diff.changes for hunk in change.hunks]
    sides = tuple(tuple(line.rstrip(b"\r\n") for line in hunk.side(sign)) for hunk in hunks for sign in signs)
    return tuple(change[:-1] for change in diff.fingerprint), sides
