"""Drives CMake, which installs into the toytorch/ folder; setuptools then packs what it finds there."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from setuptools import Distribution, setup

ROOT = Path(__file__).resolve().parent
BUILD = ROOT / "build"


def configure():
    """cmake/Environment.cmake forwards the environment. As in PyTorch, a configured tree is left alone."""
    if (BUILD / "CMakeCache.txt").exists() and (BUILD / "build.ninja").exists():
        return
    defines = {
        "CMAKE_INSTALL_PREFIX": ROOT / "toytorch",
        "CMAKE_BUILD_TYPE": os.environ.get("CMAKE_BUILD_TYPE", "Release"),
        "Python_EXECUTABLE": sys.executable,
        "Python_NumPy_INCLUDE_DIR": next(Path(find_spec("numpy").origin).parent.glob("*core/include")),
    }
    args = shlex.split(os.environ.get("CMAKE_ARGS", ""), posix=os.name != "nt")
    args += [f"-D{key}={value}" for key, value in defines.items()]
    cmake("-GNinja", "-S", ROOT, "-B", BUILD, *args)


def cmake(*args):
    if status := subprocess.call(["cmake", *args]):
        sys.exit(status)


class BinaryDistribution(Distribution):
    def has_ext_modules(self):
        return True


if not {"egg_info", "dist_info", "sdist", "clean"}.intersection(sys.argv):
    configure()
    if os.environ.get("CMAKE_ONLY", "0") not in ("", "0"):
        sys.exit()
    jobs = os.environ.get("MAX_JOBS")
    cmake("--build", BUILD, "--target", "install", *(["-j", jobs] if jobs else []))

setup(
    name="toytorch",
    version=os.environ.get("TOYTORCH_BUILD_VERSION", "1.0.0"),
    description="A small tensor library with PyTorch's shape",
    install_requires=["numpy"],
    packages=["toytorch"],
    package_data={"toytorch": ["_C.*", "bin/*", "lib/*", "include/toytorch/*", "share/cmake/ToyTorch/*"]},
    include_package_data=False,
    distclass=BinaryDistribution,
)
