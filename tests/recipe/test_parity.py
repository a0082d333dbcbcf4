"""The generated recipe against conda-forge's hand-written one, and against what that published."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from recipe.pytorch_project import SHA256_2_14_1, at, copy_to, values
from support import REFERENCE, ROOT, SHARED, feedwright, needs_reference, published, write

from feedwright.generation import generate
from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.project.v1 import resolve_v1
from feedwright.resolve import with_wildcard
from feedwright.system.conda_build import engine_environment
from feedwright.system.packages import extract_info
from feedwright.system.tools import CONDA_BUILD, SHELLCHECK, Tool

SMITHY = Tool("test-smithy", ("python 3.11.*", "conda-smithy 3.57.*", "conda-build 26.3.*", "conda-forge-pinning"))


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=engine_environment() | env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def facts(action, recipe, folder, cwd):
    tool = SHARED / "tools/recipe_facts.py"
    return run(CONDA_BUILD.program("python"), tool, action, recipe, REFERENCE / "variants", folder, cwd=cwd)


def handwritten(release, folder):
    return shutil.copytree(recipe_of(published(release)), folder, ignore=shutil.ignore_patterns("conda_build_config*"))


def test_the_committed_files_are_current():
    feedwright("-C", ROOT, "generate", "--check")


@needs_reference
def test_no_fact_differs_in_any_job(tmp_path):
    assert facts("compare", ROOT / "recipe", REFERENCE / "facts", tmp_path).endswith("16 jobs, 0 differences\n")


@needs_reference
@pytest.mark.slow
def test_no_fact_differs_after_a_bump_to_2_14_1(tmp_path):
    project = copy_to(tmp_path / "project")
    (tmp_path / "empty").mkdir()  # no patch applies to it, and the bump is written all the same
    feedwright("-C", project, "bump", "2.14.1", "--sha256", SHA256_2_14_1, "--source", tmp_path / "empty", expect=6)
    facts("dump", handwritten("libtorch-2.14.1", tmp_path / "published"), tmp_path / "facts", tmp_path)
    assert facts("compare", project / "recipe", tmp_path / "facts", tmp_path).endswith("16 jobs, 0 differences\n")


@pytest.mark.parametrize(
    ("package", "job", "python"),
    [
        ("libtorch-2.13.0", "linux-64-cpu-generic", ""),
        ("pytorch-2.13.0", "linux-64-cpu-generic", "3.12"),
        ("libtorch-2.14.1", "linux-64-cpu-mkl", ""),
        ("pytorch-2.14.1", "linux-64-cpu-mkl", "3.13"),
    ],
)
def test_pins_are_those_of_the_published_package(tmp_path, package, job, python):
    name, version = package.split("-")
    extract_info(published(package), tmp_path)
    index, exports = (json.loads((tmp_path / f"info/{file}.json").read_text()) for file in ("index", "run_exports"))
    project = at().at(replace(at().release, version=version, build=index["build_number"] % 100))
    [output] = (one for one in project.resolve([job])[0].outputs if (one.name, one.python) == (name, python))
    core_hash = {"2.13.0": "hd7c72f0", "2.14.1": "hc3c961d"}[version]
    assert output.build_number == index["build_number"]
    assert sorted(values(output, "build.run_exports")) == sorted(exports["weak"])
    assert sorted(values(output, "requirements.run_constrained")) == sorted(index["constrains"])
    bounded_by_solving = {"python", "llvm-openmp"}
    run_needs = {spec.replace("h1234567", core_hash) for spec in values(output, "requirements.run")}
    assert run_needs - bounded_by_solving <= set(index["depends"])


def test_rattler_build_renders_the_same_packages_in_every_job(tmp_path):
    def gist(resolved):
        return {
            (one.name, one.version, one.build_string, one.build_number, one.python, path): {
                with_wildcard(value).removesuffix(" *")
                for value in values(one, path)
                if not value.startswith("pytest ")
            }
            for one in resolved.outputs
            for path in one.lists
        }

    project = Project.open(ROOT)
    generate(project, out=tmp_path, format="v1")
    rendered = resolve_v1(tmp_path, project.jobs())
    assert len(rendered) == 16
    for ours, theirs in zip(project.resolve(), rendered, strict=True):
        assert gist(theirs) == gist(ours)
        assert [patch.name for patch in theirs.sources[0].patches] == [patch.name for patch in ours.sources[0].patches]
        assert ours.job.platform == "win-64" or theirs.environment == ours.environment


def test_shellcheck_passes(tmp_path):
    generate(at("2.14.1"), out=tmp_path / "modern")
    run(SHELLCHECK.program("shellcheck"), ROOT / "recipe/build.sh", tmp_path / "modern/build.sh", cwd=tmp_path)


@pytest.mark.slow
def test_smithy_has_no_lint(tmp_path):
    assert "in fine form" in run(SMITHY.program("conda-smithy"), "recipe-lint", ROOT / "recipe", cwd=tmp_path)


@pytest.mark.slow
def test_smithy_finds_the_jobs_of_the_handwritten_recipe(tmp_path):
    generate(Project.open(ROOT), out=tmp_path / "ours/recipe")
    (tmp_path / "ours/recipe/conda_build_config.yaml").unlink()
    handwritten("libtorch-2.13.0", tmp_path / "theirs/recipe")
    settings = "build_platform: {linux_aarch64: linux_64, osx_64: osx_arm64}\n"
    settings += "provider: {linux_aarch64: default, osx_arm64: azure}\n"
    found = []
    for feedstock in (tmp_path / "ours", tmp_path / "theirs"):
        run("git", "init", cwd=write(feedstock, {"conda-forge.yml": settings}))
        env = {"CONDA_BLD_PATH": str(tmp_path / "bld"), "PATH": f"{SMITHY.ensure() / 'bin'}:{os.environ['PATH']}"}
        arguments = ["rerender", "--no-check-uptodate", "--exclusive-config-file", ROOT / "conda_build_config.yaml"]
        run(SMITHY.program("conda-smithy"), *arguments, cwd=feedstock, **env)
        found.append(sorted(path.name for path in feedstock.glob(".ci_support/*.yaml")))
    assert found[0] == found[1]
    assert len(found[0]) == 16
