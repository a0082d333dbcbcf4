"""Digests of all that goes into a job, apart from what is solved."""

import os
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from feedwright.building.delivery.secrets import secret_values
from feedwright.building.environments.lock_file import lock_path
from feedwright.building.recipe_files import recipe_files
from feedwright.building.work import Work
from feedwright.project import matrix
from feedwright.project.generation_record import LOCK_NAME
from feedwright.system.files import digest, sha256_of
from feedwright.system.tools import CONDA_BUILD

_REACH_SCRIPTS = ("CFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_GENERATOR", "CONDA_BUILD_SYSROOT", "MACOSX_DEPLOYMENT_TARGET")


def file_digest(path: Path) -> str:
    return digest(sha256_of(path), os.access(path, os.X_OK))


def shared_inputs(work: Work) -> dict[str, str]:
    """Those that are not files of the recipe. Each output's own key starts from these."""
    run, sources = work.run, work.resolved.sources
    # These digests go into the report, so a secret counts only in the journal's own keys.
    secret = dict.fromkeys(secret_values(work.passed_variables), "")
    inputs = {
        "feedwright": digest(version("feedwright"), CONDA_BUILD.specs),
        "options": digest(run.compression, work.marks, run.forge),
        "variables": digest(work.passed_variables | secret, [os.environ.get(name) for name in _REACH_SCRIPTS]),
        "source": digest([run.source_snapshot(source).digest for source in sources]),
        **{f"patch {patch.name}": sha256_of(Path(patch.file)) for source in sources for patch in source.patches},
    }
    if run.neighbour_snapshots:
        inputs["project"] = digest({name: snapshot.digest for name, snapshot in run.neighbour_snapshots.items()})
    return {name: value[:16] for name, value in inputs.items()}


def job_inputs(work: Work) -> dict[str, str]:
    project = work.run.project
    generated = {name: digest(work.portable(text)) for name, text in work.run.texts.items()}
    files = recipe_files(project.recipe_dir, work.run.not_inputs)
    left_out = {"conda_build_config.yaml", LOCK_NAME, lock_path(project).name, *generated}
    inputs = {name: file_digest(path) for name, path in files.items() if name not in left_out} | generated
    inputs = {f"recipe {name}": value for name, value in inputs.items() if not name.startswith("inherited/")}
    inputs["variant"] = digest(matrix.variant_file(work.job), work.job.build_platform)
    for name in work.job.channels:  # a folder may change at any moment, unlike an index that we fetched
        if (folder := Path(url2pathname(urlsplit(name).path) if name.startswith("file:") else name)).is_absolute():
            inputs[f"channel {folder.name}"] = digest(
                [sha256_of(path) for path in sorted(folder.glob("*/repodata.json"))]
            )
    return shared_inputs(work) | {name: value[:16] for name, value in inputs.items()}
