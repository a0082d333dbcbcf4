"""PyTorch's rules and budgets apply to PyTorch and to the projects that ask for them."""

import shutil
from importlib.resources import files

import pytest
from checks.check_support import checked, plant, summary
from support import ROOT, write

from feedwright.profiles import gb_per_compiler, profile_of
from feedwright.project import Project

RECIPES = {
    "meta.yaml": "package:\n  name: %s\n  version: 2.13.0\n",
    "recipe.yaml": "package:\n  name: %s\n  version: 2.13.0\n",
}


def test_another_project_may_name_its_blas_as_it_likes(tmp_path):
    shutil.copytree(ROOT / "examples/highs", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("output"))
    model = tmp_path / "recipe/model.py"
    plant(model, "env=[", 'env=[Env("BLAS", "blis"), ')
    assert checked(tmp_path) == []
    plant(model, "env=[", 'extra={"feedwright-profile": "pytorch"}, env=[')
    assert [one.rule for one in checked(tmp_path)] == ["blas-value"]


@pytest.mark.parametrize("file", RECIPES)
@pytest.mark.parametrize(
    ("name", "asked", "rules", "gigabytes"),
    [
        ("other", "", [], 2),
        ("other", "pytorch", ["blas-value"], 3),
        ("pytorch", "", ["blas-value"], 3),
        ("pytorch", "none", [], 2),
    ],
)
def test_a_hand_written_recipe_asks_under_extra(tmp_path, file, name, asked, rules, gigabytes):
    extra = f"extra:\n  feedwright-profile: {asked}\n" if asked else ""
    write(tmp_path, {file: RECIPES[file] % name + extra, "build.sh": "export BLAS=blis\nmake\n"})
    assert [one.rule for one in checked(tmp_path)] == rules
    assert gb_per_compiler(*Project.open(tmp_path).resolve()) == gigabytes


@pytest.mark.parametrize("file", RECIPES)
def test_an_unknown_profile_is_refused_at_its_line(tmp_path, file):
    write(tmp_path, {file: RECIPES[file] % "a" + "extra:\n  feedwright-profile: torch\n"})
    assert summary(checked(tmp_path)) == [("recipe-invalid", "error", 5)]


def test_toytorch_asks():
    assert {profile_of(one) for one in Project.open(files("feedwright.demo") / "toytorch").resolve()} == {"pytorch"}
