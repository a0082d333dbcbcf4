"""Describes a project's series and finds what is untidy about it, without the source."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from feedwright.errors import PatchError, Place
from feedwright.events import Reporter, silent
from feedwright.findings import Finding
from feedwright.patches.numbering import split_number
from feedwright.patches.recipe import Listed
from feedwright.patches.series import distinct_series, merged
from feedwright.patches.submodules import MAIN_FOLDER, SUBMODULE_FOLDER, submodule_of
from feedwright.patchfiles.diffs import Change, paths_of, shown
from feedwright.patchfiles.mail import read_mail
from feedwright.patchfiles.parse import read_diff
from feedwright.patchfiles.placing import as_written, has_prefixes
from feedwright.project import Project
from feedwright.resolved import ResolvedPatch
from feedwright.system.files import read_text

REPAIR = "`feedwright build` repairs its own copy; `patches edit`, then `patches export --refresh`, repairs the file"


@dataclass(frozen=True)
class Description:
    name: str
    subject: str
    condition: str
    why: str
    submodule: str
    inherited: bool
    files: tuple[str, ...]
    depends_on: tuple[str, ...]
    """It changes the lines or files of these earlier patches, or has them as context."""
    jobs: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    patches: tuple[Description, ...]
    findings: tuple[Finding, ...]


def list_patches(project: Project, report: Reporter = silent) -> Listing:
    """Describes each patch of the project, and finds what is untidy about the series."""
    return describe(Listed.read(project, report))


def describe(listed: Listed) -> Listing:
    series = distinct_series(listed.jobs)
    patches = merged(series)
    jobs = {patch: [job for one in series if patch in one.patches for job in one.jobs] for patch in patches}
    changes: dict[ResolvedPatch, Sequence[Change]] = {}
    rows, findings = [], []
    for patch in patches:
        subject, changes[patch] = "", ()
        try:
            diff = read_diff(patch.file)
            subject, changes[patch] = read_mail(diff.header, patch.name).subject, as_written(diff.changes)
            if has_prefixes(diff.changes) and all(change.action == "create" for change in diff.changes):
                message = f"{patch.name} only adds files, and conda-build alone would not strip their `b/`"
                findings.append(Finding("patch-level", "warning", message, Place(patch.file), REPAIR))
        except PatchError as error:
            if Path(patch.file).is_file():
                findings.append(Finding("patch-broken", "error", error.message, error.place, error.hint))
            else:
                fix = "restore the file, or remove this line"
                findings.append(
                    Finding("patch-missing", "error", f"{patch.name} is listed, but absent", patch.place, fix)
                )
        earlier = [other for other in changes if other != patch and set(jobs[other]) & set(jobs[patch])]
        needs = tuple(other.name for other in earlier if _builds_on(changes[patch], changes[other]))
        files = tuple(map(shown, paths_of(changes[patch])))
        facts = patch.condition, patch.why, submodule_of(patch.name), patch.inherited
        rows.append(Description(patch.name, shown(subject), *facts, files, needs, tuple(jobs[patch])))
    own = [patch for patch in patches if not patch.inherited]
    return Listing(tuple(rows), (*findings, *_untidy(listed, own)))


def _builds_on(later: Sequence[Change], earlier: Sequence[Change]) -> bool:
    for first in earlier:
        for second in (change for change in later if change.old == first.new):
            if first.action != "edit" or second.action == "delete":
                return True
            # Two lines in a row, one of them new, are rare enough not to meet by chance.
            seen = {pair for hunk in second.hunks for pair in _pairs(hunk.side(b"-"))}
            for hunk in first.hunks:
                made = _pairs(hunk.side(b"+")) - _pairs(hunk.side(b"-"))
                if any(len(b"".join(pair).split()) > 2 or len(hunk.lines) < 4 for pair in made & seen):
                    return True
    return False


def _pairs(lines: Sequence[bytes]) -> set[tuple[bytes, ...]]:
    return set(pairwise(lines)) or {tuple(lines)}


def _untidy(listed: Listed, own: Sequence[ResolvedPatch]) -> Iterator[Finding]:
    project = listed.project
    folders = {Path(patch.file).parent for patch in own}
    folders |= {project.patch_root / MAIN_FOLDER, *(project.patch_root / SUBMODULE_FOLDER).glob("*/")}
    recipe = read_text(project.recipe_file)
    live = "\n".join(line for line in recipe.splitlines() if not line.lstrip().startswith("#"))
    used = {Path(patch.file).resolve() for patch in own}
    for folder in sorted(folders):
        numbers: dict[int, Path] = {}
        for file in sorted(path for path in folder.glob("*") if path.suffix in (".patch", ".diff")):
            place = Place(shown(str(file)))
            if file.resolve() not in used and file.name.lower() not in live.lower():
                yield Finding(
                    "patch-unlisted", "warning", f"{shown(file.name)} is not listed", place, "list or delete it"
                )
            elif digits := split_number(posixpath.basename(file.name))[1]:
                if twin := numbers.get(int(digits)):
                    yield Finding("patch-number", "warning", f"{file.name} has the number of {twin.name}", place)
                numbers.setdefault(int(digits), file)
        for low, high in pairwise(sorted(numbers)):
            if high > low + 1:
                message = f"the numbers skip from {low} to {high}"
                yield Finding("patch-gap", "warning", message, Place(str(numbers[high])))
