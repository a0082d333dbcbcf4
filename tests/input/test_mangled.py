"""However a user's file is mangled, each verb works or refuses it. No other exception gets out."""

import shutil
from contextlib import suppress

import pytest
from handwritten.feedstock import feedstock
from hypothesis import given, settings
from hypothesis import strategies as st
from project.test_handwritten_v1 import RECIPE, VARIANTS
from support import write

import feedwright
from feedwright.building.plan import plan
from feedwright.comparison.explain import explain
from feedwright.demo import write_demo
from feedwright.generation import generate
from feedwright.patches.listing import describe
from feedwright.patches.recipe import Listed

PIECES = [
    *"\0\r\t\n\ufeff\u00e9\u2028\"'#:-[]{}(),*&!|>%$\\=?@`. 0",
    *("{{", "}}", "{%", "%}", "${{", "  # [", "  # [not]", "\n---\n", "\n  - ", ": ", "null", "[]", "{}", "3.10", "-1"),
]
NUMBER = st.integers(0, 2**16)
CHANGES = st.lists(
    st.tuples(
        st.sampled_from(["insert", "cut", "drop", "move", "value", "end"]), NUMBER, NUMBER, st.sampled_from(PIECES)
    ),
    min_size=1,
    max_size=3,
)
SHARE = settings().max_examples


def mangled(text, changes):
    for kind, first, second, piece in changes:
        lines = text.split("\n")
        at, row = first * 7919 % (len(text) + 1), first * 7919 % len(lines)
        if kind == "drop":
            del lines[row]
        elif kind == "move":
            lines.insert(second % len(lines), lines[row])
        elif kind == "value":
            lines[row] = f"{lines[row].rpartition(' ')[0]} {piece}"
        text = {
            "insert": text[:at] + piece + text[at:],
            "cut": text[:at] + text[at + second % 12 :],
            "end": text[:at],
        }.get(kind, "\n".join(lines))
    return text


def every_verb(folder):
    """Returns the findings of `check`, or None if it refused."""
    verbs = [
        lambda project: plan(project, feedwright.BuildOptions()).order(),
        lambda project: [explain(project, job.id, "*") for job in project.jobs()[:1]],
        lambda project: describe(Listed.read(project)),
        lambda project: feedwright.diff(folder, str(folder)),
        lambda project: generate(project, discard_edits=True) if project.model_file else feedwright.adopt(project),
    ]
    found = None
    with suppress(feedwright.FeedwrightError):
        found = feedwright.check(feedwright.Project.open(folder))
    for verb in verbs:
        with suppress(feedwright.FeedwrightError):
            verb(feedwright.Project.open(folder))
    return found


def try_mangled(original, name, changes):
    folder = original.with_name("mangled")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(original, folder, ignore=shutil.ignore_patterns("source", "__pycache__"))
    (folder / "source").symlink_to(original / "source")
    write(folder, {name: mangled((original / name).read_text(), changes)})
    for finding in every_verb(folder) or ():
        assert finding.message
        assert finding.severity in ("error", "warning")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = write_demo(tmp_path_factory.mktemp("model") / "original").root
    return write(
        folder,
        {"conda-forge.yml": "build_platform:\n  osx_64: osx_arm64\nconda_build:\n  zstd_compression_level: 16\n"},
    )


@pytest.fixture(scope="module")
def hand_written(tmp_path_factory):
    return feedstock(tmp_path_factory.mktemp("v0") / "original")


@pytest.fixture(scope="module")
def v1(tmp_path_factory):
    files = {"recipe/recipe.yaml": RECIPE, "recipe/variants.yaml": VARIANTS, "source/x": ""}
    return write(tmp_path_factory.mktemp("v1") / "original", files)


MODEL_FILES = [
    *(f"recipe/{name}" for name in ("model.py", "meta.yaml", "feedwright.lock", "steps/link_core.sh")),
    *("conda_build_config.yaml", "conda-forge.yml", "patches/0002-Keep-NaN-in-relu.patch"),
]


@given(st.sampled_from(MODEL_FILES), CHANGES)
def test_a_model(model, name, changes):
    try_mangled(model, name, changes)


@settings(max_examples=SHARE // 8)
@given(
    st.sampled_from(["recipe/meta.yaml", "recipe/build.sh", "recipe/bld.bat", ".ci_support/win_64_cpu.yaml"]), CHANGES
)
def test_a_hand_written_feedstock(hand_written, name, changes):
    try_mangled(hand_written, name, changes)


@settings(max_examples=SHARE // 2)
@given(st.sampled_from(["recipe/recipe.yaml", "recipe/variants.yaml"]), CHANGES)
def test_a_hand_written_recipe_yaml(v1, name, changes):
    try_mangled(v1, name, changes)
