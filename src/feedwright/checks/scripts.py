"""What the scripts do when they are followed for a job."""

import re
from collections.abc import Iterator
from dataclasses import replace

from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem
from feedwright.model.toolkits import find_toolkit
from feedwright.project.followed import CUDA_KEY, FollowedJob, with_valid_archs
from feedwright.project.model_scope import Refusal
from feedwright.resolved import Fact, Job, Script

_BRANCH = r"(?:master|main|develop|dev|trunk|HEAD|nightly)"
_MOVING = re.compile(
    rf"""git\+\w+://(?:git@)?[^\s@"']+(?:@{_BRANCH})?(?=$|[\s"'\#])
    | https?://\S+/(?:refs/heads/|archive/{_BRANCH}\.|(?:raw|blob|tarball)/{_BRANCH}\b|releases/latest/)[^\s"']*
    | https?://raw\.\S+?/{_BRANCH}/[^\s"']+""",
    re.VERBOSE,
)


@recipe_rule("job-refused")
def job_refused(subject: Subject) -> Iterator[Problem]:
    """A job of the matrix runs into a model's Conflict, or into a script's own `exit 1`."""

    def refused(job: Job, stop: Fact, hint: str = "") -> Problem:
        toolkit = find_toolkit(job.cuda_version, subject.project.toolkits) if CUDA_KEY in stop.condition else None
        fix = with_valid_archs(hint or "handle this variant, or take it out of the matrix", toolkit)
        return Problem(stop.value, stop.place, fix, jobs=(job.id,))

    for build in subject.builds:
        for trace in build.all_traces:
            # Without conda-forge's global pins, a key that is unset here may have a value in CI.
            if (stop := trace.failure) and (
                subject.matrix_is_whole or not any(n in stop.condition for n in trace.unset_reads)
            ):
                said = ": ".join(filter(None, ["the script stops here", stop.value]))
                yield refused(build.job, replace(stop, value=said))
    for job, error in subject.refusals if subject.model else ():
        yield refused(job, error.reason if isinstance(error, Refusal) else Fact(error.message, error.place), error.hint)


@job_rule("pipefail")
def pipefail(build: FollowedJob) -> Iterator[Problem]:
    for command in (command for trace in build.all_traces for command in trace.commands):
        if command.compiles and command.status_lost:
            message = "the build is piped into a filter, so the script goes on if it fails"
            yield Problem(
                message, command.place, "put `set -o pipefail` at the top", "warning", cause=command.place.file
            )


@job_rule("staging-variable")
def staging_variable(build: FollowedJob) -> Iterator[Problem]:
    """A staging output is no package, so rattler-build gives its script no PKG_ variables."""
    for part, trace in (one for one in build.traces if not one[0].version):
        place = next((one.place for one in part.script if isinstance(one, Script)), None)
        for name in ("PKG_NAME", "PKG_VERSION", "PKG_BUILDNUM", "PKG_HASH"):
            if name in trace.read_names and name not in dict(trace.assignments):
                yield Problem(f"{name} is empty in a staging script", place, "pass it in build.script.env")


@job_rule("moving-source")
def moving_source(build: FollowedJob) -> Iterator[Problem]:
    fix = "name a tag, a commit or a packaged version, so that the build can be repeated"
    for source in build.resolved.sources:
        branch = source.git_url and re.fullmatch(rf"(origin/)?{_BRANCH}?", source.git_rev) and "://" in source.git_url
        if branch or (not source.sha256 and any(map(_MOVING.search, source.urls))):
            yield Problem("this source follows a moving branch", source.place, fix, "warning")
    commands = {(one.text, one.place): None for trace in build.all_traces for one in trace.commands}
    tested = (fact for one in build.resolved.outputs for fact in one.lists.get("test.commands", ()))
    tests = {(fact.value, fact.place): None for fact in tested if "git+" in fact.value}
    settled = any(re.match(r"git .*\b(checkout|reset|switch)\b", text) for text, _ in commands)
    for text, place in (*commands, *tests):
        cloned = re.match(rf"git clone (?!.*(-b|--branch|--revision)[ =](?!{_BRANCH}\b)).*://", text) and not settled
        if cloned or ("://" in text and not text.startswith("echo") and _MOVING.search(text)):
            yield Problem("this takes whatever a moving branch holds that day", place, fix, "warning")
