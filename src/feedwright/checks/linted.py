"""The kinds of fault that conda-smithy's linter knows, that can break a build or a package, and no other rule finds."""

import re
from collections.abc import Iterator
from functools import lru_cache

from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.model.conditions import PLATFORMS, version_numbers
from feedwright.project.followed import FollowedJob
from feedwright.project.recipe_editor import Node, RecipeEditor
from feedwright.resolved import ResolvedOutput
from feedwright.system.packages import spec_name

_BACKEND = re.compile(r"setuptools|hatch|flit|poetry|pdm|meson-python|scikit-build|maturin|uv-build|sip|.*backend")
_FIRST_WITHOUT_SETUPTOOLS = (3, 13)
"""From this Python on, conda-forge's pip does not bring setuptools along."""
_VARIES = re.compile(rf"\b({'|'.join(PLATFORMS)}|py|python|(target|host|build)_platform)\b")


@lru_cache(maxsize=1)
def _nodes(subject: Subject) -> list[Node]:
    project = subject.project
    return [] if project.model_file else RecipeEditor(project.written_files[project.meta_file]).nodes


def _place(node: Node, subject: Subject) -> Place:
    return Place(str(subject.project.meta_file), node.index + 1)


def _output_of(node: Node) -> int | None:
    """Returns the first line of the entry under `outputs` that holds the node."""
    if node.path[:1] != ("outputs",):
        return None
    own = next(one for one in node.lineage() if len(one.path) <= 2)
    siblings = own.parent.children if own.parent else []
    return max((one.index for one in siblings if one.is_item and one.index <= own.index), default=own.index)


@job_rule("python-unfit")
def python_unfit(build: FollowedJob) -> Iterator[Problem]:
    for part, trace in build.traces:
        install = next((one for one in trace.commands if one.compiles and re.search(r"\bpip3? ", one.text)), None)
        tools, host = (part.lists.get(f"requirements.{kind}", ()) for kind in ("build", "host"))
        pythons = [fact for fact in host if spec_name(fact.value) == "python"]
        if not (install and install.vital and pythons):
            continue
        is_noarch = any(path.endswith(("noarch", "version_independent")) for path in part.options)
        if not (is_noarch or part.python) and all(re.match(r"python *>[^<]*$", one.value) for one in pythons):
            message = f"with this bound, {part.name} is built for the newest Python only"
            yield Problem(message, pythons[0].place, "write a bare `python`, and skip the older ones", "warning")
        builds = [one for one in build.resolved.outputs if one.name == part.name]
        is_bare = any(
            version_numbers(one.python) >= _FIRST_WITHOUT_SETUPTOOLS and _lacks_backend(one) for one in builds
        )
        if is_bare and "conda-forge" in build.job.channels and not any(_BACKEND.match(one.value) for one in tools):
            message = f"{part.name} is built with pip, but has no build backend in host"
            yield Problem(message, install.place, "add setuptools, or the one that pyproject.toml names", "warning")


def _lacks_backend(output: ResolvedOutput) -> bool:
    return not any(_BACKEND.match(fact.value) for fact in output.lists.get("requirements.host", ()))


@recipe_rule("noarch-varies")
def noarch_varies(subject: Subject) -> Iterator[Problem]:
    """A recipe may build one such package for each system, which then requires `__win`, `__unix` or the like."""
    for noarch in (one for one in _nodes(subject) if one.key == "noarch" and one.written and not one.condition):
        lists = (one for one in _nodes(subject) if one.path[-2:] == ("requirements", "run") and "tests" not in one.path)
        needs = [one for one in lists if one.written and one.key != "if" and _output_of(one) == _output_of(noarch)]
        if not (noarch.jinja or any(one.written.startswith("__") for one in needs)):
            for need in (one for one in needs if _VARIES.search(one.condition)):
                message = "a noarch package is built once, so every user gets this condition as the build met it"
                yield Problem(message, _place(need, subject), "require it everywhere, or drop noarch", "warning")


@recipe_rule("value-retyped")
def value_retyped(subject: Subject) -> Iterator[Problem]:
    """Jinja, or rattler-build, gives a value another type than its author saw."""
    is_v1 = subject.project.format == "v1"
    quoted = {key for job in subject.project.matrices for key, _ in job.retyped}
    truths = {key for key, values in subject.values.items() if {one.lower() for one in values} <= {"true", "false"}}
    for node in _nodes(subject):
        value = node.parts["value"]
        if not is_v1 and node.path[:1] == ("context",) and re.fullmatch(r"\d+\.\d+0", value):
            message = f"Jinja reads {value} as the number {float(value)}"
            yield Problem(message, _place(node, subject), f'write "{value}"', "warning")
        for key in re.findall(r"""(?i)\b(\w+) *[=!]= *["'](?:true|false)["']""", value) if is_v1 else ():
            if key in truths - quoted:
                message = f"rattler-build reads {key} as a truth value, which equals no text"
                yield Problem(message, _place(node, subject), f"write `{key}` or `not {key}`", "warning")


@recipe_rule("file-unread")
def file_unread(subject: Subject) -> Iterator[Problem]:
    """rattler-build passes over these files without a word."""
    project = subject.project
    if project.format != "v1" or project.model_file:
        return
    older = project.recipe_dir / "conda_build_config.yaml"
    if older.is_file() and older.with_name("variants.yaml").is_file():
        yield Problem("beside a variants.yaml, this file is not read", Place(str(older)), "join the two", "warning")
    for build in subject.builds:
        names = ("build.bat", "bld.bat") if build.job.script_suffix == ".bat" else ("build.sh",)
        present = [path for name in names if (path := project.recipe_dir / name).is_file()]
        if present and not any(part.script for part in build.resolved.parts):
            fix = "call it build.bat" if present[0].name == "bld.bat" else "name it in `script`, or remove that key"
            message = f"this job runs no script, so it packages nothing that {present[0].name} would make"
            yield Problem(message, Place(str(present[0])), fix, "warning", (build.job.id,))
