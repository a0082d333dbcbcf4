"""Where a dependency, variable, flag, patch or skip of one job comes from, and why."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from feedwright.comparison.literals import Literals
from feedwright.errors import InputError, Place
from feedwright.events import Reporter, silent
from feedwright.model.conditions import holds
from feedwright.model.flat import FlatPatch
from feedwright.model.script import Env, Flags
from feedwright.model.text import pieces
from feedwright.project import Project
from feedwright.project.handwritten import script_name
from feedwright.project.handwritten_text import read_lines
from feedwright.resolve import fact, first_variant
from feedwright.resolved import Fact, ResolvedJob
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
    found = _matching(present, list(_elsewhere(project)), name)
    if not found:
        words = {word for one in present for word in _words(one.value)}
        near = difflib.get_close_matches(name, words, 3)
        raise InputError(
            f"nothing in {resolved.job.id} matches {name!r}", hint=f"did you mean {' or '.join(near)}?" * bool(near)
        )
    literals = Literals(project.recipe_dir) if project.model_file else None
    merged: dict[Origin, dict[str, None]] = {}
    for one in found:
        place = literals.line_of(one.value, one.aspect, one.place) if literals else one.place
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
    for output in resolved.outputs:
        yield from (_origin(path, one, output.name) for path, facts in output.lists.items() for one in facts)
    for patch in (patch for source in resolved.sources for patch in source.patches):
        yield Origin(patch.name, "patches", (), patch.place, patch.condition, patch.why)
    yield from (_origin("environment", one) for one in _assignments(project, resolved))


def _assignments(project: Project, resolved: ResolvedJob) -> Iterator[Fact]:
    """Each statement that sets a variable, with what it adds, so that a flag leads to its own line."""
    first, script = resolved.outputs[0], project.recipe_dir / script_name(resolved.job)
    if project.model_file:
        for entry in project.flat.setup:
            if isinstance(part := entry.value, Env | Flags) and holds(entry.condition, first_variant(resolved.job)):
                final = resolved.environment.get(part.name)
                last = isinstance(part, Env) and final and final.place == entry.place
                yield fact(f"{part.name}={final.value}" if final and last else _stated(part), entry)
    elif script.is_file():
        earlier: dict[str, str] = {}
        trace = follow(script, resolved.job, {"PKG_NAME": first.name, "PKG_VERSION": first.version})
        for name, one in trace.assignments:
            before, earlier[name] = earlier.get(name), one.value
            shown = (
                one.value.replace(before, f"${{{name}}}", 1) if before and one.value.startswith(before) else one.value
            )
            written = read_text(Path(one.place.file)).split("\n")[(one.place.line or 1) - 1] if one.place else ""
            hidden = re.search(
                rf"\b{name}=(.*(\$\(|\$\{{\w+/).*)", written
            )  # the reader cannot show what sed takes out
            yield replace(one, value=f"{name}={hidden[1] if hidden else shown}")


def _shown(text: object) -> str:
    parts = pieces(str(text))
    return "".join(p if isinstance(p, str) else f"<{next(iter(vars(p).values()), '...')}>" for p in parts)


def _stated(part: object) -> str:
    match part:
        case Flags(name):
            edits = [f"{action} {glob} {text}".strip() for action, glob, text in part.edits]
            return _shown(f"{name}= {', '.join([*edits, *[f'add {part.add}'] * bool(part.add)])}")
        case Env(name, value):
            return _shown(f"{name}={value}")
        case FlatPatch(path):
            return path
    return _shown(part) if isinstance(part, str) else ""


def _elsewhere(project: Project) -> Iterator[Origin]:
    """All that the recipe holds under some condition."""
    if project.model_file:
        stated = [fact(_stated(entry.value), entry) for entry in project.flat.entries()]
    else:
        lines = read_lines(read_text(project.meta_file))
        file = str(project.meta_file)
        stated = [Fact(one.code.strip(" -"), Place(file, one.number), one.condition, one.why) for one in lines]
    return (replace(_origin("", one), applies=False) for one in stated if one.value and one.condition)
