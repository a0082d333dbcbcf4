"""The series inside published libtorch packages, and this repository's own patches on top."""

import hashlib
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard
from patch_support import edit_of, git, job_with, model_project, numbered, plant, snapshot
from support import CMAKE, PUBLISHED, ROOT, published, write

from feedwright.errors import InputError, PatchError
from feedwright.generation import generate
from feedwright.patches.apply import apply
from feedwright.patches.check import check
from feedwright.patches.edit import edit
from feedwright.patches.export import export
from feedwright.patches.importing import import_patches
from feedwright.patches.listing import describe
from feedwright.patches.rebase import rebase
from feedwright.patches.recipe import Listed
from feedwright.patches.update import Update
from feedwright.patchfiles.conda_build import for_conda_build
from feedwright.patchfiles.parse import parse
from feedwright.patchfiles.placing import as_written
from feedwright.project import Project
from feedwright.project.published import recipe_of

RELEASES = ["libtorch-2.13.0", "libtorch-2.14.1"]
UTILS = "cmake/public/utils.cmake"
[ARCH_PATCH] = ROOT.glob("patches/*arch*.patch")
[TENSORPIPE_PATCH] = ROOT.glob("patches_submodules/tensorpipe/*.patch")


def series_of(release):
    recipe = recipe_of(published(release))
    files = [*sorted(recipe.glob("patches/*")), *recipe.glob("patches_submodules/*/*")]
    return {file.relative_to(recipe).as_posix(): file.read_bytes() for file in files}


def blob_id(data):
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


@pytest.mark.parametrize("release", RELEASES)
def test_published_patches_read_as_git_reads_them(release, tmp_path):
    for name, data in series_of(release).items():
        counted = [
            [str(sum(len(hunk.signed(sign)) for hunk in change.hunks)) for sign in (b"+", b"-")] + [change.new]
            for change in as_written(parse(data, name).changes)
        ]
        numstat = git(write(tmp_path, {"one.patch": data}), "apply", "--numstat", "one.patch")
        assert counted == [line.split("\t") for line in numstat.decode().splitlines()]
        assert for_conda_build(data) == data


def test_a_package_is_imported_with_its_selectors(tmp_path):
    project = model_project(tmp_path, {})
    assert len(import_patches(Project.open(project), published(RELEASES[0])).added) == 24
    text = (project / "recipe/model.py").read_text()
    assert re.findall(r'when\((\w+), Patch\("patches/(\d+)', text) == [("win", "0008"), ("cuda", "0015")]
    listing = describe(Listed.read(Project.open(project)))
    needs = {patch.name[8:12]: [name[8:12] for name in patch.depends_on] for patch in listing.patches}
    assert {number: others for number, others in needs.items() if others} == {"0013": ["0012"]}


@pytest.mark.slow
def test_published_patches_on_the_upstream_text_in_the_wheel(tmp_path, conda_build):
    """Each file's id before and after is the one in the patch's `index` line."""
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", tmp_path, "torch==2.13.0"]
    subprocess.run(download, check=True, capture_output=True)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    members, matched = wheel.namelist(), []
    for name, data in series_of(RELEASES[0]).items():
        for part in re.split(rb"(?m)^(?=diff --git )", data)[1:]:
            [change], (old, new) = as_written(parse(part).changes), re.search(rb"index (\w+)\.\.(\w+)", part).groups()
            texts = [wheel.read(member) for member in members if member.endswith("/" + Path(change.old).name)]
            texts += [b"".join(text.splitlines(keepends=True)[1:-4]) for text in texts]  # headers gain a guard
            for text in [text for text in texts if blob_id(text).startswith(old.decode())][:1]:
                ours, theirs = (plant(tmp_path / f"{len(matched)}{side}", {change.old: text}) for side in "ab")
                assert [result.status for result in apply([job_with(tmp_path, {name: part})], ours)] == ["clean"]
                assert blob_id((ours / change.new).read_bytes()).startswith(new.decode())
                assert conda_build(theirs, part)
                assert snapshot(theirs) == snapshot(ours)
                assert check([job_with(tmp_path, {name: part})], ours)[0].status == "already upstream"
                matched.append(change.old)
    assert len(matched) == 11


def text_around(patches):
    """A made-up tree that these patches apply to: the lines that they show."""
    files = {}
    for data in patches:
        for change in as_written(parse(data).changes):
            for hunk in change.hunks:
                files[change.old] = files.get(change.old, b"") + b"".join(hunk.side(b"-"))
    return files


def cmake(*args):
    return subprocess.run([CMAKE.program("cmake"), *map(str, args)], capture_output=True, text=True)


@pytest.fixture(scope="module", params=RELEASES)
def parsers(request, tmp_path_factory):
    """utils.cmake as published, and with our patch."""
    with zipfile.ZipFile(published(request.param)) as package:
        stream = zstandard.open(package.open(next(name for name in package.namelist() if name.startswith("pkg-"))))
        with tarfile.open(fileobj=stream, mode="r|") as files:
            member = next(member for member in files if member.name == "share/cmake/Caffe2/public/utils.cmake")
            text = files.extractfile(member).read()
    folder = tmp_path_factory.mktemp("parser")
    before, after = (plant(folder / name, {UTILS: text}) for name in ("before", "after"))
    [result] = apply([job_with(folder, {"own.patch": ARCH_PATCH.read_bytes()})], after)
    assert result.status in ("clean", "offset")
    assert not result.conda_build
    return before, after


def arch_flags(tree, archs, as_consumer=False):
    call = f'include("{tree / UTILS}")\ntorch_cuda_get_nvcc_gencode_flag(flags)\nmessage(STATUS "${{flags}}")\n'
    write(tree, {"ToyConfig.cmake": call, "find.cmake": f'find_package(Toy CONFIG PATHS "{tree}" NO_DEFAULT_PATH)'})
    done = cmake(f"-DTORCH_CUDA_ARCH_LIST={archs}", "-P", tree / ("find.cmake" if as_consumer else "ToyConfig.cmake"))
    return done.returncode == 0, re.findall(r"arch=compute_(\w+),code=(\w+)", done.stdout), done.stderr


def test_the_arch_patch_accepts_suffixes(parsers):
    before, after = parsers
    assert not arch_flags(before, "9.0a")[0]
    assert not arch_flags(before, "10.0f")[0]
    assert arch_flags(after, "9.0;9.0a 10.0f+PTX") == (
        True,
        [("90", "sm_90"), ("90a", "sm_90a"), ("100f", "sm_100f"), ("100f", "compute_100f")],
        "",
    )
    for archs in ("7.5;8.0;12.0+PTX", "8.6(8.0)", "Ampere"):
        assert arch_flags(after, archs) == arch_flags(before, archs)
    assert not arch_flags(after, "9.0b")[0]


def test_the_arch_patch_reports_an_empty_list(parsers):
    before, after = parsers
    assert arch_flags(before, "") == (True, [], "")
    for archs, as_consumer in (("", False), ("Common", False), ("", True)):
        succeeded, _, messages = arch_flags(after, archs, as_consumer)
        assert succeeded == as_consumer
        assert "TORCH_CUDA_ARCH_LIST" in messages


@pytest.mark.parametrize(("kind", "patched", "exported"), [("STATIC", 0, 1), ("STATIC", 1, 0), ("SHARED", 1, 1)])
def test_the_tensorpipe_patch_leaves_no_dangling_targets(kind, patched, exported, tmp_path):
    """On a stand-in with the same install rules, around the lines that the patch shows."""
    [(path, shown)] = text_around([TENSORPIPE_PATCH.read_bytes()]).items()
    head = f"""\
set(TP_INSTALL_LIBDIR lib)
add_library(tensorpipe {kind} empty.c)
install(TARGETS tensorpipe EXPORT TensorpipeTargets
"""
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.27)\nproject(top C)\n"
        "add_subdirectory(third_party/tensorpipe)",
        "third_party/tensorpipe/CMakeLists.txt": "project(tensorpipe C)\nadd_subdirectory(tensorpipe)\n"
        "install(EXPORT TensorpipeTargets DESTINATION share/cmake/Tensorpipe)",
        "third_party/tensorpipe/tensorpipe/empty.c": "int nothing;",
        path: head.encode() + shown + b"DESTINATION include)\nendforeach()\n",
    }
    source = write(tmp_path / "source", files)
    if patched:
        apply([job_with(tmp_path, {"own.patch": TENSORPIPE_PATCH.read_bytes()})], source)
    build, ninja = tmp_path / "build", f"-DCMAKE_MAKE_PROGRAM={CMAKE.program('ninja')}"
    for step in (
        ["-GNinja", ninja, "-S", source, "-B", build],
        ["--build", build],
        ["--install", build, "--prefix", tmp_path],
    ):
        assert (done := cmake(*step)).returncode == 0, done.stderr
    assert list(tmp_path.glob("lib/libtensorpipe.*"))
    assert (tmp_path / "share/cmake/Tensorpipe").exists() == exported


def test_the_tensorpipe_patch_is_for_the_text_that_the_inherited_one_leaves():
    ours = re.search(rb"index (\w+)\.\.", TENSORPIPE_PATCH.read_bytes())[1]
    for release in RELEASES:
        [theirs] = (data for name, data in series_of(release).items() if "tensorpipe" in name)
        assert b".." + ours in theirs


def inherit(project):
    pin = f'Inherit("libtorch", "2.13.0", "cpu_generic_hd7c72f0_2", sha256="{PUBLISHED[RELEASES[0]][1]}")'
    model = (project / "recipe/model.py").read_text().replace("patches=[", f"patches=[\n        {pin},")
    generate(Project.open(write(project, {"recipe/model.py": model.replace("About, ", "About, Inherit, ")})))


@pytest.mark.parametrize(("number", "dropped"), [("0001", True), ("0008", False)], ids=["all jobs", "Windows only"])
def test_a_patch_that_is_now_inherited_is_dropped_only_if_all_its_jobs_inherit_it(number, dropped, tmp_path):
    series = series_of(RELEASES[0])
    [patch] = (data for name, data in series.items() if name.startswith(f"patches/{number}"))
    source = text_around(series.values())
    project = model_project(tmp_path, {"patches/0001-own.patch": patch}, source=source)
    if not dropped:  # without this work tree, the patch would clash with the inherited one, and be kept aside
        edit(Project.open(project))
    inherit(project)
    new = plant(tmp_path / "new", source)
    if dropped:
        assert rebase(Project.open(project), new).update.removed == ("patches/0001-own.patch",)
    else:
        with pytest.raises(PatchError, match="not in all of the same jobs"):
            rebase(Project.open(project), new)


def test_inherited_patches_are_commits_that_are_never_rewritten(tmp_path):
    own = {"patches/0001-own.patch": edit_of("a.c", 10, "ten")}
    source = text_around(series_of(RELEASES[0]).values()) | {"a.c": numbered()}
    project = model_project(tmp_path, own, source=source)
    inherit(project)
    edited = edit(Project.open(project))
    before, tree = snapshot(project), edited.folder
    assert len(edited.commits) == 25
    assert export(Project.open(project)).update == Update()

    assert rebase(Project.open(project), plant(tmp_path / "near", source | {"b.c": b"b\n"})).update == Update()
    with pytest.raises(PatchError, match="inherited and cannot be changed"):
        rebase(Project.open(project), plant(tmp_path / "new", source | {"setup.py": b"other\n"}))
    git(tree, "reset", "--hard", "base")
    git(tree, "commit", "--amend", "-m", "Mine now")
    with pytest.raises(InputError, match=r"tensorpipe/0001.* an inherited patch cannot be rewritten"):
        export(Project.open(project))
    assert snapshot(project) == before
