"""Files that the recipe names, and patches that its comments cite."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from feedwright.checks.rules import RULES, job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Finding, Problem, Severity
from feedwright.patches.listing import describe
from feedwright.patches.recipe import Listed
from feedwright.project.followed import FollowedJob
from feedwright.resolved import Job, Script

_COMMENT = re.compile(r"""(?:#|\brem\b|::|\bwhy=|\bbecause\()(.*)""", re.IGNORECASE)
_CITED = re.compile(
    r"(?:\bpatch(?:es)?[ /#]+(0\d{3}[a-z]?)\b(?!-))|(?<![\w.-])(0\d{3}[a-z]?)-([A-Za-z][\w.-]+\w)", re.I
)


@RULES.append
def patch_listing(subject: Subject) -> Iterator[Finding]:
    """Applies the rules of `patches list`. Inherited patches are pinned, and need not be at hand."""
    jobs = []
    for build in subject.builds:
        own = (replace(s, patches=tuple(p for p in s.patches if not p.inherited)) for s in build.resolved.sources)
        jobs.append(replace(build.resolved, sources=tuple(own)))
    for finding in describe(Listed(subject.project, jobs)).findings if jobs else ():
        place = finding.place or Place("")
        having = [j for j in jobs for s in j.sources for p in s.patches if place == p.place or place.file == p.file]
        if finding.rule == "patch-broken" and subject.project.format == "v1" and _deletes_by_name(place):
            continue
        if finding.rule == "patch-missing":
            listed = (p.file for j in having for s in j.sources for p in s.patches if p.place == place)
            if all(_found_in_any_case(file, one.job) for file in listed for one in having):
                finding = replace(finding, severity="style", message=f"{finding.message} in this spelling")
        elif finding.rule in ("patch-gap", "patch-number", "patch-unlisted"):
            severity: Severity = "warning" if finding.rule == "patch-unlisted" else "style"
            finding = replace(finding, severity=severity, cause=finding.rule)
        yield replace(finding, subjects=tuple(one.job.id for one in having))


def _deletes_by_name(place: Place) -> bool:
    """Says whether a patch stops at a deletion with no hunk, which rattler-build carries out and GNU patch does not."""
    if not place.line:
        return False
    lines = Path(place.file).read_bytes().splitlines()[: place.line][-2:]
    return any(line.startswith(b"+++ /dev/null") for line in lines) and not lines[-1].startswith(b"@@")


def _found_in_any_case(file: str, job: Job) -> bool:
    """Says whether the job is built on a system that ignores case in file names, and finds the file that way."""
    path = Path(file)
    names = (one.name.lower() for one in path.parent.glob("*"))
    return job.build_platform.startswith(("osx-", "win-")) and path.name.lower() in names


@job_rule("file-missing")
def file_missing(build: FollowedJob) -> Iterator[Problem]:
    """conda-build looks for an output's script only when it gets to that output, and passes over test files."""
    folder, fix = build.project.recipe_dir, "add the file, or correct the name"
    for script in (script for part in build.resolved.parts for script in part.script if isinstance(script, Script)):
        if script.text is None and not (Path(script.file).is_file() or _found_in_any_case(script.file, build.job)):
            yield Problem(f"there is no {Path(os.path.relpath(script.file, folder)).as_posix()}", script.place, fix)
        elif script.suffix == ".bat" and build.job.script_suffix != ".bat":
            yield Problem("only Windows runs a batch file", script.place, "give this platform its script", "warning")
    for fact in {fact for output in build.resolved.outputs for fact in output.lists.get("test.files", ())}:
        if not re.search(r"[*?\[]", fact.value) and not (folder / fact.value).exists():
            yield Problem(f"there is no {fact.value} in the recipe's folder", fact.place, fix, "warning")


@recipe_rule("patch-cited")
def patch_cited(subject: Subject) -> Iterator[Problem]:
    project = subject.project
    patches = [*project.patch_root.glob("patches*/**/*.patch"), *project.recipe_dir.glob("*.patch")]
    patches += (Path(project.locate_patch(e.value)[1]) for e in (subject.model.patches if subject.model else ()))
    for path, text in subject.project.written_files.items():
        for number, line in enumerate(text.split("\n"), 1):
            comment = "0" in line and _COMMENT.search(line)
            for cited in _CITED.finditer(comment[1]) if comment else ():
                if "://" not in line[: line.find(cited[0])].split(" ")[-1] and (stale := _stale(cited, line, patches)):
                    yield Problem(stale, Place(str(path), number), "update or remove the comment", "style")


def _stale(cited: re.Match[str], line: str, patches: list[Path]) -> str:
    number, title = cited[1] or cited[2], (cited[3] or "").removesuffix(".patch")
    numbered = [patch for patch in patches if patch.name.startswith(f"{number}-{title[:20]}")]
    if not numbered:
        moved = [patch.name for patch in patches if title and patch.name.partition("-")[2].startswith(title[:20])]
        return f"this comment cites patch {number}, which is {f'now {moved[0]}' if moved else 'not in the series'}"
    # A bare number may have passed to another patch. A file that the comment names can tell.
    named = re.findall(r"\b\w+/[\w/]+\.(?:py|cpp|cu|h|hpp|cmake|txt)\b", line) if not title else []
    touched = b"".join(patch.read_bytes() for patch in numbered if patch.is_file())
    if named and touched and not any(name.encode() in touched for name in named):
        return f"this comment cites patch {number} for {named[0]}, which that patch does not touch"
    return ""
