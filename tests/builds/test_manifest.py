"""What a job's manifest lists, and the stage that is made from it."""

import os
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support import write

from feedwright import Project
from feedwright.building.staging.given_source import as_folder
from feedwright.building.staging.reads import ReadWatch
from feedwright.building.staging.stage import Stage
from feedwright.inputs import neighbours
from feedwright.inputs.manifest import Inputs, counted
from feedwright.resolved import Job, ResolvedJob, ResolvedSource
from feedwright.system import trees
from feedwright.system.files import remove
from feedwright.system.own_files import mark_output

META = "package:\n  name: a\n  version: 1\n"


def staged(project, folder, *sources):
    job = ResolvedJob(Job("job", "linux-64", "linux-64", {}), tuple(ResolvedSource(path=str(s)) for s in sources), ())
    inputs = Inputs(Project.open(project), {})
    stage = Stage(folder, inputs, inputs.manifest(job), job)
    assert stage.make({}) == []
    return stage


def source_digest(folder):
    write(folder.parent / "project", {"recipe/meta.yaml": META})
    inside, outside = Inputs(Project.open(folder.parent / "project"), {}).source(folder, ResolvedSource())
    return counted(inside | outside)


@pytest.mark.parametrize(
    ("file", "text", "taken", "open_ended"),
    [
        ("meta.yaml", f"{META}about:\n  license_file: ../.hidden\n", ["../.hidden"], False),
        ("meta.yaml", f"{META}outputs:\n  - name: b\n    script: ../large\n", ["../.hidden", "../large"], False),
        ("meta.yaml", f"{META}source:\n  git_url: ..\n", [], False),
        ("build.sh", "cp $RECIPE_DIR/x.h .. && cmake ../large && cd ../.. && ls ../../far\n", [], False),
        ("build.sh", 'here="$RECIPE_DIR"\ncp "$here/../.hidden" .\n', ["../.hidden"], False),
        ("build.sh", 'cp "$(dirname "$RECIPE_DIR")/.hidden" .\n', ["../.hidden"], False),
        ("build.sh", 'cp "${RECIPE_DIR}"/../../far .\n', ["../../far"], False),
        ("build.sh", "cat $RECIPE_DIR/../../f*\n", ["../../far"], True),
        ("meta.yaml", f"{META}build:\n  script: cp {{{{ RECIPE_DIR }}}}/../../far .\n", ["../../far"], False),
        ("meta.yaml", '{% set v = load_file_regex(load_file="../../far") %}\n', ["../../far"], False),
        ("bld.bat", r"copy %RECIPE_DIR%\..\README.md .", ["../README.md"], False),
        ("install.py", 'os.path.dirname(os.environ["RECIPE_DIR"])\n', ["../.hidden", "../README.md"], True),
        ("install.py", 'os.path.join(os.environ["RECIPE_DIR"], "..", ".hidden")\n', ["../.hidden"], False),
    ],
)
def test_which_neighbours_are_taken(tmp_path, monkeypatch, file, text, taken, open_ended):
    monkeypatch.setattr(neighbours, "MOST_BYTES", 20)
    beside = {"small": "", "large": "cp $RECIPE_DIR/../.hidden .", ".hidden": "", "README.md": "", "../far": ""}
    write(tmp_path / "project/recipe", {"meta.yaml": META, file: text})
    found = Inputs(Project.open(write(tmp_path / "project", beside)), {}).neighbours(())
    assert (sorted(found.files), found.open_ended) == ([*taken, "../small"], open_ended)


def test_a_digest_follows_content_names_modes_and_links_but_not_times(tmp_path):
    source = write(tmp_path / "source", {"a/b.c": "1"})
    seen = [source_digest(source)]
    os.utime(source / "a/b.c", (0, 0))
    assert source_digest(source) == seen[0]
    for change in (
        lambda: (source / "a/b.c").write_text("2"),
        lambda: (source / "a/b.c").chmod(0o755),
        lambda: (source / "a/b.c").chmod(0o750),
        lambda: (source / "a/b.c").rename(source / "a/c.c"),
        lambda: (source / "link").symlink_to("a"),
        lambda: (source / "empty").mkdir(),
    ):
        change()
        assert source_digest(source) not in seen
        seen.append(source_digest(source))


def test_a_digest_sees_through_links_that_leave_the_tree(tmp_path):
    source = write(tmp_path, {"source/a.c": "", "library/b.c": "1", "c.h": "1"}) / "source"
    links = {"source/folder": "library", "source/file": "c.h", "source/up": ".", "source/broken": "nothing"}
    for link, target in (links | {"library/back": "source", "library/loop": "library/loop"}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    seen = {source_digest(source)}
    for name in ("library/b.c", "c.h", "unrelated"):
        seen.add(source_digest(write(tmp_path, {name: "2"}) / "source"))
    assert len(seen) == 3


def test_a_remembered_digest_does_not_outlast_an_edit_under_the_old_mtime(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "_CLOCK_STEP_NS", 0)
    source = write(tmp_path / "source", {f"{number}.c": "1" for number in range(300)})
    before, status = source_digest(source), (source / "7.c").stat()
    assert source_digest(source) == before
    while (source / "7.c").stat().st_ctime_ns == status.st_ctime_ns:
        os.utime(write(source, {"7.c": "2"}) / "7.c", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert source_digest(source) != before


NAMES = st.sampled_from(["a", "b", "a/b", "a/b/c", "é x"])
CHANGES = st.tuples(st.sampled_from(["project", "stage"]), NAMES, st.sampled_from(["one", "two", "link", "folder", ""]))


@given(st.lists(st.lists(CHANGES, max_size=5), min_size=1, max_size=3))
def test_the_stage_equals_the_project_whatever_happened_to_either(tmp_path_factory, rounds):
    def content(folder):
        return {name: (one.mode, one.content) for name, one in trees.hashed(trees.scan(folder)).items()}

    home = tmp_path_factory.mktemp("stage")
    project = write(home / "project", {"recipe/meta.yaml": META, "source/kept": ""})
    folders = {"project": project / "source", "stage": home / "stage/source"}
    for changes in rounds:
        for where, name, kind in changes:
            path = folders[where] / name
            for parent in reversed(path.parents):
                if parent.is_symlink() or parent.is_file():
                    parent.unlink()
            remove(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            make = {"link": lambda p: p.symlink_to("kept"), "folder": lambda p: p.mkdir(), "": lambda p: None}
            make.get(kind, lambda p, text=kind: p.write_text(text))(path)
        staged(project, home / "stage", project / "source")
        assert content(folders["stage"]) == content(folders["project"])


def test_two_folders_that_swap_their_names_swap_in_the_stage(tmp_path):
    project = write(tmp_path / "p", {"recipe/meta.yaml": META, "source/x": "1", "other/x": "2"})
    staged(project, tmp_path / "stage", project / "source")
    for old, new in (("source", "was"), ("other", "source")):
        (project / old).rename(project / new)
    assert staged(project, tmp_path / "stage", project / "source").path("../source/x").read_text() == "2"


def test_each_of_two_links_to_one_file_outside_is_staged(tmp_path):
    project = write(tmp_path / "p", {"recipe/meta.yaml": META, "../common": "shared"})
    for name in "ab":
        (project / "recipe" / name).symlink_to("../../common")
    assert [staged(project, tmp_path / "stage").path(name).read_text() for name in "ab"] == ["shared"] * 2


@pytest.mark.parametrize(
    "section", ["source:\n  path: ..\n", "source: {path: ..}\n", "source: [{folder: x, path: '..'}]\n"]
)
def test_a_source_that_holds_the_recipe_is_staged_apart_and_unedited(tmp_path, section):
    project = write(tmp_path / "p", {"recipe/meta.yaml": META + section, "recipe/conda_build_config.yaml": ""})
    stage = staged(project, tmp_path / "stage", project)
    source = YAML(typ="safe").load(stage.path("meta.yaml"))["source"]
    copy = stage.path((source[0] if isinstance(source, list) else source)["path"]) / "recipe"
    assert ((copy / "meta.yaml").read_text(), len(list(copy.iterdir()))) == (META + section, 2)


def test_what_the_user_had_in_an_output_folder_stays_a_part_of_the_source(tmp_path):
    source = write(tmp_path / "source", {"logs/mine": "", "linux-scripts/mine": ""})
    before = source_digest(source)
    mark_output(source)
    assert source_digest(write(source, {"linux-64/repodata.json": "", "report.json": ""})) == before


def test_several_sources_keep_their_places_and_a_read_only_recipe_is_staged(tmp_path):
    project = write(tmp_path / "job #2", {"recipe/meta.yaml": META, "recipe/a/f": "a", "../b/f": "b"})
    (project / "recipe/meta.yaml").chmod(0o444)
    stage = staged(project, tmp_path / "stage", project / "recipe/a", tmp_path / "b")
    assert [(stage.recipe / name / "f").read_text() for name in ("a", "../../b")] == ["a", "b"]
    assert " " not in str(stage.recipe.relative_to(tmp_path))


@pytest.mark.parametrize(("script", "data"), [(b"true\n", b"a\rb\r\n"), (b"\xef\xbb\xbftrue\r\n", b"a\rb\n")])
def test_line_ends_are_mended_only_where_the_build_script_needs_it(tmp_path, script, data):
    project = write(tmp_path / "p", {"recipe/meta.yaml": META, "recipe/build.sh": script, "recipe/x.sh": b"a\rb\r\n"})
    recipe = staged(project, tmp_path / "stage").recipe
    assert [(recipe / name).read_bytes() for name in ("build.sh", "x.sh")] == [b"true\n", data]


def test_a_file_that_cannot_be_watched_counts_as_read(tmp_path):
    write(tmp_path, {"a": "", "b": ""})
    with ReadWatch({name: tmp_path / name for name in ("a", "b", "missing")}) as reads:
        (tmp_path / "b").read_text()
        assert [reads.opened(), reads.opened()] == [{"b", "missing"}, {"missing"}]


def test_a_zip_source_keeps_its_modes_and_links(tmp_path):
    with zipfile.ZipFile(tmp_path / "source.zip", "w") as archive:
        for name, mode, content in (("top/tool", 0o100755, "#!"), ("top/alias", 0o120777, "tool")):
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, content)
    folder = as_folder(tmp_path / "source.zip")
    assert (os.access(folder / "tool", os.X_OK), os.readlink(folder / "alias")) == (True, "tool")
