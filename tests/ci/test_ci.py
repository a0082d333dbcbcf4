import json
import os
import shutil

import pytest
from building import FILES, VARIANTS, edit, report_of, tiny
from ci_support import HOSTILE, commands, package, report
from support import feedwright, write

from feedwright.building.delivery.secrets import hidden_texts, masked, refuse_leaks, secret_values
from feedwright.building.report import Job
from feedwright.ci.packages import audit_set
from feedwright.demo import write_demo
from feedwright.errors import BuildError
from feedwright.system.packages import members

PASSED = {
    "UPLOAD_TOKEN": "first-S3CR3T",
    "GH_PAT": "second-S3CR3T",
    "DATABASE": "redis://user:S3CR3T@localhost/0",
    "PASSWORD": "S3CR3T'S3CR3T",
    "SIGNING_KEY": "one-S3CR3T\ntwo-S3CR3T",
    "HARMLESS_NAME": "third-S3CR3T",
}
SECRETS = PASSED | {"NEVER_PASSED_TOKEN": "plain-S3CR3T"}
PRINTS = f"set -x\nenv\necho {' '.join(f'${{{name}}}' for name in PASSED)}\n"


def printing(root, script=FILES["recipe/build.sh"]):
    """The tiny project, whose script and tests print the secrets that the recipe passes to them."""
    project = tiny(root, {"recipe/build.sh": PRINTS + script})
    listed = "".join(f"    - {name}\n" for name in PASSED)
    edit(project / "recipe/meta.yaml", "  number: 0\n", f"  number: 0\n  script_env:\n{listed}")
    edit(project / "recipe/meta.yaml", "    - tiny | diff", "    - env\n    - tiny | diff")
    return project


def ci(project, *args, expect=0, **variables):
    return feedwright("-C", project, "ci", *args, expect=expect, env=os.environ | variables)


def contents(folder):
    """Of every file, and of every file in a package."""
    found = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return found | {f"{p.name}/{one.path}": one.read_whole() for p in folder.rglob("*.conda") for one in members(p)}


def assert_no_secret(project, done):
    found = contents(project.parent) | {"console": (done.stdout + done.stderr).encode()}
    assert [name for name, content in found.items() if b"S3CR3T" in content] == []
    assert b"UPLOAD_TOKEN=****" in next(text for name, text in found.items() if name.endswith("cpu.log"))


def steps(project):
    return {step["name"]: step["status"] for step in report_of(project)["steps"]}


def test_a_release_on_github_actions(tmp_path):
    project, summary = printing(tmp_path / "project"), tmp_path / "step-summary"
    write(
        project, {".ci_support/chosen_.yaml": VARIANTS, ".ci_support/other_.yaml": VARIANTS + "blas_impl:\n  - mkl\n"}
    )
    done = ci(project, "--json", CONFIG="chosen_", GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(summary), **SECRETS)
    found = json.loads(done.stdout)
    assert found == report_of(project)
    assert (found["status"], found["release"], len(found["jobs"])) == ("succeeded", True, 1)
    assert steps(project) == dict.fromkeys(["check", "build", "audit", "smoke"], "passed")
    assert "import tiny" in [check["name"] for check in found["smoke"]]
    assert commands(done.stderr)[:8] == ["group", "endgroup"] * 4
    assert "::warning title=unused-dependency::" in done.stderr
    assert "## feedwright: succeeded" in summary.read_text()
    assert "Smoke tests" in (project / "output/report.html").read_text()
    assert_no_secret(project, done)
    assert not [
        name for name, text in contents(project).items() if name.endswith("about.json") and b'"feedwright-' in text
    ]
    with pytest.raises(BuildError, match=r"holds the value of MY_TOKEN, in (bin|lib)/"):
        refuse_leaks(project / "output" / found["outputs"][0]["file"], {"MY_TOKEN": "__cxa_finalize"})


def test_a_failure_on_azure_shows_the_log_as_text(tmp_path):
    script = (
        f"cat <<EOF\na.c:1: error: $UPLOAD_TOKEN $GH_PAT\n::error::x\nEOF\necho '{HOSTILE}'\ngrep -q absent one.c\n"
    )
    project = printing(tmp_path / "project", script)
    done = ci(project, "linux-*", expect=7, CONFIG="overridden", TF_BUILD="True", **SECRETS)
    assert commands(done.stdout + done.stderr) == [*["group", "endgroup"] * 3, "task.logissue", "task.uploadsummary"]
    assert "task.complete" in done.stderr
    assert steps(project) == {"check": "passed", "build": "failed", "audit": "skipped", "smoke": "skipped"}
    assert "&lt;script&gt;alert" in (project / "output/report.html").read_text()
    assert "a.c:1: error: ****" in (project / "output/summary.md").read_text()
    assert_no_secret(project, done)


def test_stale_files_stop_it_and_replace_an_earlier_success(tmp_path):
    project = write_demo(tmp_path).root
    write(project, {"output/report.json": '{"status": "succeeded"}'})
    (project / "recipe/steps/link_core.sh").write_text("echo changed\n")
    before = contents(project / "recipe")
    assert "::error title=stale::not current: build.sh" in ci(project, expect=1, GITHUB_ACTIONS="true").stderr
    assert (report_of(project)["status"], steps(project)["check"]) == ("failed", "skipped")
    assert contents(project / "recipe") == before


def test_an_error_of_check_is_annotated_at_its_line_and_nothing_is_built(tmp_path):
    project = tiny(tmp_path, {"recipe/build.sh": "true\nif true; then\n"})
    done = ci(project, expect=1, GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(project))
    assert ",file=recipe/build.sh,line=2::" in done.stderr
    assert (steps(project)["check"], report_of(project)["jobs"]) == ("failed", [])


@pytest.mark.parametrize(("config", "said"), [("", "CONFIG is set, but empty"), ("a\n::warning::b", "no job matches")])
def test_a_bad_config_builds_nothing(tmp_path, config, said):
    done = ci(write_demo(tmp_path).root, expect=2, CONFIG=config, GITHUB_ACTIONS="true")
    assert said in done.stderr
    assert [name for name in commands(done.stderr) if "group" not in name] == ["error"]


def test_what_only_the_set_shows(tmp_path):
    made = [package(job="a"), package(job="b"), package("binding", "b", core_objects_recompiled=412)]
    found = audit_set(report([Job(id="a"), Job(id="b")], outputs=made), tmp_path)
    assert [(one.rule, one.subjects) for one in found] == [
        ("same-file-name", ("a", "b")),
        ("core-recompiled", ("binding-1.0-b_0.conda",)),
    ]


def test_what_counts_as_secret(tmp_path):
    plain = {
        "GIT_AUTHOR_NAME": "feedwright",
        "TOKENIZERS_PARALLELISM": "false",
        "KEY_FILE": str(tmp_path),
        "CI": "azure",
    }
    passed = PASSED | plain | {"X": "ghp_0123456789"}
    assert secret_values(passed).keys() & passed.keys() == {*PASSED, "X"} - {"HARMLESS_NAME"}
    assert (
        masked(f"azure false {tmp_path} 'S3CR3T'\\''", hidden_texts(passed)) == f"azure false {tmp_path} '******'\\''"
    )


@pytest.mark.slow
def test_a_narrowed_run_is_marked_and_changes_no_file(tmp_path):
    project, channel = tiny(tmp_path / "project"), tmp_path / "channel"
    before = contents(project)
    assert "not a release build" in ci(project, "--python", "3.12", "--output", channel).stderr
    assert contents(project) == before
    found = json.loads((channel / "report.json").read_text())
    assert (found["release"], found["narrowed"]) == (False, ["--python 3.12"])
    abouts = [text for name, text in contents(channel).items() if name.endswith("info/about.json")]
    assert [b"feedwright-draft" in text for text in abouts] == [True, True]
    assert all("do not publish" in (channel / name).read_text() for name in ("report.html", "summary.md"))

    shutil.copy(channel / found["outputs"][0]["file"], channel / "linux-64/libtiny-0.9-plain_0.conda")
    assert "error[draft-in-release]" in ci(project, "--output", channel, expect=1).stdout


@pytest.mark.slow
def test_a_package_that_cannot_be_imported_fails_the_run(tmp_path):
    project = tiny(tmp_path, {"source/tiny.py": "import six\n", "source/check.py": "import tiny\n"})
    assert "No module named 'six'" in ci(project, expect=7).stderr
    assert (report_of(project)["status"], steps(project)["build"], steps(project)["smoke"]) == (
        "failed",
        "passed",
        "failed",
    )


@pytest.mark.slow
def test_a_package_that_holds_a_secret_is_not_published(tmp_path):
    project = printing(tmp_path / "project", FILES["recipe/build.sh"] + 'echo "${GH_PAT}" > "${PREFIX}/settings"\n')
    done = ci(project, expect=7, **SECRETS)
    assert "holds the value of GH_PAT, in settings" in done.stderr
    assert_no_secret(project, done)


@pytest.mark.slow
def test_a_run_out_of_time_is_no_success_and_can_be_carried_on(tmp_path):
    project = tiny(tmp_path)
    done = ci(project, "--time-limit", "2s", expect=130, GITHUB_ACTIONS="true")
    assert "::error title=out of time::" in done.stderr
    assert "--checkpoint" in (project / "output/summary.md").read_text()
    assert (report_of(project)["status"], steps(project)["smoke"]) == ("out of time", "skipped")
    ci(project, "--checkpoint", project / "output/checkpoint.zip")
    assert report_of(project)["status"] == "succeeded"
