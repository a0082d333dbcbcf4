import bz2
import io
import tarfile

import pytest
from audit.building import Link, Mode, compiled, conda, package, tar
from hypothesis import given
from hypothesis import strategies as st
from support import feedwright

from feedwright.auditing import audit
from feedwright.auditing.formats import UnreadableBinary, read_binary
from feedwright.errors import InputError
from feedwright.system import packages
from feedwright.system.packages import extract_info, members

INFO = {"info/index.json": '{"name": "a", "version": "1", "build": "0", "subdir": "linux-64"}'}
both_formats = pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])


def header(name, size, kind=tarfile.REGTYPE):
    made = tarfile.TarInfo(name)
    made.size, made.type = size, kind
    return made.tobuf(tarfile.GNU_FORMAT)


@both_formats
def test_both_formats_give_the_same_findings_from_any_folder(tmp_path, suffix):
    made = package(tmp_path / "a café", "a", {"bin/tool": Mode("#!/bin/sh\n", 0o644)}, suffix=suffix)
    assert "error[program-not-executable]: bin/tool" in feedwright("audit", made, expect=1).stdout


@both_formats
def test_every_truncation_is_refused(make, suffix):
    made = make("a", {"lib/liba.so": compiled("liba.so")}, suffix=suffix)
    whole = made.read_bytes()
    for size in [*range(0, len(whole), 97), len(whole) - 1]:
        made.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated or damaged"):
            audit([made])
    assert str(made.name) in feedwright("audit", made, expect=2).stderr


@pytest.mark.parametrize("size", [100, 512, 700, 1536, 1600])
def test_a_truncated_tar_inside_a_sound_container_is_refused(tmp_path, size):
    made = conda(tmp_path / "a-1-0.conda", tar(INFO), tar({"one": "x" * 1000, "two": "y"})[:size])
    with pytest.raises(InputError, match="truncated or damaged"):
        audit([made])


@both_formats
def test_a_flipped_bit_is_refused(make, suffix):
    made = make("a", {"lib/liba.so": compiled("liba.so")}, suffix=suffix)
    content = bytearray(made.read_bytes())
    content[len(content) // 2] ^= 1
    made.write_bytes(content)
    with pytest.raises(InputError):
        audit([made])


@both_formats
@pytest.mark.parametrize("name", ["../out", "/abs", "lib/../../out", "..\\out", "C:/out", "info/../../out"])
def test_a_member_that_leaves_the_folder_is_refused(make, suffix, name):
    with pytest.raises(InputError, match="leaves the package's folder"):
        audit([make("a", {name: "x"}, suffix=suffix)])


def test_a_member_behind_a_link_is_refused(make):
    with pytest.raises(InputError, match="through the link 'lib/door'"):
        audit([make("a", {"lib/door": Link("../.."), "lib/door/deep/out": "x"})])


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (header("huge", 2**40), "expands past the limit"),
        (header("name", 2**30, tarfile.XHDTYPE), "impossible size"),
        (header("pipe", 0, tarfile.FIFOTYPE), "not a plain file"),
        (header("big.cmake", 2**29), "limit of 256 MiB"),
        (bytes(2**22), "data after the last member"),
    ],
    ids=["size", "header", "pipe", "text", "padding"],
)
def test_excess_is_refused_before_it_is_read(tmp_path, payload, message):
    with pytest.raises(InputError, match=message):
        audit([conda(tmp_path / "a-1-0.conda", tar(INFO), payload)])


def test_too_many_members_are_refused(make, monkeypatch):
    monkeypatch.setattr(packages, "MAX_MEMBERS", 10)
    with pytest.raises(InputError, match="limit of 10 members"):
        list(members(make("a", {str(number): "" for number in range(11)})))


@pytest.mark.parametrize("info", [{"info/other": ""}, {"info/index.json": "{"}, {"info/index.json": '{"name": 1}'}])
def test_a_bad_index_is_named(tmp_path, info):
    made = tmp_path / "a-1-0.tar.bz2"
    made.write_bytes(bz2.compress(tar(info)))
    with pytest.raises(InputError, match=r"info/index\.json"):
        audit([made])


@both_formats
def test_extract_info_unpacks_info_alone_and_no_way_out(make, tmp_path, suffix):
    files = {"info/test/run": Mode("x", 0o4755), "info/same": Link("test/run"), "lib/a": "y"}
    files |= {"info/here": Link("."), "info/up": Link("here/.."), "info/loop": Link("loop")}
    extract_info(make("a", files, suffix=suffix), target := tmp_path / "target")
    assert [path.name for path in target.iterdir()] == ["info"]
    assert {path.name for path in (target / "info").iterdir()} == {"index.json", "paths.json", "test", "same", "here"}
    assert (target / "info/same").stat().st_mode & 0o7777 == 0o755


@given(st.lists(st.tuples(st.integers(4, 1500), st.integers(0, 255)), max_size=8), st.integers(4, 20_000))
def test_a_damaged_binary_is_read_or_called_unreadable(changes, size):
    content = bytearray(compiled("liba.so", needs=("libb.so",)))
    for position, value in changes:
        content[position] = value
    try:
        found = read_binary(io.BytesIO(content[:size]))
    except UnreadableBinary as error:
        assert str(error)
    else:
        assert found is None or found.system == "linux"


NAMES = st.lists(st.text("aé =\n", min_size=1, max_size=60), min_size=1, max_size=4).map("/".join)


@given(
    st.dictionaries(NAMES, st.binary(max_size=1100), max_size=4),
    st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]),
)
def test_members_are_those_that_tarfile_wrote(tmp_path, files, layout):
    with tarfile.open(made := tmp_path / "a.tar.bz2", "w:bz2", format=layout, compresslevel=1) as archive:
        for name, content in files.items():
            file, link = tarfile.TarInfo(name), tarfile.TarInfo(f"link{name}.so")
            file.size, file.mtime, link.type, link.linkname = len(content), 1.5, tarfile.SYMTYPE, name
            archive.addfile(file, io.BytesIO(content))
            archive.addfile(link)
    found = {member.path: member.symlink or member.read() for member in members(made)}
    assert found == files | {f"link{name}.so": name for name in files}


def test_a_name_split_as_ustar_does(tmp_path):
    name = "folder/" * 20 + "file"
    payload = tarfile.TarInfo(name).tobuf(tarfile.USTAR_FORMAT) + bytes(1024)
    assert [member.path for member in members(conda(tmp_path / "a.conda", tar(INFO), payload), ("pkg",))] == [name]
