import io
import json
import os
import tarfile
import zipfile
from dataclasses import replace

import pytest
import zstandard
from patch_support import SERIES, SOURCE, edit_of, git, job_with, model_project, numbered, plant, snapshot
from support import feedwright, write

from feedwright.errors import InputError, PatchError
from feedwright.patches import verify
from feedwright.patches.apply import apply
from feedwright.patches.check import check
from feedwright.patches.transaction import changing
from feedwright.patchfiles.archives import Archive
from feedwright.patchfiles.diffs import LINK, PROGRAM
from feedwright.patchfiles.trees import Blob
from feedwright.resolved import ResolvedSource
from feedwright.system.files import sha256_of

TEN = edit_of("a.c", 10, "ten")
TWO_HUNKS = edit_of("a.c", 4, "four") + edit_of("a.c", 15, "fifteen").split(b"\n", 2)[2]
INSERT = b"--- a/a.c\n+++ b/a.c\n@@ -8,6 +8,7 @@\n line 8\n line 9\n line 10\n+new\n line 11\n line 12\n line 13\n"
REMOVE = TEN.replace(b"+ten\n", b"").replace(b"+7,7", b"+7,6")
APPEND = b"--- a/a.c\n+++ b/a.c\n@@ -18,3 +18,4 @@\n line 18\n line 19\n line 20\n+end\n"
CREATE = b"--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize(
    ("patch", "text", "status"),
    [
        (TEN, numbered(), "clean"),
        (TEN, b"new\n" + numbered(), "offset"),
        (TEN, numbered(at7="other"), "fuzzy"),
        (TEN, numbered(at10="ten"), "already upstream"),
        (TEN, b"new\n" + numbered(at10="ten", at7="other"), "already upstream"),
        (TEN, numbered(at10="ten") + numbered(), "ambiguous"),
        (TEN, numbered(at7="other") + numbered(at10="ten"), "ambiguous"),
        (TEN, numbered(at10="other"), "conflict"),
        (INSERT, numbered(at10="line 10\nnew"), "already upstream"),
        (APPEND, numbered() + b"end\n", "already upstream"),
        (REMOVE, numbered().replace(b"line 10\n", b""), "already upstream"),
        (REMOVE, numbered(at10="other"), "conflict"),
        (TWO_HUNKS, numbered(at4="four"), "partly upstream"),
        (TWO_HUNKS, numbered(at15="fifteen"), "partly upstream"),
        (CREATE % b"a.c", b"x\n", "already upstream"),
        (CREATE % b"a.c", b"y\n", "conflict"),
        (b"--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", b"", "already upstream"),
        (b"--- a/a.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", b"x\ny\n", "conflict"),
        (edit_of("gone/a.c", 10, "ten"), b"other\n", "conflict"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_status(patch, text, status, tmp_path):
    source = plant(tmp_path / "source", {"a.c": text})
    job = job_with(tmp_path, {"p.patch": patch}, source)
    assert [result.status for result in check([job])] == [status]
    if status not in ("clean", "offset", "fuzzy"):
        with pytest.raises(PatchError, match=status):
            apply([job], source)
    assert snapshot(source) == {"a.c": Blob(text)}


@pytest.mark.parametrize(
    ("patch", "line"),
    [
        (TEN[: TEN.index(b"+ten")], 7),
        (TEN[: TEN.index(b" line 9")], 5),
        (TEN[: TEN.index(b"@@")], 2),
        (TEN.replace(b"-7,7", b"-x"), 3),
        (TEN.replace(b" line 9", b"stray"), 6),
        (TEN + b"stray\n" + TEN.split(b"\n", 2)[2], 13),
        (b"diff --git a/a.c b/a.c\nindex 1234567..89abcde 100644\n", 2),
        (b"diff --git a/a.c b/a.c\nBinary files a/a.c and b/a.c differ\n", 2),
        (CREATE % (b"x" * 300), 1),
        (TEN[: TEN.index(b"en\n line 11")], 8),
        (b"", 1),
        (b"<html>\nNot Found\n", 2),
        (b"*** a/a.c\n--- b/a.c\n***************\n", 3),
        (TEN.decode().encode("utf-16"), 1),
    ],
    ids=lambda value: "",
)
def test_a_broken_patch_gets_its_name_and_line(patch, line, tmp_path):
    job = job_with(tmp_path, {"p.patch": patch}, plant(tmp_path / "source", SOURCE))
    with pytest.raises(PatchError, match=rf"p\.patch: broken\n.*p\.patch:{line}: "):
        verify([job])


def test_one_run_reports_every_failure_of_every_series(tmp_path):
    project = model_project(tmp_path)
    write(tmp_path / "source", {"a.c": numbered(at2="two"), "b.c": numbered(at10="other")})
    (project / "patches_submodules/lib/0001-sub.patch").unlink()
    before = snapshot(tmp_path)
    text = feedwright("-C", project, "patches", "check", expect=6).stdout
    assert "-line 10" in text
    assert "patches rebase` confirms that" in text
    found = json.loads(feedwright("-C", project, "patches", "check", "--json", expect=6).stdout)["patches"]
    assert [(patch["status"], len(patch["jobs"])) for patch in found] == [
        ("already upstream", 2),
        ("conflict", 1),
        ("clean", 2),
        ("broken", 2),
    ]
    assert snapshot(tmp_path) == before


def test_a_patch_that_needs_a_conditional_one_fails_in_the_other_jobs(tmp_path):
    series = SERIES | {"patches/0003-three.patch": edit_of("b.c", 10, "TEN", old="ten")}
    text = feedwright("-C", model_project(tmp_path, series), "patches", "check", expect=6).stdout
    assert "conflict          patches/0003-three.patch  in linux-64" in text
    assert "clean             patches/0003-three.patch  in win-64" in text


def test_apply_inside_another_checkout_changes_the_files(tmp_path, monkeypatch):
    git(tmp_path, "init")
    monkeypatch.setenv("POSIXLY_CORRECT", "1")
    project = model_project(tmp_path)
    os.chmod(tmp_path / "source/a.c", 0o640)
    feedwright("-C", project, "patches", "apply", "--source", tmp_path / "source", "*", expect=2)
    feedwright("-C", project, "patches", "apply", "--source", tmp_path / "source", "win*")
    assert {path: blob.data for path, blob in snapshot(tmp_path / "source").items()} == {
        "a.c": numbered(at2="two", at15="fifteen"),
        "b.c": numbered(at10="ten"),
        "third_party/lib/c.c": numbered(at10="ten"),
    }
    assert (tmp_path / "source/a.c").stat().st_mode & 0o777 == 0o640


NEW_LINK = b"diff --git a/up b/up\nnew file mode 120000\n--- /dev/null\n+++ b/up\n@@ -0,0 +1 @@\n+../outside\n\\ No\n"


@pytest.mark.parametrize(
    "patch",
    [
        CREATE % b"../outside/new",
        CREATE % b".git/hooks/pre-commit",
        CREATE % b"out/new",
        edit_of("out/a.c", 10, "ten"),
        edit_of("file-link", 10, "ten"),
        NEW_LINK + CREATE % b"up/new",
        b"diff --git a/a.c b/../outside/b.c\nrename from a.c\nrename to ../outside/b.c\n",
        b"--- /dev/null\n+++ OUTSIDE/new\n@@ -0,0 +1 @@\n+x\n",
    ],
    ids=lambda value: "",
)
def test_a_path_that_leaves_the_tree_is_refused(patch, tmp_path):
    outside = plant(tmp_path / "outside", SOURCE)
    links = {"out": Blob(bytes(outside), LINK), "file-link": Blob(b"../outside/a.c", LINK)}
    source = plant(tmp_path / "source", SOURCE | links)
    job = job_with(tmp_path, {"1.patch": TEN, "2.patch": patch.replace(b"OUTSIDE", bytes(outside))})
    before = snapshot(tmp_path)
    with pytest.raises(PatchError, match=r"2\.patch: refused"):
        apply([job], source)
    assert snapshot(tmp_path) == before


def test_a_failed_write_puts_everything_back(tmp_path):
    before = snapshot(plant(tmp_path, SOURCE))
    files = {"a.c": Blob(b"new"), "b.c": None, "new/folder/x": Blob(b""), "third_party/lib/c.c/x": Blob(b"")}
    with pytest.raises(OSError, match=r"c\.c"), changing({tmp_path / path: blob for path, blob in files.items()}):
        pass
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


def packed(folder, file, top="pkg-1.0", format=tarfile.PAX_FORMAT):
    if file.suffix == ".zip":
        with zipfile.ZipFile(file, "w") as archive:
            for path, blob in snapshot(folder).items():
                member = zipfile.ZipInfo(f"{top}/{path}")
                member.external_attr = blob.mode << 16
                archive.writestr(member, blob.data)
        return file
    data = io.BytesIO()
    compression = file.suffix[1:] if file.suffix in (".gz", ".bz2", ".xz") else ""
    with tarfile.open(fileobj=data, mode=f"w:{compression}", format=format) as archive:
        archive.add(folder, top)
    file.write_bytes(zstandard.compress(data.getvalue()) if file.suffix == ".zst" else data.getvalue())
    return file


@pytest.mark.parametrize(
    ("name", "top", "format"),
    [
        ("s.tar.gz", "pkg-1.0", tarfile.PAX_FORMAT),
        ("s.tar.bz2", ".", tarfile.GNU_FORMAT),
        ("s.tar.xz", "./pkg", tarfile.USTAR_FORMAT),
        ("s.tar.zst", "pkg", tarfile.GNU_FORMAT),
        ("s.tar", "pkg", tarfile.PAX_FORMAT),
        ("s.zip", "pkg", None),
    ],
)
def test_an_archive_reads_as_its_folder(name, top, format, tmp_path):
    deep = "/".join(["folder-é"] * 14) + "/d.c"
    extra = {
        deep: numbered(),
        "run": Blob(b"#!", PROGRAM),
        "link": Blob(b"a.c", LINK),
        "empty": b"",
        "big": b"x" * 600_001,
    }
    source = plant(tmp_path / "source", SOURCE | extra)
    os.link(source / "a.c", source / "z.c")
    archive = packed(source, tmp_path / name, top, format)
    assert dict(Archive(archive).files()) == snapshot(source)
    series = SERIES | {"deep.patch": edit_of(deep, 10, "ten"), "hard-link.patch": edit_of("z.c", 10, "ten")}
    assert [result.status for result in check([job_with(tmp_path, series)], archive)] == ["clean"] * 6


@pytest.mark.parametrize("name", ["s.tar.gz", "s.tar.xz", "s.tar.zst", "s.tar", "s.zip"])
def test_a_damaged_archive_is_named(name, tmp_path):
    archive = packed(plant(tmp_path / "source", SOURCE | {"big": os.urandom(400_000)}), tmp_path / name)
    for data in (archive.read_bytes()[:200_000], b"<html>" * 200):
        archive.write_bytes(data)
        with pytest.raises(InputError, match=name):
            check([job_with(tmp_path, SERIES)], archive)


def test_the_recipes_url_is_verified_and_kept(tmp_path):
    archive = packed(plant(tmp_path / "source", SOURCE), tmp_path / "s.tar.gz")
    job = job_with(tmp_path, SERIES)

    def from_url(sha256):
        return [replace(job, sources=(ResolvedSource((archive.as_uri(),), sha256, patches=job.sources[0].patches),))]

    with pytest.raises(InputError, match="checksum"):
        check(from_url("0" * 64))
    jobs = from_url(sha256_of(archive))
    check(jobs)
    archive.unlink()
    assert [result.status for result in check(jobs)] == ["clean"] * 4


def test_verify_needs_no_tool_without_patches_and_passes_over_git(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    assert verify([job_with(tmp_path, {})]) == {"linux-64": {}}
    events = []
    staged = verify([job_with(tmp_path, {"p.patch": TEN})], report=events.append)
    assert list(staged["linux-64"].values()) == [TEN]
    assert "git source" in events[0].message
    assert not (tmp_path / "cache").exists()


def test_list_shows_the_series_and_what_is_untidy(tmp_path):
    series = {
        "patches/0001-a.patch": TEN,
        "patches/0001-b.patch": edit_of("a.c", 10, "TEN", old="ten"),
        "patches/0004-c.patch": CREATE % b"sub/x",
        "patches_submodules/lib/0001-gone.patch": CREATE % b"y" + TEN,
    }
    project = model_project(tmp_path, series)
    write(project, {"patches/0005-stray.patch": TEN})
    assert "warning[patch-gap]" in feedwright("-C", project, "patches", "list").stdout
    (project / "patches_submodules/lib/0001-gone.patch").unlink()
    found = json.loads(feedwright("-C", project, "patches", "list", "--json", expect=1).stdout)
    assert [patch["depends_on"] for patch in found["patches"]] == [[], ["patches/0001-a.patch"], [], []]
    assert [patch["submodule"] for patch in found["patches"]] == ["", "", "", "lib"]
    assert found["patches"][0]["files"] == ["a.c"]
    assert {(finding["rule"], finding["severity"]) for finding in found["findings"]} == {
        ("patch-missing", "error"),
        ("patch-number", "warning"),
        ("patch-gap", "warning"),
        ("patch-level", "warning"),
        ("patch-unlisted", "warning"),
    }
