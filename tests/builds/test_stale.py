"""Each of these changes must reach the package, however far it lies from the build script."""

import os

import pytest
from building import build, edit
from documented import shell
from support import feedwright, write

from feedwright import Project
from feedwright.building import run
from feedwright.building.recipe_files import neighbours
from feedwright.system.cache import work_dir
from feedwright.system.packages import members

META = "package:\n  name: a\n  version: 1\n"
PYTHONS = "python:\n  - 3.12.* *_cpython\n"


def said(project, name="a"):
    [package] = [one["file"] for one in build(project)["outputs"] if one["name"] == name]
    return next(one.read_whole() for one in members(project / "output" / package) if one.path == "said.txt").strip()


def test_scripts_that_the_tests_take_too(tmp_path):
    files = {
        "meta.yaml": f"{META}test:\n  files:\n    - '*.sh'\n  commands:\n    - 'true'\n",
        "build.sh": 'source "$RECIPE_DIR/near.sh"\necho 1 "$FAR" > "$PREFIX/said.txt"\n',
        "near.sh": 'source "${BASH_SOURCE%/*}/far.sh"\n',
        "far.sh": "FAR=2\n",
        "test.sh": "true\n",
    }
    recipe = write(tmp_path / "recipe", files)
    (recipe / ".#build.sh").symlink_to("an editor's lock")
    assert said(tmp_path) == b"1 2"
    edit(recipe / "build.sh", "1", "3")
    assert said(tmp_path) == b"3 2"
    edit(recipe / "far.sh", "2", "4")
    assert said(tmp_path) == b"3 4"
    edit(recipe / "test.sh", "true", "false")
    assert [one["reused"] for one in build(tmp_path)["outputs"]] == [True]


@pytest.mark.parametrize(
    ("file", "text", "named", "any_other"),
    [
        ("meta.yaml", f"{META}outputs:\n  - name: b\n    script: ../data\n", ["data", "other"], False),
        ("meta.yaml", f"{META}about:\n  license_file: ../other\n", ["other"], False),
        ("meta.yaml", f"{META}source:\n  path: ../data\n  patches:\n    - ../patches/1.patch\n", [], False),
        ("meta.yaml", f"{META}source:\n  git_url: ..\n", [], True),
        ("build.sh", "cp $RECIPE_DIR/x.h .. && cmake .. && cp ../LICENSE .\n", [], False),
        ("build.sh", 'here="$RECIPE_DIR"\ncp "$here/../other" "$(dirname "$RECIPE_DIR")/other" .\n', ["other"], False),
        ("build.sh", 'cd "$RECIPE_DIR"\nmake all check\ncd ..\n', [], True),
        ("build.sh", "cat $RECIPE_DIR/../o*\n", [], True),
        ("scripts/common", "cp $RECIPE_DIR/../other .\n", ["other"], False),
        ("install.py", 'os.path.dirname(os.environ["RECIPE_DIR"])\n', [], True),
        ("install.py", 'os.path.join(os.environ["RECIPE_DIR"], "..", "other")\n', [], True),
        ("unused.sh", "cd $RECIPE_DIR/..\n", [], False),
    ],
)
def test_what_a_recipe_reaches_for_beside_its_folder(tmp_path, file, text, named, any_other):
    recipe = {
        "meta.yaml": META,
        "build.sh": "bash $RECIPE_DIR/scripts/common; python $RECIPE_DIR/install.py",
        file: text,
    }
    write(tmp_path / "recipe", recipe)
    write(tmp_path, {"data": "cp $RECIPE_DIR/../other .", "other": "", "patches/1.patch": ""})
    assert neighbours(Project.open(tmp_path), {}, []) == ([tmp_path / name for name in named], any_other)


def test_only_the_files_beside_the_recipe_that_it_names_count(tmp_path):
    script = f'cp "$RECIPE_DIR/../data" "$PREFIX/said.txt"\ntouch "{tmp_path}/made meanwhile"\n'
    project = write(tmp_path, {"recipe/meta.yaml": META, "recipe/build.sh": script, "data": "one", "README": ""})
    assert said(project) == b"one"
    assert build(write(project, {"README": "more"}))["jobs"][0]["status"] == "unchanged"
    assert said(write(project, {"data": "two"})) == b"two"


@pytest.mark.parametrize("file", ["../data", "NOTES.md"])
def test_a_file_that_only_the_source_reads(tmp_path, file):
    if os.statvfs(work_dir()).f_flag & os.ST_NOATIME:
        pytest.skip("this disk keeps no access times")
    files = {"meta.yaml": f"{META}source:\n  path: ../source\n", "build.sh": "bash install\n", file: "one"}
    recipe = write(tmp_path / "recipe", files | {"../source/install": f'cp "$RECIPE_DIR/{file}" "$PREFIX/said.txt"\n'})
    assert f"a script read {file}" in feedwright("-C", tmp_path, "build").stderr
    assert said(write(recipe, {file: "two"}).parent) == b"two"
    edit(recipe / "build.sh", "install", f"install  # reads $RECIPE_DIR/{file}")
    assert [build(tmp_path)["jobs"][0]["status"] for _ in range(2)] == ["built", "unchanged"]


def test_a_file_that_is_edited_during_the_build_and_put_back(tmp_path):
    data = tmp_path / "data"
    script = f'echo two > "{data}"\ncp "$RECIPE_DIR/../data" "$PREFIX/said.txt"\necho one > "{data}"\n'
    project = write(tmp_path, {"recipe/meta.yaml": META, "recipe/build.sh": script, "data": "one\n"})
    assert [build(project)["jobs"][0]["status"] for _ in range(2)] == ["built", "built"]


def test_a_recipe_that_is_edited_during_the_download_and_put_back(tmp_path, monkeypatch):
    script = write(tmp_path / "recipe", {"meta.yaml": META, "build.sh": 'echo one > "$PREFIX/said.txt"\n'}) / "build.sh"
    prepare = run.prepare
    monkeypatch.setattr(run, "prepare", lambda *given: (edit(script, "one", "two"), prepare(*given)))
    assert not run.build(Project.open(tmp_path)).errors
    edit(script, "two", "one")
    assert said(tmp_path) == b"one"


def test_an_output_that_takes_what_an_earlier_one_for_its_python_left(tmp_path):
    needs = "    requirements:\n      host:\n        - python\n"
    meta = f"{META}outputs:\n  - name: b\n    script: b.sh\n{needs}  - name: c\n    script: c.sh\n{needs}"
    files = {
        "recipe/meta.yaml": meta + "        - {{ pin_subpackage('b', exact=True) }}\n      run:\n        - python\n",
        "recipe/b.sh": "echo one > left\n",
        "recipe/c.sh": 'cat left > "$PREFIX/said.txt" || true\n',
    }
    project = write(tmp_path, files | {"conda_build_config.yaml": PYTHONS})
    assert said(project, "c") == b"one"
    edit(project / "recipe/meta.yaml", "      run:\n", "      run:\n        - six\n")
    assert said(project, "c") == b"one"


def test_a_new_tag_in_a_source_that_is_a_git_worktree(tmp_path):
    script = 'git describe --tags > "$PREFIX/said.txt"\n'
    files = {"recipe/meta.yaml": f"{META}source:\n  path: ../source\n", "recipe/build.sh": script, "clone/x": ""}
    project = write(tmp_path, files)
    shell(project / "clone", "git init", "git add .", "git commit -m 1", "git tag 1.0", "git worktree add ../source")
    assert said(project) == b"1.0"
    shell(project / "source", "git commit --allow-empty -m 2", "git tag 2.0")
    assert said(project) == b"2.0"


def test_what_a_link_script_made_goes_with_it(tmp_path):
    tests = 'build:\n  script_env: NAME=made\ntest:\n  commands:\n    - test -f "$PREFIX/$NAME"\n'
    files = {"meta.yaml": META + tests, "build.sh": "true\n", "post-link.sh": 'touch "$PREFIX/made"\n'}
    build(write(tmp_path / "recipe", files).parent)
    (tmp_path / "recipe/post-link.sh").unlink()
    assert "the tests of a failed" in feedwright("-C", tmp_path, "build", expect=7).stderr


def test_a_package_leaves_the_channel_with_the_one_that_it_is_pinned_to(tmp_path):
    def pinned(name, to):
        needs = "    requirements:\n      host:\n        - python\n      run:\n        - python\n"
        return f"  - name: {name}\n{needs}        - {{{{ pin_subpackage('{to}', exact=True) }}}}\n"

    meta = f"{META}outputs:\n  - name: b\n    script: b.sh\n{pinned('c', 'b')}{pinned('d', 'c')}"
    files = {"recipe/meta.yaml": meta, "recipe/b.sh": 'echo one > "$PREFIX/said.txt"\n'}
    project = write(tmp_path, files | {"conda_build_config.yaml": f"{PYTHONS}  - 3.13.* *_cp313\n"})
    build(project)
    assert len(list(project.glob("output/*/*py313*"))) == 2
    edit(project / "recipe/b.sh", "one", "two")
    build(project, "--python", "3.12")
    assert list(project.glob("output/*/*py313*")) == []
