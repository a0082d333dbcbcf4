"""What the scripts of a hand-written recipe tell about its job, which a model states outright."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from feedwright.errors import Place
from feedwright.resolved import Fact, ResolvedJob, ResolvedOutput, Script
from feedwright.scripts import follow
from feedwright.system.files import read_text

_KEEPS_BUILD_TREE = re.compile(
    r"""(?imx) ^(?![ \t]*(\#|::|@?rem\b))
    .*(handover\.py | (\b(cp|copy|mv|move|sed\ .*-i\S*)\ .*|>\ *\S*)CMakeCache\.txt)"""
)
"""A script that only reads CMake's cache, or deletes it, hands nothing over."""
_SET_BY_THE_ENGINE = ("PKG_NAME", "PKG_VERSION", "PKG_BUILDNUM", "CONDA_PY")


def script_of(lines: Sequence[Fact], recipe_file: Path, suffix: str) -> Script:
    """Returns the file that a script entry names, or else its text, with each item on the line that it came from."""
    place = lines[0].place or Place(str(recipe_file))
    if len(lines) == 1 and (named := re.fullmatch(r"[\w./-]+(\.(sh|bat|py|nu|pl|r|R|ps1))", lines[0].value)):
        return Script(str(recipe_file.parent / named[0]), named[1], place=place)
    text = ""
    for fact in lines:
        # The text of a block starts below its `|`.
        line = ((fact.place and fact.place.line) or 1) + ("\n" in fact.value)
        gap = 0 if text.endswith(("\\\n", "^\n")) else line - 1 - text.count("\n")
        text += "\n" * gap + fact.value.rstrip("\n") + "\n"
    return Script(str(recipe_file), suffix, text, place=place)


def with_roles(resolved: ResolvedJob, recipe_dir: Path, heirs: Collection[str] | None = None) -> ResolvedJob:
    """Fills in the job's environment and the roles.

    An output takes over the core's build tree if it starts in the core's work folder, and compiles with a script of
    the core's own that saves or rewrites CMake's cache. `heirs` names those that start there, unless all do.
    """
    job, core = resolved.job, resolved.parts[0]
    first = follow(next((part for part in resolved.parts if part.script), core), job, recipe_dir)
    keeping = {path for path in first.files if core.script and _KEEPS_BUILD_TREE.search(read_text(path))}
    reusers = set()
    others = {
        one.name: one for one in resolved.outputs if one.name != core.name and (heirs is None or one.name in heirs)
    }
    for name, output in others.items() if keeping else ():
        if (trace := follow(output, job, recipe_dir)).compiles and keeping.intersection(trace.files):
            reusers.add(name)

    def with_role(part: ResolvedOutput) -> ResolvedOutput:
        if part.name == core.name and any(part is one for one in resolved.staging or resolved.outputs):
            return replace(part, role="core")
        return replace(part, role="python") if part.name in reusers else part

    return replace(
        resolved,
        staging=tuple(map(with_role, resolved.staging)),
        outputs=tuple(map(with_role, resolved.outputs)),
        environment={name: fact for name, fact in first.environment.items() if name not in _SET_BY_THE_ENGINE},
    )
