"""Tries every distinct series on a source, and changes nothing."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedwright.errors import PatchError, Place
from feedwright.events import Reporter, silent
from feedwright.patches.recipe import Listed
from feedwright.patches.series import Series, distinct_series, merged
from feedwright.patches.sources import locate, open_tree
from feedwright.patches.submodules import Submodules, submodule_of
from feedwright.patchfiles.conda_build import disagreement, made_safe
from feedwright.patchfiles.diffs import LINK, paths_of, shown
from feedwright.patchfiles.parse import parse, read_patch
from feedwright.patchfiles.placing import as_written
from feedwright.patchfiles.trees import Files, Overlay, Tree
from feedwright.patchfiles.trial import APPLIES, Remark, Status, try_patch
from feedwright.project import Project
from feedwright.resolved import ResolvedJob, ResolvedPatch

_HUNK_LINES_SHOWN = 40


@dataclass(frozen=True)
class PatchResult:
    patch: ResolvedPatch
    status: Status
    remarks: tuple[Remark, ...] = ()
    """There is a remark for each hunk that was not clean."""
    notes: tuple[str, ...] = ()
    conda_build: str = ""
    """This says what conda-build would do with the file as it is, where feedwright does something else."""
    jobs: tuple[str, ...] = ()
    staged: bytes = field(default=b"", repr=False)
    """From these bytes conda-build gets the same tree as feedwright."""
    after: Files = field(default_factory=dict, repr=False, compare=False)

    @property
    def applies(self) -> bool:
        return self.status in APPLIES

    def explain(self) -> Iterator[str]:
        """Yields lines that say why the patch is not clean, and that show each failing hunk."""
        for remark in self.remarks:
            if remark.status != "offset":
                yield ": ".join(filter(None, [str(Place(self.patch.file, remark.line)), remark.file, remark.message]))
                lines = remark.hunk.splitlines()
                yield from (f"    {line}" for line in lines[:_HUNK_LINES_SHOWN])
                if len(lines) > _HUNK_LINES_SHOWN:
                    yield f"    ... and {len(lines) - _HUNK_LINES_SHOWN} more lines"
        yield from self.notes
        if self.patch.inherited and not self.applies:
            yield "it is inherited and cannot be changed here: inherit from a package built from this source"
        elif self.status in ("already upstream", "partly upstream", "ambiguous"):
            yield "the source seems to have this change, but a look-alike elsewhere would read the same"
            yield "`feedwright patches rebase` confirms that against the old source before it drops anything"


class Trials:
    """Tries patches on one tree. A patch that meets the same files in several series is tried once."""

    def __init__(self, tree: Tree, submodules: Mapping[str, str]) -> None:
        self.tree, self.submodules = tree, Submodules(tree, submodules)
        self._known: dict[Hashable, PatchResult] = {}

    def series(self, patches: Sequence[ResolvedPatch], tree: Overlay | None = None) -> list[PatchResult]:
        """Lays the patches over `tree`. It goes on after a failure with the hunks that fitted, to find all at once."""
        tree = tree or Overlay(self.tree)
        results: list[PatchResult] = []
        for patch in patches:
            result = self.one(patch, tree)
            tree.changed.update(result.after)
            if result.status == "conflict":
                files = {remark.file for remark in result.remarks}
                causes = [r.patch.name for r in results if not r.applies and files & {x.file for x in r.remarks}]
                result = replace(result, notes=(*result.notes, *(f"it may only need {name}" for name in causes)))
            results.append(result)
        return results

    def one(self, patch: ResolvedPatch, tree: Overlay) -> PatchResult:
        try:
            data = read_patch(patch.file)
            names = {part for path in paths_of(parse(data, patch.file).changes) for part in path.split("/")}
        except PatchError as error:
            remark = Remark("broken", "", (error.place and error.place.line) or 0, error.message)
            return PatchResult(patch, "broken", (remark,), (error.hint,) if error.hint else ())
        # Earlier patches matter where they edit a file of such a name, or where they decide the strip level.
        earlier = frozenset(
            (path, blob)
            for path, blob in tree.changed.items()
            if path.rpartition("/")[2] in names or not blob or blob.mode == LINK or not self.tree.has_file(path)
        )
        if (patch, earlier) not in self._known:
            self._known[patch, earlier] = self.try_bytes(patch, data, tree)
        return self._known[patch, earlier]

    def try_bytes(self, patch: ResolvedPatch, data: bytes, tree: Tree) -> PatchResult:
        diff, name = parse(data, patch.file), submodule_of(patch.name)
        trial = try_patch(diff, tree, self.submodules.paths_of(name) if name else ())
        pointers = paths_of(as_written([change for change in diff.changes if change.moves_submodule]))
        notes = [f"it moves the submodule {shown(path)}, which changes no file of the source" for path in pointers]
        remarks = tuple(remark for remark in trial.remarks if remark.status != "clean")
        result = PatchResult(patch, trial.status, remarks, tuple(notes), staged=data, after=trial.after)
        if result.applies and name:
            self.submodules.learn(name, trial.after)
        if result.applies and (difference := disagreement(data, tree, trial.after)):
            if staged := made_safe(diff, trial, tree):
                return replace(result, conda_build=difference, staged=staged)
            return replace(result, status="refused", notes=(*notes, difference, "split it into two patches"))
        return result


def try_series(series: Sequence[Series], trials: Trials) -> list[PatchResult]:
    """Returns a result for each outcome that a patch has, with the jobs that see it, in the recipe's order."""
    jobs: dict[PatchResult, list[str]] = {}
    for one in series:
        for result in trials.series(one.patches):
            jobs.setdefault(result, []).extend(one.jobs)
    order = merged(series)
    results = [replace(result, jobs=tuple(ids)) for result, ids in jobs.items()]
    return sorted(results, key=lambda result: order.index(result.patch))


def check(
    jobs: Sequence[ResolvedJob],
    source: Path | None = None,
    report: Reporter = silent,
    *,
    submodules: Mapping[str, str] | None = None,
    position: int = 0,
) -> list[PatchResult]:
    """Tries the jobs' series. `source`, a folder or an archive, stands for each job's source at `position`."""
    groups: dict[Path, list[Series]] = {}
    for series in distinct_series(jobs):
        path = source if source and series.position == position else locate(series.source, report)
        groups.setdefault(path, []).append(series)
    results = []
    for path, group in groups.items():
        results += try_series(group, Trials(open_tree(path, merged(group), report), submodules or {}))
    return results


def check_patches(
    project: Project, globs: Sequence[str] = (), source: Path | None = None, report: Reporter = silent
) -> list[PatchResult]:
    """Tries the series of the jobs that `globs` match. `source` stands for the first source that has patches."""
    listed = Listed.read(project, report, globs)
    position = listed.series[0].position if listed.series else 0
    return check(listed.jobs, source, report, submodules=project.submodules, position=position)


def raise_failures(results: Sequence[PatchResult], hint: str = "") -> None:
    failures = [result for result in results if not result.applies]
    every_job = {job for result in results for job in result.jobs}
    details = []
    for result in failures:
        where = "" if set(result.jobs) == every_job else f" in {', '.join(result.jobs)}"
        details += [f"{result.patch.name}: {result.status}{where}", *(f"  {line}" for line in result.explain())]
    if count := len({result.patch for result in failures}):
        message = "1 patch does not apply" if count == 1 else f"{count} patches do not apply"
        raise PatchError(message, details=details, hint=hint)
