"""Each kind of patch gives the right tree, and real conda-build gets the same one from the staged bytes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patch_support import blobs, edit_of, git_diff, job_with, numbered, plant, snapshot

from feedwright.patches import verify
from feedwright.patches.check import check
from feedwright.patchfiles.conda_build import for_conda_build
from feedwright.patchfiles.diffs import LINK, PROGRAM
from feedwright.patchfiles.trees import Blob

TEXT, EDITED = numbered(), numbered(at10="ten")
PLAIN = edit_of("src/a.c", 10, "ten")
HUNK = PLAIN[PLAIN.index(b"@@") :]
GIT = b"diff --git a/src/a.c b/src/a.c\nindex 1234567..89abcde 100644\n" + PLAIN
MAIL = b"From %s Mon Sep 17 00:00:00 2001\nFrom: feedwright <feedwright@example.invalid>\nSubject: [PATCH] x\n\n" % (
    b"0" * 40
)
SIGNATURE = b"-- \n2.45.0\n\n"
ADD = b"diff --git a/sub/__init__.py b/sub/__init__.py\nnew file mode 100644\n"
ADD_TEXT = ADD + b"--- /dev/null\n+++ b/sub/__init__.py\n@@ -0,0 +1 @@\n+x = 1\n"
POINTER = (
    b"diff --git a/third_party/x b/third_party/x\nindex 1234567..89abcde 160000\n--- a/third_party/x\n"
    b"+++ b/third_party/x\n@@ -1 +1 @@\n-Subproject commit 1234567\n+Subproject commit 89abcde\n"
)
ONE, ONE_EDITED = {"src/a.c": TEXT}, {"src/a.c": EDITED}


def crlf(data):
    return data.replace(b"\n", b"\r\n")


def with_line(number, text):
    return {"src/a.c": numbered(**{f"at{number}": text})}, {"src/a.c": numbered(at10="ten", **{f"at{number}": text})}


# name: (patch, tree before, tree after, whether conda-build gets it right unaided)
WRITTEN = {
    "no mail header": (PLAIN, ONE, ONE_EDITED, True),
    "mail": (MAIL + GIT + SIGNATURE, ONE, ONE_EDITED, True),
    "level 0": (b"--- src/a.c\n+++ src/a.c\n" + HUNK, ONE, ONE_EDITED, True),
    "orig": (b"--- src/a.c.orig\n+++ src/a.c\n" + HUNK, ONE, ONE_EDITED, True),
    "dot": (b"--- ./src/a.c\n+++ ./src/a.c\n" + HUNK, ONE, ONE_EDITED, True),
    "quilt": (
        b"Index: x/src/a.c\n=====\n--- x.orig/src/a.c\t2024-01-02 03:04:05.0 +0100\n"
        b"+++ x/src/a.c\t2024-01-02 03:04:06.0 +0100\n" + HUNK,
        ONE,
        ONE_EDITED,
        True,
    ),
    "level 2": (b"--- a/top/src/a.c\n+++ b/top/src/a.c\n" + HUNK, ONE, ONE_EDITED, True),
    "blank context lost its space": (PLAIN.replace(b" line 8\n", b"\n"), *with_line(8, ""), True),
    "tab context lost its space": (PLAIN.replace(b" line 8\n", b"\tx\n"), *with_line(8, "\tx"), True),
    "blank last line trimmed": (PLAIN.replace(b" line 13\n", b""), *with_line(13, ""), True),
    "counts too large": (MAIL + GIT.replace(b",7 ", b",9 ") + SIGNATURE, ONE, ONE_EDITED, False),
    "counts too small": (PLAIN.replace(b",7 ", b",3 "), ONE, ONE_EDITED, False),
    "one count wrong": (PLAIN.replace(b"+7,7", b"+7,8"), ONE, ONE_EDITED, False),
    "no final newline": (PLAIN[:-1], ONE, ONE_EDITED, None),
    "several mails": (
        MAIL + GIT + SIGNATURE + MAIL + edit_of("src/a.c", 10, "TEN", old="ten") + SIGNATURE,
        ONE,
        {"src/a.c": numbered(at10="TEN")},
        False,
    ),
    "byte order mark": (b"\xef\xbb\xbf" + PLAIN, ONE, ONE_EDITED, None),
    "saved with CRLF": (crlf(MAIL + GIT + SIGNATURE), ONE, ONE_EDITED, False),
    "LF patch, CRLF file": (PLAIN, {"src/a.c": crlf(TEXT)}, {"src/a.c": crlf(EDITED)}, False),
    "CRLF patch, files of both kinds": (
        crlf(PLAIN + edit_of("b.bat", 10, "ten")),
        ONE | {"b.bat": crlf(TEXT)},
        ONE_EDITED | {"b.bat": crlf(EDITED)},
        False,
    ),
    "only adds": (ADD_TEXT, ONE, ONE | {"sub/__init__.py": b"x = 1\n"}, False),
    "only adds an empty file": (ADD + b"index 0000000..e69de29\n", ONE, ONE | {"sub/__init__.py": b""}, False),
    "adds a name that the root has": (
        ADD_TEXT,
        {"__init__.py": b""},
        {"__init__.py": b"", "sub/__init__.py": b"x = 1\n"},
        False,
    ),
    "diff -N": (
        PLAIN + b"--- a/n\t1970-01-01 00:00:00.0 +0000\n+++ b/n\t2024-01-01 00:00:00.0 +0000\n@@ -0,0 +1 @@\n+n\n"
        b"--- a/o\t2024-01-01 00:00:00.0 +0000\n+++ b/o\t1970-01-01 00:00:00.0 +0000\n@@ -1 +0,0 @@\n-o\n",
        ONE | {"o": b"o\n"},
        ONE_EDITED | {"n": b"n\n"},
        True,
    ),
    "submodule pointer": (POINTER + GIT, ONE, ONE_EDITED, False),
    "only a submodule pointer": (POINTER, ONE, ONE, False),
    "empty": (b"# nothing is needed for this release\n", ONE, ONE, False),
    "empty mail": (MAIL + SIGNATURE, ONE, ONE, False),
    "through a link inside the tree": (
        edit_of("alias/a.c", 10, "ten"),
        ONE | {"alias": Blob(b"src", LINK)},
        ONE_EDITED | {"alias": Blob(b"src", LINK)},
        True,
    ),
}
NEEDS_THE_TREE = {"LF patch, CRLF file", "CRLF patch, files of both kinds", "only a submodule pointer", "empty"}
NEEDS_THE_TREE |= {"empty mail", "several mails"}

BINARY = bytes(range(256)) * 8
FROM_GIT = {
    "LF and CRLF files": (ONE | {"b.bat": crlf(TEXT)}, ONE_EDITED | {"b.bat": crlf(EDITED)}, True),
    "line ends converted": ({"b.bat": crlf(TEXT)}, {"b.bat": TEXT}, True),
    "delete": (ONE | {"old": b"x\n"}, ONE, True),
    "delete an empty file": (ONE | {"old": b""}, ONE, False),
    "rename": (ONE, {"lib/b.c": TEXT}, False),
    "rename and edit": (ONE, {"lib/b.c": EDITED}, True),
    "rename with spaces": ({"a b.c": TEXT}, {"c d e.c": TEXT}, False),
    "mode": (ONE, {"src/a.c": Blob(TEXT, PROGRAM)}, False),
    "mode and edit": (ONE, {"src/a.c": Blob(EDITED, PROGRAM)}, True),
    "binary edit": ({"x.bin": BINARY}, {"x.bin": BINARY[:900] + b"\0\1" + BINARY[900:]}, False),
    "binary add and delete": ({"x.bin": BINARY}, {"d/y.bin": b"\0\xff\r"}, False),
    "not UTF-8": ({"a": b"caf\xe9\n1\n"}, {"a": b"caf\xe9\n\xff\xfe\n"}, True),
    "no newline at the end": ({"a": b"1\n2"}, {"a": b"1\n3"}, True),
    "spaces in a name": ({"my dir/a b.c": TEXT}, {"my dir/a b.c": EDITED}, True),
    "accents in a name": ({"café/é.c": TEXT}, {"café/é.c": EDITED}, False),
    "lines that look like headers": ({"q.sql": b"-- old\nx\n"}, {"q.sql": b"++ new\nx\n"}, False),
    "new link": (ONE, ONE | {"l": Blob(b"src/a.c", LINK)}, False),
    "moved link": (ONE | {"l": Blob(b"x", LINK)}, ONE | {"l": Blob(b"src/a.c", LINK)}, None),
}


def agree(tmp_path, conda_build, patch, before, after, unaided, name="patches/0001-x.patch"):
    source = plant(tmp_path / "source", before)
    job = job_with(tmp_path, {name: patch}, source)
    [result] = check([job])
    assert result.applies, list(result.explain())
    assert {path: blob for path, blob in (blobs(before) | result.after).items() if blob} == blobs(after)
    assert snapshot(source) == blobs(before)

    def right(folder, data):
        return conda_build(plant(tmp_path / folder, before), data) and snapshot(tmp_path / folder) == blobs(after)

    [staged] = verify([job])["linux-64"].values()
    assert right("staged", staged)
    assert right("as it is", patch) == (not result.conda_build) == (staged == patch), result.conda_build
    assert unaided in (None, staged == patch)
    return right


@pytest.mark.parametrize("kind", WRITTEN)
def test_patches_as_people_write_them(kind, tmp_path, conda_build):
    right = agree(tmp_path, conda_build, *WRITTEN[kind])
    if kind not in NEEDS_THE_TREE:
        assert right("with no tree", for_conda_build(WRITTEN[kind][0]))


@pytest.mark.parametrize("kind", FROM_GIT)
def test_patches_from_git(kind, tmp_path, conda_build):
    before, after, unaided = FROM_GIT[kind]
    agree(tmp_path, conda_build, git_diff(tmp_path / "git", before, after), before, after, unaided)


@pytest.mark.parametrize("listing", [{}, {".gitmodules": b'[submodule "x"]\n\tpath = third_party/nccl/nccl\n'}])
@pytest.mark.parametrize("written", ["src/a.c", "third_party/nccl/nccl/src/a.c"])
def test_a_submodule_patch_gets_its_prefix(listing, written, tmp_path, conda_build):
    inner = "third_party/nccl/nccl/src/a.c"
    before = listing | ONE | {inner: TEXT}
    patch, name = edit_of(written, 10, "ten"), "patches_submodules/nccl/0001-x.patch"
    agree(tmp_path, conda_build, patch, before, before | {inner: EDITED}, written == inner, name)


def test_a_sound_patch_is_staged_as_it_is():
    assert for_conda_build(MAIL + GIT + SIGNATURE) == MAIL + GIT + SIGNATURE
    assert for_conda_build(for_conda_build(ADD_TEXT)) == for_conda_build(ADD_TEXT) != ADD_TEXT


def test_the_warning_names_the_stray_file(tmp_path):
    [result] = check([job_with(tmp_path, {"p.patch": ADD_TEXT}, plant(tmp_path / "source", ONE))])
    assert "b/sub/__init__.py" in result.conda_build


@settings(max_examples=100)
@given(st.sampled_from(sorted(WRITTEN)), st.data())
def test_a_mangled_patch_is_refused_or_applied_as_conda_build_applies_it(tmp_path_factory, conda_build, kind, data):
    patch, before, *_ = WRITTEN[kind]
    lines = patch.splitlines(keepends=True) or [b""]
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(lines) - 1))
        line, other = lines[at], data.draw(st.sampled_from(lines))
        lines[at] = data.draw(st.sampled_from([b"", line * 2, line[1:], line[:-3], crlf(line), other, b"\xff" + line]))
    folder = tmp_path_factory.mktemp("mangled")
    source = plant(folder / "source", before)
    [result] = check([job_with(folder, {"p.patch": b"".join(lines)}, source)])
    if result.applies:
        assert conda_build(source, result.staged)
        assert snapshot(source) == {path: blob for path, blob in (blobs(before) | result.after).items() if blob}
    else:
        assert list(result.explain())
