"""Each of these changes must reach the package, however far it lies from the build script."""

import json
import os

import pytest
from building import build, edit
from documented import shell
from support import feedwright, write

from feedwright import Project
from feedwright.building import run
from feedwright.system.cache import cache_dir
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


def test_a_file_beside_the_recipe_counts_if_it_was_read(tmp_path):
    files = {"recipe/meta.yaml": META, "recipe/build.sh": 'cp "$RECIPE_DIR/../data" "$PREFIX/said.txt"\n'}
    project = write(tmp_path, files | {"data": "one", "unread": "one"})
    assert said(project) == b"one"
    assert build(write(project, {"unread": "two", "today.log": ""}))["jobs"][0]["status"] == "unchanged"
    assert said(write(project, {"data": "two"})) == b"two"


@pytest.mark.parametrize(
    ("file", "reader"), [("../data", "cp"), ("NOTES.md", "cp"), ("NOTES.md", "ln"), ("NOTES.md", "mv")]
)
def test_a_file_that_only_the_source_reads(tmp_path, file, reader):
    files = {"meta.yaml": f"{META}source:\n  path: ../source\n", "build.sh": "bash install\n", file: "one"}
    script = f'{reader} "$RECIPE_DIR/{file}" taken\ncp taken "$PREFIX/said.txt"\n'
    recipe = write(tmp_path / "recipe", files | {"../source/install": script})
    assert said(tmp_path) == b"one"
    assert said(write(recipe, {file: "two"}).parent) == b"two"
    assert build(tmp_path)["jobs"][0]["status"] == "unchanged"


def test_a_script_that_reads_the_recipe_file_sees_an_edit_to_a_comment(tmp_path):
    files = {"meta.yaml": f"# one\n{META}", "build.sh": 'head -1 "$RECIPE_DIR/meta.yaml" > "$PREFIX/said.txt"\n'}
    recipe = write(tmp_path / "recipe", files)
    assert said(tmp_path) == b"# one"
    edit(recipe / "meta.yaml", "one", "two")
    assert said(tmp_path) == b"# two"


def test_a_test_that_reads_the_recipe_runs_again_after_an_edit_to_it(tmp_path):
    meta = f"{META}test:\n  commands:\n    - grep one $RECIPE_DIR/NOTES\n"
    build(write(tmp_path / "recipe", {"meta.yaml": meta, "NOTES": "one"}).parent)
    write(tmp_path, {"recipe/NOTES": "two"})
    assert "the tests of a failed" in feedwright("-C", tmp_path, "build", expect=7).stderr


def test_a_script_writes_only_to_the_stage_and_that_is_undone(tmp_path):
    script = 'cat "$RECIPE_DIR"/../data* > "$PREFIX/said.txt"\necho x | tee -a "$RECIPE_DIR"/../data{,2}\n'
    project = write(tmp_path, {"recipe/meta.yaml": META, "recipe/build.sh": script, "data": "one"})
    assert said(project) == b"one"
    assert said(write(project, {"recipe/build.sh": f"{script}\n"})) == (project / "data").read_bytes() == b"one"


@pytest.mark.parametrize("name", ["MAKEFLAGS", "LANG", "PATH"])
def test_each_variable_that_reaches_a_script_counts(tmp_path, monkeypatch, name):
    write(tmp_path / "recipe", {"meta.yaml": META, "build.sh": f'echo "${{{name}##*:}}" > "$PREFIX/said.txt"\n'})
    for value in ("C", "POSIX"):
        monkeypatch.setenv(name, f"{os.defpath}:{value}" if name == "PATH" else value)
        assert said(tmp_path) == value.encode()


@pytest.mark.parametrize("named", ["given", "given/file"])
def test_what_a_variable_names_counts(tmp_path, monkeypatch, named):
    monkeypatch.setenv("GIVEN", str(tmp_path / named))
    script = 'find "$GIVEN" -type f -exec cat {} + > "$PREFIX/said.txt"\n'
    project = write(
        tmp_path / "p", {"recipe/meta.yaml": f"{META}build:\n  script_env: GIVEN\n", "recipe/build.sh": script}
    )
    for text in (b"one", b"two"):
        write(tmp_path, {"given/file": text})
        assert said(project) == text


def test_a_version_from_the_clock_is_new_each_time(tmp_path):
    write(tmp_path, {"recipe/meta.yaml": "package:\n  name: a\n  version: {{ time.time_ns() // 10**8 }}\n"})
    assert len({build(tmp_path)["outputs"][0]["version"] for _ in range(2)}) == 2


def test_what_git_tracks_counts_and_a_look_at_it_does_not(tmp_path):
    files = {"recipe/meta.yaml": f"{META}source:\n  path: ../source\n", "source/x": "", "source/y": ""}
    project = write(tmp_path, files | {"recipe/build.sh": 'echo $(git ls-files) > "$PREFIX/said.txt"\n'})
    shell(project / "source", "git init", "git add x", "git commit -m 1")
    assert said(project) == b"x"
    shell(project / "source", "touch x", "git status")
    assert build(project)["jobs"][0]["status"] == "unchanged"
    shell(project / "source", "git add y")
    assert said(project) == b"x y"


def test_our_own_output_is_no_part_of_a_source_and_a_users_folder_is(tmp_path):
    script = 'echo $(find . -type f -path "./*/*" | sort) > "$PREFIX/said.txt"\n'
    files = {"recipe/meta.yaml": f"{META}source:\n  path: ..\n", "recipe/build.sh": script, "output/mine.c": ""}
    write(tmp_path, files)
    feedwright("-C", tmp_path, "build", "--output", tmp_path / "deep/other")
    assert said(tmp_path) == b"./output/mine.c ./recipe/build.sh ./recipe/meta.yaml"
    assert build(tmp_path)["jobs"][0]["status"] == "unchanged"


def test_the_variant_that_was_built_last_is_the_one_that_installs(tmp_path):
    project = write(tmp_path, {"recipe/meta.yaml": f"{META}build:\n  script: echo {{{{ mode }}}} > $PREFIX/said.txt\n"})
    for mode in "aba":
        [package] = build(write(project, {"conda_build_config.yaml": f"mode:\n  - {mode}\n"}))["outputs"]
    index = json.loads((project / "output/linux-64/repodata.json").read_text())["packages.conda"]
    assert package["reused"]
    assert f"linux-64/{max(index, key=lambda name: index[name]['timestamp'] // 1000)}" == package["file"]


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


def test_a_link_script_that_is_added_runs(tmp_path):
    build(write(tmp_path / "recipe", {"meta.yaml": f"{META}test:\n  commands:\n    - 'true'\n"}).parent)
    write(tmp_path, {"recipe/post-link.sh": "exit 1\n"})
    assert "post-link script fails" in feedwright("-C", tmp_path, "build", expect=7).stderr


def test_a_new_test_leaves_the_files_as_they_were_whatever_the_old_one_did(tmp_path):
    """One name is not UTF-8, and the first test puts a folder in the place of an installed file."""
    files = {
        "build.sh": 'cat "$RECIPE_DIR"/../caf* > "$PREFIX/a"\nchmod 775 "$PREFIX/a"\n',
        os.fsdecode(b"../caf\xe9"): "",
    }

    def modes(command):
        write(tmp_path / "recipe", files | {"meta.yaml": f"{META}test:\n  commands:\n    - {command}\n"})
        [package] = build(tmp_path, umask=0o077)["outputs"]
        return package["reused"], [one.mode for one in members(tmp_path / "output" / package["file"], ("pkg",))]

    assert [modes("rm $PREFIX/a && mkdir $PREFIX/a"), modes("test -f $PREFIX/a")] == [(False, [0o775]), (True, [0o775])]


@pytest.mark.parametrize("source", ["path: ../repository/x", "git_url: ../repository", "path: ~/repository"])
def test_other_ways_to_name_a_local_source(tmp_path, monkeypatch, source):
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", str(cache_dir()))
    monkeypatch.setenv("HOME", str(tmp_path))
    files = {"recipe/meta.yaml": f"{META}source:\n  {source}\n", "recipe/build.sh": 'cp x "$PREFIX/said.txt"\n'}
    project = write(tmp_path, files | {"repository/x": "one"})
    shell(project / "repository", "git init", "git add .", "git commit -m 1")
    assert said(project) == b"one"
