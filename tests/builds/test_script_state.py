"""A real bash, with no build round it."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedwright.building.monitoring import script_state


def recorded(folder, script, passed=None):
    (folder / "script.sh").write_text(script)
    recorder = script_state.Recorder(folder, "build", passed or {})
    variables = {"PATH": os.environ["PATH"], **(passed or {}), **recorder.variables()}
    status = subprocess.run(["bash", "-e", "script.sh"], cwd=folder, env=variables, check=False).returncode
    recorder.ended(status, "title", [])
    return status, script_state.load(folder, "build")


@pytest.mark.parametrize(
    ("script", "status", "exported"),
    [
        ("export A=1; set -u; IFS=:; PATH=; exit 3", 3, "1"),
        ("export A=1; trap 'true' EXIT; false", 1, None),
        ("export A=1; exec false", 1, None),
        ("export A=1; kill -9 $$", -9, None),
        ("export A=1; mkdir gone; cd gone; rmdir ../gone; false", 1, "1"),
    ],
)
def test_however_a_script_fails_its_status_stays_and_its_place_is_known(tmp_path, script, status, exported):
    found, state = recorded(tmp_path, script)
    assert (found, state.folder, state.variables.get("A")) == (status, str(tmp_path), exported)
    assert state.is_activated == bool(exported)


def test_a_script_that_succeeds_sees_no_hook_and_leaves_nothing(tmp_path):
    assert recorded(tmp_path, '! bash -c false; test -z "${BASH_ENV-}"') == (0, None)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "script.sh"]


@settings(max_examples=20)
@given(st.sampled_from(["MY_TOKEN", "SEARCHED"]), st.text("ab $'\"\\\n=é", max_size=6))
def test_a_callers_value_is_not_stored_and_comes_back_whole(tmp_path_factory, name, odd):
    folder, value = tmp_path_factory.mktemp("job"), f"hunter2{odd}hunter3"
    _, state = recorded(folder, f'export COPY="<${name}>" SEARCHED="mine:${{SEARCHED-}}"; false', {name: value})
    assert not any(b"hunter" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(name, value)
        variables, missing = state.with_callers_values()
    assert (variables["COPY"], missing) == (f"<{value}>", [])
    assert variables[name] == (f"mine:{value}" if name == "SEARCHED" else value)
