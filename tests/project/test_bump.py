import hashlib
import json
import shutil

import pytest
from building import edit
from support import feedwright, write

from feedwright.bumping import bump
from feedwright.errors import EditsError, InputError, MachineError
from feedwright.generation import generate
from feedwright.project import Project

OLD = "0a" * 32
PATCH = "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
MODEL = """from feedwright.model import *
recipe = Recipe(
    outputs=Output("a", run="b ==1.0"),
    patches=Patch("patches/1.patch"),
    about=About(home="h", summary="s", license="MIT", license_file="LICENSE"),
)
"""
V0 = """{% set version = "1.0" %}
package:
  name: a
  version: {{ version }}
source:
  url: URL/a-{{ version }}.tar.gz
  sha256: SHA  # café
  patches:
    - patches/1.patch
build:
  number: 12
"""
V1 = V0.replace('{% set version = "1.0" %}', "context:\n  version: 1.0").replace("{{", "${{")
SEED = '{% set version = "1.0" %}\n{% set build = 12 %}\nsource:\n  url: URL/a-{{ version }}.tar.gz\n  sha256: SHA\n'
KINDS = {"v0": {"meta.yaml": V0}, "v1": {"recipe.yaml": V1}, "model": {"meta.yaml": SEED, "model.py": MODEL}}


def release(folder, version, text="one\ntwo\n"):
    archive = shutil.make_archive(folder / f"a-{version}", "gztar", write(folder / version, {"a/a.txt": text}), "a")
    return hashlib.sha256((folder / archive).read_bytes()).hexdigest()


def project(folder, kind):
    files = {
        name: text.replace("URL", folder.as_uri()).replace("SHA", OLD).replace("\n", "\r\n")
        for name, text in KINDS[kind].items()
    }
    recipe = write(folder / "recipe", {**files, "patches/1.patch": PATCH})
    if kind == "model":
        generate(Project.open(recipe))
    return Project.open(recipe)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.glob("recipe/*.*")}


@pytest.mark.parametrize("kind", KINDS)
def test_it_sets_the_version_the_checksum_and_the_build_number(tmp_path, kind):
    checksum, opened = release(tmp_path, "1.10"), project(tmp_path, kind)
    before = opened.meta_file.read_bytes()
    done = bump(opened, "v1.10")
    [job] = Project.open(tmp_path).resolve()
    assert (job.outputs[0].version, job.outputs[0].build_number, job.sources[0].sha256) == ("1.10", 0, checksum)
    assert done.patches_tried == 1
    assert [finding.rule for finding in done.findings] == ["bump-pin"] * (kind == "model")
    pairs = zip(before.split(b"\n"), opened.meta_file.read_bytes().split(b"\n"), strict=True)
    assert sum(old != new for old, new in pairs) == 3


def test_a_patch_that_fails_is_reported_and_the_bump_is_kept(tmp_path):
    release(tmp_path, "1.1", "something else\n")
    project(tmp_path, "model")
    said = json.loads(feedwright("-C", tmp_path, "bump", "1.1", "--json", expect=6).stdout)
    assert "patches/1.patch" in said["findings"][0]["message"]
    assert Project.open(tmp_path).release.version == "1.1"
    feedwright("-C", tmp_path, "generate", "--check")


def test_an_archive_or_a_checksum_stands_for_the_download(tmp_path):
    checksum = release(tmp_path / "elsewhere", "1.1")
    done = bump(project(tmp_path, "model"), "1.1", source=tmp_path / "elsewhere/a-1.1.tar.gz")
    assert (list(done.checksums.values()), done.patches_tried) == ([checksum], 1)
    done = bump(Project.open(tmp_path), "1.2", sha256="1b" * 32)
    assert (done.patches_tried, done.findings[0].rule) == (0, "bump-source")
    assert Project.open(tmp_path).release.sha256 == "1b" * 32


@pytest.mark.parametrize(
    ("version", "sha256", "error"),
    [
        ("9", "", MachineError),
        ("1.1", "1b" * 32, InputError),
        ("1.0", "", InputError),
        ('1"', "", InputError),
        ("1.1", "", EditsError),
    ],
)
def test_a_failure_changes_nothing(tmp_path, version, sha256, error):
    release(tmp_path, "1.1")
    project(tmp_path, "model")
    if error is EditsError:
        write(tmp_path, {"recipe/build.sh": "echo mine\n"})
    before = snapshot(tmp_path)
    with pytest.raises(error):
        bump(Project.open(tmp_path), version, sha256=sha256)
    assert snapshot(tmp_path) == before


def test_a_version_that_the_recipe_cannot_take_is_blamed_on_its_own_file(tmp_path):
    with pytest.raises(InputError, match="package/version") as refused:
        bump(project(tmp_path, "v0"), "2.0-rc1")
    assert refused.value.place.file == str(tmp_path / "recipe/meta.yaml")


def edited(folder, *changes):
    meta = project(folder, "v0").meta_file
    for old, new in changes:
        edit(meta, old, new)
    release(folder, "1.1")
    return Project.open(folder)


def test_a_second_source_that_happens_to_have_the_version_stays(tmp_path):
    other = f"  - url: {tmp_path.as_uri()}/b-1.0.tar.gz\n    sha256: {'1b' * 32}\n    folder: b\nbuild:"
    as_list = [("  url", "  - url"), ("  sha256", "    sha256"), ("  patches:\n  ", "    patches:\n    ")]
    bump(edited(tmp_path, *as_list, ("build:", other)), "1.1")
    assert other in (tmp_path / "recipe/meta.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("  patches:", f"  md5: {'c' * 32}\n  patches:", "this md5 did not change"),
        ("  patches:", f"  sha256: {'c' * 64}  # [osx]\n  patches:", "this sha256 did not change"),
        (
            "build:\n  number: 12",
            "{% set n = 12 %}\nbuild:\n  number: {{ n }}",
            "the build number of a is not back at 0",
        ),
    ],
)
def test_what_is_left_of_the_old_release_is_named(tmp_path, old, new, said):
    assert [one.message for one in bump(edited(tmp_path, (old, new)), "1.1").findings] == [said]


def test_the_old_code_under_a_new_version_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has the checksum of 1\.0"):
        bump(edited(tmp_path, (OLD, release(tmp_path, "1.0"))), "1.1", source=tmp_path / "a-1.0.tar.gz")
    with pytest.raises(InputError, match="git_rev does not change"):
        bump(edited(tmp_path, ("  url:", "  git_url:"), (f"sha256: {OLD}", "git_rev: v1.0")), "1.1")


def test_a_recipe_that_is_a_link_stays_one(tmp_path):
    meta = edited(tmp_path).meta_file
    meta.symlink_to(meta.rename(tmp_path / "shared.yaml"))
    meta.with_name("old").symlink_to("nowhere")
    bump(Project.open(tmp_path), "1.1")
    assert meta.is_symlink()
    assert '"1.1"' in (tmp_path / "shared.yaml").read_text()
