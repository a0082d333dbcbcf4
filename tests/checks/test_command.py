"""The verb, accepting findings, and what happens without a network."""

import json
import os
import re

import pytest
from checks.check_support import checked, small_model, summary
from support import ROOT, feedwright, write

from feedwright.profiles.pytorch import cuda as pytorch_cuda
from feedwright.profiles.pytorch import environment as pytorch_environment

DEAD = 'when(linux & osx, "a")'
BAD_STEP = {"recipe/steps/s.sh": "ls\n--all\n", "recipe/steps/s.bat": ""}


def test_json_and_exit_statuses(tmp_path):
    feedwright("-C", small_model(tmp_path), "generate")
    assert feedwright("-C", tmp_path, "check").stdout == ""
    feedwright("-C", tmp_path, "check", "osx-*", expect=2)
    small_model(tmp_path, f"host={DEAD}")
    feedwright("-C", tmp_path, "generate")
    report = json.loads(feedwright("-C", tmp_path, "check", "--json", expect=1).stdout)
    assert [(one["rule"], one["place"][1]) for one in report["findings"]] == [("dead-condition", 4)]
    small_model(tmp_path, "host=when(linux and osx)")
    report = json.loads(feedwright("-C", tmp_path, "check", "--json", expect=2).stdout)
    assert [(one["rule"], one["place"][1]) for one in report["findings"]] == [("recipe-invalid", 4)]


def test_warnings_fail_only_when_strict(tmp_path):
    small_model(tmp_path, 'steps=Step("s")', files=BAD_STEP)
    feedwright("-C", tmp_path, "generate")
    assert "SC2215" in feedwright("-C", tmp_path, "check").stdout
    feedwright("-C", tmp_path, "check", "--strict", expect=1)


@pytest.mark.parametrize(
    ("before", "left"),
    [
        (f"# feedwright: accept dead-condition: kept for later\n# more\nx = {DEAD}", []),
        (f"x = {DEAD}  # feedwright: accept dead-condition: kept for later", []),
        (f"# feedwright: accept dead-condition everywhere: kept\ny = 1\nx = {DEAD}", []),
        (f"# feedwright: accept dead-condition: kept\ny = 1\nx = {DEAD}", ["dead-condition", "accept-unused"]),
        (f"x = {DEAD}  # feedwright: accept env-late: kept", ["dead-condition", "accept-unused"]),
        (f"x = {DEAD}  # feedwright: accept dead-condition", ["accept-invalid", "dead-condition"]),
        ("x = []  # feedwright: accept unsolvable: not in this mirror", []),
    ],
)
def test_accepting(before, left, tmp_path):
    assert [one.rule for one in checked(small_model(tmp_path, "host=x", before))] == left


def test_an_accept_for_some_jobs_leaves_the_others(tmp_path):
    small_model(tmp_path, 'steps=Step("gone")', "# feedwright: accept file-missing everywhere in win-*: soon")
    assert [one.subjects for one in checked(tmp_path)] == [("linux-64-cpu",)]
    assert [one.rule for one in checked(tmp_path, "linux-*")] == ["file-missing"]


def test_files_as_editors_save_them(tmp_path):
    plain = small_model(tmp_path / "a", f'host={DEAD}, steps=Step("s")', files=BAD_STEP)
    saved = {p.relative_to(plain): "\ufeff" + p.read_text().replace("\n", "\r\n") for p in plain.rglob("*.*")}
    assert summary(checked(write(tmp_path / "dé jà", saved | {"LICENSE": "terms"}))) == summary(checked(plain)) != []


def test_without_shellcheck_there_is_one_warning(tmp_path):
    folder = small_model(tmp_path / "project", 'steps=Step("s")', files={**BAD_STEP, "recipe/steps/t.sh": "true\n"})
    feedwright("-C", folder, "generate")
    write(tmp_path, {".condarc": f"channel_alias: {(tmp_path / 'no-mirror').as_uri()}\n"})
    kept = {name: value for name, value in os.environ.items() if not re.match("CONDA|MAMBA|RATTLER", name)}
    places = {"FEEDWRIGHT_CACHE_DIR": tmp_path / "cache", "HOME": tmp_path, "CONDARC": tmp_path / ".condarc"}
    done = feedwright("-C", folder, "check", "--json", env=kept | {name: str(one) for name, one in places.items()})
    (finding,) = json.loads(done.stdout)["findings"]
    assert "ShellCheck did not run" in finding["message"]


def test_a_variable_that_shadows_a_key(tmp_path, monkeypatch):
    small_model(tmp_path, 'host=when(key("flavour").is_("a"), "x")', variants="flavour:\n  - a\n")
    feedwright("-C", tmp_path, "generate")
    monkeypatch.setenv("flavour", "b")
    assert [one.rule for one in checked(tmp_path)] == ["selector-shadowed"]


def test_the_manual_lists_every_rule():
    source = "".join(path.read_text() for path in (ROOT / "src/feedwright/checks").glob("*.py"))
    source += (ROOT / "src/feedwright/patches/listing.py").read_text()
    rules = set(re.findall(r'(?:_rule\(|Finding\(\s*|UNREADABLE = )"([\w-]+)"', source))
    rules |= {*pytorch_cuda.RULES, *pytorch_environment.RULES}
    assert rules == set(re.findall(r"^\| `([\w-]+)` \|", (ROOT / "docs/check.md").read_text(), re.MULTILINE))
