import shutil
import subprocess

import pytest
from handwritten.feedstock import ARM, edit, feedstock, line_of
from support import REFERENCE, SHARED, feedwright, needs_reference, published, write

from feedwright.adoption import adopt
from feedwright.comparison import diff
from feedwright.errors import EditsError, InputError
from feedwright.generation import generate
from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.system.downloads import published_package
from feedwright.system.tools import CONDA_BUILD

OLDER = {
    "libtorch-2.12.1-cpu_mkl_h4f7e408_100.conda": "7e3c58fffa49da11b2dd388b0031d7d28632b36591d658881bedf57c69ac93d8",
    "libtorch-2.7.1-cpu_generic_h1322af4_3.conda": "83d8481b3ae2e94e92617b010a7742d8e25c5ed01f116e6398390767243523ca",
    "libtorch-2.9.1-cpu_generic_h004b1a0_5.conda": "3b2cb7790559693b8775e57fa1fd1efbb907132b2dffd4eec84032614b95917f",
}


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_the_model_says_what_the_recipe_did_and_nothing_is_overwritten(tmp_path):
    before = contents(feedstock(tmp_path))
    done = adopt(Project.open(tmp_path))
    assert (len(done.jobs), done.left_over, done.handover) == (4, (), True)
    assert before.items() <= contents(tmp_path).items()
    model = (tmp_path / "recipe/model.py").read_text()
    assert model.count('"ninja"') == 1
    assert 'when(cuda & linux, "nccl <2.29", why="later ones drop old GPUs")' in model.replace(
        "linux & cuda", "cuda & linux"
    )
    feedwright("-C", tmp_path, "adopt", expect=4)
    feedwright("-C", tmp_path, "generate", expect=4)
    generate(Project.open(tmp_path), discard_edits=True)
    script = (tmp_path / "recipe/build.sh").read_text()
    assert "handover.py" in script
    assert "CMakeCache" not in script


def test_the_model_holds_in_jobs_that_adopt_never_saw(tmp_path):
    original, adopted = feedstock(tmp_path / "original"), feedstock(tmp_path / "adopted")
    for path in sorted(adopted.glob(".ci_support/*"))[1:]:
        path.unlink()
    assert len(adopt(Project.open(adopted), handover=False).jobs) == 1
    shutil.copytree(original / ".ci_support", adopted / ".ci_support", dirs_exist_ok=True)
    found = diff(adopted, str(original))
    assert (found.changes, ARM in found.unchanged) == ((), True)


def test_a_line_that_can_never_hold_is_left_out(tmp_path):
    lines = "{% if linux %}\n        - test -f lib.so  # [linux]\n        - test -f lib.dylib  # [osx]\n{% endif %}\n"
    edit(feedstock(tmp_path) / "recipe/meta.yaml", "      commands:\n", f"      commands:\n{lines}")
    assert adopt(Project.open(tmp_path)).left_over == ()
    model = (tmp_path / "recipe/model.py").read_text()
    assert ("lib.so" in model, "lib.dylib" in model) == (True, False)


def test_an_unfamiliar_compile_call_is_kept_as_a_step(tmp_path):
    edit(feedstock(tmp_path) / "recipe/build.sh", "setup.py build", "setup.py build --cmake-only")
    done = adopt(Project.open(tmp_path))
    assert (done.handover, done.left_over) == (False, ())
    steps = "".join(path.read_text() for path in tmp_path.glob("recipe/steps/*.sh"))
    assert "--cmake-only" in steps
    assert "s/3.12/$PY_VER/g" in steps


def test_a_script_that_bash_cannot_parse_is_kept_and_a_nameless_recipe_is_refused(tmp_path):
    edit(feedstock(tmp_path / "a") / "recipe/build.sh", "echo x86", "echo 'x86")
    assert not adopt(Project.open(tmp_path / "a")).handover
    edit(feedstock(tmp_path / "b") / "recipe/meta.yaml", "  name: libtorch\n", "")
    assert "package name" in feedwright("-C", tmp_path / "b", "adopt", expect=2).stderr


def test_what_a_model_cannot_hold_is_listed(tmp_path):
    edit(
        feedstock(tmp_path) / "recipe/meta.yaml",
        "  run_exports:",
        "  track_features: slow  # [aarch64]\n  run_exports:",
    )
    said = feedwright("-C", tmp_path, "adopt", expect=1).stdout
    assert "aarch64 only:\n  libtorch build.track_features: slow removed" in said


def test_nothing_is_written_if_it_cannot_finish(tmp_path):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    before = contents(write(tmp_path, {"recipe/steps/libtorch.sh": "mine\n"}))
    with pytest.raises(EditsError, match="overwrite"):
        adopt(Project.open(tmp_path))
    assert contents(tmp_path) == before
    edit(meta, "package:", "{% macro unused() %}{% endmacro %}\npackage:")
    with pytest.raises(InputError) as raised:
        adopt(Project.open(tmp_path))
    assert raised.value.place.line == line_of(meta, "macro")
    assert not (tmp_path / "recipe/model.py").exists()


@pytest.mark.parametrize(
    "name", ["libtorch-2.13.0", "libtorch-2.14.1", *(pytest.param(name, marks=pytest.mark.slow) for name in OLDER)]
)
def test_published_recipes(tmp_path, name):
    package = published_package("linux-64", name, OLDER[name]) if name in OLDER else published(name)
    shutil.copytree(recipe_of(package), tmp_path / "recipe")
    done = adopt(Project.open(tmp_path))
    assert (done.left_over, done.handover) == ((), True)
    assert not any('"${CORE_TREE}"/.' in path.read_text() for path in done.files), "if it is empty, that copies /"


@pytest.mark.slow
@needs_reference
@pytest.mark.parametrize("name", ["libtorch-2.13.0", "libtorch-2.14.1"])
def test_stock_conda_build_and_bash_see_no_difference_in_16_jobs(tmp_path, name):
    def facts(action, recipe, *options):
        tool = [CONDA_BUILD.program("python"), SHARED / "tools/recipe_facts.py"]
        subprocess.run([*tool, action, recipe, REFERENCE / "variants", tmp_path / "facts", *options], check=True)

    shutil.copytree(recipe_of(published(name)), tmp_path / "recipe")
    (tmp_path / "recipe/conda_build_config.yaml").rename(tmp_path / "conda_build_config.yaml")
    facts("dump", tmp_path / "recipe")
    adopt(Project.open(tmp_path))
    generate(Project.open(tmp_path), discard_edits=True)
    facts("compare", tmp_path / "recipe", "--patches")


PLAIN = """\
package:
  name: plain
  version: 1.0
source:
  - url: https://example.invalid/plain-1.0.tar.gz
    sha256: %s
    patches:
      - one.patch
build:
  number: 3
about:
  home: https://example.invalid
  license: MIT
  license_file: LICENSE
  summary: Plain
""" % ("0a" * 32)


def test_a_plain_recipe_leaves_nothing_over_but_what_a_model_lacks(tmp_path):
    def adopted(name, meta):
        return adopt(Project.open(write(tmp_path / name, {"recipe/meta.yaml": meta, "recipe/one.patch": ""})))

    assert adopted("plain", PLAIN).left_over == ()
    assert 'patches = [Patch("one.patch")]' in (tmp_path / "plain/recipe/model.py").read_text()
    listed = PLAIN.replace("about:", "  entry_points:\n    - plain = plain:main\nabout:")
    assert [one.aspect for one in adopted("listed", listed).left_over] == ["build.entry_points"]
    with pytest.raises(InputError, match="one source"):
        adopted("two", PLAIN.replace("build:", "  - path: .\nbuild:"))
