"""Which jobs a change affects. In doubt a job is built, since a wrongly skipped one leaves a change untested."""

from collections.abc import Sequence

import msgspec

from feedwright.building.environments.lock_file import LOCK_NAME, EnvironmentLock, lock_path, read_lock
from feedwright.comparison import changed_jobs
from feedwright.errors import EditsError, InputError
from feedwright.events import Event, Reporter, silent
from feedwright.generation import refuse_edits
from feedwright.project import Project
from feedwright.project.generated import generated_files
from feedwright.resolved import Job
from feedwright.system.git_and_patch import Git


def affected_jobs(project: Project, since: str, globs: Sequence[str] = (), report: Reporter = silent) -> list[Job]:
    """Those of `globs` that differ between the git revision `since` and the project as it is now."""
    resolved, git = project.resolve(globs, report), Git(project.root, search_upwards=True)
    found = git.attempt("rev-parse", "--verify", "--end-of-options", f"{since}^{{commit}}")
    if found.returncode:
        said = found.stderr.decode(errors="replace").splitlines()
        hint = "a shallow clone may not hold it; fetch it first"
        raise InputError(f"git finds no revision {since!r} in {project.root}", details=said, hint=hint)
    commit = found.stdout.decode().strip()
    try:
        if generated := generated_files(project):  # a hand edit of a generated file is in no model
            refuse_edits(project, generated, report)
        changed = {*changed_jobs(project.root, commit, report, local=project.local), *_relocked(project, git, commit)}
    except (EditsError, InputError, msgspec.DecodeError) as error:  # as when the change adds the recipe, or repairs it
        report(Event("warning", f"every job counts as changed, since {since} cannot be compared: {error}"))
        return [one.job for one in resolved]
    return [one.job for one in resolved if one.job.id in changed or one.volatile]


def _relocked(project: Project, git: Git, commit: str) -> list[str]:
    text = git.attempt("cat-file", "blob", f"{commit}:./{LOCK_NAME}").stdout.removeprefix(b"\xef\xbb\xbf")
    old = msgspec.json.decode(text or b"{}", type=EnvironmentLock)
    new = read_lock(project) if lock_path(project).exists() else EnvironmentLock()
    retooled = any(new.tools.get(name) != pins for name, pins in old.tools.items())
    return [id for id in old.jobs | new.jobs if retooled or old.jobs.get(id) != new.jobs.get(id)]
