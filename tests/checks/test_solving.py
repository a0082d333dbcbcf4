"""`--solve`, against conda-forge and against a channel made here."""

import json

from checks.check_support import checked, plant, small_model
from support import write


def channel(folder, packages):
    """`packages` maps a platform to the names that it has."""
    for platform, names in {"noarch": [], **packages}.items():
        fields = {"version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": platform}
        records = {f"{name}-1-0.conda": {"name": name, **fields} for name in names}
        write(folder, {f"{platform}/repodata.json": json.dumps({"packages": {}, "packages.conda": records})})
    return f"channel_sources:\n  - {folder.as_uri()}\n"


def test_a_conflict_is_explained_at_its_line(tmp_path):
    small_model(tmp_path, 'host=["python 3.10.*", late]', 'late = because("why", "numpy >=2.4")')
    (found,) = checked(tmp_path, "linux-*", solve=True)
    assert (found.rule, found.place.line, found.subjects) == ("unsolvable", 2, ("linux-64-cpu",))
    assert "numpy >=2.4" in found.message and "python 3.10" in found.message


def test_a_partial_mirror_is_told_from_a_missing_package(tmp_path):
    names = [f"p{number}" for number in range(20)]
    for kept, rule in ((19, "unsolvable"), (1, "solve-unknown")):
        variants = channel(tmp_path / f"channel{kept}", {"linux-64": names, "win-64": names[:kept]})
        found = checked(small_model(tmp_path / "project", 'host="p19"', variants=variants), solve=True)
        assert [(one.rule, one.subjects) for one in found] == [(rule, ("win-64-cpu",))]


def test_siblings_that_are_not_built_yet_bring_their_requirements(tmp_path):
    variants = channel(tmp_path / "channel", {"linux-64": ["a"], "win-64": ["a"]})
    model = small_model(tmp_path, 'run="a"), Output("two", host=[pin("one", exact=True), "a"]', variants=variants)
    plant(model / "recipe/model.py", "outputs=Output", "outputs=[Output")
    plant(model / "recipe/model.py", "))", ")])")
    assert checked(tmp_path, solve=True) == []
    plant(model / "recipe/model.py", 'run="a"', 'run_constrained="a >=2"')
    (found,) = checked(tmp_path, solve=True)
    assert "host environment of two" in found.message
    assert found.subjects == ("linux-64-cpu", "win-64-cpu")


def test_a_test_that_runs_python_needs_it_in_its_solution(tmp_path):
    variants = channel(tmp_path / "channel", {"linux-64": ["a", "python"]})
    for needed, rules in (("a", ["test-no-python"]), ("python", [])):
        recipe = "package:\n  name: k\n  version: '1'\n"
        recipe += f"test:\n  requires:\n    - {needed}\n  commands:\n    - python -V\n"
        project = write(tmp_path / needed, {"recipe/meta.yaml": recipe, "recipe/conda_build_config.yaml": variants})
        assert [one.rule for one in checked(project, solve=True)] == rules
