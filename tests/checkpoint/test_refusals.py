import shutil
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from building import edit, report_of, tiny
from hypothesis import given
from hypothesis import strategies as st
from machines import own_cache, resealed
from support import feedwright

from feedwright.building import run
from feedwright.building.options import BuildOptions, parse_duration
from feedwright.building.reuse import keys
from feedwright.errors import InputError
from feedwright.project import Project

ENTRY = "objects/a/b/" + "c" * 38


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A run whose time was up at once, and its checkpoint with one entry for the compiler cache put in."""
    home = tmp_path_factory.mktemp("stopped")
    project, file = tiny(home / "project"), home / "not there yet/état.zip"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDWRIGHT_CACHE_DIR", own_cache(home / "cache")["FEEDWRIGHT_CACHE_DIR"])
        done = feedwright("-C", project, "build", "--time-limit", "0.001s", "--checkpoint", file, expect=130)
        file = resealed(file, home / "whole.zip", {ENTRY: b"an object"})
        yield SimpleNamespace(project=project, said=done.stderr, file=file, entry=home / "cache" / ENTRY)


def refusal(stopped, file, project=None):
    with pytest.raises(InputError) as raised:
        run.build(Project.open(project or stopped.project), BuildOptions(checkpoint=file))
    assert raised.value.place.file == str(file)
    assert not stopped.entry.exists()
    return str(raised.value)


def test_the_first_run_of_a_chain_needs_no_file(stopped):
    assert "starts from the beginning" in stopped.said
    assert "add --checkpoint" in stopped.said
    assert report_of(stopped.project)["status"] == "out of time"


def test_a_run_that_would_write_none_must_find_one(stopped, tmp_path):
    done = feedwright("-C", stopped.project, "build", "--checkpoint", tmp_path / "typo.zip", expect=2)
    assert "typo.zip: no such checkpoint" in done.stderr


def test_what_was_restored_goes_into_the_next_checkpoint_and_other_objects_do_not(stopped, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", own_cache(tmp_path / "cache")["FEEDWRIGHT_CACHE_DIR"])
    (other := tmp_path / "cache" / ENTRY.replace("a/b", "d/e")).parent.mkdir(parents=True)
    other.write_bytes(b"of another build")
    file = shutil.copy(stopped.file, tmp_path / "next.zip")
    run.build(Project.open(stopped.project), BuildOptions(checkpoint=file, time_limit=0))
    assert other.exists()
    with ZipFile(file) as archive:
        assert archive.namelist() == [ENTRY, "checkpoint.json"]


def test_another_release_takes_its_objects(stopped, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", own_cache(tmp_path / "cache")["FEEDWRIGHT_CACHE_DIR"])
    monkeypatch.setattr(keys, "version", lambda _: "99.0")
    file = shutil.copy(stopped.file, tmp_path / "earlier.zip")
    run.build(Project.open(stopped.project), BuildOptions(checkpoint=file, time_limit=0))
    assert (tmp_path / "cache" / ENTRY).read_bytes() == b"an object"


@given(st.data())
def test_any_damage_is_refused(stopped, data):
    content = stopped.file.read_bytes()
    at = data.draw(st.integers(0, len(content) - 1))
    damaged = data.draw(st.sampled_from([content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]]))
    (file := stopped.file.with_name("damaged.zip")).write_bytes(damaged)
    assert "is damaged" in refusal(stopped, file)


def test_each_changed_input_is_named(stopped, tmp_path):
    project = shutil.copytree(stopped.project, tmp_path / "project")
    edit(project / "source/one.c", "return 1", "return 11")
    edit(project / "recipe/build.sh", "-GNinja", "-GNinja -DX=1")
    assert "linux-64-cpu: changed since then: recipe build.sh, source\n" in refusal(stopped, stopped.file, project)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version":1', b'"format_version":2', "has format 2, and this release reads 1"),
        (b'"platform":"linux-64"', b'"platform":"osx-arm64"', "it was made on osx-arm64"),
        (b'"linux-64-cpu"', b'"linux-64-mkl"', "linux-64-mkl: this run does not build that job"),
        (b'"solves"', b'"other"', "is damaged"),
    ],
)
def test_a_checkpoint_of_something_else_is_refused(stopped, tmp_path, old, new, message):
    with ZipFile(stopped.file) as archive:
        manifest = archive.read("checkpoint.json").replace(old, new)
    assert message in refusal(stopped, resealed(stopped.file, tmp_path / "other.zip", {"checkpoint.json": manifest}))


def test_other_engines_cannot_carry_on(stopped):
    with pytest.raises(InputError, match="boa cannot carry on"):
        run.build(Project.open(stopped.project), BuildOptions(engine="boa", time_limit=60))


@pytest.mark.parametrize(
    ("text", "seconds"), [("5h30m", 19800), ("90m", 5400), ("45s", 45), ("5.5h", 19800), (" 1H 5min 2s", 3902)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "330", "0s", "-5m", "5h30", "30m5h", "soon", "infs"])
def test_what_is_no_duration(text):
    with pytest.raises(InputError, match="5h30m"):
        parse_duration(text)


def test_a_checkpoint_inside_the_source_is_no_change_of_it(tmp_path):
    file = tiny(tmp_path) / "source/state/build.zip"
    for _ in range(2):
        done = feedwright("-C", tmp_path, "build", "--time-limit", "0.001s", "--checkpoint", file, expect=130)
    assert "carrying on" in done.stderr
