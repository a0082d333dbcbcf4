import pytest
from patch_support import SERIES, SOURCE, changes_since, commit, edit_of, git, model_project, numbered, plant, snapshot
from support import feedwright, write

from feedwright.errors import InputError, PatchError
from feedwright.patches.apply import apply
from feedwright.patches.check import check
from feedwright.patches.importing import import_patches
from feedwright.project import Project

FIX = edit_of("a.c", 9, "nine")


def outcomes(project):
    return {(result.applies, result.conda_build) for result in check(Project.open(project).resolve())}


def test_a_patch_file_is_added_once(tmp_path):
    project = model_project(tmp_path)
    before = snapshot(project)
    write(tmp_path, {"0042-fix it.diff": FIX, "again.patch": FIX.replace(b"\n", b"\r\n"), "cut.patch": FIX[:70]})
    feedwright("-C", project, "patches", "import", tmp_path / "0042-fix it.diff")
    assert "passed over" in feedwright("-C", project, "patches", "import", tmp_path / "again.patch").stderr
    with pytest.raises(PatchError, match=r"cut\.patch:\d"):
        import_patches(Project.open(project), tmp_path / "cut.patch")
    assert changes_since(before, project) == ["patches/0004-fix-it.patch", "recipe/model.py"]
    assert (project / "patches/0004-fix-it.patch").read_bytes() == FIX


def test_a_feedstock_brings_its_conditions_and_reasons(tmp_path):
    meta = "source:\n  patches:\n    # because\n    - patches/0001-one.patch  # [unix]\n"
    meta += '    - patches_submodules/lib/0001-sub.patch  # [cuda_compiler_version != "None"]\n'
    other = write(tmp_path / "feedstock/recipe", {"meta.yaml": meta, **SERIES}).parent
    project = model_project(tmp_path, {})
    import_patches(Project.open(project), other, only=["*one*"])
    assert 'when(unix, Patch("patches/0001-one.patch", why="because")),' in (project / "recipe/model.py").read_text()
    assert import_patches(Project.open(project), other).added == ("patches_submodules/lib/0001-sub.patch",)
    assert 'when(cuda, Patch("patches_submodules/lib/0001-sub.patch")),' in (project / "recipe/model.py").read_text()


def test_another_model_brings_its_conditions(tmp_path):
    project = model_project(tmp_path / "ours", {})
    assert import_patches(Project.open(project), model_project(tmp_path / "theirs")).added == tuple(SERIES)
    assert [len(job.sources[0].patches) for job in Project.open(project).resolve()] == [3, 4]


def test_a_range_of_commits(tmp_path):
    project, clone = model_project(tmp_path, {}), plant(tmp_path / "clone", SOURCE)
    git(clone, "init")
    commit(clone, "Start")
    commit(clone, "Fix a", {"a.c": numbered(at9="nine")})
    commit(clone, "2 new files", {"sub/__init__.py": "", "sub/data": b"\0\1"})
    with pytest.raises(InputError, match="cannot read"):
        import_patches(Project.open(project), clone, "nothing..HEAD")
    added = import_patches(Project.open(project), clone, "HEAD~2..").added
    assert added == ("patches/0001-Fix-a.patch", "patches/0002-2-new-files.patch")
    assert outcomes(project) == {(True, "")}


def test_commits_inside_a_submodule_get_its_path(tmp_path):
    path = "third_party/nccl/nccl"
    project, clone = model_project(tmp_path, {}, source={f"{path}/a.c": numbered()}), plant(tmp_path / "clone", {})
    for folder in (plant(clone / path, {"a.c": numbered()}), clone):
        git(folder, "init")
        commit(folder, "Start")
    commit(clone / path, "Fix", {"a.c": numbered(at9="nine")})
    [name] = import_patches(Project.open(project), clone / path, "HEAD").added
    assert name == "patches_submodules/nccl/0001-Fix.patch"
    assert f"+++ b/{path}/a.c\n".encode() in (project / name).read_bytes()
    assert outcomes(project) == {(True, "")}


def test_only_the_very_same_change_is_passed_over(tmp_path):
    project = model_project(tmp_path)
    others = {
        "elsewhere.patch": edit_of("a.c", 15, "two", "line 2"),
        "undo.patch": edit_of("a.c", 2, "line 2", "two"),
        "again.patch": SERIES["patches/0001-one.patch"],
    }
    for name, patch in others.items():
        assert import_patches(Project.open(project), write(tmp_path, {name: patch}) / name).added, name
    said = feedwright("-C", project, "patches", "import", project / "patches/0002-windows.patch").stderr
    assert "added: patches/0002-windows.patch has the same text, but only when win" in said


def test_a_twin_for_a_look_alike_place_is_added(tmp_path):
    second = edit_of("a.c", 10, "ten").replace(b"-7,7 +7,7", b"-27,7 +27,7")
    project = model_project(
        tmp_path, {"patches/0001-a.patch": edit_of("a.c", 10, "ten")}, source={"a.c": numbered() * 2}
    )
    done = feedwright("-C", project, "patches", "import", write(tmp_path, {"b.patch": second}) / "b.patch")
    assert "has the same text, but for other lines" in done.stderr
    apply(Project.open(project).resolve(), tmp_path / "source")
    assert (tmp_path / "source/a.c").read_bytes() == numbered(at10="ten") * 2


@pytest.mark.parametrize(
    ("heading", "text", "added"),
    [(b"f()", numbered(), False), (b"g()", numbered(), True), (b"f()", numbered() * 2, True), (b"f()", None, True)],
    ids=["moved", "another function", "a second place", "no source"],
)
def test_a_twin_at_other_line_numbers_needs_the_source(heading, text, added, tmp_path):
    project = model_project(tmp_path, {"patches/0001-a.patch": FIX.replace(b" @@\n", b" @@ f()\n")})
    write(tmp_path, {"b.patch": FIX.replace(b"-6,7 +6,7 @@", b"-26,7 +26,7 @@ " + heading)})
    source = plant(tmp_path / "given", {"a.c": text}) if text else tmp_path / "absent"
    assert bool(import_patches(Project.open(project), tmp_path / "b.patch", source=source).added) == added


def test_equal_commits_of_one_range_are_all_added_and_then_all_passed_over(tmp_path):
    block = numbered(8)
    project, clone = model_project(tmp_path, {}, source={"a.c": block * 4}), plant(tmp_path / "clone", {})
    git(clone, "init")
    for count in (4, 3, 2):
        commit(clone, f"Leave {count}", {"a.c": block * count})
    assert len(import_patches(Project.open(project), clone, "HEAD~2..").added) == 2
    assert not import_patches(Project.open(project), clone, "HEAD~2..", source=tmp_path / "absent").added


def test_a_merge_with_changes_of_its_own_is_refused(tmp_path):
    project, clone = model_project(tmp_path, {}), plant(tmp_path / "clone", SOURCE)
    git(clone, "init", "--initial-branch=main")
    commit(clone, "Start")
    git(clone, "branch", "side")
    commit(clone, "Fix a", {"a.c": numbered(at9="nine")})
    git(clone, "checkout", "side")
    commit(clone, "Fix b", {"b.c": numbered(at9="nine")})
    git(clone, "merge", "main", "--message=Merge")
    assert len(import_patches(Project.open(project), clone, "HEAD~2..").added) == 2
    write(clone, {"a.c": numbered(at9="nine", at12="both")})
    git(clone, "commit", "--all", "--amend", "--no-edit")
    with pytest.raises(InputError, match="changes of its own"):
        import_patches(Project.open(project), clone, "HEAD~2..")
