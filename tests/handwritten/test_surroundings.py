"""A meta.yaml that reads variables, files or its source as it renders."""

import pytest
from building import build
from support import feedwright, write

from feedwright.errors import InputError
from feedwright.project import Project
from feedwright.system.git_and_patch import Git

SETUP_PY = 'from setuptools import setup\nopen("ran", "w").close()\nsetup(name="a", version="7.1")\n'
PATCH = '--- a/data.json\n+++ b/data.json\n@@ -1 +1 @@\n-{"v": "1"}\n+{"v": "2"}\n'


def recipe(folder, version, rest="", source=(), **files):
    meta = f"package:\n  name: a\n  version: {version}\nsource:\n  path: ../src\n{rest}"
    write(folder / "src", {"README": "", **dict(source)})
    write(folder / "recipe", {"meta.yaml": meta, **files})
    return folder


def job(folder):
    return Project.open(folder).resolve_one("*")


@pytest.mark.parametrize(
    "version",
    [
        '{{ environ.get("A_VERSION", "0") }}',
        '{{ environ["A_VERSION"] if "A_VERSION" in environ else 0 }}',
        '{{ environ.get("a_version" | upper, "0") }}',
    ],
)
def test_a_variable_is_read_and_named(tmp_path, monkeypatch, version):
    recipe(tmp_path, version)
    monkeypatch.setenv("A_SECRET", "x")
    assert (job(tmp_path).outputs[0].version, job(tmp_path).variables) == ("0", ("A_VERSION",))
    for value in ("1", "2"):
        monkeypatch.setenv("A_VERSION", value)
        assert (job(tmp_path).outputs[0].version, job(tmp_path).variables) == (value, ("A_VERSION",))


def test_a_top_level_that_is_no_output_passes_its_variables_on(tmp_path):
    rest = "build:\n  script_env:\n    - A_TOP\n    - A_SET=1\n"
    rest += "outputs:\n  - name: b\n    build:\n      script_env:\n        - A_OWN\n"
    found = job(recipe(tmp_path, "1", rest))
    assert (found.variables, found.volatile) == (("A_OWN", "A_TOP"), False)


def test_a_file_of_the_source_is_read_each_time_as_it_is_patched(tmp_path):
    version = '{{ load_file_data("data.json").get("v") }}'
    for value in ("3", "1"):
        found = job(recipe(tmp_path, version, source={"data.json": f'{{"v": "{value}"}}\n'}))
        assert (found.outputs[0].version, found.volatile) == (value, True)
    assert job(recipe(tmp_path, version, "  patches:\n    - p.patch\n", **{"p.patch": PATCH})).outputs[0].version == "2"
    assert (tmp_path / "src/data.json").read_text() == '{"v": "1"}\n'


def test_the_sources_tag_is_read_each_time(tmp_path):
    git = Git(recipe(tmp_path, "{{ GIT_DESCRIBE_TAG }}") / "src")
    git("init")
    for tag in ("1.0", "1.1"):
        git("commit", "--allow-empty", "-m", tag, "--author", "Example <example@example.invalid>")
        git("tag", tag)
        assert (job(tmp_path).outputs[0].version, job(tmp_path).volatile) == (tag, True)


def test_only_verbs_that_build_run_setup_py(tmp_path):
    recipe(tmp_path, '{{ load_setup_py_data().get("version") }}', source={"setup.py": SETUP_PY})
    project = Project.open(tmp_path)
    assert project.for_building().resolve_one("*").outputs[0].version == "7.1"
    with pytest.raises(InputError, match="only build, lock and ci") as raised:
        project.resolve()
    assert raised.value.place.line == 3
    assert [one["version"] for one in build(tmp_path)["outputs"]] == ["7.1"]
    feedwright("-C", tmp_path, "lock")
    feedwright("-C", tmp_path, "ci")
    assert sorted(path.name for path in (tmp_path / "src").iterdir()) == ["README", "setup.py"]
