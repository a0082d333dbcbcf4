"""edit and export, on a model."""

import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patch_support import (
    LISTED,
    MODEL,
    SERIES,
    SOURCE,
    blobs,
    changes_since,
    commit,
    edit_of,
    git,
    git_diff,
    model_project,
    numbered,
    plant,
    rework,
    snapshot,
)
from support import feedwright, write

from feedwright.errors import EditsError, InputError, PatchError
from feedwright.generation import generate
from feedwright.patches.apply import apply
from feedwright.patches.check import check
from feedwright.patches.edit import edit
from feedwright.patches.export import export
from feedwright.patches.update import Update
from feedwright.patchfiles.diffs import FILE, PROGRAM
from feedwright.patchfiles.trees import Blob
from feedwright.project import Project


def editing(folder, *args, **options):
    project = model_project(folder, *args, **options)
    return project, edit(Project.open(project)).folder, snapshot(project)


def exported(project, **options):
    done = export(Project.open(project), **options)
    assert all(result.applies for result in done.results)
    assert not generate(Project.open(project), check=True).changed
    return done.update


def test_adding_a_patch_touches_one_file_and_one_line(tmp_path):
    project = model_project(tmp_path)
    before = snapshot(project)
    tree = project / feedwright("-C", project, "patches", "edit").stdout.strip()
    assert git(tree, "log", "--format=%s", "base..").split() == [b"sub", b"three", b"windows", b"one"]
    assert "no patch file changed" in feedwright("-C", project, "patches", "export").stdout
    assert snapshot(project) == before
    commit(tree, "Add a line: first!", {"a.c": b"top\n" + (tree / "a.c").read_bytes()})
    feedwright("-C", project, "patches", "export")
    assert changes_since(before, project) == ["patches/0004-Add-a-line-first.patch", "recipe/model.py"]
    line = '        Patch("patches/0004-Add-a-line-first.patch"),\n'
    assert (project / "recipe/model.py").read_text() == MODEL % LISTED.replace("upstream\n", f"upstream\n{line}")
    assert "0004-Add-a-line" in (project / "recipe/meta.yaml").read_text()
    assert exported(project) == Update()


def test_reordering_and_dropping_keep_bytes_conditions_and_comments(tmp_path):
    project, tree, _ = editing(tmp_path)
    rework(tree, "pick 3", "pick 2", "pick 4")
    assert exported(project).removed == ("patches/0001-one.patch",)
    assert (project / "patches/0001-three.patch").read_bytes() == SERIES["patches/0003-three.patch"]
    assert (project / "recipe/model.py").read_text() == MODEL % (
        '        Patch("patches/0001-three.patch"),  # sent upstream\n'
        "        # only Windows needs it\n"
        '        when(win, Patch("patches/0002-windows.patch")),\n'
        '        Patch("patches_submodules/lib/0001-sub.patch"),\n'
    )
    assert exported(project) == Update()


def test_changing_a_patch_leaves_those_that_only_moved(tmp_path):
    project, tree, before = editing(tmp_path)
    rework(tree, "edit 1", "pick 2", "pick 3", "pick 4")
    write(tree, {"a.c": numbered(at2="two\nmore\nlines")})
    git(tree, "commit", "--all", "--amend", "-m", "Quite another subject")
    git(tree, "rebase", "--continue")
    exported(project)
    assert changes_since(before, project) == ["patches/0001-one.patch"]
    assert b"Subject: [PATCH] Quite another subject" in (project / "patches/0001-one.patch").read_bytes()
    assert exported(project) == Update()
    assert exported(project, refresh=True).changed == ("patches/0003-three.patch",)


def test_a_cherry_picked_or_squashed_patch_keeps_its_condition(tmp_path):
    project, tree, before = editing(tmp_path)
    commits = git(tree, "rev-list", "--reverse", "base..").decode().split()
    git(tree, "reset", "--hard", "base")
    git(tree, "cherry-pick", "-x", *commits)
    exported(project)
    assert "recipe/model.py" not in changes_since(before, project)
    rework(tree, "pick 1", "fixup 3", "pick 2", "pick 4")
    assert exported(project) == Update(changed=("patches/0001-one.patch",), removed=("patches/0003-three.patch",))


def test_a_folded_and_encoded_header_survives(tmp_path):
    header = (
        b"From 1234567890123456789012345678901234567890 Mon Sep 17 00:00:00 2001\n"
        b"From: =?UTF-8?q?f=C3=A9edwright?= <feedwright@example.invalid>\nDate: Tue, 2 Jan 2024 03:04:05 +0530\n"
        b"Subject: [PATCH 07/24] =?UTF-8?q?Caf=C3=A9?= and a\n folded subject\n\nWhy.\n\n"
    )
    series = {"patches/odd.diff": header + b"---\n a.c | 2 +-\n\n" + edit_of("a.c", 10, "ten")}
    project, tree, _ = editing(tmp_path, series)
    assert git(tree, "log", "-1", "--format=%an|%ai|%B").decode().strip() == (
        "féedwright|2024-01-02 03:04:05 +0530|Café and a folded subject\n\nWhy."
    )
    write(tree, {"a.c": numbered(at10="TEN")})
    git(tree, "commit", "--all", "--amend", "--no-edit")
    assert exported(project) == Update(changed=("patches/odd.diff",))
    assert (project / "patches/odd.diff").read_bytes().startswith(header + b"diff --git")


def test_a_commit_in_a_submodule_goes_to_its_folder_with_the_prefix(tmp_path):
    inner = "third_party/nccl/nccl/n.c"
    source = SOURCE | {inner: numbered(), ".gitmodules": b"[submodule]\npath = third_party/nccl/nccl\n"}
    project, tree, _ = editing(tmp_path, source=source)
    commit(tree, "In nccl", {inner: numbered(at1="one")})
    commit(tree, "In both", {"a.c": b"a\n", "third_party/lib/c.c": numbered(at10="TEN")})
    assert exported(project).added == (
        "patches_submodules/nccl/0001-In-nccl.patch",
        "patches_submodules/lib/0002-In-both.patch",
    )
    assert f"+++ b/{inner}".encode() in (project / "patches_submodules/nccl/0001-In-nccl.patch").read_bytes()


def test_patches_for_different_jobs_that_clash_both_survive(tmp_path):
    series = {"patches/0001-w.patch": edit_of("a.c", 10, "win"), "patches/0002-l.patch": edit_of("a.c", 10, "linux")}
    listed = '        when(win, Patch("patches/0001-w.patch")),\n        when(linux, Patch("patches/0002-l.patch")),\n'
    project, tree, before = editing(tmp_path, series, listed)
    commit(tree, "New", {"b.c": b"b\n"})
    exported(project)
    assert changes_since(before, project) == ["patches/0003-New.patch", "recipe/model.py"]
    assert edit(Project.open(project), globs=["linux*"]).aside == ("patches/0001-w.patch",)
    assert (tree / "a.c").read_bytes() == numbered(at10="linux")


def test_export_says_when_a_patch_leans_on_a_conditional_one(tmp_path):
    project, tree, _ = editing(tmp_path)
    commit(tree, "New", {"b.c": numbered(at10="TEN")})
    assert "0004-New.patch: conflict in linux-64" in feedwright("-C", project, "patches", "export", expect=6).stderr


def test_no_work_is_discarded(tmp_path):
    project, tree, before = editing(tmp_path)
    write(tree, {"notes.txt": "mine"})
    for verb in (edit, export):
        with pytest.raises(EditsError, match=r"notes\.txt"):
            verb(Project.open(project))
    commit(tree, "Notes")
    with pytest.raises(EditsError, match="not exported"):
        edit(Project.open(project))
    with pytest.raises(EditsError, match="holds files"):
        edit(Project.open(project), folder=project / "patches")
    assert snapshot(project) == before
    write(project, {"patches/0001-one.patch": edit_of("a.c", 2, "by hand")})
    with pytest.raises(EditsError, match="0001-one"):
        export(Project.open(project))


def test_a_refusal_of_generate_undoes_the_export(tmp_path):
    project, tree, _ = editing(tmp_path)
    write(project, {"recipe/meta.yaml": (project / "recipe/meta.yaml").read_text() + "mine: 1\n"})
    before = snapshot(project)
    rework(tree, "pick 2", "pick 3", "pick 4")
    with pytest.raises(EditsError, match="by hand"):
        export(Project.open(project))
    assert snapshot(project) == before


def test_a_computed_list_is_refused_with_the_lines_to_write(tmp_path):
    listed = '        [Patch(f"patches/{name}.patch") for name in ["0001-one"]],\n'
    project, tree, before = editing(tmp_path, {"patches/0001-one.patch": edit_of("a.c", 2, "two")}, listed)
    commit(tree, "New", {"b.c": b"b\n"})
    with pytest.raises(InputError, match=r'Patch\("patches/0002-New.patch"\)'):
        export(Project.open(project))
    assert snapshot(project) == before
    assert exported(project, edit_list=False).to_write
    assert changes_since(before, project) == ["patches/0002-New.patch"]


@pytest.mark.parametrize("indent", ["", "    "])
def test_a_diff_in_a_commit_message_is_not_applied_or_lost(indent, tmp_path):
    project, tree, before = editing(tmp_path)
    commit(tree, "New\n\n" + textwrap.indent(edit_of("b.c", 2, "x").decode(), indent), {"a.c": b"a\n"})
    with pytest.raises(InputError, match="message of commit"):
        export(Project.open(project))
    assert snapshot(project) == before


def test_refresh_repairs_what_conda_build_would_misread(tmp_path, conda_build):
    project, _, _ = editing(tmp_path, {"patches/0001-add.patch": b"--- /dev/null\n+++ b/sub/x\n@@ -0,0 +1 @@\n+x\n"})
    assert exported(project) == Update()
    exported(project, refresh=True)
    assert conda_build(tmp_path / "source", (project / "patches/0001-add.patch").read_bytes())
    assert (tmp_path / "source/sub/x").exists()
    assert exported(project, refresh=True) == Update()


def test_edit_refuses_a_series_that_does_not_apply(tmp_path):
    project = model_project(tmp_path, source=SOURCE | {"a.c": b"other\n"})
    with pytest.raises(PatchError, match="2 patches do not apply"):
        edit(Project.open(project))
    assert not (project / ".feedwright").exists()


def test_git_settings_and_attributes_have_no_say(tmp_path, monkeypatch):
    hook = plant(tmp_path / "hooks", {"post-checkout": Blob(b"#!/bin/sh\nexit 1\n", PROGRAM)})
    write(tmp_path, {".gitconfig": f"[core]\nautocrlf=true\nhooksPath={hook}\n[diff]\nnoprefix=true\n"})
    git(tmp_path, "init")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    odd = {".gitattributes": b"* text=auto eol=crlf ident\n", ".gitignore": b"*.c\n", "x.bat": b"$Id$\r\n1\r\n"}
    project, tree, _ = editing(tmp_path, {}, source=SOURCE | odd)
    assert snapshot(tree) == blobs(SOURCE | odd)
    commit(tree, "New", {"x.bat": b"$Id$\r\n2\r\n"})
    exported(project)
    assert (project / "patches/0001-New.patch").read_bytes().endswith(b" $Id$\r\n-1\r\n+2\r\n")
    assert not git(tmp_path, "for-each-ref")


LINES = [b"a\n", b"b\n", b"\n", b"c\r\n", b"\xff\xfe\n", b"-- x\n", b"++ y\n", b"\0\1\n", b"\td\n", b"- \n", b"e\r"]
CONTENTS = st.builds(
    Blob, st.lists(st.sampled_from(LINES), max_size=12).map(b"".join), st.sampled_from([FILE, PROGRAM])
)
NAMES = st.sampled_from(["x", "sub/x", "sub/y z", "b/é", "third_party/lib/x"])
TREES = st.dictionaries(NAMES, CONTENTS, min_size=1, max_size=4)


@settings(max_examples=8)
@given(st.lists(TREES, min_size=3, max_size=4))
def test_apply_edit_export_and_apply_again_gives_the_same_tree(tmp_path_factory, conda_build, trees):
    """The first step is a patch that git wrote, and the others are commits."""
    folder = tmp_path_factory.mktemp("round")
    source, patched, *later = trees
    first = {"patches/0001-first.patch": git_diff(folder / "git", source, patched)}
    project, tree, _ = editing(folder, first, source=source)
    apply(Project.open(project).resolve(), plant(folder / "first", source))
    assert snapshot(tree) == snapshot(folder / "first") == patched
    for files in later:
        git(tree, "rm", "-r", "--quiet", "--ignore-unmatch", ".")
        commit(plant(tree, files), "Step")
    added = exported(project).added
    once = snapshot(project)
    assert once["patches/0001-first.patch"].data == first["patches/0001-first.patch"]
    assert exported(project) == Update()
    edit(Project.open(project))
    assert exported(project) == Update()
    assert snapshot(project) == once
    jobs = Project.open(project).resolve()
    apply(jobs, plant(folder / "again", source))
    assert snapshot(folder / "again") == later[-1]
    plant(folder / "stock", source)
    for result in check(jobs):
        assert conda_build(folder / "stock", result.staged)
        assert not (result.patch.name in added and result.conda_build)
    assert snapshot(folder / "stock") == later[-1]


def test_a_look_at_an_earlier_commit_loses_no_patch_and_no_commit(tmp_path):
    project = model_project(tmp_path)
    before, tree = snapshot(project), edit(Project.open(project)).folder
    git(tree, "checkout", "base")
    with pytest.raises(EditsError, match="git checkout patches"):
        export(Project.open(project))
    git(tree, "checkout", "patches")
    commit(tree, "Mine", {"new.c": ""})
    git(tree, "checkout", "HEAD~1")
    with pytest.raises(EditsError, match="git checkout patches"):
        edit(Project.open(project))
    assert b"Mine" in git(tree, "log", "patches")
    assert [path for path in changes_since(before, project) if not path.startswith(".feedwright")] == []
