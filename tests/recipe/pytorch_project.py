"""This repository's recipe, and copies of it to change."""

import shutil
import subprocess
from dataclasses import replace
from functools import cache

from support import ROOT

from feedwright.project import Project
from feedwright.system.conda_build import engine_environment

SHA256_2_14_1 = "d0ebad9ca4219959b29b7ad9ab6469fe49a3d668f8b5a62dd115f02f3a914447"


def copy_to(folder):
    for name in ("recipe", "patches", "patches_submodules"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "conda_build_config.yaml", folder)
    return folder


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=engine_environment() | env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@cache
def at(version="2.13.0"):
    project = Project.open(ROOT)
    return project.at(replace(project.release, version=version))


def script_variables(job, **more):
    return {**job.variant, "target_platform": job.platform, "build_platform": job.build_platform, **more}


def values(output, path):
    return [fact.value for fact in output.lists.get(path, ())]
