"""`feedwright patches ...`"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import PatchError

if TYPE_CHECKING:
    from feedwright.patches.check import PatchResult
    from feedwright.patches.export import Exported
    from feedwright.patches.update import Update

_PATH = click.Path(path_type=Path)
_COLOURS = {"clean": "green", "offset": "green", "fuzzy": "yellow", "empty": "yellow"}
_globs = click.argument("globs", nargs=-1, metavar="[GLOB]...")
_source = click.option("--source", type=_PATH, help="A source folder or archive, in place of the recipe's.")
_tree = click.option("--tree", type=_PATH, metavar="DIR", help="The work tree.  [default: .feedwright/source]")
_no_list = click.option("--no-list", is_flag=True, help="Write the patch files, and leave the recipe's list to you.")


@click.group()
def command() -> None:
    """List, try, edit, rebase and export the patch series."""


@command.command("list")
@output.json_option
@project_options
def list_(path: Path, as_json: bool) -> int:
    """Show the series: order, conditions, files, and which patch builds on which."""
    from feedwright.patches.listing import list_patches

    with output.progress() as report:
        listing = list_patches(open_project(path), report)
    if as_json:
        output.json({"format_version": 1, "patches": listing.patches, "findings": listing.findings})
        return int(any(finding.severity == "error" for finding in listing.findings))
    order = {patch.name: number for number, patch in enumerate(listing.patches, 1)}
    rows = []
    for patch in listing.patches:
        needs = ",".join(str(order[name]) for name in patch.depends_on)
        cells = order[patch.name], patch.name, patch.condition, patch.submodule, needs, " ".join(patch.files)
        rows.append([cell or "-" for cell in cells])
    output.table(("#", "patch", "when", "submodule", "needs", "files"), rows)
    return output.findings(listing.findings) if listing.findings else 0


@command.command()
@_globs
@_source
@output.json_option
@project_options
def check(path: Path, globs: Sequence[str], source: Path | None, as_json: bool) -> int:
    """Try every distinct series on the source. Changes nothing."""
    from feedwright.patches.check import check_patches

    with output.progress() as report:
        results = check_patches(open_project(path), globs, source, report)
    status = _show_results(results, as_json)
    tried, failed = {result.patch for result in results}, {result.patch for result in results if not result.applies}
    series = {tuple(one.patch for one in results if job in one.jobs) for result in results for job in result.jobs}
    output.note(f"{len(tried - failed)} of {len(tried)} patches apply, in {len(series)} series")
    return status


@command.command()
@_globs
@click.option("--source", type=_PATH, required=True, metavar="DIR", help="The source folder to change.")
@output.json_option
@project_options
def apply(path: Path, globs: Sequence[str], source: Path, as_json: bool) -> int:
    """Apply one job's series to a folder, all or nothing. With no GLOB, that of this machine's jobs."""
    from feedwright.patches.apply import apply_patches

    with output.progress() as report:
        results = apply_patches(open_project(path), source, globs, report)
    return _show_results(results, as_json)


@command.command()
@_globs
@_source
@_tree
@output.json_option
@project_options
def edit(path: Path, globs: Sequence[str], source: Path | None, tree: Path | None, as_json: bool) -> None:
    """Make a git work tree with one commit for each patch, and print its path."""
    from feedwright.patches.edit import edit

    with output.progress() as report:
        edited = edit(open_project(path), source, tree, globs, report)
    if as_json:
        output.json({"format_version": 1, **asdict(edited)})
        return
    output.note(f"{output.count(len(edited.commits), 'commit')}. Commit there, or use `git rebase -i base`;")
    output.note("then run `feedwright patches export`.")
    output.line(str(edited.folder))


@command.command()
@_tree
@click.option(
    "--refresh", is_flag=True, help="Also rewrite patches with offsets or fuzz, or that conda-build misreads."
)
@_no_list
@output.json_option
@project_options
def export(path: Path, tree: Path | None, refresh: bool, no_list: bool, as_json: bool) -> int:
    """Write the work tree's commits back as patches, and update the recipe's list."""
    from feedwright.patches.export import export

    with output.progress() as report:
        exported = export(open_project(path), tree, refresh=refresh, edit_list=not no_list, report=report)
    return _show_export(exported, as_json)


@command.command()
@click.option("--source", type=_PATH, metavar="NEW", help="The new source folder or archive.  [default: the recipe's]")
@click.option("--from", "old", type=_PATH, metavar="OLD", help="The source that the series was made for.")
@click.option("--continue", "step", flag_value="continue", help="Go on after a conflict.")
@click.option("--abort", "step", flag_value="abort", help="Give up, and put the work tree back.")
@_tree
@_no_list
@output.json_option
@project_options
def rebase(
    path: Path, source: Path | None, old: Path | None, step: str | None, tree: Path | None, no_list: bool, as_json: bool
) -> int:
    """Carry the series to a new source, dropping what went upstream."""
    from feedwright.patches import rebase

    project = open_project(path)
    if step == "abort":
        rebase.abort(project, tree)
        output.note("the work tree is as it was")
        return 0
    with output.progress() as report:
        if step == "continue":
            exported = rebase.resume(project, tree, edit_list=not no_list, report=report)
        else:
            exported = rebase.rebase(project, source, old, tree, edit_list=not no_list, report=report)
    return _show_export(exported, as_json)


@command.command("import")
@click.argument("origin", type=_PATH)
@click.argument("revisions", default="", metavar="[RANGE]")
@click.option("--only", multiple=True, metavar="GLOB", help="Take only patches whose file name matches.")
@click.option("--submodule", default="", metavar="PATH", help="The submodule that the patches were made in.")
@_source
@_no_list
@output.json_option
@project_options
def import_(path: Path, /, origin: Path, revisions: str, no_list: bool, as_json: bool, **options: Any) -> None:
    """Add patches from a patch file, a feedstock, a package file, or a RANGE of commits in a repository."""
    from feedwright.patches.importing import import_patches

    project = open_project(path)
    with output.progress() as report:
        update = import_patches(project, origin, revisions, edit_list=not no_list, report=report, **options)
    if as_json:
        output.json({"format_version": 1, **asdict(update)})
    else:
        _show_update(update)


def _as_data(result: "PatchResult") -> dict[str, object]:
    fields = ("status", "jobs", "remarks", "notes", "conda_build")
    return {"name": result.patch.name, **{field: getattr(result, field) for field in fields}}


def _show_results(results: Sequence["PatchResult"], as_json: bool) -> int:
    from feedwright.patches.listing import REPAIR

    if as_json:
        output.json({"format_version": 1, "patches": [_as_data(result) for result in results]})
    for result in () if as_json else results:
        varies = sum(other.patch == result.patch for other in results) > 1
        status = click.style(f"{result.status:<16}", fg=_COLOURS.get(result.status, "red"))
        output.line(f"{status}  {result.patch.name}" + (f"  in {', '.join(result.jobs)}" if varies else ""))
        for line in result.explain():
            output.line(f"  {line}")
        if result.conda_build:
            output.line(f"  warning: {result.conda_build}")
            output.line(f"  fix: {REPAIR}")
    return 0 if all(result.applies for result in results) else PatchError.exit_status


def _show_update(update: "Update") -> None:
    lines = [f"{verb:<8} {name}" for verb in ("added", "changed", "removed") for name in getattr(update, verb)]
    lines += [f"renamed  {old} -> {new}" for old, new in update.renamed]
    if update.to_write:
        lines += ["the recipe's list has to become", *(f"  {line}" for line in update.to_write)]
    output.line("\n".join(lines) or "no patch file changed")


def _show_export(exported: "Exported", as_json: bool) -> int:
    from feedwright.patches.check import raise_failures

    if as_json:
        output.json({"format_version": 1, **asdict(exported.update), "patches": [*map(_as_data, exported.results)]})
    else:
        _show_update(exported.update)
    raise_failures(exported.results, hint="the files are written; give such a patch a condition, or move its commit")
    return 0
