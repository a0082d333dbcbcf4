"""Asks rattler-build what a recipe.yaml means in one job."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.events import Reporter, silent
from feedwright.project.matrix import split, variant_file
from feedwright.project.v1_text import RecipeText, typed
from feedwright.resolved import Job
from feedwright.system.conda_build import engine_environment
from feedwright.system.files import read_text
from feedwright.system.tools import Tool

RATTLER_BUILD = Tool("rattler-build", ("rattler-build 0.63.*",))


def variants_text(job: Job) -> str:
    """Returns a variants.yaml that gives rattler-build this job and no other."""
    axes = {key: values for key, values in variant_file(job).items() if key not in (*job.settings, "target_platform")}
    zipped = {"zip_keys": axes.pop("zip_keys")} if "zip_keys" in axes else {}
    return json.dumps({key: [typed({key: one})[key] for one in values] for key, values in axes.items()} | zipped)


def job_arguments(job: Job, recipe_file: Path, variants: Path) -> list[str]:
    """Returns rattler-build's arguments for one job. The file `variants` holds `variants_text(job)`."""
    recipe = ["--recipe", str(recipe_file), "--ignore-recipe-variants", "--variant-config", str(variants)]
    platforms = ["--target-platform", job.platform, "--build-platform", job.build_platform]
    return ["build", *recipe, *platforms, "--experimental", "--color=never"]


def render(recipe_file: Path, jobs: Sequence[Job], report: Reporter = silent) -> list[list[dict[str, Any]]]:
    """Returns one entry for each package of each job. Nothing is solved, downloaded or run.

    rattler-build's time grows much faster than the number of variants, so it is asked for a few at a time.
    """
    words = set(re.findall(r"\w+", read_text(recipe_file).replace("-", "_")))
    slices = [(number, one) for number, job in enumerate(jobs) for one in split(job, words.difference(*job.pythons))]
    found: list[dict[str, dict[str, Any]]] = [{} for _ in jobs]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = pool.map(lambda one: _packages(recipe_file, one[1], report), slices)
        for (number, _), packages in zip(slices, answers, strict=True):
            for one in packages:
                identity = [one["recipe"]["package"], one["build_configuration"]["variant"]]
                found[number].setdefault(json.dumps(identity, sort_keys=True), one)
    return [list(packages.values()) for packages in found]


def _packages(recipe_file: Path, job: Job, report: Reporter) -> list[dict[str, Any]]:
    variables = {name: os.environ[name] for name in RecipeText(recipe_file).variables_read(job) if name in os.environ}
    with TemporaryDirectory() as scratch:
        variants = Path(scratch, "variants.yaml")
        variants.write_text(variants_text(job), encoding="utf-8")
        command = [RATTLER_BUILD.program("rattler-build", report), *job_arguments(job, recipe_file, variants)]
        done = subprocess.run(
            [*map(str, command), "--render-only", "--quiet"],
            cwd=scratch,
            env=variables | engine_environment(),
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
    if done.returncode:
        raise _failure(done.stderr, recipe_file, job)
    packages: list[dict[str, Any]] = json.loads(done.stdout)
    return packages


def top_level_keys(recipe_dir: Path, jobs: Sequence[Job], report: Reporter) -> list[set[str]]:
    """A v1 recipe has no top level to build, so conda-smithy splits its jobs by the keys of its first package."""
    found = []
    for packages in render(recipe_dir / "recipe.yaml", jobs, report):
        first = (one for one in packages if one["recipe"]["package"] == packages[0]["recipe"]["package"])
        found.append({key for one in first for key in one["build_configuration"]["variant"]})
    return found


def _failure(stderr: str, recipe_file: Path, job: Job) -> InputError:
    said, _, excerpt = stderr.rpartition("Error:")[2].partition("╭─")
    line = re.search(r":(\d+):\d+\]", excerpt)
    message = " ".join(re.sub("[×│╰├─▶]", " ", said).split())  # noqa: RUF001
    return InputError(
        f"rattler-build cannot render {job.id}: {message}", Place(str(recipe_file), int(line[1]) if line else None)
    )
