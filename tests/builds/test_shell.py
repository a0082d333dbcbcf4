import os
import pty
import shlex
import subprocess
import sys

import pytest
from building import edit
from plain_recipes import FORMATS, plain, ran
from support import feedwright, write

from feedwright.system.cache import job_dir

each_format = pytest.mark.parametrize("format", FORMATS)
JOB = "linux-64-cpu"
SECRET = "s3cr3t-0f-the-builder"
FAILING = """\
set -x
export OWN="made by the script" HEADER="Bearer $UPLOAD_TOKEN"
export REVERSED_TOKEN="$(echo "$UPLOAD_TOKEN" | tr a-z n-za-m)"
mkdir half && cd half && touch done
false
"""


def inside(project, script, *options, **more):
    return feedwright("-C", project, "shell", JOB, *options, "--", "bash", "-c", script, **more)


def printed_command(stderr):
    return shlex.split(stderr.partition("to look around there: feedwright ")[2].splitlines()[0])


@each_format
def test_a_failure_leads_to_its_work_tree_and_keeps_no_secret(tmp_path, format):
    project, with_secret = plain(tmp_path / "a b", format, "[UPLOAD_TOKEN]"), os.environ | {"UPLOAD_TOKEN": SECRET}
    (project / "recipe/install.sh").write_text(FAILING)
    said = feedwright("-C", project, "build", "--package", "base", env=with_secret, expect=7).stderr
    assert printed_command(said) == ["-C", str(project), "shell", JOB]
    files = (path for path in job_dir(f"{project} {JOB}").rglob("*") if path.is_file())
    assert [path for path in files if any(s in path.read_bytes() for s in (SECRET.encode(), b"f3pe3g-0s"))] == []

    script = 'ls; echo "$OWN|$HEADER|$FLAVOUR"; ls "$SRC_DIR/data.txt" "$PREFIX/share/zoneinfo/UTC" >&2'
    assert inside(project, script, env=with_secret).stdout == f"done\nmade by the script|Bearer {SECRET}|sweet\n"
    without = inside(project, 'echo "${HEADER-unset}"; exit 9', expect=9)
    assert (without.stdout, "UPLOAD_TOKEN" in without.stderr) == ("unset\n", True)

    terminal, other_end = pty.openpty()
    command = [sys.executable, "-m", "feedwright", *printed_command(said)]
    with subprocess.Popen(command, stdin=other_end, stdout=subprocess.PIPE, stderr=other_end) as interactive:
        os.write(terminal, b'echo "$PS1$OWN"; exit\n')
        assert interactive.communicate(timeout=120)[0].decode() == rf"({JOB}) \W \$ made by the script" + "\n"


@each_format
@pytest.mark.slow
def test_a_job_that_has_not_failed_is_prepared_and_a_failed_test_is_entered(tmp_path, format):
    project = plain(tmp_path, format)
    before = inside(project, 'cat data.txt; echo "$PKG_NAME $FLAVOUR"; test -d "$CONDA_PREFIX"', "--package", "base")
    assert (before.stdout, ran(project)) == ("apples\nbase sweet\n", [])
    assert "build it first" in inside(project, "true", "--test", expect=2).stderr

    edit(project / "recipe/check.sh", "grep -q apples", "touch left; grep -q pears")
    feedwright("-C", project, "build", "--package", "base", "--no-test")
    assert inside(project, "cat $PREFIX/share/base; test ! -e left", "--test", "--package", "base").stdout == "sweet\n"
    assert ran(project) == ["build base"]

    said = feedwright("-C", project, "build", "--package", "base", expect=7).stderr
    assert (printed_command(said)[-1], ran(project)) == ("--test", ["test base"])
    assert inside(project, "cat $CONDA_PREFIX/share/base; ls left", "--test").stdout == "sweet\nleft\n"


@each_format
@pytest.mark.slow
def test_a_prepared_shell_has_the_variables_that_the_script_would_start_with(tmp_path, format):
    project = plain(tmp_path, format)
    name, script = ("meta.yaml", "") if format == "v0" else ("recipe.yaml", "build:\n  script: install.sh\n")
    recipe = (
        "package:\n  name: a\n  version: '1'\nrequirements:\n  build:\n    - gcc_linux-64 14.*\n  host:\n    - zlib\n"
    )
    write(project / "recipe", {name: recipe + script, "install.sh": "false\n", "build.sh": "false\n"})

    def variables():
        found = dict(one.split("=", 1) for one in inside(project, "env -0").stdout.split("\0") if one)
        return {name: value for name, value in found.items() if name != "SOURCE_DATE_EPOCH"}

    prepared = variables()
    feedwright("-C", project, "build", expect=7)
    assert prepared == variables()
    assert f"-isystem {prepared['PREFIX']}/include" in prepared["CFLAGS"]


@pytest.mark.slow
def test_of_pythons_side_by_side_the_one_that_failed_is_entered(tmp_path):
    files = {
        "recipe/meta.yaml": "package:\n  name: a\n  version: '1'\nrequirements:\n  host:\n    - python\n"
        "  run:\n    - python\n",
        "recipe/build.sh": 'export MINE="$PY_VER"\ntouch "of-$PY_VER"\ntest "$PY_VER" != 3.13\n',
        ".ci_support/linux_64_.yaml": "target_platform:\n- linux-64\npython:\n- '3.12'\n- '3.13'\n",
    }
    feedwright("-C", write(tmp_path, files), "build", env=os.environ | {"CPU_COUNT": "2"}, expect=7)
    script = 'echo "$MINE" of-*; python -c "import sys; print(sys.version_info.minor)"'
    assert inside(tmp_path, script).stdout == "3.13 of-3.13\n13\n"
