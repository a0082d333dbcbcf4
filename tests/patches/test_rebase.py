import shutil
from pathlib import Path

import pytest
from patch_support import (
    SERIES,
    SOURCE,
    changes_since,
    commit,
    edit_of,
    git,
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
from feedwright.patches.importing import import_patches
from feedwright.patches.rebase import abort, rebase, resume
from feedwright.patches.update import Update
from feedwright.project import Project
from feedwright.system.files import sha256_of


def statuses(project, source):
    return [result.status for result in check(Project.open(project).resolve(), source)]


def test_what_went_upstream_is_dropped_and_only_changed_context_is_rewritten(tmp_path):
    project = model_project(tmp_path)
    moved = {"a.c": numbered(at2="two", at7="more\nline 7"), "third_party/lib/c.c": numbered(at7="near")}
    new = plant(tmp_path / "new", SOURCE | moved)
    assert "0001-one.patch: dropped" in feedwright("-C", project, "patches", "rebase", "--source", new).stderr
    assert statuses(project, new) == ["clean", "offset", "clean"]
    assert (project / "patches/0002-three.patch").read_bytes() == SERIES["patches/0003-three.patch"]
    assert 'when(win, Patch("patches/0001-windows.patch"))' in (project / "recipe/model.py").read_text()
    assert snapshot(new)["a.c"].data == moved["a.c"]


@pytest.mark.parametrize("upstream", [numbered(at10="ten"), numbered(at10="ten", at11="and on")])
def test_a_dropped_patch_does_not_pass_its_condition_on(upstream, tmp_path):
    project = model_project(tmp_path)
    done = rebase(Project.open(project), plant(tmp_path / "new", SOURCE | {"b.c": upstream}))
    assert done.update.removed == ("patches/0002-windows.patch",)
    assert not done.update.changed
    assert "when(win" not in (project / "recipe/model.py").read_text()


def test_a_conflict_stops_with_the_tree_left_and_goes_on(tmp_path):
    project = model_project(tmp_path)
    before, tree = snapshot(project), project / ".feedwright/source"
    new = plant(tmp_path / "new", SOURCE | {"b.c": numbered(at10="theirs")})
    stopped = feedwright("-C", project, "patches", "rebase", "--source", new, expect=6)
    assert "patches/0002-windows.patch conflicts" in stopped.stderr
    assert b"<<<<<<<" in (tree / "b.c").read_bytes()
    with pytest.raises(PatchError, match="still has a conflict"):
        resume(Project.open(project))
    for verb in (edit, export, rebase):
        with pytest.raises(EditsError, match="under way"):
            verb(Project.open(project))
    assert snapshot(project) == before
    write(tree, {"b.c": numbered(at10="theirs and ten")})
    feedwright("-C", project, "patches", "rebase", "--continue")
    assert changes_since(before, project) == ["patches/0002-windows.patch"]
    apply(Project.open(project).resolve(["win*"]), new)
    assert snapshot(new) == snapshot(tree)


@pytest.mark.parametrize("finished_in_git", [False, True])
def test_abort_keeps_commits_that_were_not_exported(finished_in_git, tmp_path):
    project = model_project(tmp_path)
    tree = edit(Project.open(project)).folder
    commit(tree, "Mine", {"mine": "x\n"})
    before = snapshot(project), snapshot(tree)
    with pytest.raises(PatchError):
        rebase(Project.open(project), plant(tmp_path / "new", SOURCE | {"b.c": b"other\n"}))
    if finished_in_git:
        git(tree, "rebase", "--skip")
    abort(Project.open(project))
    assert (snapshot(project), snapshot(tree)) == before
    assert export(Project.open(project)).update.added == ("patches/0004-Mine.patch",)
    with pytest.raises(InputError, match="no rebase"):
        resume(Project.open(project))


def test_a_file_that_upstream_renamed_is_followed_and_one_that_it_deleted_needs_a_word(tmp_path):
    source = SOURCE | {"b.c": numbered() + b"b\n" * 200, "a.c": numbered() + b"a\n" * 200}
    project = model_project(tmp_path, source=source)
    new = plant(tmp_path / "new", {"src/a.c": source["a.c"], "third_party/lib/c.c": numbered()})
    with pytest.raises(PatchError, match="0002-windows"):
        rebase(Project.open(project), new)
    with pytest.raises(PatchError, match="git rm"):
        resume(Project.open(project))
    git(project / ".feedwright/source", "rm", "b.c")
    assert resume(Project.open(project)).update.removed == ("patches/0002-windows.patch",)
    assert statuses(project, new) == ["clean"] * 3


def test_after_the_recipe_has_moved_on_the_old_source_can_be_named(tmp_path):
    project = model_project(
        tmp_path, source=SOURCE | {"a.c": numbered(at13="x", at17="y", at12="z", at14="line 14\nw")}
    )
    with pytest.raises(PatchError, match="--from"):
        rebase(Project.open(project))
    old = plant(tmp_path / "old", SOURCE)
    write(tmp_path / "source", {"a.c": numbered(at13="x", at17="y")})
    assert rebase(Project.open(project), old_source=old).update.changed == ("patches/0003-three.patch",)
    assert set(statuses(project, None)) == {"clean"}


def bump(project, version, files):
    folder = project.parent
    archive = Path(shutil.make_archive(folder / f"toy-{version}", "gztar", plant(folder / version, files)))
    source = f"  url: {folder.as_uri()}/toy-{{{{ version }}}}.tar.gz\n  sha256: {sha256_of(archive)}\n"
    write(project, {"recipe/meta.yaml": f'{{% set version = "{version}" %}}\nsource:\n{source}'})
    generate(Project.open(project))


def bumped(project, old, new, committed=True):
    git(project, "init")
    bump(project, "1.0", old)
    commit(project, "1.0")
    bump(project, "2.0", new)
    if committed:
        commit(project, "2.0")
    return project


@pytest.mark.parametrize("committed", [False, True])
def test_after_a_bump_the_old_source_is_found_in_git(committed, tmp_path):
    project = bumped(model_project(tmp_path), SOURCE, SOURCE | {"b.c": numbered(at10="theirs")}, committed)
    with pytest.raises(PatchError, match=r"0002-windows\.patch conflicts with the new source"):
        rebase(Project.open(project))
    assert b"|||||||" in (project / ".feedwright/source/b.c").read_bytes()
    assert b".feedwright" not in git(project, "status", "--porcelain")


SECOND_BLOCK = {"patches/0001-b.patch": edit_of("a.c", 10, "ten").replace(b"-7,7 +7,7", b"-28,7 +28,7")}


@pytest.mark.parametrize("first", [numbered(), numbered(at10="ten")], ids=["unpatched twin", "patched twin"])
def test_after_a_bump_a_patch_stays_with_its_own_block(first, tmp_path):
    old, new = ({"a.c": first + b"second\n" + block} for block in (numbered(), numbered(at7="renamed")))
    project = bumped(model_project(tmp_path, SECOND_BLOCK), old, new)
    assert rebase(Project.open(project)).update.changed == tuple(SECOND_BLOCK)
    apply(Project.open(project).resolve(), tmp_path / "2.0")
    assert (tmp_path / "2.0/a.c").read_bytes() == first + b"second\n" + numbered(at7="renamed", at10="ten")


def test_a_patch_that_came_after_the_bump_is_not_carried_over_from_a_look_alike(tmp_path):
    project = bumped(model_project(tmp_path, {}), {"a.c": numbered()}, {"a.c": numbered() + b"second\n" + numbered()})
    import_patches(Project.open(project), write(tmp_path, SECOND_BLOCK) / "patches/0001-b.patch")
    assert rebase(Project.open(project)).update == Update()


def test_the_old_source_settles_an_ambiguous_patch(tmp_path):
    source = {"a.c": numbered() + b"second\n" + numbered(at10="ten")}
    project = model_project(tmp_path, SECOND_BLOCK, source=source)
    assert statuses(project, None) == ["ambiguous"]
    rebase(Project.open(project), old_source=tmp_path / "source")
    assert statuses(project, None) == ["clean"]


# Upstream removes the patch's block. git takes the other one for it, and merges without a word.
TWO_BLOCKS = {"a.c": b"first\n" + numbered(at8="x") + b"second\n" + numbered(), "b.c": numbered()}
ONE_BLOCK = {"a.c": b"first\n" + numbered(at3="y"), "b.c": b"other\n"}
IN_SECOND = {"patches/0002-b.patch": edit_of("a.c", 10, "ten").replace(b"-7,7 +7,7", b"-29,7 +29,7")}


def test_a_merge_that_git_gets_wrong_stops_and_goes_on_with_the_users_edit(tmp_path):
    project, new = model_project(tmp_path, IN_SECOND, source=TWO_BLOCKS), plant(tmp_path / "new", ONE_BLOCK)
    with pytest.raises(PatchError, match=r"(?s)0002-b\.patch has no sure place.*a\.c: .* line 32"):
        rebase(Project.open(project), new)
    write(project / ".feedwright/source", {"a.c": ONE_BLOCK["a.c"] + b"ten\n"})
    assert resume(Project.open(project)).update.changed == tuple(IN_SECOND)
    apply(Project.open(project).resolve(), new)
    assert (new / "a.c").read_bytes() == ONE_BLOCK["a.c"] + b"ten\n"


def test_a_commit_that_git_merged_when_run_by_hand_is_still_checked(tmp_path):
    project = model_project(tmp_path, {"patches/0001-a.patch": edit_of("b.c", 2, "two")} | IN_SECOND, source=TWO_BLOCKS)
    with pytest.raises(PatchError, match="conflicts"):
        rebase(Project.open(project), plant(tmp_path / "new", ONE_BLOCK))
    git(project / ".feedwright/source", "rebase", "--skip")
    with pytest.raises(PatchError, match="no sure place"):
        resume(Project.open(project))


def test_a_dropped_patch_does_not_give_its_name_to_a_new_commit(tmp_path):
    project = model_project(tmp_path)
    tree = edit(Project.open(project)).folder
    commit(tree, "Mine", {"mine": "x\n"})
    rework(tree, "pick 1", "pick 5", "pick 2", "pick 3", "pick 4")
    done = rebase(Project.open(project), plant(tmp_path / "new", SOURCE | {"b.c": numbered(at10="ten")})).update
    assert (done.removed, done.added) == (("patches/0002-windows.patch",), ("patches/0002-Mine.patch",))


def test_what_seems_upstream_is_dropped_only_with_the_old_source(tmp_path):
    both = SERIES | {"patches/0003-three.patch": edit_of("a.c", 15, "fifteen") + edit_of("b.c", 18, "x")}
    project = model_project(tmp_path, both)
    before, old = snapshot(project), (tmp_path / "source").rename(tmp_path / "old")
    new = plant(tmp_path / "new", SOURCE | {"a.c": numbered(at2="two", at15="fifteen")})
    with pytest.raises(PatchError, match=r"every patch was kept.*--from"):
        rebase(Project.open(project), new)
    assert snapshot(project) == before
    done = rebase(Project.open(project), new, old).update
    assert (done.removed, done.changed) == (("patches/0001-one.patch",), ("patches/0002-three.patch",))


def test_with_no_old_source_a_patch_that_moved_is_kept_and_named(tmp_path):
    project = model_project(tmp_path, source=SOURCE | {"b.c": numbered(at7="other")})
    before = snapshot(project)
    assert "0002-windows.patch: fits other lines" in feedwright("-C", project, "patches", "rebase").stderr
    assert snapshot(project) == before


@pytest.mark.parametrize("case", ["look-alike", "renamed"])
def test_a_patch_that_only_seems_to_be_upstream_is_not_dropped(tmp_path, case):
    twin = numbered(at10="ten")
    removal = b"--- a/b.c\n+++ /dev/null\n@@ -1,20 +0,0 @@\n-" + numbered().replace(b"\nline", b"\n-line")
    patch, old, new = {
        "look-alike": (edit_of("b.c", 10, "ten"), numbered() + twin, {"b.c": numbered(at10="theirs") + twin}),
        "renamed": (removal, numbered(), {"z.c": numbered(at10="theirs")}),
    }[case]
    project = model_project(tmp_path, {"patches/0001-one.patch": patch}, source={"b.c": old})
    with pytest.raises(PatchError, match="conflicts with the new source"):
        rebase(Project.open(project), plant(tmp_path / "new", new))
    assert (project / "patches/0001-one.patch").read_bytes() == patch


def test_half_of_the_conflict_markers_is_still_a_conflict(tmp_path):
    project = model_project(tmp_path)
    with pytest.raises(PatchError):
        rebase(Project.open(project), plant(tmp_path / "new", SOURCE | {"b.c": numbered(at10="theirs")}))
    file = project / ".feedwright/source/b.c"
    file.write_text("".join(line for line in file.read_text().splitlines(True) if line[0] not in "<>"))
    with pytest.raises(PatchError, match="still has a conflict"):
        resume(Project.open(project))


def test_a_script_that_names_a_renumbered_patch_is_pointed_out(tmp_path):
    project = write(model_project(tmp_path), {"recipe/undo.sh": "patch -R < patches/0003-three.patch\n"})
    new = plant(tmp_path / "new", SOURCE | {"a.c": numbered(at2="two")})
    assert "undo.sh still names" in feedwright("-C", project, "patches", "rebase", "--source", new).stderr
