"""CI runs the generated files, and not the model. Where the two have parted, the files are compared as well."""

from dataclasses import replace

from feedwright.comparison.changes import Change, Comparison, compare
from feedwright.comparison.views import views_of
from feedwright.emit.common import HELPER
from feedwright.events import Reporter
from feedwright.project import Project
from feedwright.project.generated import generated_files
from feedwright.project.generation_record import read_lock
from feedwright.project.job_words import describe
from feedwright.system.files import read_text


def with_generated_files(found: Comparison, old: Project, new: Project, report: Reporter) -> Comparison:
    """Adds to a comparison of the models what differs only in the files that were generated from them."""
    names = {name for side in (old, new) if side.model_file for name in read_lock(side.recipe_dir).generated}
    before, after = (
        {name: read_text(side.recipe_dir / name) for name in names if (side.recipe_dir / name).is_file()}
        for side in (old, new)
    )
    if before == after:
        stale = found.changes and names and new.model_file and generated_files(new) != after
        warning = "the generated files are as they were, and CI runs those: run `feedwright generate`"
        return replace(found, warnings=(*found.warnings, warning)) if stale else found
    models = [(side, texts) for side, texts in ((old, before), (new, after)) if side.model_file]
    if not all(read_lock(side.recipe_dir).generated for side, _ in models):
        return found  # one has never been generated, so it has nothing for CI to run
    if all(generated_files(side) == texts for side, texts in models):
        return found
    files = compare(*(views_of(side.as_on_disk(), side.jobs((), report), report) for side in (old, new)))
    said = {_what(change) for change in found.changes}
    more = [one for one in files.changes if _what(one) not in said]
    if HELPER in names and before.get(HELPER) != after.get(HELPER):
        ids = tuple(sorted((*found.changed, *found.unchanged)))
        more.append(Change("files", "changed", HELPER, jobs=ids, where=describe(ids, new.jobs((), report))))
    if not more:
        return found
    warning = "the generated files have changes that the model does not explain; they are counted"
    merged = replace(found, changes=tuple(sorted((*found.changes, *more), key=Change.order)))
    return merged.with_changed({id for one in more for id in one.jobs}, warning)


def _what(change: Change) -> tuple[object, ...]:
    return change.aspect, change.action, change.subject, change.before, change.after, change.jobs
