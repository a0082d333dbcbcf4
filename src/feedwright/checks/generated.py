"""Whether the rules have seen what CI will build. If they have not, silence would pass for approval."""

from collections.abc import Iterator

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import ModelError, Place
from feedwright.findings import Problem
from feedwright.generation.edits import on_disk
from feedwright.generation.fingerprints import fingerprint, same_but_for_spacing
from feedwright.project.generated import render
from feedwright.project.generation_record import read_lock


@recipe_rule("no-job")
def no_job(subject: Subject) -> Iterator[Problem]:
    if not subject.builds and not subject.refusals:
        project = subject.project
        lines = enumerate(project.written_files.get(project.recipe_file, "").split("\n"), 1)
        skips = (number for number, line in lines if line.lstrip().startswith(("skip:", "skip=")))
        platforms = ", ".join(sorted({job.platform for job in project.matrices}))
        yield Problem(
            f"the recipe skips every job ({platforms}), so nothing would be built, and nothing was checked",
            Place(str(project.recipe_file), next(skips, None)),
            "narrow the skip, or add the jobs that it is meant for",
        )


def _edited_files(subject: Subject) -> list[str]:
    known = read_lock(subject.project.recipe_dir).generated
    present = on_disk(subject.project, ()).items()
    return [name for name, text in present if name in known and fingerprint(name, text) != known[name]]


@recipe_rule("generated-edited")
def generated_edited(subject: Subject) -> Iterator[Problem]:
    """The rules read the model, while conda-build would read the edit."""
    for name in _edited_files(subject) if subject.model else ():
        fix = "`feedwright generate` shows the edit, and with --absorb takes it into the model"
        place = Place(str(subject.project.recipe_dir / name))
        yield Problem(f"{name} was edited by hand, and the edit is not checked", place, fix)
    project = subject.project
    if not project.document:
        return
    from feedwright.project.documented import is_edited

    if is_edited(project.document, project.recipe_dir):  # here the rules do read the edit
        message = f"{project.meta_file.name} has an edit that model.py lacks"
        yield Problem(message, Place(str(project.meta_file)), "run `feedwright generate --absorb`", "warning")


@recipe_rule("generated-stale")
def generated_stale(subject: Subject) -> Iterator[Problem]:
    if not subject.model:
        return
    try:
        wanted = render(subject.project)
    except ModelError as error:
        if not error.message.startswith("there is no "):  # the rules on missing files report those
            raise
        return
    present, edited = on_disk(subject.project, wanted), _edited_files(subject)
    stale = [
        name
        for name in {**wanted, **present}
        if name not in edited
        and present.get(name) != wanted.get(name)
        and not same_but_for_spacing(name, present.get(name, ""), wanted.get(name, ""))
    ]
    if stale:
        message = f"CI would not build what the model says; out of date: {', '.join(stale)}"
        yield Problem(message, Place(str(subject.project.recipe_dir / stale[0])), "run `feedwright generate`")
