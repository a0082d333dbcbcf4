"""The recipe's copy of the hand-over helper."""

from collections.abc import Iterator

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.emit.common import HELPER
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.project.generation_record import read_lock
from feedwright.project.helper import backends_named, state_of


@recipe_rule("helper-outdated")
def helper_outdated(subject: Subject) -> Iterator[Problem]:
    project, file = subject.project, subject.project.recipe_dir / HELPER
    if subject.model:
        was_generated = HELPER in read_lock(project.recipe_dir).generated
        backends = {subject.model.backend.name} if subject.model.backend and was_generated else set()
        command = "feedwright generate"
    else:
        backends, command = backends_named(project.written_files.values()), "feedwright adopt --handover-only"
    if not backends:
        return
    state, place, renew = state_of(file, backends), Place(str(file)), f"run `{command}`"
    if state == "missing":
        yield Problem(f"the build calls {HELPER}, which is not in the recipe's folder", place, renew)
    elif state == "newer":
        yield Problem(f"{HELPER} comes from a later release of feedwright", place, "upgrade feedwright", "warning")
    elif state == "edited" and not subject.model:  # a model's lock tells an edit, which another rule reports
        message = f"{HELPER} was edited by hand, so it is not known to be current"
        yield Problem(message, place, f"to drop the edit, run `{command} --discard-edits`", "warning")
    elif state == "unfit" and not subject.model:
        yield Problem(f"{HELPER} lacks the backend that the scripts ask for", place, renew)
    elif state != "current":
        yield Problem(f"{HELPER} is out of date", place, renew, "warning")
