"""`adopt --handover-only`, and how `check` and that command keep the helper current."""

import hashlib
import json
import shutil
import subprocess
import sys

import pytest
from checks.check_support import checked, copy_feedstock, copy_model
from handwritten.feedstock import BUILD, META, edit, feedstock
from support import feedwright, write

from feedwright import Project, adopt_handover, generate
from feedwright.adoption.first_step import bash, cmd
from feedwright.adoption.first_step.script_edit import Setting
from feedwright.errors import EditsError, InputError
from feedwright.project import helper
from feedwright.runtime import handover

SETTING = Setting("core", "setup.py", ("one", "two"))
SED = "sed -i s/3.12/$PY_VER/ build/CMakeCache.txt\n"
BATCH = """\
if "%PKG_NAME%" == "pytorch" (
  rem Name this Python
  sed -i "s/312/%CONDA_PY%/" out\\CMakeCache.txt
  if errorlevel 1 exit 1
  %PYTHON% -m pip install .
) else (
  %PYTHON% -m pip wheel .
  if errorlevel 1 exit 1
)
"""


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def about_the_helper(root):
    return [(one.severity, one.message, one.fix) for one in checked(root) if one.rule == "helper-outdated"]


def as_revision(text, number):
    """The helper as another release would have written it."""
    body = text.partition("\n")[2].replace("MOST_CAUSES = 8", "MOST_CAUSES = 9")
    checksum = hashlib.sha256(body.encode()).hexdigest()[:16]
    return f"# feedwright's hand-over, revision {number}, checksum {checksum}.\n{body}"


@pytest.fixture(scope="module")
def handed_over(tmp_path_factory):
    root = feedstock(tmp_path_factory.mktemp("handed-over"))
    edit(root / "recipe/build.sh", "export USE_CUDA=0\n", "export USE_CUDA=0 CUDAFLAGS=-w\n")
    (root / "recipe/patches").rename(root / "patches")  # the proof must find them there too
    (root / "recipe/meta.yaml").write_text(META.replace("- patches/", "- ../patches/"))
    assert "env-late" in [one.rule for one in checked(root)]
    said = json.loads(feedwright("-C", root, "adopt", "--handover-only", "--json").stdout)
    assert (len(said["jobs"]), [one["removed"] for one in said["scripts"]]) == (4, [6])
    return root


@pytest.fixture
def root(handed_over, tmp_path):
    return shutil.copytree(handed_over, tmp_path / "copy")


@pytest.mark.parametrize("release", ["2.13.0", pytest.param("2.14.1", marks=pytest.mark.slow)])
def test_the_published_scripts_change_little_and_check_finds_nothing_new(tmp_path, release):
    before = contents(copy_feedstock(tmp_path, f"libtorch-{release}", ["*-64-cuda13.0-mkl"]))
    rules = {one.rule for one in checked(tmp_path)}
    done = adopt_handover(Project.open(tmp_path))
    after = contents(tmp_path)
    assert {path.name for path in after if after[path] != before.get(path)} == {"build.sh", "bld.bat", "handover.py"}
    assert sum(one.added for one in done.scripts) <= 15
    batch = after[tmp_path / "recipe/bld.bat"]
    assert batch.count(b"\n") == batch.count(b"\r\n")
    assert not any(word in batch for word in (b"CMakeCache", b"--target clean", b"PY_VERSION_FULL"))
    assert (b"--backend scikit-build-core" in batch) == (release == "2.14.1")
    assert "pipefail" in rules
    assert {one.rule for one in checked(tmp_path)} <= rules - {"pipefail"}


def test_the_recipe_stays_hand_written_and_a_second_run_changes_nothing(root):
    before = contents(root)
    assert "is current" in feedwright("-C", root, "adopt", "--handover-only").stdout
    assert contents(root) == before
    assert not (root / "recipe/model.py").exists()
    assert not {"env-late", "helper-outdated"} & {one.rule for one in checked(root)}


def test_an_old_or_missing_helper_is_noticed_and_renewed(root):
    file, renew = root / "recipe/handover.py", "run `feedwright adopt --handover-only`"
    current = file.read_text()
    file.write_bytes(b"\xef\xbb\xbf" + current.replace("\n", "\r\n").encode())
    assert about_the_helper(root) == []
    file.write_text(as_revision(current, 1))
    assert about_the_helper(root) == [("warning", "handover.py is out of date", renew)]
    assert adopt_handover(Project.open(root)).scripts == ()
    assert file.read_text() == current
    file.unlink()
    assert [(one[0], one[2]) for one in about_the_helper(root)] == [("error", renew)]
    adopt_handover(Project.open(root))
    edit(root / "recipe/build.sh", "--backend setup.py", "--backend scikit-build-core")
    assert about_the_helper(root) == [("error", "handover.py lacks the backend that the scripts ask for", renew)]
    adopt_handover(Project.open(root))
    assert about_the_helper(root) == []


@pytest.mark.parametrize("what", ["edited", "later release"])
def test_an_edited_or_newer_helper_is_kept_unless_asked(root, what):
    file = root / "recipe/handover.py"
    current = file.read_text()
    file.write_text(other := f"{current}# ours\n" if what == "edited" else as_revision(current, helper.REVISION + 1))
    assert what in about_the_helper(root)[0][1]
    with pytest.raises(EditsError, match=what):
        adopt_handover(Project.open(root))
    assert file.read_text() == other
    adopt_handover(Project.open(root), discard_edits=True)
    assert file.read_text() == current


def test_a_model_s_helper_is_renewed_by_generate_and_heals_cudaflags(tmp_path, monkeypatch):
    edit(copy_model(tmp_path) / "recipe/environment.py", 'Env("CMAKE_CUDA_FLAGS"', 'Env("CUDAFLAGS"')
    with monkeypatch.context() as earlier:
        old = as_revision(helper.helper_text(["setup.py"]), 1)
        earlier.setattr("feedwright.project.generated.helper_text", lambda _: old)
        generate(Project.open(tmp_path))
    found = {one.rule: one.fix for one in checked(tmp_path, "linux-64-cuda13.0-mkl")}
    assert (found["helper-outdated"], "env-late" in found) == ("run `feedwright generate`", False)
    assert "handover.py" in generate(Project.open(tmp_path)).changed


def test_a_copy_holds_only_its_own_backend(tmp_path):
    for backend in handover.BACKENDS:
        file = write(tmp_path, {"handover.py": helper.helper_text([backend])}) / "handover.py"
        assert f"--backend {{{backend}}}" in subprocess.check_output([sys.executable, file, "--help"], text=True)
        assert file.read_text().count("def build_with_") == 1


def test_the_revision_rises_with_the_helper():
    seal = helper.helper_text(handover.BACKENDS).partition(". ")[0]
    assert seal.endswith("revision 3, checksum 381ed928fd630442"), "raise REVISION, and note both here"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("case $PKG", "grep MKL build/CMakeCache.txt\ncase $PKG", "build.sh:18: this line does something with"),
        ("CMakeCache.txt.orig\n    ;;", "CMakeCache.txt.orig; sync\n    ;;", "build.sh:23: this line does"),
        ("CMakeCache.txt\nfi", "CMakeCache.txt\nelse\n  echo core\nfi", "build.sh:15: a branch would be left empty"),
        ("    cp build/lib", "    cmake --build build\n    cp build/lib", "compiles libtorch without the helper"),
        ("-m pip install", "-m pip wheel", "compiles pytorch without the helper's python stage"),
        ("CMakeCache", "Other", "nothing to replace"),
    ],
)
def test_a_script_of_another_shape_is_refused_whole(tmp_path, old, new, said):
    assert old in BUILD
    before = contents(write(feedstock(tmp_path), {"recipe/build.sh": BUILD.replace(old, new)}))
    with pytest.raises(InputError, match=said):
        adopt_handover(Project.open(tmp_path))
    assert contents(tmp_path) == before


def test_another_project_is_refused_since_its_python_targets_are_unknown(tmp_path):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    meta.write_text(meta.read_text().replace("libtorch", "libother"))
    with pytest.raises(InputError, match="known only for PyTorch"):
        adopt_handover(Project.open(tmp_path))


def test_one_call_for_every_output_gets_its_stage_from_the_package_name(tmp_path):
    script = (
        write(
            tmp_path, {"build.sh": f"if [[ -n $OLD ]]; then\n  {SED}else\n  {SED}fi\n$PYTHON -m pip $ACTION . | cat\n"}
        )
        / "build.sh"
    )
    text = bash.with_handover(script, SETTING)
    for name, stage in (("core", "core"), ("other", "python")):
        variables = {"PYTHON": "echo", "PKG_NAME": name, "ACTION": "wheel", "RECIPE_DIR": "r", "PATH": "/bin:/usr/bin"}
        said = subprocess.check_output(["bash", "-c", text], env=variables, text=True)
        options = "--backend setup.py --python-target=one --python-target=two"
        assert said == f"r/handover.py {options} {stage} -- -m pip wheel .\n"


def test_a_batch_file_keeps_its_mark_and_line_ends_and_checks_each_compile(tmp_path):
    script = write(tmp_path, {"bld.bat": "\ufeff" + BATCH.replace("\n", "\r\n")}) / "bld.bat"
    lines = cmd.with_handover(script, SETTING).split("\r\n")
    assert lines[0].startswith("\ufeff@REM")
    assert "--build-dir out" in lines[2]
    assert lines[5:] == [
        'if "%PKG_NAME%" == "pytorch" (',
        "  %PYTHON% %_handover% python -- -m pip install .",
        "  if errorlevel 1 exit 1",
        ") else (",
        "  %PYTHON% %_handover% core -- -m pip wheel .",
        "  if errorlevel 1 exit 1",
        ")",
        "",
    ]
