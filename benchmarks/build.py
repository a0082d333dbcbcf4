"""feedwright beside stock conda-build and rattler-build, on the same recipes and tests.

    python benchmarks/build.py [toytorch] [highs] [highs-plain] [shapes] [--repeats N] [--only PATTERN]

The first run on a machine also downloads packages, so leave it out: pass --warm-up once.
"""

import argparse
import itertools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from build_peers import Measured, Peers, bare

from feedwright.building.staging.given_source import as_folder
from feedwright.demo import write_demo
from feedwright.system.cache import cache_dir

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ["3.12", "3.11", "3.13"]
PLAIN_HIGHS = """\
package: {name: highspy, version: 1.16.1}
source: {path: ../highspy-1.16.1}
build:
  script:
    - export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=$CPU_COUNT
    - $PYTHON -m pip install . --no-deps --no-build-isolation
requirements:
  build: ["${{ stdlib('c') }}", "${{ compiler('c') }}", "${{ compiler('cxx') }}", cmake, ninja]
  host: [python, numpy, pip, pybind11, scikit-build-core, zlib]
  run: [python]
tests:
  - script: cd highspy/tests && pytest -q test_highspy.py
    requirements: {run: [pytest]}
    files: {source: [highspy/tests]}
"""
Rows = dict[str, Callable[[], Measured]]


def edit(path: Path, old: str, new: str) -> None:
    assert old in path.read_text(), f"{old!r} is not in {path}"
    path.write_text(path.read_text().replace(old, new))


def toytorch(scratch: Path) -> Rows:
    peers = Peers(write_demo(scratch / "toytorch").root, scratch)
    return {
        "feedwright, rehearsal": peers.rehearsal,
        "feedwright": peers.feedwright,
        "feedwright, nothing changed": partial(peers.feedwright, again=True),
        "rattler-build, staging output": peers.rattler_build,
        "rattler-build, ccache, variants in turn": partial(peers.rattler_build_with_ccache, at_once=False),
        "rattler-build, ccache, variants at once": partial(peers.rattler_build_with_ccache, at_once=True),
        "conda-build": peers.conda_build,
    }


def highs_project(folder: Path) -> Path:
    archive = cache_dir("downloads") / "highspy-1.16.1.tar.gz"
    if not archive.exists():
        download = ["download", "--no-deps", "--no-binary", "highspy", "highspy==1.16.1", "-d", archive.parent]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    shutil.copytree(ROOT / "examples/highs", folder, ignore=shutil.ignore_patterns("output", "highspy-*"))
    return Path(shutil.copytree(as_folder(archive), folder / "highspy-1.16.1"))


def highs(scratch: Path) -> Rows:
    """The peers keep nothing between runs, so their time after an edit is their time from nothing."""
    source, edits = highs_project(scratch / "highs"), itertools.count()
    peers = Peers(source.parent, scratch)

    def edited(run: Callable[[], Measured]) -> Measured:
        with (source / "highs/simplex/HEkkPrimal.cpp").open("a") as file:
            file.write(f"int added_by_an_edit_{next(edits)}() {{ return 1; }}\n")
        return run()

    options = ["-DHIPO=ON", "-DHIPO_PYTHON=ON"]
    tools = ["gcc_linux-64 14.*", "gxx_linux-64 14.*", "sysroot_linux-64 2.28.*", "cmake", "ninja"]
    return {
        "feedwright, rehearsal": peers.rehearsal,
        "feedwright, from nothing": peers.feedwright,
        "feedwright, nothing changed": partial(peers.feedwright, again=True),
        "feedwright, one core file edited": partial(edited, partial(peers.feedwright, again=True)),
        "bare CMake and ninja": partial(bare, source, options, scratch, PYTHONS, tools, ["pybind11", "zlib"]),
        "rattler-build, staging output": partial(edited, peers.rattler_build),
        "conda-build": partial(edited, peers.conda_build),
    }


def highs_plain(scratch: Path) -> Rows:
    """A recipe with one output, which compiles everything for each Python."""

    def plain(name: str, dropped: str = "") -> Callable[[], Measured]:
        root = highs_project(scratch / name).parent
        shutil.rmtree(root / "recipe")
        (root / "recipe").mkdir()
        (root / "recipe/recipe.yaml").write_text(PLAIN_HIGHS)
        edit(root / "conda_build_config.yaml", dropped, "")
        return Peers(root, scratch).rattler_build

    return {
        "rattler-build, one Python": plain("one", "  - 3.12.* *_cpython\n  - 3.13.* *_cp313\n"),
        "rattler-build, three Pythons": plain("three"),
    }


def shapes(scratch: Path) -> Rows:
    """toytorch with one BLAS, in shapes that nothing was tuned to."""

    def shaped(name: str, pythons: list[str], step: str = "", files: int = 0) -> Callable[[], Measured]:
        root = write_demo(scratch / name).root
        variants, builds = root / "conda_build_config.yaml", {"3.13": "cp313", "3.14": "cp314"}
        edit(variants, "  - mkl ", "# - mkl ")
        listed = "".join(f"  - {python}.* *_{builds.get(python, 'cpython')}\n" for python in pythons)
        edit(variants, "  - 3.11.* *_cpython\n  - 3.12.* *_cpython\n  - 3.13.* *_cp313\n", listed)
        with (root / "recipe/steps/install_core.sh").open("a") as script:
            script.write(f"{step}\n")
        names = [f"core/more{number}.c" for number in range(files)]
        for number, file in enumerate(names):
            (root / "source" / file).write_text(f"int more{number}(int x) {{ return x * {number}; }}\n")
        edit(root / "source/CMakeLists.txt", "core/blas.cpp core/build", " ".join([*names, "core/blas.cpp core/build"]))
        return Peers(root, scratch).feedwright

    large = (
        "head -c 225000000 /dev/urandom | base64 -w0 > blob\n"
        '"${LD}" -r -b binary blob -o blob.o && "${CC}" -shared -Wl,-z,noexecstack blob.o -o "${PREFIX}/lib/libbig.so"'
    )
    noisy = "head -c 1000000000 < <(yes '[1/2] Building CXX object a/rather/long/path/to/one/of/many/files.cpp.o')"
    headers = 'mkdir "${PREFIX}/include/many" && (cd "${PREFIX}/include/many" && seq 9000 | split -l 1 -a 4)'
    return {
        "one Python": shaped("one", ["3.12"]),
        "five Pythons": shaped("five", ["3.10", "3.11", "3.12", "3.13", "3.14"]),
        "one Python, 200 source files": shaped("files", ["3.12"], files=180),
        "one Python, 9,000 headers": shaped("headers", ["3.12"], headers),
        "one Python, a 300 MB library": shaped("large", ["3.12"], large),
        "one Python, a 1 GB log": shaped("noisy", ["3.12"], noisy),
    }


def main() -> None:
    suites = {"toytorch": toytorch, "highs": highs, "highs-plain": highs_plain, "shapes": shapes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", default=["toytorch"], help=", ".join(suites))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the rows whose name matches this pattern")
    parser.add_argument("--warm-up", action="store_true", help="run each row once more first, and discard that")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave the logs there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for suite in options.suites:
            scratch = (options.keep or Path(temporary)) / suite
            rows = {name: run for name, run in suites[suite](scratch).items() if re.search(options.only, name)}
            runs: dict[str, list[Measured]] = {name: [] for name in rows}
            for _ in range(options.repeats + options.warm_up):  # interleaved, so that drift touches all rows alike
                for name, run in rows.items():
                    runs[name].append(run())
                    print(f"{suite}: {name}: {runs[name][-1].wall:.1f} s", file=sys.stderr, flush=True)
            print(f"| {suite} | wall, s: median (range) | CPU, s | peak MB, all processes | peak MB, own |")
            for name, measured in runs.items():
                kept = measured[options.warm_up :]
                walls = [one.wall for one in kept]
                print(
                    f"| {name} | {statistics.median(walls):.1f} ({min(walls):.1f}-{max(walls):.1f})"
                    f" | {statistics.median(one.cpu for one in kept):.1f} | {max(one.peak for one in kept) / 1e6:.0f}"
                    f" | {max(one.own_peak for one in kept) / 1e6:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
