import json
from urllib.parse import unquote

import click
import pytest
from ci_support import commands
from hypothesis import example, given
from hypothesis import strategies as st

from feedwright.cli import output
from feedwright.cli.providers import Azure, GitHub
from feedwright.errors import Place
from feedwright.events import Event

PIECES = [
    "::",
    ":",
    "#",
    "##",
    "[",
    "]",
    "vso",
    "error",
    "##[error]",
    "::error::",
    " ",
    "\n",
    "\r",
    "\u200b",
    "%0A",
    "\x1b",
    "[0m",
    "\x1b[0m",
    ";",
    ",",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
each_provider = pytest.mark.parametrize("provider", [GitHub(), Azure()], ids=["github", "azure"])


@each_provider
@given(TEXTS)
@example("\x1b[0m::error::x #\x1b\x1b[0m[0m#[error]")
@example("ok\r \u200b::add-mask::x ###[error]y ##vso[task.complete]")
def test_no_text_starts_a_command(provider, text):
    assert not commands(click.unstyle(provider.defused(text)))  # as click.echo does for a pipe
    defused = provider.defused_json(json.dumps([text]))
    assert not commands(defused)
    assert json.loads(defused) == [text]


@each_provider
@given(TEXTS, TEXTS)
def test_an_annotation_is_one_command(provider, title, message):
    [line] = provider.annotation("error", f"t{title}", message, None)
    assert commands(line) in (["error"], ["task.logissue"])
    assert not commands(click.unstyle(line)[1:].replace("::", ""))


@each_provider
def test_ordinary_text_is_left_alone(provider):
    text = "a.cpp:3: error: std::vector\n## title\n  conda-forge::zlib  # [linux]"
    assert provider.defused(text) == text


def test_annotations_name_files_of_the_repository_only(tmp_path, monkeypatch):
    for name in ("GITHUB_WORKSPACE", "BUILD_SOURCESDIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path))
    place, message = Place(str(tmp_path / "a,b;c/meta.yaml"), 7), "100%0A\nsure"
    [line] = GitHub().annotation("warning", "rule", message, place)
    assert line.startswith("::warning title=rule,file=a%2Cb;c/meta.yaml,line=7::")
    assert unquote(line.split("::")[2]) == message
    assert Azure().annotation("warning", "rule", message, place) == [
        "##vso[task.logissue type=warning;code=rule;sourcepath=a,b%3Bc/meta.yaml;linenumber=7;]100%AZP250A%0Asure"
    ]
    assert GitHub().annotation("error", "rule", "m", Place("lib/in-a-package.so")) == ["::error title=rule::m"]


def test_a_long_compile_shows_its_count_now_and_then(capsys, monkeypatch):
    with output.progress() as report:
        for done in (1, 2, 3):
            monkeypatch.setattr(output, "_HEARTBEAT_SECONDS", 0 if done == 3 else 60)
            report(Event("progress", "compiling", "job", done, 9))
    assert capsys.readouterr().err == "job: compiling\njob: compiling (3/9)\n"
