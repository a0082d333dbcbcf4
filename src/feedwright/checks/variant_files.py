"""Variant files against themselves, and against the .ci_support that was rendered from them."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.model.conditions import PLATFORMS, version_numbers
from feedwright.model.selectors import SELECTOR
from feedwright.project.variants import SETTINGS, key_place, read_variants, selected_text
from feedwright.resolved import Job
from feedwright.system.files import read_text

_BLOCK = re.compile(r"(?m)^(\w+):(.*(?:\n(?!\w).*)*)")
_RERENDER = "re-render the feedstock"


def _blocks(text: str) -> Iterator[tuple[str, list[str], int]]:
    """Yields each key with the words of its value, and its line."""
    for found in _BLOCK.finditer(text):
        words = re.findall(r"[^\s\"'-][^\s\"']*", re.sub("#.*", "", found[2]))
        yield found[1], words, text.count("\n", 0, found.start()) + 1


def _platforms(subject: Subject) -> dict[tuple[str, str], list[Job]]:
    found: dict[tuple[str, str], list[Job]] = {}
    for job in subject.project.matrices:
        found.setdefault((job.platform, job.build_platform), []).append(job)
    return found


@recipe_rule("variant-repeated")
def variant_repeated(subject: Subject) -> Iterator[Problem]:
    for path in (one for one in subject.project.variant_files if one.name != "variants.yaml"):
        keys = re.findall(r"(?m)^(\w+):", read_text(path))
        for platforms in _platforms(subject) if len(set(keys)) < len(keys) else ():
            seen: dict[str, tuple[list[str], int]] = {}
            for key, words, line in _blocks(selected_text(path, *platforms)):
                if key in seen and seen[key][0]:
                    message = f"{key} stands here a second time, so what line {seen[key][1]} gives it is lost"
                    if words == seen[key][0]:
                        message = f"{key} stands here a second time with the same value, perhaps for another key"
                    yield Problem(message, Place(str(path), line), "join the two, or correct the name", "warning")
                seen[key] = words, line


@recipe_rule("unknown-name")
def key_in_own_selector(subject: Subject) -> Iterator[Problem]:
    """The selectors of a variant file are settled before there is any variant."""
    for path in (one for one in subject.project.variant_files if one.name != "variants.yaml"):
        text = read_text(path)
        keys = {*subject.values, *re.findall(r"(?m)^(\w+):", text)} - {*PLATFORMS, "target_platform", "build_platform"}
        for number, line in enumerate(text.split("\n"), 1):
            found = None if line.lstrip().startswith("#") else SELECTOR.match(line.rstrip())
            code = re.sub(r"""(["']).*?\1""", "", found["selector"]) if found and found["comment"] else ""
            # A name in upper case may be a variable of the environment.
            for name in sorted(keys.intersection(re.findall(r"(?<![\w.])[a-z]\w*", code))):
                message = f"the selectors of a variant file do not see {name}, or any other key"
                fix = "give a value for each of its values, and tie the two with zip_keys"
                yield Problem(message, Place(str(path), number), fix, "warning", cause=f"{path} {name}")


@recipe_rule("rerender-needed")
def rerender_needed(subject: Subject) -> Iterator[Problem]:
    """CI reads .ci_support last, so an edit of the variant file, or a new migration, does nothing until then."""
    project = subject.project
    if not project.ci_support_files:
        return
    migrations = {path: read_text(path) for path in sorted(project.root.glob(".ci_support/migrations/*.yaml"))}
    migrated = {key for text in migrations.values() for key, _, _ in _blocks(text)}
    for path in [one for one in project.variant_files if one.parent == project.recipe_dir][-1:]:
        # What a key is when conda-smithy runs may depend on that machine's variables.
        unsure = {found[1] for found in _BLOCK.finditer(read_text(path)) if re.search(r"environ|env\.", found[0])}
        for platforms, jobs in _platforms(subject).items():
            stated = read_variants(path, *platforms)
            for job, key in ((job, key) for job in jobs for key in stated.keys() - {*SETTINGS, *migrated, *unsure}):
                if stale := [one for one in job.values.get(key, ()) if one not in stated[key]]:
                    message = f"CI still builds with {key} {stale[0]}, which this file does not have"
                    yield Problem(message, key_place(path, key), _RERENDER, "warning", (job.id,), cause="variants")
    for path, text in migrations.items():
        yield from _unapplied(path, text, subject)


def _unapplied(path: Path, text: str, subject: Subject) -> Iterator[Problem]:
    """A plain migration raises its keys to its versions. conda-smithy may take a newer copy that spares some jobs."""
    if re.search(r"(?m)^\s+(operation|ordering|paused):", text):
        return
    for platforms in _platforms(subject):
        for key, words, line in _blocks(selected_text(path, *platforms)):
            have = sorted(subject.values.get(key, ()))
            if have and len(words) == 1 and all(re.fullmatch(r"\d[\d.]*", one) for one in (*words, *have)):
                wanted, highest = version_numbers(words[0]), max(map(version_numbers, have))
                if highest < wanted[: len(highest)]:
                    message = f"this migration asks for {key} {words[0]}, and CI still builds with {have[-1]}"
                    yield Problem(message, Place(str(path), line), _RERENDER, "warning", cause=str(path))
