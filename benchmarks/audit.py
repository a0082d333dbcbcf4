"""Times `audit` on conda-forge's libtorch and pytorch 2.13.0 against unpacking them and conda-build's linkage check.

    python benchmarks/audit.py [--runs N] [--without-conda-build]

Each contender is a new process, and they take turns. Memory is the peak resident size, so this needs Linux.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support import published

from feedwright.auditing import audit
from feedwright.world.cache import cache_dir
from feedwright.world.channels import Channels, local_record
from feedwright.world.downloads import published_package
from feedwright.world.environments import install
from feedwright.world.tools import CONDA_BUILD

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


def measure(command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def environments(packages, scratch):
    channels = Channels()
    install(channels.solve(["pytorch"], extra=list(map(local_record, packages))), scratch / "host")
    install(channels.solve(["sysroot_linux-64 2.17"]), scratch / "build")


def in_a_build():
    """As `build` calls it: imported already, with the environment solved, on a small package not read before."""
    solved = Channels().solve(["libzlib", "libgcc"])
    record = next(record for record in solved if record.name.normalized == "libzlib")
    small = published_package(record.subdir, record.file_name, record.sha256.hex())
    times = []
    with TemporaryDirectory() as scratch:
        for number in range(21):
            (copy := Path(scratch, f"{number}.conda")).write_bytes(small.read_bytes())
            start = time.perf_counter()
            audit([copy], dependencies=solved)
            times.append(time.perf_counter() - start)
    print(f"the library on {small.name}: {1000 * statistics.median(times[1:]):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--without-conda-build", action="store_true")
    parser.add_argument("--prepare", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    packages = [published("libtorch-2.13.0"), published("pytorch-2.13.0")]
    if options.prepare:  # in a process of its own, since a child starts with the memory figure of its parent
        return environments(packages, options.prepare)
    conda_python = CONDA_BUILD.program("python")
    with TemporaryDirectory(dir=cache_dir("benchmarks")) as scratch:
        rattler, conda = (UNPACK.format(module=x) for x in ("rattler.package_streaming", "conda_package_handling.api"))
        contenders = {
            "feedwright audit": [sys.executable, "-m", "feedwright", "audit", *packages],
            "unpacking, conda": [conda_python, "-c", conda, scratch, *packages],
            "unpacking, rattler": [sys.executable, "-c", rattler, scratch, *packages],
        }
        measure(contenders["feedwright audit"])  # fills the cache of the index and of file lists
        runs = [{name: measure(command) for name, command in contenders.items()} for _ in range(options.runs)]
        rows = {name: [run[name] for run in runs] for name in contenders}
        if not options.without_conda_build:
            measure([sys.executable, __file__, "--prepare", scratch])
            check = [conda_python, "-c", LINKAGE_CHECK, f"{scratch}/host", f"{scratch}/build"]
            rows["conda-build's linkage check"] = [measure(check)]
    for name, samples in rows.items():
        wall, cpu, memory = map(statistics.median, zip(*samples, strict=True))
        print(f"{name:28} {wall:6.2f} s  {cpu:6.2f} s of CPU  {memory:5.0f} MB")
    return in_a_build()


if __name__ == "__main__":
    main()
