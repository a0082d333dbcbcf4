"""Every rule on every job, for a model or a hand-written recipe. No script is run."""

import re
from collections.abc import Sequence
from pathlib import Path

from feedwright.checks import (  # noqa: F401  (importing a module registers its rules)
    against_source,
    arguments,
    as_run,
    bash_traps,
    batch_files,
    branches,
    cmd_slips,
    cmd_traps,
    compiled_outputs,
    conditions,
    cuda,
    empty_keys,
    environment,
    files,
    folders,
    formats,
    generated,
    helper,
    leftovers,
    linted,
    names,
    needed_files,
    outputs,
    patch_code,
    paths,
    programs,
    python_code,
    recipe_keys,
    releases,
    requirements,
    scripts,
    selector_fit,
    selectors,
    shellcheck,
    skips,
    spelling,
    templates,
    values,
    variables,
    variant_files,
    variant_keys,
)
from feedwright.checks.accepting import without_accepted
from feedwright.checks.behind import findings_behind
from feedwright.checks.behind_model import findings_past, first_fault
from feedwright.checks.fixing import fix
from feedwright.checks.grouping import by_cause, merged
from feedwright.checks.rules import RULES, UNREADABLE, profile_rules, unreadable
from feedwright.checks.since import brought_in
from feedwright.checks.subject import Subject
from feedwright.errors import InputError, StaleError
from feedwright.events import Reporter, silent
from feedwright.findings import Finding
from feedwright.profiles.pytorch import cuda as pytorch_cuda
from feedwright.profiles.pytorch import environment as pytorch_environment
from feedwright.project import Project
from feedwright.project.revisions import checked_out, checked_out_commit
from feedwright.resolved import ResolvedJob
from feedwright.system.cache import cache_dir

__all__ = ["UNREADABLE", "check", "fix"]

profile_rules("pytorch", pytorch_cuda.RULES | pytorch_environment.RULES)


def check(
    project: Project,
    globs: Sequence[str] = (),
    report: Reporter = silent,
    *,
    solve: bool = False,
    style: bool = False,
    since: str | None = None,
    source: Path | None = None,
) -> list[Finding]:
    """Returns findings that are not accepted, errors first, each once with all of the jobs that it affects.

    With `solve`, each job's environments are solved too, which needs the channel's index. With `style`, findings
    that cannot break a build or a package are returned as well. With `since`, a git revision, those that the project
    already had then are left out. `source`, a folder or an archive, stands for the recipe's first source.
    """
    if source and not source.exists():
        raise InputError(f"there is no source folder or archive {source}")
    if fault := first_fault(project):
        found = findings_past(fault, project, lambda other: _findings(Subject(other, globs, report), False))
        return by_cause(merged(one for one in found if style or one.severity != "style"), ())
    subject = Subject(project, globs, report, source and source.resolve())
    if solve or source or since is not None or project.model_file:
        return _check(subject, solve, style, since)

    def work_out() -> tuple[list[Finding], list[ResolvedJob] | None]:
        found = _check(subject, solve, style, since)
        is_whole = not subject.not_run and all(one.rule != UNREADABLE for one in found)
        is_whole = is_whole and not against_source.reads_folder(subject)
        return found, [build.resolved for build in subject.builds] if is_whole else None

    texts = (path.read_bytes().lower() for path in (project.meta_file, *project.variant_stack) if path.is_file())
    checksums = {found.decode() for text in texts for found in re.findall(rb"[0-9a-f]{64}", text)}
    downloads = sorted(name for name in checksums if (cache_dir("downloads") / name).exists())
    return project.recalled(("check", globs, style, Path.cwd(), checked_out_commit(project.root), downloads), work_out)


def _check(subject: Subject, solve: bool, style: bool, since: str | None) -> list[Finding]:
    project, globs, report = subject.project, subject.globs, subject.report
    found = _findings(subject, solve)
    found += findings_behind(found, project, lambda other: _findings(Subject(other, globs, report), False))
    found = [one for one in found if style or one.severity != "style"]
    if since is not None:
        with checked_out(project, since) as then:
            # The globs may match none of the jobs that there were then.
            before = Subject(then, (), report)
            found = brought_in(found, subject, _findings(before, solve) if found else [], before)
    return by_cause(found, subject.jobs)


def _findings(subject: Subject, solve: bool) -> list[Finding]:
    found, is_stale = list[Finding](), False
    for rule in RULES:
        try:
            found += rule(subject)
        except InputError as error:
            found.append(unreadable(error))
        except StaleError as error:  # the model is a Document, whose file is what the rules read
            found.append(Finding("generated-stale", "error", error.message, error.place, error.hint))
            is_stale = True
    found += subject.unreadable
    found += (unreadable(error, job.id) for job, error in subject.refusals if not subject.project.model_file)
    readable = all(finding.rule != UNREADABLE for finding in found) and not is_stale
    if solve and readable:
        from feedwright.checks.solving import unsolvable

        found += unsolvable(subject)
    idle = {*subject.not_run, *([] if solve else ["unsolvable", "solve-unknown", "test-no-python"])}
    idle.update(against_source.idle_rules(subject) if readable else ())
    return without_accepted(merged(found), subject, idle if readable and not subject.globs else None)
