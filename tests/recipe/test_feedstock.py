"""The recipe in a feedstock, which is made here from the recipe in conda-forge's published package."""

import json
import os
import shutil

import pytest
from recipe.pytorch_project import SHA256_2_14_1, copy_to, edit, run
from support import ROOT, feedwright, published, write

from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.system.tools import CONDA_BUILD, Tool

SMITHY = Tool("test-smithy", ("python 3.11.*", "conda-smithy 3.57.*", "conda-build 26.3.*", "conda-forge-pinning"))
OWN_VARIANTS = "blas_impl:\n  - mkl\n  - generic\nis_rc:\n  - False\n  - True\nchannel_targets:\n  - main\n  - rc\n"
OWN_VARIANTS += "zip_keys:\n  -\n    - channel_targets\n    - is_rc\n"
SETTINGS = "build_platform: {linux_aarch64: linux_64, osx_64: osx_arm64}\n"
SETTINGS += "provider: {linux_aarch64: default, osx_arm64: azure}\n"
STOCK_RENDER = """import json, sys
from conda_build import api
found = api.render("recipe", variant_config_files=sys.argv[1:], finalize=False, bypass_env_check=True, verbose=False)
top = next(meta for meta, _, _ in found if meta.name() == "libtorch")
print(json.dumps({"outputs": sorted(meta.name() for meta, _, _ in found), "meta": top.meta}, default=str))
"""


def git(folder, *arguments):
    return run("git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments, cwd=folder)


def committed(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "All")
    return folder


@pytest.fixture
def feedstock(tmp_path):
    """Its one job is the variant that the package was built with. As in any feedstock, git ignores most places."""
    root = tmp_path / "feedstock"
    recipe = shutil.copytree(recipe_of(published("libtorch-2.13.0")), root / "recipe")
    job = (recipe / "conda_build_config.yaml").read_text()
    ignored = "/*\n!/.gitignore\n!/conda-forge.yml\n!/recipe\n!/.ci_support\n"
    write(root, {".ci_support/linux.yaml": job, ".gitignore": ignored, "conda-forge.yml": SETTINGS})
    write(recipe, {"conda_build_config.yaml": OWN_VARIANTS})
    edit(recipe / "meta.yaml", "set build = 2 ", "set build = 5 ")
    git(root, "init")
    return committed(root)


def cleared(feedstock):
    git(feedstock, "rm", "-rq", "recipe", ":!recipe/meta.yaml", ":!recipe/conda_build_config.yaml")
    return feedstock / "recipe"


def by_generate_out(feedstock):
    feedwright("-C", ROOT, "generate", "--out", cleared(feedstock), "--discard-edits")


def by_copying(feedstock):
    Project.open(ROOT).fetch_inherited()  # the copy brings a folder that git is told to ignore
    shutil.copytree(ROOT / "recipe", cleared(feedstock), dirs_exist_ok=True, ignore=shutil.ignore_patterns("meta.yaml"))
    for name in ("patches", "patches_submodules"):
        shutil.copytree(ROOT / name, feedstock / "recipe" / name)
    feedwright("-C", feedstock, "generate", "--discard-edits")


def cloned(feedstock, *options):
    git(committed(feedstock).parent, "clone", *options, feedstock, "clone")
    return feedstock.parent / "clone"


@pytest.mark.parametrize("drop_in", [by_generate_out, by_copying])
def test_a_fresh_clone_has_all_that_conda_build_needs(feedstock, drop_in):
    team = (feedstock / "recipe/meta.yaml").read_text().partition("recipe-maintainers:")[2].split()
    drop_in(feedstock)
    clone = cloned(feedstock)
    answer = run(CONDA_BUILD.program("python"), "-c", STOCK_RENDER, ".ci_support/linux.yaml", cwd=clone)
    rendered = json.loads(answer.splitlines()[-1])
    meta = rendered["meta"]
    assert rendered["outputs"] == ["libtorch", "pytorch", "pytorch-cpu", "pytorch-tests"]
    named = [*meta["source"][0]["patches"], meta["about"]["license_file"][-1]]
    assert len(named) == 22 + 2 + 1
    assert [name for name in named if not (clone / "recipe" / name).is_file()] == []
    assert meta["build"]["missing_dso_allowlist"] == meta["build"]["missing_dso_whitelist"] == ["*/libcuda.so.*"]
    assert meta["build"]["number"] == "5"
    assert 1 < len(meta["extra"]["recipe-maintainers"]) == team.count("-")
    assert (clone / "recipe/conda_build_config.yaml").read_text() == OWN_VARIANTS

    feedwright("-C", clone, "generate", "--check")
    feedwright("-C", clone, "check")
    assert feedwright("-C", clone, "list").stdout == "linux-64-cpu-generic\n"
    feedwright("-C", clone, "generate")
    assert git(clone, "status", "--short", "--ignored") == ""


def test_git_on_windows_does_not_make_the_inherited_files_look_edited(feedstock):
    by_generate_out(feedstock)
    feedwright("-C", cloned(feedstock, "--config", "core.autocrlf=true"), "generate")


def test_a_missing_patch_is_stale_and_an_edited_one_is_kept(feedstock):
    by_generate_out(feedstock)
    patch = next(feedstock.glob("recipe/inherited/*/patches/0004*"))
    patch.unlink()
    assert "inherited/libtorch-2.13.0" in feedwright("-C", feedstock, "generate", "--check", expect=1).stderr
    feedwright("-C", feedstock, "generate")
    patch.write_text(f"Edited\n{patch.read_text()}")
    edit(feedstock / "recipe/meta.yaml", '"2.13.0"', '"2.14.1"')
    assert patch.name in feedwright("-C", feedstock, "generate", expect=4).stderr
    assert patch.read_text().startswith("Edited")


def test_another_version_takes_the_place_of_the_old_series(feedstock):
    by_generate_out(feedstock)
    meta = feedstock / "recipe/meta.yaml"
    edit(meta, Project.open(ROOT).release.sha256, SHA256_2_14_1)
    edit(meta, '"2.13.0"', '"2.14.1"')
    feedwright("-C", feedstock, "generate")
    clone = cloned(feedstock)
    assert os.listdir(clone / "recipe/inherited") == ["libtorch-2.14.1"]
    feedwright("-C", clone, "generate", "--check")


def test_patches_beside_the_recipe_folder_get_a_warning(feedstock, tmp_path):
    shutil.rmtree(feedstock / "recipe")
    shutil.copytree(copy_to(tmp_path / "ours"), feedstock, dirs_exist_ok=True)
    assert "git ignores patches/0001-" in feedwright("-C", feedstock, "generate").stderr


def test_elsewhere_git_takes_none_of_the_inherited_patches(tmp_path):
    shutil.rmtree(copy_to(tmp_path) / "recipe/inherited", ignore_errors=True)
    feedwright("-C", tmp_path, "generate", "--check")
    Project.open(tmp_path).fetch_inherited()
    git(tmp_path, "init")
    assert "inherited/" not in git(committed(tmp_path), "ls-files")


@pytest.mark.slow
def test_smithy_has_no_lint(tmp_path):
    assert "in fine form" in run(SMITHY.program("conda-smithy"), "recipe-lint", ROOT / "recipe", cwd=tmp_path)


@pytest.mark.slow
def test_smithy_finds_the_same_jobs_before_and_after(feedstock, tmp_path):
    def rerendered():
        env = {"CONDA_BLD_PATH": str(tmp_path / "bld"), "PATH": f"{SMITHY.ensure() / 'bin'}:{os.environ['PATH']}"}
        arguments = ["rerender", "--no-check-uptodate", "--exclusive-config-file", ROOT / "conda_build_config.yaml"]
        run(SMITHY.program("conda-smithy"), *arguments, cwd=feedstock, **env)
        return sorted(path.name for path in feedstock.glob(".ci_support/*.yaml"))

    write(feedstock, {"recipe/conda_build_config.yaml": "MACOSX_SDK_VERSION:  # [osx]\n  - 14.5  # [osx]\n"})
    before = rerendered()
    assert len(before) == 16
    by_generate_out(committed(feedstock))
    assert rerendered() == before
    clone = cloned(feedstock)  # conda-smithy has written the real .gitignore and .gitattributes
    feedwright("-C", clone, "generate", "--check")
    feedwright("-C", clone, "check")
    assert feedwright("-C", clone, "list").stdout == feedwright("-C", ROOT, "list").stdout
