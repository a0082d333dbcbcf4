"""Asks rattler-build what a recipe.yaml means in one job."""

import json
import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from feedwright.events import Reporter, silent
from feedwright.project import renders
from feedwright.project.matrix import split, variant_file
from feedwright.project.v1_text import RecipeText, typed
from feedwright.resolved import Job
from feedwright.system.conda_build import own_adapter_command, rattler_build_release
from feedwright.system.files import digest, read_text
from feedwright.system.tools import Tool

RATTLER_BUILD = Tool("rattler-build", ("rattler-build 0.63.*",))


def variants_text(job: Job) -> str:
    """Returns a variants.yaml that gives rattler-build this job and no other."""
    return json.dumps(_variants(job))


def _variants(job: Job) -> dict[str, Any]:
    axes = {key: values for key, values in variant_file(job).items() if key not in (*job.settings, "target_platform")}
    zipped = {"zip_keys": axes.pop("zip_keys")} if "zip_keys" in axes else {}
    return {key: [typed({key: one}, job)[key] for one in values] for key, values in axes.items()} | zipped


def job_arguments(job: Job, recipe_file: Path, variants: Path) -> list[str]:
    """Returns rattler-build's arguments for one job. The file `variants` holds `variants_text(job)`."""
    recipe = ["--recipe", str(recipe_file), "--ignore-recipe-variants", "--variant-config", str(variants)]
    platforms = ["--target-platform", job.platform, "--build-platform", job.build_platform]
    return ["build", *recipe, *platforms, "--experimental", "--color=never"]


class Package(msgspec.Struct):
    recipe: dict[str, Any]
    variant: dict[str, Any]
    hash: str


class _Rendered(renders.Answer):
    packages: list[Package] = []


def job_request(job: Job, recipe_text: str) -> dict[str, Any]:
    """Returns what the adapter needs in order to render a job.

    rattler-build's time grows with the square of the number of variants, so it is given them in small slices.
    """
    words = set(re.findall(r"\w+", recipe_text.replace("-", "_")))
    slices = [_variants(one) for one in split(job, words)]
    return {"platform": job.platform, "built_on": job.build_platform, "slices": slices}


def render(recipe_file: Path, jobs: Sequence[Job], report: Reporter = silent) -> list[list[Package]]:
    """Returns the packages of each job. Nothing is solved, downloaded or run."""
    text, written = read_text(recipe_file), RecipeText(recipe_file)
    variables = {name: os.environ[name] for job in jobs for name in written.variables_read(job) if name in os.environ}
    requests = [job_request(job, text) for job in jobs]

    def ask(some: Sequence[object]) -> list[_Rendered]:
        request = {"file": str(recipe_file), "text": text, "jobs": some}
        command = own_adapter_command("v1_render")
        return renders.ask("rattler-build", command, recipe_file, request, variables, _Rendered, report)

    # Unless it is volatile, a render reads no file beside the recipe.
    code = (files("feedwright.adapter") / "v1_render.py").read_bytes()
    inputs = digest(text, variables, rattler_build_release(), code)
    if written.is_volatile and jobs:
        answers = ask(requests)
    else:
        answers = renders.remembered_or_asked(lambda: inputs, requests, _Rendered, ask)
    renders.raise_first_error(recipe_file, jobs, answers)
    return [one.packages for one in answers]


def top_level_keys(recipe_dir: Path, jobs: Sequence[Job], report: Reporter) -> list[set[str]]:
    """A v1 recipe has no top level to build, so conda-smithy splits its jobs by the keys of its first package."""
    found = []
    for packages in render(recipe_dir / "recipe.yaml", jobs, report):
        first = (one for one in packages if one.recipe["package"] == packages[0].recipe["package"])
        found.append({key for one in first for key in one.variant})
    return found
