"""Keys with several values that the recipe reads in a spelling which conda-build does not count as a use."""

import re
from collections.abc import Iterator

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.project.matrix import read_jobs
from feedwright.scripts import expansion_of
from feedwright.system.files import read_text


def _mention(key: str, text: str, suffix: str) -> int | None:
    name = re.escape(key)
    pattern = {
        ".sh": rf"^[^#\n]*{expansion_of(key)}",
        ".bat": rf"[%!]{name}[%!:]",
        ".yaml": rf"^(?!\s*#).*(\{{[{{%]|#\s*\[)(.*[^\w\"'\n])?{name}\b",
    }.get(suffix)
    found = re.search(pattern, text, re.MULTILINE) if pattern and key in text else None
    return text.count("\n", 0, found.end()) + 1 if found else None


@recipe_rule("key-unseen")
def key_unseen(subject: Subject) -> Iterator[Problem]:
    project = subject.project
    if project.format != "v0":
        return
    used = {"channel_targets"}.union(*(build.resolved.used_keys for build in subject.builds))
    files = dict.fromkeys(path for build in subject.builds for trace in build.all_traces for path in trace.files)
    texts = {path: read_text(path) for path in (*files, project.recipe_file)}
    hosts = [f for b in subject.builds for one in b.resolved.parts for f in one.lists.get("requirements.host", ())]
    for platform in dict.fromkeys(build.job.platform for build in subject.builds):
        jobs = read_jobs(project.variant_stack, platform, project.builders)
        for key in (key for job in jobs for axis in job.axes if not used & axis[0].keys() for key in axis[0]):
            places = [Place(str(path), n) for path, text in texts.items() if (n := _mention(key, text, path.suffix))]
            places += (f.place for f in hosts if f.place and re.match(rf"{key.replace('_', '[-_]')} [<>]", f.value))
            if places:
                message = (
                    f"conda-build does not see {key} as used in this spelling, so it builds only one of its values"
                )
                fix = f'start a line of build.sh, or of a step, with `: "${{{key}}}"`'
                yield Problem(message, places[0], fix)
