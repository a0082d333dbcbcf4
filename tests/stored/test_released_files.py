"""Files that a release wrote, in a folder for each format version. Never edit them: every later release reads them."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
from support import feedwright, write

from feedwright.building.environments.lock_file import EnvironmentLock
from feedwright.building.report import Report
from feedwright.building.reuse.journal import Content
from feedwright.patches.worktree import State
from feedwright.project.generation_record import Lock
from feedwright.system import stored

HERE = Path(__file__).parent
KINDS = {
    "environments.lock": EnvironmentLock,
    "feedwright.lock": Lock,
    "journal.json": Content,
    "report.json": Report,
    "state.json": State,
}


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", KINDS)
def test_each_opens_whole(name):
    path = HERE / "1" / name
    assert holds(json.loads(stored.encode(stored.load(path, KINDS[name]))), json.loads(path.read_text()))


def test_a_report_agrees_with_the_lock_of_its_day():
    feedwright("compare", HERE / "1/report.json", HERE / "1/environments.lock", "--exit-code")


def test_a_checkpoint_gives_its_solves(tmp_path):
    meta = (
        "package:\n  name: slow\n  version: 1\nbuild:\n  script: sleep 600\n"
        "requirements:\n  host:\n    - zlib\nabout:\n  license_file: ../LICENSE\n"
    )
    project = write(tmp_path / "project", {"recipe/meta.yaml": meta, "LICENSE": ""})
    old, new = HERE / "1/checkpoint.zip", shutil.copy(HERE / "1/checkpoint.zip", tmp_path)
    feedwright("-C", project, "build", "--time-limit", "0.001s", "--checkpoint", new, expect=130)
    then, now = (json.loads(ZipFile(file).read("checkpoint.json"))["jobs"]["linux-64-cpu"] for file in (old, new))
    assert then["solves"] == now["solves"] != {}
    assert then["inputs"] != now["inputs"]
