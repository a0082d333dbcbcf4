"""Moves a recipe to another upstream version."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.errors import InputError, MachineError, Place
from feedwright.events import Reporter, silent
from feedwright.findings import Finding
from feedwright.generation import generate
from feedwright.model.conditions import version_numbers
from feedwright.patches.check import PatchResult, check
from feedwright.project import Project
from feedwright.project.recipe_editor import RecipeEditor
from feedwright.project.release import SHAPES, owned_nodes
from feedwright.resolved import ResolvedJob, ResolvedSource
from feedwright.system.downloads import download
from feedwright.system.files import copy_folder, sha256_of, write_files


@dataclass(frozen=True)
class Bumped:
    previous: str
    version: str
    checksums: Mapping[str, str]
    """By URL."""
    changed: tuple[str, ...]
    patches_tried: int
    findings: tuple[Finding, ...]
    """What needs a person. Each error is a patch that does not apply."""


def bump(
    project: Project, version: str, *, source: Path | None = None, sha256: str = "", report: Reporter = silent
) -> Bumped:
    """Sets the version and checksum, resets the build number, and tries the patches. If it raises, nothing changed.

    `source`, an archive or a folder, and `sha256` stand for the download of the first source.
    """
    version, sha256 = version.removeprefix("v"), sha256.lower()
    for name, value in {"version": version, "sha256": sha256}.items():
        if (value or name == "version") and not re.fullmatch(SHAPES[name], value, re.ASCII):
            raise InputError(f"{value!r} is not a valid {name}", hint="a release candidate is written 2.14.0-rc1")
    previous, recipe = _with_version(project.meta_file, version)
    before = project.resolve(report=report)
    draft = _ModelDraft(project, version) if project.model_file else _HandwrittenDraft(project, version, recipe)
    jobs, moved = draft.resolve(report), draft.project
    sources = {one.urls: one for job in jobs for one in job.sources} or {moved.source.urls: moved.source}
    old_urls = {one.urls for job in before for one in job.sources}
    first = next(iter(sources.values()))
    if first.urls and first.urls in old_urls:
        raise InputError("the source URL does not change with the version", first.place, hint="use {{ version }} in it")
    if first.git_url and _version_in(previous).search(first.git_rev):
        raise InputError("git_rev does not change with the version", first.place, hint="use {{ version }} in it")

    findings: list[Finding] = []
    checksums = {}
    if first.urls:
        source, checksums[first.urls] = _obtain(first, source, sha256, findings, report)
        if checksums[first.urls] == first.sha256.lower():
            raise InputError(
                f"the source of {version} has the checksum of {previous}", first.place, hint="is it the old one?"
            )
    for urls in (urls for urls in sources if urls and urls not in (*old_urls, first.urls)):
        checksums[urls] = sha256_of(download(urls, "", sources[urls].place, report))
    jobs = [
        replace(job, sources=tuple(replace(one, sha256=checksums.get(one.urls, one.sha256)) for one in job.sources))
        for job in jobs
    ]
    results: list[PatchResult] = []
    if source or first.path:
        moved.fetch_inherited(report)
        results = check(jobs, source, report, submodules=moved.submodules)
    elif not first.urls:
        findings.append(Finding("bump-source", "warning", "the patches were not tried: name a checkout", first.place))
    findings += [*_about_patches(results), *_leftovers(moved, previous, version, before, jobs)]
    changed, lines_left = draft.save({sources[urls]: checksum for urls, checksum in checksums.items()}, jobs, report)
    findings += lines_left
    by_url = {urls[0]: checksum for urls, checksum in checksums.items()}
    return Bumped(previous, version, by_url, changed, len({result.patch for result in results}), tuple(findings))


def _version_in(version: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\d.]){re.escape(version)}(?!\.?\d)")


def _with_version(file: Path, version: str) -> tuple[str, RecipeEditor]:
    """Returns the present version, and the file's text with the new one and with build number 0."""
    recipe = RecipeEditor.read(file)
    owned = list(owned_nodes(recipe))
    previous = next((node.written for node, fact in owned if fact == "version"), "")
    if not previous:
        raise InputError("no line states the version", Place(str(file)), hint='write {% set version = "1.0" %}')
    if previous == version:
        raise InputError(f"the version is {version} already", Place(str(file)), hint="its build number was left alone")
    for node, fact in owned:
        if fact == "url":
            recipe.set_value(node, _version_in(previous).sub(version, node.parts["value"]))
        elif fact == "build":
            recipe.set_value(node, "0")
        elif fact == "version" and previous in node.written:
            recipe.set_value(node, f'"{version}"')
    return previous, recipe


_Saved = tuple[tuple[str, ...], list[Finding]]
"""The files that changed, and what is left in them for a person to do."""


class _ModelDraft:
    """A model at the new version. Its recipe is generated again."""

    def __init__(self, project: Project, version: str) -> None:
        url = project.release.url.replace(project.release.version, version)
        self.project = project.at(replace(project.release, version=version, build=0, url=url))

    def resolve(self, report: Reporter) -> list[ResolvedJob]:
        return self.project.resolve(report=report)

    def save(self, checksums: Mapping[ResolvedSource, str], jobs: Sequence[ResolvedJob], report: Reporter) -> _Saved:
        release = replace(self.project.release, sha256=next(iter(checksums.values()), ""))
        return generate(self.project.at(release), report=report).changed, []


@dataclass(frozen=True)
class _HandwrittenDraft:
    """A hand-written recipe at the new version. It is rendered in a copy, and then only its edited lines change."""

    project: Project
    version: str
    recipe: RecipeEditor

    def resolve(self, report: Reporter) -> list[ResolvedJob]:
        project = self.project

        def home(path: str) -> str:
            return path and os.path.normpath(project.recipe_dir / os.path.relpath(path, copy))

        with TemporaryDirectory() as scratch:
            copy = Path(scratch, "recipe").resolve()
            copy_folder(project.recipe_dir, copy, lambda path: path.name.startswith(".") or path.name == "output")
            write_files({copy / project.meta_file.name: str(self.recipe).encode()})
            try:
                jobs = Project(project.root, copy, project.local).resolve(report=report)
            except InputError as error:
                if error.place and Path(error.place.file).is_relative_to(copy):
                    error.place = error.place._replace(file=home(error.place.file))
                raise
        if not any(job.sources for job in jobs):
            message = f"no job of this recipe builds {self.version} from a source"
            hint = "if the variant files have no job for a release candidate, add one first"
            raise InputError(message, Place(str(project.meta_file)), hint=hint)

        def at_home(one: ResolvedSource) -> ResolvedSource:
            place = one.place and one.place._replace(file=str(project.meta_file))
            patches = tuple(replace(patch, file=home(patch.file), place=None) for patch in one.patches)
            return replace(one, path=home(one.path), patches=patches, place=place)

        return [replace(job, sources=tuple(map(at_home, job.sources))) for job in jobs]

    def save(self, checksums: Mapping[ResolvedSource, str], jobs: Sequence[ResolvedJob], report: Reporter) -> _Saved:
        file = self.project.meta_file
        for source, checksum in checksums.items():
            if not (nodes := [node for node in self.recipe.nodes if source.sha256 and node.written == source.sha256]):
                raise InputError("this source has no sha256 line to change", source.place, hint="add one")
            for node in nodes:
                self.recipe.set_value(node, node.parts["value"].replace(source.sha256, checksum))
        write_files({file: str(self.recipe).encode()})
        return (file.name,), list(_lines_left(file, jobs))


def _obtain(
    wanted: ResolvedSource, source: Path | None, sha256: str, findings: list[Finding], report: Reporter
) -> tuple[Path | None, str]:
    """Returns what to try the patches on, if anything, and the new checksum."""
    if source and source.is_file():
        if sha256 not in ("", found := sha256_of(source)):
            raise InputError(f"its checksum is {found}, not the one given", Place(str(source)))
        return source, found
    if source and sha256:
        return source, sha256
    try:
        archive = download(wanted.urls, sha256, wanted.place, report)
    except MachineError as error:
        if not sha256:
            error.hint = "check the version, or give the archive with --source, or its checksum with --sha256"
            raise
        message = "the source cannot be downloaded, so the patches were not tried and the checksum is not confirmed"
        findings.append(Finding("bump-source", "warning", message, wanted.place, "run `feedwright patches check`"))
        return None, sha256
    return source or archive, sha256 or sha256_of(archive)


def _about_patches(results: Sequence[PatchResult]) -> Iterator[Finding]:
    for result in results:
        if result.status not in ("clean", "offset"):
            message = "\n  ".join([f"{result.patch.name}: {result.status}", *result.explain()])
            hint = "" if result.patch.inherited else "`feedwright patches rebase` carries the series over"
            yield Finding(
                "bump-patch", "warning" if result.applies else "error", message, Place(result.patch.file), hint
            )


def _lines_left(file: Path, jobs: Sequence[ResolvedJob]) -> Iterator[Finding]:
    """Names the lines of a hand-written recipe that may still be the old release's."""
    known = {one.sha256.lower() for job in jobs for one in job.sources}
    for node in RecipeEditor.read(file).nodes:
        is_pin = "source" in node.path and re.fullmatch(r"md5|sha\d+|(git_)?(rev|tag)", node.key)
        if is_pin and "{" not in node.written and node.written.lower() not in known:
            message, fix = f"this {node.key} did not change", "check it against the new release"
            yield Finding("bump-source", "warning", message, Place(str(file), node.index + 1), fix)
    # Hundreds are offsets, by which a recipe prefers one variant to another.
    kept = {output.name for job in jobs for output in job.outputs if output.build_number % 100}
    if kept:
        message = f"the build number of {', '.join(sorted(kept))} is not back at 0"
        yield Finding("bump-number", "warning", message, Place(str(file)), "reset it by hand")


def _leftovers(
    moved: Project, previous: str, version: str, before: Sequence[ResolvedJob], after: Sequence[ResolvedJob]
) -> Iterator[Finding]:
    if version_numbers(version) < version_numbers(previous):
        yield Finding("bump-older", "warning", f"{version} is older than {previous}: its build 0 may exist already")
    if not after:
        yield Finding("bump-jobs", "warning", f"no job builds {version}", fix="run `conda-smithy rerender`")
    for series in moved.inherits:
        if series.version != version:
            message = f"the inherited patches are those of {series.name} {series.version}"
            yield Finding(
                "bump-inherited", "warning", message, series.place, "inherit from a later package if there is one"
            )

    def exact_pins(jobs: Sequence[ResolvedJob]) -> dict[str, Place | None]:
        lists = (facts for job in jobs for output in job.outputs for facts in output.lists.values())
        return {fact.value: fact.place for facts in lists for fact in facts if re.fullmatch(r"\S+ ?==\S+", fact.value)}

    for spec, place in exact_pins(before).items():
        if spec in exact_pins(after):
            yield Finding("bump-pin", "warning", f"{spec} did not change", place, "check it against the new release")
