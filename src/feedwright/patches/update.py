"""Writes a changed series to the project: the files and the recipe's list, together or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter
from feedwright.patches.blocks import TooDynamic
from feedwright.patches.list_file import list_file
from feedwright.patches.numbering import Entry, numbered, submodules_last
from feedwright.patches.recipe import Listed
from feedwright.patches.transaction import changing
from feedwright.patchfiles.trees import Blob, git_mode
from feedwright.project import Project
from feedwright.project.documented import is_edited


@dataclass(frozen=True)
class Update:
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()
    removed: tuple[str, ...] = ()
    to_write: tuple[str, ...] = ()
    """These are the lines of the new list, where the recipe was left for the user to edit."""


def named(listed: Listed, entries: Sequence[Entry]) -> list[Entry]:
    before = [patch.name for patch in listed.own]
    return numbered(submodules_last(entries, before), before, lambda name: listed.file_of(name).exists())


def update(listed: Listed, entries: Sequence[Entry], edit_list: bool, report: Reporter) -> tuple[Update, Listed]:
    """Writes entries that `named` has numbered. Returns what changed, and the project as it is afterwards."""
    project, before = listed.project, [patch.name for patch in listed.own]
    kept = {entry.was for entry in entries}
    files: dict[Path, Blob | None] = {listed.file_of(name): None for name in before if name not in kept}
    files |= {listed.file_of(entry.was): None for entry in entries if entry.was not in ("", entry.name)}
    for entry in entries:
        if entry.was == entry.name and entry.data is not None:
            files[listed.file_of(entry.name).resolve()] = Blob(entry.data)
        elif entry.was != entry.name:
            data = listed.file_of(entry.was).read_bytes() if entry.data is None else entry.data
            files[listed.file_of(entry.name)] = Blob(data)
    recipe, conditions = list_file(project), {patch.name: patch.condition for patch in listed.own}
    lines = [line for e in entries for line in recipe.lines_for(e.name, e.condition or conditions.get(e.was, ""))]
    list_changes = [(entry.was, entry.name) for entry in entries] != [(name, name) for name in before]
    try:
        if list_changes and edit_list:
            files[recipe.path.resolve()] = Blob(recipe.edited(before, entries), git_mode(recipe.path.stat().st_mode))
        with changing(files):
            after = _confirmed(listed, entries, report) if list_changes and edit_list else listed
    except TooDynamic as reason:
        raise InputError(
            f"cannot update the list of patches: {reason}",
            Place(str(recipe.path)),
            details=["nothing was written; the list has to become", *(f"  {line}" for line in lines)],
            hint="run this again with --no-list to write the patch files only, then edit the list",
        ) from None
    gone = sorted({Path(name).name for name in before} - {Path(entry.name).name for entry in entries})
    for script in project.script_files if gone else ():
        for name in filter(script.read_text("latin-1").__contains__, gone):
            report(Event("warning", f"{Place(str(script))} still names this file, which is gone", name))
    return Update(
        added=tuple(entry.name for entry in entries if not entry.was),
        changed=tuple(entry.name for entry in entries if entry.was and entry.data is not None),
        renamed=tuple((entry.was, entry.name) for entry in entries if entry.was not in ("", entry.name)),
        removed=tuple(name for name in before if name not in kept),
        to_write=tuple(lines) if list_changes and not edit_list else (),
    ), after


def _confirmed(listed: Listed, entries: Sequence[Entry], report: Reporter) -> Listed:
    """Reads the edited recipe, and holds each job's series against what it should be."""
    after = Listed.read(Project.open(listed.project.recipe_dir, listed.project.local), report)
    had, has = (
        {job: [patch.name for patch in one.patches if not patch.inherited] for one in state.series for job in one.jobs}
        for state in (listed, after)
    )
    free = {entry.name for entry in entries if entry.condition and not entry.was}
    for job in (job.job.id for job in listed.jobs):
        wanted = [e.name for e in entries if e.name not in free and (not e.was or e.was in had.get(job, ()))]
        if [name for name in has.get(job, ()) if name not in free] != wanted:
            raise TooDynamic(f"an edit of its lines does not give {job} the right series")
    list_file(after.project).finish_edit()
    if after.project.document and is_edited(after.project.document, after.project.recipe_dir):
        report(Event("warning", "the list has changed; take that into model.py with `feedwright generate --absorb`"))
    return after
