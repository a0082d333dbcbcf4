"""Where a dependency, variable, flag, patch or skip of one job comes from, and why."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.events import Reporter, silent
from feedwright.project import Project
from feedwright.project.literals import Literals
from feedwright.resolved import Export, Fact, ResolvedJob
from feedwright.scripts import follow
from feedwright.system.files import read_text


@dataclass(frozen=True)
class Origin:
    value: str
    aspect: str
    """Such as `requirements.host`, `patches` or `environment`."""
    outputs: tuple[str, ...] = ()
    place: Place | None = None
    condition: str = ""
    why: str = ""
    applies: bool = True
    """False for what the recipe holds under a condition that this job does not meet."""


def explain(project: Project, id: str, name: str, report: Reporter = silent) -> list[Origin]:
    """`name` is a whole word of the value; failing that, any part of it, or a glob."""
    resolved = project.resolve_one(id, report)
    present = list(_present(project, resolved))
    elsewhere = [
        replace(_origin("", one), applies=False) for one in project.statements() if one.value and one.condition
    ]
    found = _matching(present, elsewhere, name)
    if not found:
        words = {word for one in present for word in _words(one.value)}
        near = difflib.get_close_matches(name, words, 3)
        raise InputError(
            f"nothing in {resolved.job.id} matches {name!r}", hint=f"did you mean {' or '.join(near)}?" * bool(near)
        )
    literals = Literals(project.recipe_dir)
    merged: dict[Origin, dict[str, None]] = {}
    for one in found:
        place = literals.line_of(one.value, one.aspect, one.place)
        merged.setdefault(replace(one, outputs=(), place=place), {}).update(dict.fromkeys(one.outputs))
    return [replace(one, outputs=tuple(outputs)) for one, outputs in merged.items()]


def _words(value: str) -> list[str]:
    return [*value.split(), *re.split(r"[\s=<>!~;/()]+", value)]


def _matching(present: list[Origin], elsewhere: list[Origin], name: str) -> list[Origin]:
    tests: list[Callable[[str], bool]] = [
        lambda value: _words(value)[0] == name or value.startswith(f"{name}="),
        lambda value: name in _words(value),
        lambda value: fnmatchcase(value.lower(), f"*{name.lower()}*"),
    ]
    for origins, test in (*product([present, elsewhere], tests[:2]), *product([present, elsewhere], tests[2:])):
        if found := [one for one in origins if test(one.value)]:
            # A command is a poor answer where the name is a dependency or a skip too.
            return [one for one in found if one.aspect != "test.commands"] or found
    return []


def _origin(aspect: str, fact: Fact, *outputs: str) -> Origin:
    return Origin(fact.value, aspect, outputs, fact.place, fact.condition, fact.why)


def _present(project: Project, resolved: ResolvedJob) -> Iterator[Origin]:
    for part in resolved.parts:
        for path, facts in {**part.lists, **part.options}.items():
            yield from (_origin(path, one, part.name) for one in facts)
    for patch in (patch for source in resolved.sources for patch in source.patches):
        yield Origin(patch.name, "patches", (), patch.place, patch.condition, patch.why)
    yield from (_origin("environment", one) for one in _assignments(project, resolved))


def _assignments(project: Project, resolved: ResolvedJob) -> Iterator[Fact]:
    """Yields each statement that sets a variable, with what it adds, so that a flag leads to its own line."""
    core = next((part for part in resolved.parts if part.script), resolved.parts[0])
    edits = {(one.name, one.place): one.edits for one in core.script if isinstance(one, Export) and one.edits}
    earlier: dict[str, str] = {}
    for name, one in follow(core, resolved.job, project.recipe_dir).assignments:
        before, earlier[name] = earlier.get(name), one.value
        shown = f"${{{name}}}{one.value.removeprefix(before)}" if before and one.value.startswith(before) else one.value
        written = read_text(Path(one.place.file)).split("\n")[(one.place.line or 1) - 1] if one.place else ""
        # The value cannot show what is taken out of the inherited one, so the edit itself is shown.
        if (name, one.place) in edits:
            shown = ", ".join(["", *(" ".join(edit).strip() for edit in edits[name, one.place])]).lstrip(",")
        elif hidden := re.search(rf"\b{name}=(.*(\$\(|\$\{{\w+/).*)", written):
            shown = hidden[1]
        yield replace(one, value=f"{name}={shown}")
