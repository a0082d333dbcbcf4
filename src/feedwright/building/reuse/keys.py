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
from feedwright.system.conda_build import MACHINE_VARIABLES, rattler_build_release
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
    local = manifest.sources | manifest.linked
    in_git = set(filter(is_in_repository, local))
    secret = dict.fromkeys(secret_values(manifest.variables), "")
    inputs = {
        "feedwright": digest(
            version("feedwright"), CONDA_BUILD.specs if run.options.format == "v0" else rattler_build_release()
        ),
        "options": digest(run.compression, work.marks, run.forge.conda_build, run.forge.channel_priority),
        "variant": digest(matrix.variant_file(work.job), work.job.build_platform, *work.job.retyped),
        "variables": digest({**manifest.variables, **secret}, flag_variables()),
        "named files": counted(manifest.named),
        MACHINE: digest([os.environ.get(name) for name in MACHINE_VARIABLES]),
        "source": digest(counted(local, sorted(local.keys() - in_git)), [_remote(one, work) for one in sources]),
        "git": digest(counted(local, sorted(in_git)), os.urandom(16) if any(map(_can_move, sources)) else ""),
        "project": counted(manifest.beside),
        **{f"patch {patch.name}": sha256_of(Path(patch.file)) for source in sources for patch in source.patches},
        **{f"recipe {name}": counted(manifest.recipe, [name]) for name in manifest.recipe},
    }
    for name in work.job.channels:  # a folder may change at any moment, unlike an index that we fetched
        if (folder := Path(url2pathname(urlsplit(name).path) if name.startswith("file:") else name)).is_absolute():
            inputs[f"channel {folder.name}"] = digest(
                [sha256_of(one) for one in sorted(folder.glob("*/repodata.json"))]
            )
    return {as_text(name): value[:16] for name, value in inputs.items()}


def _remote(source: ResolvedSource, work: Work) -> str:
    if source.urls:
        return source.sha256.lower() or sha256_of(download(source.urls, "", source.place, work.run.report))
    return source.git_rev


def _can_move(source: ResolvedSource) -> bool:
    """A branch, a tag or another kind of repository may have new content at any time."""
    return not (source.path or source.urls or re.fullmatch(r"[0-9a-f]{40}", source.git_rev))


def as_text(name: str) -> str:
    """Returns a file's name in a form that JSON can hold, even if it is not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def job_key(work: Work) -> str:
    """With the same key, a job that was finished needs nothing done."""
    options, outputs = work.run.options, [output.name for output in work.resolved.outputs]
    return digest(work.result.inputs, work.manifest.variables, sorted(options.accept), work.runs_tests, outputs)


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
    return {as_text(name): one.content for name, one in files.items() if one.is_file} | {
        MACHINE_READ: work.result.inputs[MACHINE]
    }
