"""Proves that a recipe.yaml and a meta.yaml build the same, by what rattler-build and conda-build make of them."""

from collections.abc import Sequence
from dataclasses import replace

from feedwright.comparison.changes import Change, compare
from feedwright.comparison.files import BESIDE
from feedwright.comparison.renderings import with_files
from feedwright.comparison.views import Aspect, View, views_of
from feedwright.documents.converting.words import KEYS, NEGATED
from feedwright.events import Reporter
from feedwright.project import Project
from feedwright.resolve import with_wildcard
from feedwright.resolved import Fact

_SAME_FILES = ("files", BESIDE, "environment")
"""Both recipes lie in one folder, and the `script` aspect shows that they run the same scripts in it."""
_DEFAULTS = {
    "build.script.interpreter": ("bash", "cmd"),
    "build.prefix_detection.ignore_binary_files": ("false",),
}
"""These values say what conda-build does without being told."""


def conversion_differences(
    project: Project, file: str, text: str, states_string: bool, report: Reporter
) -> Sequence[Change]:
    """`file` is the other format's. Unless the recipe states a build string, each tool makes one in its own way."""
    with with_files(project, {file: text}) as other:
        views = views_of(project, None, report), views_of(other, project.candidate_jobs(report), report)
    before, after = (
        [_in_common_terms(_with_pip_check(view) if one.format == "v1" else view, states_string) for view in side]
        for one, side in zip((project, other), views, strict=True)
    )
    return [replace(change, place=None) for change in compare(before, after).changes]


def _with_pip_check(view: View) -> View:
    """rattler-build runs pip check after a test's imports, unless it is told not to."""
    aspects = dict(view.aspects)
    for imports in (one for one in view.aspects if one.name == "test.imports"):
        if Fact("false") not in aspects.pop(imports._replace(name="test.python.pip_check"), ()):
            for name, value in (("test.commands", "pip check"), ("test.requires", "pip")):
                aspects[imports._replace(name=name)] = [Fact(value), *aspects.get(imports._replace(name=name), ())]
    return replace(view, aspects=aspects)


def _in_common_terms(view: View, states_string: bool) -> View:
    # A top level that is no output and runs nothing only names the recipe.
    idle = {one.output for one, facts in view.aspects.items() if facts and facts[0].value.endswith(" (staging)")}
    idle -= {one.output for one in view.aspects if one.name == "script"}
    aspects: dict[Aspect, Sequence[Fact]] = {}
    for aspect, facts in view.aspects.items():
        is_file_list = aspect.name == "files" and aspect.output
        left_out = aspect.name in _SAME_FILES and not is_file_list
        if left_out or aspect.output in idle or aspect.name == "source.file_name":
            continue
        if aspect.name == "build.string" and not states_string:
            continue
        name = KEYS.get(aspect.name, aspect.name)
        values = (_in_common_spelling(aspect.name, fact.value) for fact in facts)
        aspects[aspect._replace(name=name)] = [Fact(one) for one in values if one not in _DEFAULTS.get(name, ())]
    return replace(view, aspects=aspects)


def _in_common_spelling(name: str, value: str) -> str:
    if name in NEGATED:
        return str(value == "false").lower()
    if name.startswith(("requirements.", "test.requires", "build.run_exports")):
        return with_wildcard(value)
    return value.removesuffix("/") if name.startswith("about.") else value.replace("$PREFIX/bin/python", "$PYTHON")
