"""Scripts that are sound as text, and fail in the way that CI runs them."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob
from feedwright.project.revisions import committed
from feedwright.scripts import Trace


def _removals(trace: Trace) -> Iterator[tuple[Place, str, tuple[str, ...]]]:
    """Yields each `rm` that needs a file of the source, with that file and the `cd`s that lead up to it."""
    for index, command in enumerate(trace.commands):
        removed = re.fullmatch(r"rm(?: -[rv]+)? ([\w.][\w./+-]*)", command.text) if command.vital else None
        earlier = [one.text for one in trace.commands[:index]] if removed else []
        if removed and not any(one.compiles for one in trace.commands[:index]):
            makers = rf"{re.escape(Path(removed[1]).name)}|^(cp|mv|git|tar|unzip|rsync|patch) "
            if not any(re.search(makers, text) for text in earlier):
                yield command.place, removed[1], tuple(text for text in earlier if re.match(r"cd|pushd|popd", text))


@job_rule("removal-repeated")
def removal_repeated(build: FollowedJob) -> Iterator[Problem]:
    """conda-build runs every output's script in the same work folder."""
    first: dict[object, str] = {}
    for part, trace in build.traces if build.project.format == "v0" else ():
        for place, file, folders in _removals(trace):
            if first.setdefault((place, folders), part.name) != part.name:
                message = f"{first[place, folders]} has removed {file} by the time this runs for {part.name}"
                yield Problem(message, place, "write rm -f", "warning")


def _flaw(content: bytes, takes_crlf: bool) -> str:
    if content.startswith(codecs.BOM_UTF8):
        return "a byte order mark"
    return "CRLF line ends" if b"\r\n" in content and not takes_crlf else ""


@recipe_rule("script-bytes")
def script_bytes(subject: Subject) -> Iterator[Problem]:
    """`build` mends its own copy, and a checkout on Windows has CRLF anyway. So this goes by what is committed."""
    project = subject.project
    for path in subject.script_files(".sh") if project.ci_support_files and not project.model_file else ():
        # conda-build reads the top level's script as text, but hands every other to bash as it is.
        is_copied = project.format == "v0" and path == project.recipe_dir / "build.sh"
        takes_crlf = is_copied and not any("build.sh" in text for text in project.written_files.values())
        if _flaw(path.read_bytes(), takes_crlf) and (flaw := _flaw(committed(project.root, path), takes_crlf)):
            message = f"this script is committed with {flaw}, on which bash fails in CI"
            yield Problem(message, Place(str(path), 1), "save it as plain UTF-8 with LF, and commit it", "warning")
