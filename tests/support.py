"""Shared by the tests: the command, real toolchains and published packages."""

import subprocess
import sys
from pathlib import Path

import pytest

from feedwright.system.downloads import published_package
from feedwright.system.tools import Tool

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
REFERENCE = SHARED / "reference/pytorch-2.13.0"
needs_reference = pytest.mark.skipif(not REFERENCE.exists(), reason="the reference data is not beside this checkout")

NVCC = Tool("test-nvcc-12.9", ("cuda-nvcc-impl 12.9.*", "gxx 14.*", "sysroot_linux-64 2.28"))
CMAKE = Tool("test-cmake", ("cmake 4.*", "ninja"))

PUBLISHED = {
    "libtorch-2.13.0": (
        "libtorch-2.13.0-cpu_generic_hd7c72f0_2.conda",
        "a80af48d9538935f44331c55c42953964d7d859dd3fc97ac87935dedf4fb7b2c",
    ),
    "libtorch-2.14.1": (
        "libtorch-2.14.1-cpu_mkl_hc3c961d_100.conda",
        "771a151465e667c6165eace7d61f1eee94c1bb9cbeceaeca55bf14450ef511aa",
    ),
    "pytorch-2.13.0": (
        "pytorch-2.13.0-cpu_generic_py312_h20635eb_2.conda",
        "9cc53cb024df8b287c4b1dfa3d5fcf94dc8c9fd55ff87e64450a0b1606718af9",
    ),
    "pytorch-2.14.1": (
        "pytorch-2.14.1-cpu_mkl_py313_h7b4a8e5_100.conda",
        "154b2357b04753651586dac84fe2cdb673eb26aacf1c72d3eaa20620c2549cce",
    ),
}


def published(name):
    """The path of a conda-forge package that is listed above. It is downloaded once."""
    return published_package("linux-64", *PUBLISHED[name])


def feedwright(*args, expect=0, **options):
    """Runs the command as a user would, and checks its exit status and that it shows no traceback."""
    command = [sys.executable, "-m", "feedwright", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def write(root, files):
    """Writes {relative path: text or bytes} under root."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(root)
