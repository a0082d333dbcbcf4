import json
import shutil

import pytest
from building import edit, report_of
from plain_recipes import FORMATS, plain, ran
from support import feedwright, write


def statuses(*arguments, **options):
    results = json.loads(feedwright(*arguments, "--json", **options).stdout)["results"]
    return [one["status"] for one in results]


@pytest.mark.parametrize("format", FORMATS)
def test_a_package_is_tested_elsewhere_and_then_with_the_recipes_present_tests(tmp_path, format):
    project = plain(tmp_path, format)
    recipe = project / "recipe" / ("meta.yaml" if format == "v0" else "recipe.yaml")
    edit(project / "recipe/check.sh", "apples", "pears")
    feedwright("-C", project, "build", "--package", "user", "--no-test")
    (tmp_path / "elsewhere").mkdir()
    base, user = (
        shutil.copy(project / "output" / o["file"], tmp_path / "elsewhere") for o in report_of(project)["outputs"]
    )
    ran(project)
    assert statuses("test", base, user, cwd=tmp_path, expect=7) == ["failed", "passed"]
    assert ran(project) == ["test base", "test user"]

    write(project, {"recipe/check.sh": 'grep -q apples data.txt && test "$GIVEN" = yes\n'})
    edit(recipe, '"test base"', '"new test of base"')
    assert statuses("-C", project, "test", base, "--from-recipe", "--env", "GIVEN=yes") == ["passed"]
    assert ran(project) == ["new test of base"]

    edit(recipe, "data.txt", "other.txt")
    assert "holds no test file other.txt" in feedwright("-C", project, "test", base, "--from-recipe", expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent.conda"], "no such package file"),
        ([__file__, "--env", "NOT_SET_ANYWHERE"], "no such variable"),
        ([__file__, "--variant", "a=b"], "need --from-recipe"),
    ],
)
def test_bad_input(arguments, said):
    assert said in feedwright("test", *arguments, expect=2).stderr
