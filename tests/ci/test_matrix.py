import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from building import edit
from ruamel.yaml import YAML
from support import ROOT, feedwright, write

from feedwright.building.environments import lock_file
from feedwright.building.report import Pinned
from feedwright.ci.matrix import affected_jobs
from feedwright.demo import write_demo
from feedwright.errors import InputError
from feedwright.project import Project
from feedwright.system.git_and_patch import Git
from feedwright.system.machine import native_platform
from feedwright.system.tools import Tool

pytestmark = pytest.mark.skipif(native_platform() != "linux-64", reason="toytorch has two jobs on linux-64 only")
WORKFLOW = ROOT / "examples/workflows/feedwright.yml"
WORKFLOW_TOOLS = Tool("test-workflow", ("actionlint", "shellcheck", "jq"))
GENERIC, MKL = "linux-64-cpu-generic", "linux-64-cpu-mkl"


def commit(folder):
    git = Git(folder)
    git("init", "-q")
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "--author", "feedwright <feedwright@example.invalid>", "-m", "change")


@pytest.fixture
def project(tmp_path):
    folder = write_demo(tmp_path / "my feedstock").root
    commit(folder)
    return folder


def affected(folder, since="HEAD", **options):
    return [job.id for job in affected_jobs(Project.open(folder), since, **options)]


def test_only_jobs_that_differ_are_listed(project):
    (project / "README.md").write_text("words")
    assert affected(project) == []
    edit(project / "patches/0002-Keep-NaN-in-relu.patch", "\n+", "\n+ /* changed */ ")
    assert affected(project) == [GENERIC, MKL]
    assert affected(project, globs=["*mkl"]) == [MKL]


def test_a_changed_lock_affects_its_job(project):
    def write_lock(version):
        jobs = {
            id: lock_file.LockedJob({"k": [Pinned("z", v, "0", "a")]}, {}) for id, v in ((GENERIC, "1"), (MKL, version))
        }
        (project / lock_file.LOCK_NAME).write_bytes(lock_file.encode(lock_file.EnvironmentLock(jobs=jobs)))

    write_lock("1")
    commit(project)
    write_lock("2")
    assert affected(project) == [MKL]


def test_every_job_is_affected_by_the_repair_of_a_broken_recipe(project):
    model, events = project / "recipe/model.py", []
    good = model.read_text()
    model.write_text("not python (")
    commit(project)
    model.write_text(good)
    assert affected(project, report=events.append) == [GENERIC, MKL]
    assert "every job counts as changed" in events[-1].message


def test_a_source_outside_the_project_is_never_taken_as_unchanged(project):
    shutil.move(project / "source", project.parent)
    edit(project / "recipe/meta.yaml", "../source", "../../source")
    commit(project)
    assert affected(project) == [GENERIC, MKL]


@pytest.mark.parametrize("revision", ["HEAD^1", "--all", "", "0" * 40])
def test_an_unknown_revision_is_refused(project, revision):
    with pytest.raises(InputError, match="git finds no revision"):
        affected(project, revision)


def with_tools():
    folders = [WORKFLOW_TOOLS.ensure() / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    return os.environ | {"PATH": os.pathsep.join(map(str, folders))}


def test_actionlint_accepts_the_workflow(tmp_path):
    def lint(text):
        (tmp_path / "workflow.yml").write_text(text)
        return subprocess.run(
            ["actionlint", "workflow.yml"], cwd=tmp_path, env=with_tools(), capture_output=True, text=True
        )

    done = lint(WORKFLOW.read_text())
    assert (done.returncode, done.stdout) == (0, "")
    assert lint(WORKFLOW.read_text().replace("steps.list.", "steps.lost.")).returncode == 1


def test_the_workflows_own_step_gives_the_matrix_of_a_pull_request(project, tmp_path):
    script = YAML(typ="safe").load(WORKFLOW)["jobs"]["plan"]["steps"][-1]["run"]
    edit(project / "conda_build_config.yaml", "  - mkl  ", "# - mkl  ")
    commit(project)
    edit(project / "conda_build_config.yaml", "# - mkl  ", "  - mkl  ")
    commit(project)
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "pull_request", "GITHUB_OUTPUT": str(tmp_path / "out")}
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=project, env=with_tools() | variables, check=True)
    listed = f'[{{"id":"{MKL}","build_platform":"linux-64"}}]'
    assert (tmp_path / "out").read_text() == f"jobs={listed}\nrehearsed={listed}\n"
    assert json.loads(feedwright("-C", project, "list", "--json", "--changed-since", "HEAD").stdout) == []


def test_a_hand_edit_of_a_generated_file_affects_every_job(project):
    edit(project / "recipe/meta.yaml", "- ninja", "- make")
    assert affected(project) == [GENERIC, MKL]


def test_a_file_that_only_the_source_may_read_affects_every_job(project):
    (project / ".gitignore").write_text("*.bak\n")
    (project / "recipe/model.py.bak").touch()
    assert affected(project) == []
    for name in ("recipe/NOTES.md", "site.cfg"):
        (project / name).touch()
        assert affected(project) == [GENERIC, MKL]
        commit(project)


def test_a_module_or_hidden_file_that_a_models_step_uses_affects_every_job(project):
    with (project / "recipe/steps/install_core.sh").open("a") as step:
        step.write('python "${RECIPE_DIR}/tool.py" "${RECIPE_DIR}/.flags"\n')
    write(project / "recipe", {"tool.py": "import helper\n", "helper.py": "", ".flags": ""})
    feedwright("-C", project, "generate")
    for name in ("helper.py", ".flags"):
        commit(project)
        write(project / "recipe", {name: "# edited\n"})
        assert affected(project) == [GENERIC, MKL]
