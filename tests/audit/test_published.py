"""Real packages from conda-forge, which also supply real Mach-O and PE files."""

import io
import json
import struct

import pytest
from audit.building import kinds
from support import feedwright, published

from feedwright.auditing import audit
from feedwright.auditing.formats import read_binary
from feedwright.system.downloads import published_package
from feedwright.system.packages import members

MAC = (
    "osx-arm64",
    "libcurl-8.18.0-he38603e_0.conda",
    "11c78b3e89bc332933386f0a11ac60d9200afb7a811b9e3bec98aef8d4a6389b",
)
WINDOWS = (
    "win-64",
    "libcurl-8.21.0-hdb0ef4a_4.conda",
    "af17c990ec52b6aba29e052c438d7ac61bfd541d6d183a8f09aa4f2c532c9bab",
)
# Its own metadata allows a libtiff that it cannot use; the channel's index corrects that.
PATCHED = (
    "linux-64",
    "lcms2-2.14-h6ed2654_0.tar.bz2",
    "cbadb4150850941bf0518ba948effbbdd89b2c28dfdfed54eae196037e015b43",
)
OTHERS = [
    (
        "linux-64",
        "git-2.56.0-pl5440h3795e67_0.conda",
        "d5654608f2bed18580fa05e22d80093fc746cc70dea1d6a208e7a9f65b1888e0",
    ),
    ("linux-64", "openmpi-5.0.11-hee33aa4_0.conda", "14b0aac9c9253586558fdede5e0ccfaf3a359dd5c702514af642b96e1f3322f0"),
    (
        "linux-64",
        "libprotobuf-7.35.1-h622638d_3.conda",
        "37c51fbc936a6bb8bf5f67c8f056edacaaa41e8603738bc8a4dee186292bb114",
    ),
    (
        "linux-64",
        "gcc_linux-64-16.2.0-h0ab548f_2.conda",
        "b9817e310019a9c8b79e46335c87e478c7646d2fcc727cc53bb5a3e8ce276c1d",
    ),
    (
        "linux-64",
        "llvm-openmp-23.1.3-h7148c6a_1.conda",
        "250d9e8413c3e45a97626e03125fcce2c172b41bcb8e6226717c467d6e9327c9",
    ),
    (
        "linux-64",
        "libboost-devel-1.91.0-hfcd1e18_0.conda",
        "2de15e7e39f603a011cbf1718ca23e26ccf7c73e664ae52ef0b4ef8c3f08cfe0",
    ),
    (
        "linux-aarch64",
        "numpy-2.4.2-py313h11e5ff7_1.conda",
        "7acd65fef10bb9bb6385e154e3a55c60b3320b0886005bf93ef14f3ea027d4e9",
    ),
    ("osx-64", "libcurl-8.18.0-h9348e2b_0.conda", "1a0af3b7929af3c5893ebf50161978f54ae0256abb9532d4efba2735a0688325"),
    ("win-64", "numpy-2.5.2-py313ha8dc839_0.conda", "9906656855ffb36b074f5ebc564939c14c4f24b92e9c7b1ed5c6ff73d0d2f14e"),
    (
        "noarch",
        "requests-2.34.2-pyhcf101f3_0.conda",
        "1715246b19c9f85ee022933b4845f2fc14ac9184981b7b7d9b728bec8e9588da",
    ),
]


def findings(*args, expect):
    found = json.loads(feedwright("audit", "--json", *args, expect=expect).stdout)["findings"]
    return {f"{finding['severity']}[{finding['rule']}]" for finding in found}


def content(package, path):
    return next(member.read_whole() for member in members(published_package(*package)) if member.path == path)


KNOWN = {
    f"warning[{rule}]"
    for rule in (
        "cmake-empty-prefix",
        "cmake-absent-target",
        "unfilled-placeholder",
        "cmake-arch-parser",
        "cmake-absent-library",
        "stray-header",
        "record-lists-absent",
        "unused-dependency",
    )
}


def test_pytorch_2_13_passes_with_its_known_warnings():
    assert findings(published("libtorch-2.13.0"), published("pytorch-2.13.0"), expect=0) == KNOWN


@pytest.mark.slow
def test_pytorch_2_14_has_a_program_that_cannot_run_and_lost_its_cache():
    found = findings(published("libtorch-2.14.1"), published("pytorch-2.14.1"), expect=1)
    assert found - KNOWN == {"error[program-not-executable]", "warning[cache-lost]", "warning[cmake-mkl-root]"}


@pytest.mark.parametrize(
    "package",
    [MAC, WINDOWS, PATCHED, *(pytest.param(package, marks=pytest.mark.slow) for package in OTHERS)],
    ids=lambda package: "/".join(package[:2]),
)
def test_sound_packages_get_no_error(package):
    assert [finding for finding in audit([published_package(*package)]) if finding.severity == "error"] == []


def test_mach_o(judged):
    files = {"lib/libcurl.4.dylib": content(MAC, "lib/libcurl.4.dylib")}
    found = judged(files, subdir="osx-arm64", depends=["__osx >=10.13"])
    assert kinds(found) == ["error[missing-library]"] * 7 + ["warning[macos-floor]"]
    assert any("@rpath/libz.1.dylib" in finding.message and "libzlib" in finding.fix for finding in found)
    assert "error[wrong-architecture]" in kinds(judged(files, subdir="osx-64"))


def test_rules_that_no_good_pytorch_was_seen_to_pass_only_warn(judged):
    files = {"lib/libtorch_cpu.dylib": content(MAC, "lib/libcurl.4.dylib")}
    found = kinds(judged(files, name="libtorch", build="cpu_generic_h0_0", subdir="osx-arm64"))
    assert {"warning[missing-library]", "warning[blas-flavour]"} <= set(found)
    assert not [kind for kind in found if kind.startswith("error")]
    assert "error[wrong-architecture]" in kinds(judged(files, name="libtorch", subdir="osx-64"))


def test_universal_mach_o_and_a_java_class():
    thin = content(MAC, "lib/libcurl.4.dylib")
    universal = struct.pack(">7I", 0xCAFEBABE, 1, 0x100000C, 0, 4096, len(thin), 12).ljust(4096, b"\0") + thin
    assert read_binary(io.BytesIO(universal), "arm64") == read_binary(io.BytesIO(thin))
    assert read_binary(io.BytesIO(struct.pack(">2I", 0xCAFEBABE, 65).ljust(200, b"\1"))) is None


def test_pe(judged, make):
    files = {"Library/bin/libcurl.dll": content(WINDOWS, "Library/bin/libcurl.dll")}
    provided = ("Library/bin/ZLIB.dll", "Library/bin/libssh2.dll", "Library/bin/psl-5.dll")
    others = make("others", dict.fromkeys(provided, ""), subdir="win-64")
    [found] = judged(files, others, subdir="win-64", depends=["others"])
    assert "vcruntime140.dll" in found.message
    assert found.fix == "add vc14_runtime to the run requirements"
