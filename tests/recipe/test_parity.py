"""The generated recipe against conda-forge's hand-written one, and against what that published."""

import json
from dataclasses import replace

import pytest
from recipe.facts import facts_by_job
from recipe.pytorch_project import SHA256_2_14_1, at, copy_to, edit, run, values
from support import ROOT, feedwright, published

from feedwright.generation import generate
from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.project.v1 import resolve_v1
from feedwright.resolve import with_wildcard
from feedwright.system.packages import extract_info
from feedwright.system.tools import SHELLCHECK


def differences(project, release, folder):
    """Each fact that one recipe has and the other lacks, as (job, side, fact)."""
    jobs = project.jobs()
    assert len(jobs) == 16
    ours = facts_by_job(project.recipe_dir, jobs, folder / "ours")
    theirs = facts_by_job(recipe_of(published(release)), jobs, folder / "theirs")
    assert all(len(theirs[job.id]) > 500 for job in jobs)
    found = [(job.id, "only ours", fact) for job in jobs for fact in ours[job.id] - theirs[job.id]]
    return sorted(found + [(job.id, "only theirs", fact) for job in jobs for fact in theirs[job.id] - ours[job.id]])


def test_the_committed_files_are_current():
    feedwright("-C", ROOT, "generate", "--check")


def test_no_fact_differs_in_any_job(tmp_path):
    assert differences(Project.open(ROOT), "libtorch-2.13.0", tmp_path) == []


@pytest.mark.slow
def test_no_fact_differs_after_a_bump_to_2_14_1(tmp_path):
    project = copy_to(tmp_path / "project")
    (tmp_path / "empty").mkdir()  # no patch applies to it, and the bump is written all the same
    feedwright("-C", project, "bump", "2.14.1", "--sha256", SHA256_2_14_1, "--source", tmp_path / "empty", expect=6)
    assert differences(Project.open(project), "libtorch-2.14.1", tmp_path) == []


def test_the_comparison_finds_each_kind_of_difference(tmp_path):
    recipe, jobs = copy_to(tmp_path) / "recipe", at().jobs(["linux-64-cpu-mkl"])
    edit(recipe / "meta.yaml", "- sleef", "- sleef <4")
    edit(recipe / "meta.yaml", "build + 100", "build + 150")
    (recipe / "meta.yaml").write_text((recipe / "meta.yaml").read_text().replace("test_nn.py", "test_other.py"))
    edit(recipe / "meta.yaml", "0005-Fix-FindOpenBLAS.patch", "0005-Fix-FindOpenBLAS.patch  # [osx]")
    edit(recipe / "build.sh", 'USE_NUMA="0"', 'USE_NUMA="1"')
    [before], [after] = (facts_by_job(one, jobs, tmp_path / "runs").values() for one in (ROOT / "recipe", recipe))
    kinds = {kind for _, kind, _ in after - before}
    assert kinds >= {"requirements.host", "package", "pytest files", "patches", "environment"}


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
        computed = {"MAX_JOBS": None}  # by a step, which only the reader of build.sh follows
        assert ours.job.platform == "win-64" or theirs.environment | computed == ours.environment | computed


def test_shellcheck_passes(tmp_path):
    generate(at("2.14.1"), out=tmp_path / "modern")
    run(SHELLCHECK.program("shellcheck"), ROOT / "recipe/build.sh", tmp_path / "modern/build.sh", cwd=tmp_path)
