"""Times `audit` on conda-forge's libtorch and pytorch 2.13.0 against unpacking them and conda-build's linkage check.

python benchmarks/audit.py
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import projects
from timing import feedwright, process, show, timed

from feedwright.auditing import audit
from feedwright.system.cache import cache_dir
from feedwright.system.channels import Channels, local_record
from feedwright.system.downloads import published_package
from feedwright.system.environments import install
from feedwright.system.tools import CONDA_BUILD

UNPACK = """
import sys, tempfile
from {module} import extract
for package in sys.argv[2:]:
    extract(package, tempfile.mkdtemp(dir=sys.argv[1]))
"""
# What conda-build runs at the end of each output, on files that are already unpacked beside their dependencies.
LINKAGE_CHECK = """
import glob, json, sys
from conda_build.post import check_overlinking_impl
prefix, tools = sys.argv[1:]
for name in ("libtorch", "pytorch"):
    record = json.load(open(glob.glob(f"{prefix}/conda-meta/{name}-2*.json")[0]))
    run = [spec.split()[0] for spec in record["depends"]]
    check_overlinking_impl(
        name, record["version"], record["build"], record["build_number"], "linux-64", [], run, ["sysroot_linux-64"],
        run, prefix, tools, [], [], False, False, False, False, record["files"], f"{tools}/linux-64", tools, [],
    )
"""


def environments(packages, scratch):
    channels = Channels()
    install(channels.solve(["pytorch"], extra=list(map(local_record, packages))), scratch / "host")
    install(channels.solve(["sysroot_linux-64 2.17"]), scratch / "build")


def in_a_build():
    """As `build` calls it: imported already, with the environment solved, on a small package not read before."""
    solved = Channels().solve(["libzlib", "libgcc"])
    record = next(record for record in solved if record.name.normalized == "libzlib")
    small = published_package(record.subdir, record.file_name, record.sha256.hex())
    with TemporaryDirectory() as scratch:
        copies = [Path(shutil.copy(small, f"{scratch}/{number}.conda")) for number in range(21)]
        took = timed(lambda: audit([copies.pop()], dependencies=solved), runs=len(copies))
    print(f"the library on {small.name}: {1000 * took.wall:.0f} ms")


def main():
    packages, conda_python = projects.packages(), CONDA_BUILD.program("python")
    with TemporaryDirectory(dir=cache_dir("benchmarks")) as scratch:
        rattler, conda = (UNPACK.format(module=x) for x in ("rattler.package_streaming", "conda_package_handling.api"))
        audit(packages)  # fills the cache of the index and of file lists
        show("feedwright audit", lambda: feedwright("audit", *packages))
        show("audit(), again in one process", lambda: audit(packages))
        show("unpacking, conda", lambda: process(conda_python, "-c", conda, scratch, *packages))
        show("unpacking, rattler", lambda: process(sys.executable, "-c", rattler, scratch, *packages))
        environments(packages, Path(scratch))
        prefixes = f"{scratch}/host", f"{scratch}/build"
        show("conda-build's linkage check", lambda: process(conda_python, "-c", LINKAGE_CHECK, *prefixes))
    in_a_build()


if __name__ == "__main__":
    main()
