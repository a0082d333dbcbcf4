"""`generate --absorb`, for a model that was adopted and for one that was written."""

import json
import shutil

import pytest
from checks.check_support import copy_model, small_model
from handwritten.feedstock import META, edit, feedstock
from hypothesis import given, settings
from hypothesis import strategies as st
from support import feedwright, write

from feedwright import Project, absorb, adopt, generate
from feedwright.absorbing.into_document import absorb_into_document
from feedwright.documents.model_code import model_code
from feedwright.documents.reading import read_document
from feedwright.documents.wording import meaning
from feedwright.errors import EditsError
from feedwright.project.documented import model_meaning
from feedwright.project.model_file import run_model

SHARED = "".join(f"    - {name}\n" for name in ("a", "b  # [linux]", "c  # [linux]", "d", "e"))
TWO_LISTS = f"requirements:\n  host:\n{SHARED}outputs:\n  - name: one\n    requirements:\n      host:\n" + "".join(
    f"    {line}\n" for line in SHARED.splitlines()
)
V1 = """\
package:
  name: one
requirements:
  host:
    - a
    - if: linux
      then:
        - b
    - if: win
      then: c
"""


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def changes(diff):
    return [line[0] + line[1:].strip() for line in diff.splitlines() if line[0] in "+-" and line[:2] != line[0] * 2]


def absorbed(folder, code, text, file="meta.yaml"):
    """The model's new text, after checking that it says what the file does."""
    model = write(folder, {"model.py": code}) / "model.py"
    new = absorb_into_document(model, read_document(text, file))[0].decode()
    assert model_meaning(run_model(model, new.lstrip("\ufeff"))["recipe"]) == meaning(text, file)
    return new


def code_of(text, file="meta.yaml"):
    return model_code(read_document(text, file))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root = feedstock(tmp_path_factory.mktemp("adopted"))
    adopt(Project.open(root), handover=False)
    generate(Project.open(root))
    return root


@pytest.fixture
def recipe(template, tmp_path):
    return shutil.copytree(template, tmp_path / "project") / "recipe"


def test_a_requirement_a_pin_a_skip_and_a_patch_change_only_their_lines(recipe):
    meta = recipe / "meta.yaml"
    edit(meta, "nccl <2.29", "nccl <2.30")
    edit(meta, "        - zlib\n", "        - zlib\n        # for the reader\n        - zstd   # [unix]\n")
    edit(meta, "  run_exports:", "  skip: true  # [win]\n  run_exports:")
    edit(meta, "0002-paths.patch\n", "0002-paths.patch\n    - patches/0003-new.patch  # [aarch64]\n")
    edit(meta, "        - pytest", '        {% set skips = skips ~ " or test_new" %}  # [osx]\n        - pytest')
    edit(meta, '"1.2.0"', '"1.3.0"')
    edited = write(recipe, {"patches/0003-new.patch": ""}).joinpath("meta.yaml").read_bytes()
    assert "--absorb" in feedwright("-C", recipe, "generate", expect=4).stderr
    said = json.loads(feedwright("-C", recipe, "generate", "--absorb", "--json").stdout)
    assert sorted(changes(said["diff"])) == [
        '+Comment("for the reader"),',
        '+when(aarch64, "patches/0003-new.patch"),',
        '+when(linux, "nccl <2.30"),',
        """+when(osx, Let("skips", jinja('skips ~ " or test_new"'))),""",
        '+when(unix, "zstd"),',
        '+when(win, Field("skip", True)),',
        '-when(linux, "nccl <2.29"),',
    ]
    assert (len(said["jobs"]), meta.read_bytes()) == (3, edited)
    assert not generate(Project.open(recipe), check=True).changed
    assert absorb(Project.open(recipe)).diff == ""


@pytest.mark.parametrize("fault", ["both changed", "does not render"])
def test_what_cannot_be_proved_changes_nothing(recipe, fault):
    if fault == "both changed":
        edit(recipe / "model.py", '"ninja"', '"make"')
    edit(recipe / "meta.yaml", "- zlib", "- zlib <2" if fault == "both changed" else "- {{ 1 / 0 }}")
    before = contents(recipe)
    said = feedwright("-C", recipe, "generate", "--absorb", expect=4 if fault == "both changed" else 2).stderr
    assert ("both this file and the model" if fault == "both changed" else "meta.yaml") in said
    assert contents(recipe) == before


def test_a_shared_list_stays_shared_unless_one_of_its_users_is_edited_alone(tmp_path):
    code = code_of(TWO_LISTS)
    assert absorbed(tmp_path, code, TWO_LISTS.replace("- d", "- d >1")) == code.replace('"d"', '"d >1"')
    alone = absorbed(tmp_path, code, TWO_LISTS.replace("- d", "- d >1", 1))
    assert (alone.count('"d"'), alone.count('"d >1"')) == (1, 1)
    at_its_end = absorbed(tmp_path, code, TWO_LISTS + "        - f\n")
    assert (at_its_end.count('"d"'), at_its_end.count("\n")) == (1, code.count("\n") + 1)
    assert "shared_host" not in absorbed(tmp_path, code, "package:\n  name: z\n")


def test_a_model_that_a_person_has_rewritten_keeps_its_python(tmp_path):
    code = """\ufefffrom feedwright.model import Document, Section, linux, when

parts = [f"lib{name}" for name in ("a", "b")]  # ours
recipe = Document("meta.yaml", [Section("host", [*parts, when(linux, "c", "d"), "é"])])
""".replace("\n", "\r\n")
    text = "host:\n  - liba\n  - libb\n  - c  # [linux]\n  - new  # [win]\n  - d  # [linux]\n  - é\n"
    new = absorbed(tmp_path, code, text)
    assert new.startswith(code.partition("recipe =")[0].replace("when", "when, win"))
    assert new.count("\n") == new.count("\r\n")
    with pytest.raises(EditsError, match=r"model.py:3: the edit changes what `\[f"):
        absorbed(tmp_path, code, text.replace("libb", "libb >2"))


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("        - b\n", "        - b\n        - more\n", 1),
        ("if: linux", "if: unix", 0),
        ("then: c\n", "then: c\n      else: d\n", 0),
    ],
)
def test_a_recipe_yaml(tmp_path, old, new, lines):
    code = code_of(V1, "recipe.yaml")
    assert absorbed(tmp_path, code, V1.replace(old, new), "recipe.yaml").count("\n") <= code.count("\n") + lines + 3


@settings(max_examples=40)
@given(st.data())
def test_any_edit_of_the_lists_is_absorbed_exactly(tmp_path_factory, data):
    text = data.draw(st.sampled_from([META, TWO_LISTS]))
    lines = text.splitlines(keepends=True)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.sampled_from([n for n, line in enumerate(lines) if "- " in line and ":" not in line]))
        margin, selector = lines[at].partition("-")[0], data.draw(st.sampled_from(["", "  # [linux]", "  # [not win]"]))
        new = f"{margin}- new{selector}\n"
        block = [f"{margin}{{% if osx %}}\n", lines[at], f"{margin}{{% else %}}\n", new, f"{margin}{{% endif %}}\n"]
        choices = [[new], [new, lines[at]], [lines[at], new], [f"{margin}# why\n", lines[at]], block, []]
        lines[at : at + 1] = data.draw(st.sampled_from(choices))
    folder = tmp_path_factory.mktemp("edit")
    absorbed(folder, absorbed(folder, code_of(text), "".join(lines)), text)


@pytest.fixture
def written(tmp_path):
    fields = 'host=[shared, "a >1", when(linux, "b", "c")], run=shared'
    generate(Project.open(small_model(tmp_path, fields, before='shared = ["s"]')))
    return tmp_path / "recipe"


def test_a_written_model_takes_a_requirement_a_pin_a_skip_and_a_patch(written):
    meta = write(written, {"patches/0001-a.patch": ""}) / "meta.yaml"
    edit(meta, "- a >1\n", "- a >2\n    # it needs\n    # this too\n    - new {{ k }}  # [win]\n")
    meta.write_text(meta.read_text().replace("- s\n", "- s\n      <3\n"))  # folded, as by a bot
    edit(meta, next(line for line in meta.read_text().splitlines(True) if "- c " in line), "")
    edit(meta, "  number: {{ build }}\n", "  number: {{ build }}\n  skip: true  # [osx]\n")
    edit(meta, "  path: ..\n", "  path: ..\n  patches:\n    - patches/0001-a.patch  # [linux]\n")
    assert len(absorb(Project.open(written)).jobs) == 2
    model = " ".join((written / "model.py").read_text().split())
    assert 'shared = ["s <3"]' in model
    assert """"a >2", when(win, f"new {key('k')}", why="it needs this too"), when(linux, "b")""" in model
    assert 'patches=when(linux, Patch("patches/0001-a.patch"))' in model
    assert "skip=osx" in model
    assert not generate(Project.open(written), check=True).changed


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("- a >1\n", "- a >1\n    - new  # [k.startswith('a')]\n", "no small edit"),
        ("summary: s", "summary: t", "no small edit"),
        ("- s\n", "- s <3\n", "must be edited in each"),
        ("about:", "# a thought\nabout:", "comment would be lost"),
    ],
)
def test_what_a_written_model_cannot_take_changes_nothing(written, old, new, said):
    edit(written / "meta.yaml", old, new)
    before = contents(written)
    with pytest.raises(EditsError, match=said):
        absorb(Project.open(written))
    assert contents(written) == before


@pytest.mark.slow
def test_this_project_s_model_takes_edits_in_each_of_its_files(tmp_path):
    meta = copy_model(tmp_path) / "recipe/meta.yaml"
    meta.write_text(meta.read_text().replace("nccl <2.29", "nccl <2.30"))
    edit(meta, "- filelock\n", '- filelock\n        - rich  # [linux and cuda_compiler_version != "None"]\n')
    edit(meta, "- pytest <9.1", "- pytest <9.2")
    flaky = '        # hangs\n        {% set skips = skips + ("test_hangs",) %}  # [osx]\n'
    edit(meta, "        # needs the network\n", f"{flaky}        # needs the network\n")
    edit(meta, '        {% set skips = skips + ("(TestAutograd and test_profiler_seq_nr)",) %}\n', "")
    edit(meta, "  number: {{ build }}\n", "  number: {{ build }}\n  skip: true  # [win]\n")
    done = absorb(Project.open(tmp_path))
    assert len(done.jobs) == 13
    assert len(changes(done.diff)) <= 11
    assert 'when(osx, "test_hangs", why="hangs")' in done.diff
