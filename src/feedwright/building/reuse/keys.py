"""Digests of all that goes into a job, apart from what is solved. Those of files come from its manifest."""

import os
import re
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from feedwright.building.delivery.secrets import secret_values
from feedwright.building.work import Work
from feedwright.inputs.folders import is_in_repository
from feedwright.inputs.manifest import counted
from feedwright.inputs.variables import flag_variables
from feedwright.project import matrix
from feedwright.resolved import ResolvedSource
from feedwright.system.conda_build import MACHINE_VARIABLES
from feedwright.system.downloads import download
from feedwright.system.files import digest, sha256_of
from feedwright.system.tools import CONDA_BUILD

MACHINE = "machine"
MACHINE_READ = "$machine"
"""Among what a build has read, this stands for the variables of the machine."""
OF_THIS_CHECKOUT = (MACHINE, "git", "project", "named files")
"""These inputs may well differ where a checkpoint is taken up, although the build is the same."""


def job_inputs(work: Work) -> dict[str, str]:
    """Returns a short digest of each input. They go into the report, so a secret's value is in none of them."""
    run, manifest, sources = work.run, work.manifest, work.resolved.sources
    local = manifest.sources | {name: one for name, one in manifest.in_place.items() if name[0] != "$"}
    in_git = set(filter(is_in_repository, local))
    secret = dict.fromkeys(secret_values(manifest.variables), "")
    inputs = {
        "feedwright": digest(version("feedwright"), CONDA_BUILD.specs),
        "options": digest(run.compression, work.marks, run.forge),
        "variant": digest(matrix.variant_file(work.job), work.job.build_platform),
        "variables": digest({**manifest.variables, **secret}, flag_variables()),
        "named files": counted(manifest.in_place, (name for name in manifest.in_place if name[0] == "$")),
        MACHINE: digest([os.environ.get(name) for name in MACHINE_VARIABLES]),
        "source": digest(
            counted(local, (n for n in local if n not in in_git)), [_remote(one, work) for one in sources]
        ),
        "git": counted(local, sorted(in_git)),
        "project": counted(manifest.beside),
        **{f"patch {patch.name}": sha256_of(Path(patch.file)) for source in sources for patch in source.patches},
        **{f"recipe {name}": counted(manifest.recipe, [name]) for name in manifest.recipe},
    }
    for name in work.job.channels:  # a folder may change at any moment, unlike an index that we fetched
        if (folder := Path(url2pathname(urlsplit(name).path) if name.startswith("file:") else name)).is_absolute():
            inputs[f"channel {folder.name}"] = digest(
                [sha256_of(one) for one in sorted(folder.glob("*/repodata.json"))]
            )
    return {name: value[:16] for name, value in inputs.items()}


def _remote(source: ResolvedSource, work: Work) -> str:
    """A source whose content cannot be known beforehand, such as a branch, gets a new digest each time."""
    if source.path:
        return ""
    if source.urls:
        return source.sha256.lower() or sha256_of(download(source.urls, "", source.place, work.run.report))
    return source.git_rev if re.fullmatch(r"[0-9a-f]{40}", source.git_rev) else os.urandom(16).hex()


def job_key(work: Work) -> str:
    """With the same key, a job that was finished needs nothing done."""
    return digest(work.result.inputs, work.manifest.variables, sorted(work.run.options.accept))


def common_key(work: Work) -> str:
    """Each output's key starts from this. It has which staged files there are, and `readable` has their content."""
    by_content = re.compile(rf"recipe .*|channel .*|project|variant|lock|{MACHINE}", re.DOTALL)
    inputs = {name: value for name, value in work.result.inputs.items() if not by_content.fullmatch(name)}
    files = work.manifest.recipe | work.manifest.beside
    layout = [(name, one.mode, bool(one.size), "" if one.is_file else one.content) for name, one in files.items()]
    return digest(inputs, work.manifest.variables, layout)


def readable(work: Work) -> dict[str, str]:
    """Returns the content of each input that counts for an output only if its build may have read it."""
    files = work.manifest.recipe | work.manifest.beside
    return {name: one.content for name, one in files.items() if one.is_file} | {
        MACHINE_READ: work.result.inputs[MACHINE]
    }
