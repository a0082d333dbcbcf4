import json
import shutil
import subprocess

import pytest
from adopt.adopting import adopted, contents, write_from_model_alone
from handwritten.feedstock import ARM, CUDA, META, WIN, edit, feedstock, line_of
from support import REFERENCE, SHARED, feedwright, needs_reference, published

from feedwright.adoption import adopt
from feedwright.bumping import bump
from feedwright.checks import check
from feedwright.comparison import diff
from feedwright.comparison.renderings import prove
from feedwright.documents.reading import NOTICE
from feedwright.errors import EditsError, InputError, StaleError
from feedwright.events import silent
from feedwright.generation import generate
from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.system.tools import CONDA_BUILD


def test_the_recipe_gains_one_comment_and_nothing_is_overwritten(tmp_path):
    before = contents(feedstock(tmp_path))
    assert len(adopt(Project.open(tmp_path), handover=False).jobs) == 4
    assert before.items() <= contents(tmp_path).items()
    assert 'when(linux, "nccl <2.29")' in (tmp_path / "recipe/model.py").read_text()
    feedwright("-C", tmp_path, "adopt", expect=4)
    feedwright("-C", tmp_path, "generate", "--check", expect=1)
    feedwright("-C", tmp_path, "generate")
    assert (tmp_path / "recipe/meta.yaml").read_text() == f"{NOTICE}\n{META}"
    assert diff(tmp_path, str(feedstock(tmp_path.with_name(f"{tmp_path.name}-original")))).changes == ()


def test_an_edit_of_the_model_changes_its_own_line_and_no_verb_reads_a_stale_recipe(tmp_path):
    recipe = adopted(feedstock(tmp_path))
    edit(recipe / "model.py", '"python 3.12",', '"python 3.12", when(aarch64, "sleef"),')
    with pytest.raises(StaleError):
        Project.open(tmp_path).resolve()
    edit(recipe / "meta.yaml", '"1.2.0"', '"1.3.0"')  # as a bot would
    generate(Project.open(tmp_path))
    expected = META.replace("python 3.12\n", "python 3.12\n    - sleef  # [aarch64]\n").replace("1.2.0", "1.3.0")
    assert (recipe / "meta.yaml").read_text() == f"{NOTICE}\n{expected}"
    assert "sleef" in feedwright("-C", tmp_path, "show", ARM).stdout


def test_an_edit_of_the_recipe_is_read_and_is_not_lost(tmp_path):
    recipe = adopted(feedstock(tmp_path))
    edit(recipe / "meta.yaml", "    - zlib\n", "    - zlib\n    - fmt\n")
    assert "fmt" in feedwright("-C", tmp_path, "show", ARM).stdout
    assert "generated-edited" in [one.rule for one in check(Project.open(tmp_path))]
    with pytest.raises(EditsError, match="- fmt"):
        generate(Project.open(tmp_path))
    generate(Project.open(tmp_path), discard_edits=True)
    assert (recipe / "meta.yaml").read_text() == f"{NOTICE}\n{META}"


@pytest.mark.parametrize(
    ("old", "new", "aspect", "job"),
    [
        ("build:\n  number", "build:\n  skip: true  # [win]\n  number", "job", WIN),
        ("    build:\n      string", "    build:\n      skip: true  # [py==313 and win]\n      string", "output", WIN),
        ("    script: build.sh  # [unix]\n", "", "entry.script", CUDA),
        ("    script: bld.bat", "    files:\n      - lib/  # [win]\n    script: bld.bat", "entry.files", WIN),
        ("'libtorch', max_pin='x.x'", "'libtorch', max_pin='x'", "build.run_exports", CUDA),
        ("or test_old", "or test_older", "test.commands", CUDA),
        ("  sha256:", "  fn: torch.tgz\n  sha256:", "source.fn", CUDA),
        ("extra:", "extra:\n  feedstock-name: other", "extra.feedstock-name", CUDA),
    ],
)
def test_the_proof_sees_each_kind_of_difference(tmp_path, old, new, aspect, job):
    assert old in META
    found = prove(Project.open(feedstock(tmp_path)), META.replace(old, new), silent).differences
    assert any(one.aspect == aspect and job in one.jobs for one in found), found


def test_a_model_that_is_not_exact_is_written_only_by_force_and_generates_nothing(tmp_path):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    # Jinja writes this entry's indentation, which a model states by nesting.
    edit(meta, "license_file: LICENSE\n", 'license_file:\n      - LICENSE\n{{ "      " }}- NOTICE\n')
    before = contents(tmp_path)
    said = feedwright("-C", tmp_path, "adopt", expect=1).stdout
    assert contents(tmp_path) == before
    assert "nothing was written" in said
    assert f"meta.yaml:{line_of(meta, '- LICENSE')}" in said
    assert json.loads(feedwright("-C", tmp_path, "adopt", "--force", "--json", expect=1).stdout)["left_over"]
    assert "not exact" in feedwright("-C", tmp_path, "generate", "--discard-edits", expect=2).stderr
    assert before.items() <= contents(tmp_path).items()


def test_the_scripts_get_the_hand_over_and_a_bump_needs_no_edit_of_the_model(tmp_path):
    assert adopt(Project.open(feedstock(tmp_path))).handover
    assert "CMakeCache" not in (tmp_path / "recipe/build.sh").read_text()
    generate(Project.open(tmp_path))
    (tmp_path / "source").mkdir()
    bump(Project.open(tmp_path), "1.3.0", source=tmp_path / "source", sha256="ab" * 32)
    assert generate(Project.open(tmp_path), check=True).changed == ()
    assert "ab" * 32 in (tmp_path / "recipe/meta.yaml").read_text()


def test_a_recipe_that_builds_nothing_is_refused(tmp_path):
    edit(feedstock(tmp_path) / "recipe/meta.yaml", "build:\n  number", "build:\n  skip: true\n  number")
    with pytest.raises(InputError, match="skips every job"):
        adopt(Project.open(tmp_path))


def test_a_file_with_windows_line_ends_keeps_them(tmp_path):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    meta.write_bytes(b"\xef\xbb\xbf" + META.replace("\n", "\r\n").encode())
    adopted(tmp_path)
    assert meta.read_bytes() == f"{NOTICE}\n{META}".replace("\n", "\r\n").encode()


@pytest.mark.parametrize("name", ["libtorch-2.13.0", pytest.param("libtorch-2.14.1", marks=pytest.mark.slow)])
def test_published_recipes(tmp_path, name):
    meta = shutil.copytree(recipe_of(published(name)), tmp_path / "recipe") / "meta.yaml"
    original = meta.read_text()
    adopted(tmp_path)
    assert meta.read_text() == f"{NOTICE}\n{original}"


@pytest.mark.slow
@needs_reference
@pytest.mark.parametrize("name", ["libtorch-2.13.0", "libtorch-2.14.1"])
def test_stock_conda_build_sees_no_difference_in_16_jobs(tmp_path, name):
    def facts(action, *options):
        tool = [CONDA_BUILD.program("python"), SHARED / "tools/recipe_facts.py"]
        subprocess.run([*tool, action, recipe, REFERENCE / "variants", tmp_path / "facts", *options], check=True)

    recipe = shutil.copytree(recipe_of(published(name)), tmp_path / "recipe")
    (recipe / "conda_build_config.yaml").rename(tmp_path / "conda_build_config.yaml")
    facts("dump")
    adopted(tmp_path)
    write_from_model_alone(tmp_path)
    facts("compare", "--patches")
