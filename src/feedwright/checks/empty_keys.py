"""Keys and list items of a meta.yaml that selectors or Jinja leave empty, where conda-build does not cope with that."""

from collections.abc import Iterator

from feedwright.checks.rules import job_rule
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob


@job_rule("key-empty")
def key_empty(build: FollowedJob) -> Iterator[Problem]:
    for one in build.resolved.unread:
        place = Place(str(build.project.meta_file), one.line)
        if one.kind == "blank":
            effect = "the package exports a null" if "run_exports" in (one.section, one.key) else "conda-build stops"
            yield Problem(f"this item of {one.key} is empty, so {effect}", place, "give the whole line a condition")
        elif one.kind == "bare" and one.key == "include":
            message = "nothing is included in this job, so the package is empty"
            yield Problem(message, place, "list its files, or skip the output", "warning")
        elif one.kind == "bare":
            message = f"{one.key} is empty in this job, so conda-build stops when it gets to this output"
            yield Problem(message, place, "give the key the condition of what it holds")
