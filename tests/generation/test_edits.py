import io
import os
import re
import shutil
from pathlib import Path

import pytest
from handwritten.feedstock import ARM, CUDA, edit, feedstock, line_of
from ruamel.yaml import YAML
from support import feedwright, write

from feedwright.errors import EditsError
from feedwright.generation import generate
from feedwright.generation.fingerprints import fingerprint
from feedwright.project import Project


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = feedstock(tmp_path_factory.mktemp("generated"))
    shutil.copytree(Path(__file__).parents[1] / "stored/1/recipe", root / "recipe", dirs_exist_ok=True)
    generate(Project.open(root), discard_edits=True)
    return root


@pytest.fixture
def recipe(template, tmp_path):
    return shutil.copytree(template, tmp_path / "project") / "recipe"


def regenerate(recipe, **options):
    return generate(Project.open(recipe), **options)


def as_a_bot(meta):
    """What a round trip through ruamel.yaml and the bots' own edits do: spacing, folding, and the owned facts."""
    text = re.sub(r" +# \[", "  # [", meta.read_text()).replace("\n\n", "\n")
    text = text.replace("summary: A sample", "summary: A\n    sample").replace('"1.2.0"', '"1.3.0"')
    text = text.replace("{% set build = 3 %}", "{% set build = 0 %}").replace("0123456789abcdef" * 4, "f" * 64)
    meta.write_bytes(text.replace("    - example", "    - another\n    - example").replace("\n", "\r\n").encode())


def test_a_bots_edit_is_absorbed_also_when_the_model_has_changed(recipe):
    as_a_bot(recipe / "meta.yaml")
    assert not regenerate(recipe, check=True).changed
    edit(recipe / "model.py", '"ninja"', '"ninja", "make"')
    regenerate(recipe)
    text = (recipe / "meta.yaml").read_text()
    for kept in ('{% set version = "1.3.0" %}', "{% set build = 0 %}", "f" * 64, "- another", "- make"):
        assert kept in text


def test_a_hand_edit_is_shown_with_its_jobs_and_nothing_is_written(recipe):
    edit(recipe / "meta.yaml", "nccl <2.29", "nccl <2.30")
    before = {path: path.read_bytes() for path in recipe.iterdir() if path.is_file()}
    said = feedwright("-C", recipe, "generate", expect=4).stderr
    assert f"meta.yaml:{line_of(recipe / 'meta.yaml', 'nccl')}: + " in said
    assert f"it affects {CUDA}, {ARM}\n" in said
    assert "nccl <2.29 -> <2.30" in said
    assert {path: path.read_bytes() for path in before} == before
    regenerate(recipe, discard_edits=True)
    assert "nccl <2.29" in (recipe / "meta.yaml").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("meta.yaml", "{% set build = 3 %}", "{% set build = 3 %}\n{% set build = 4 %}  # [win]"),
        ("meta.yaml", "    - example", "    - example  # on leave"),
        ("meta.yaml", "\n  run_exports:", "\nrun_exports:"),
        ("build.sh", "rm -f pyproject.toml", "rm -f pyproject.toml  # why"),
    ],
)
def test_edits_that_look_like_a_bots_are_not(recipe, file, old, new):
    edit(recipe / file, old, new)
    with pytest.raises(EditsError):
        regenerate(recipe)


def test_an_edit_is_accepted_once_the_model_says_it_in_its_own_way(recipe):
    edit(recipe / "meta.yaml", "    - python 3.12", "    - libuv  # [not win]\n    - python 3.12")
    model = (recipe / "model.py").read_text()
    (recipe / "model.py").write_text(model.replace('"python 3.12"', '"python 3.12", when(unix, "libuv")'))
    regenerate(recipe)
    assert re.search(r"libuv +# \[unix\]", (recipe / "meta.yaml").read_text())


def test_a_round_trip_through_ruamel_yaml_is_no_edit():
    ours = 'about:\n  description: "First:\\x0a  - ' + "some  words " * 60 + '\\x0a"\n'
    yaml, theirs = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 320
    yaml.dump(yaml.load(ours), theirs)
    assert theirs.getvalue().count("\n") > 2
    assert fingerprint("meta.yaml", theirs.getvalue()) == fingerprint("meta.yaml", ours)
    assert fingerprint("meta.yaml", ours.replace("  ", " ")) != fingerprint("meta.yaml", ours)


def test_a_script_that_bash_cannot_read_is_written_again(recipe):
    script = recipe / "build.sh"
    clean = script.read_bytes()
    script.write_bytes(clean.replace(b"\n", b"\r\n"))
    assert regenerate(recipe, check=True).changed == regenerate(recipe).changed == ("build.sh",)
    assert script.read_bytes() == clean


def test_a_complete_folder_is_a_project_with_current_files(recipe, tmp_path):
    write(recipe, {"steps/fix.cmake": "", "tool.sh": "", "__pycache__/model.pyc": "", ".hidden": ""})
    (recipe / "tool.sh").chmod(0o755)
    out = recipe / "exported"
    regenerate(recipe, out=out)
    assert not regenerate(recipe, out=out).changed
    assert {"model.py", "steps/fix.cmake", "patches/0001-probe.patch"} <= set(regenerate(recipe, out=out).files)
    assert not {"exported", "__pycache__", ".hidden"} & {path.name for path in out.iterdir()}
    assert os.access(out / "tool.sh", os.X_OK)
    assert not regenerate(out, check=True).changed


def test_a_complete_folder_loses_its_old_files_and_keeps_its_edits(recipe, tmp_path):
    out = regenerate(recipe, out=tmp_path / "out").folder
    (recipe / "README.md").unlink()
    assert regenerate(recipe, out=out).changed == ("README.md",)
    assert not (out / "README.md").exists()
    edit(out / "meta.yaml", '"1.2.0"', '"1.3.0"')
    with pytest.raises(EditsError):
        regenerate(recipe, out=out)
    regenerate(recipe, out=out, format="v1", discard_edits=True)
    assert Project.open(out).format == "v1"
