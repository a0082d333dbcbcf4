"""What is remembered of a hand-written recipe is never stale."""

import time

import pytest
from support import write

from feedwright.checks import check
from feedwright.project import Project

FILES = {
    "recipe/recipe.yaml": """\
package:
  name: thing
  version: ${{ env.get("THING_VERSION", default="1") }}
source:
  path: ../source
requirements:
  host:
    - zlib
""",
    "recipe/build.sh": 'export OWN=1\nsource "${RECIPE_DIR}/../shared/more.sh"\n',
    "shared/more.sh": "export MORE=1\n",
    "source/x": "",
    ".ci_support/linux_64_.yaml": "target_platform:\n- linux-64\nzlib:\n- '1'\n",
}


def opened(folder):
    time.sleep(0.05)  # nothing is kept that rests on a file which was written just now
    return Project.open(folder)


def is_worked_out(folder):
    asked = []
    opened(folder).recalled("question", lambda: (asked.append(True), []))
    return bool(asked)


def facts(project):
    (job,) = project.resolve()
    return job, job.outputs[0].version, {name: fact.value for name, fact in job.environment.items()}


@pytest.mark.parametrize(
    "change",
    [
        {"recipe/recipe.yaml": FILES["recipe/recipe.yaml"].replace("zlib", "fmt")},
        {"recipe/build.sh": "export OWN=2\n"},
        {"shared/more.sh": "export MORE=2\n"},
        {".ci_support/linux_64_.yaml": "target_platform:\n- linux-64\nzlib:\n- '2'\n"},
        {"recipe/variants.yaml": "fmt: ['1']\n"},
        {"THING_VERSION": "2"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_of_anything_that_is_read_is_seen(tmp_path, monkeypatch, change):
    write(tmp_path, FILES)
    before = facts(opened(tmp_path))
    assert [is_worked_out(tmp_path), is_worked_out(tmp_path)] == [True, False]
    monkeypatch.setenv("UNREAD", "1")
    assert not is_worked_out(tmp_path)
    if "THING_VERSION" in change:
        monkeypatch.setenv("THING_VERSION", "2")
    else:
        write(tmp_path, change)
    assert facts(opened(tmp_path)) != before


def test_what_was_read_before_an_edit_is_not_kept(tmp_path):
    project = opened(write(tmp_path, FILES))
    assert project.matrices[0].variant["zlib"] == "1"
    write(tmp_path, {".ci_support/linux_64_.yaml": "target_platform:\n- linux-64\nzlib:\n- '2'\n"})
    project.resolve()
    assert opened(tmp_path).resolve()[0].job.variant["zlib"] == "2"


def test_findings_are_the_same_on_a_repeat_and_go_with_their_cause(tmp_path):
    write(tmp_path, FILES | {"recipe/build.sh": "if true; then\n"})
    first = check(opened(tmp_path))
    assert "shellcheck" in {finding.rule for finding in first}
    assert check(opened(tmp_path)) == first
    write(tmp_path, FILES)
    assert "shellcheck" not in {finding.rule for finding in check(opened(tmp_path))}
