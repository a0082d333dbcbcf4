"""What a model's first fault would hide: its other faults, and the findings on what is left without them."""

import re
from collections.abc import Callable
from contextlib import suppress

from feedwright.checks.rules import unreadable
from feedwright.errors import InputError, ModelError
from feedwright.findings import Finding
from feedwright.model.recipe import Recipe
from feedwright.project import Project
from feedwright.system.files import read_text

_ON_WHAT_IS_THERE = {
    *("dead-condition", "unknown-name", "unknown-value", "requirement-invalid", "value-invalid", "skips-invalid"),
    *("env-ignored", "env-cut", "build-number", "blas-value", "cuda-arch", "cuda-toolkit", "cuda-host-compiler"),
    *("file-missing", "patch-missing", "patch-broken", "moving-source", "bash-syntax", "cmd-syntax", "shellcheck"),
}
"""These rules judge what a model says. The others might only report what was left out."""


def first_fault(project: Project) -> ModelError | None:
    try:
        if project.model_file:
            _ = project.flat
    except InputError as error:
        return error if isinstance(error, ModelError) else None
    return None


def findings_past(first: ModelError, project: Project, run_rules: Callable[[Project], list[Finding]]) -> list[Finding]:
    """Returns all that can be found in a project whose model stops at this fault."""
    from feedwright.project.model_faults import run_past_faults

    path = project.recipe_dir / "model.py"
    try:
        recipe, faults = run_past_faults(path)
    except ModelError:  # it exits, or does not compile
        recipe, faults = None, []
    if re.search(r"\bDocument\(", read_text(path)):  # the rules read its file, and can do without it
        return [*map(unreadable, (first, *faults)), *run_rules(project.as_on_disk())]
    whole = project.reopened()
    whole.document = None
    found = run_rules(whole)
    if isinstance(recipe, Recipe):
        rest, ran_whole = project.reopened(), not faults
        rest.document, rest.recipe, rest.faults = None, recipe, faults
        with suppress(InputError):
            found += (one for one in run_rules(rest) if one.rule in _ON_WHAT_IS_THERE)
        # The output that a pin names may have been left out.
        faults = [one for one in faults if ran_whole or not one.message.endswith("names no output")]
    return [*found, *map(unreadable, faults)]
