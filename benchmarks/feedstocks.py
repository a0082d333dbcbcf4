"""feedwright beside the stock tool of each format, on real feedstocks, for three Pythons.

    python benchmarks/feedstocks.py [NAME...] [--warm-up] [--keep DIR]

Both run the recipe's tests and compress at the same level. The stock tools keep nothing between runs, so their time
after an edit is their time from nothing.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from build_peers import COMPRESSION, Peers, measure
from untuned import UNTUNED

from feedwright.building.staging.given_source import with_source_path
from feedwright.system.cache import cache_dir
from feedwright.system.environments import on_path
from feedwright.system.tools import PATCHELF

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests/feedstocks"))
import real_feedstocks as real

HEADINGS = "| Feedstock | Stock, s | From nothing, s | One file edited, s | No change, s | Compiled | Rehearsal, s |"


def report_in(folder: Path) -> dict:
    return json.loads((folder / "report.json").read_text())


def stock(peers: Peers, source: Path) -> tuple[float, Path]:
    """Returns the seconds, and the folder with the packages."""
    project, output = peers.project, peers.fresh("stock")
    if (project / "recipe/meta.yaml").exists():
        meta = shutil.copytree(project / "recipe", output / "recipe") / "meta.yaml"
        meta.write_text(with_source_path(meta.read_text(), str(source)))
        return peers.conda_build(meta.parent, real.VARIANT_FILE).wall, peers.scratch / "conda-build/root"
    recipe, variants = real.with_local_source(project, source, output), project / real.VARIANT_FILE
    command = real.stock_rattler_build_command(recipe, variants, output, package_format=f"conda:{COMPRESSION}")
    variables = on_path(PATCHELF.ensure(), peers.env) | {"RATTLER_CACHE_DIR": str(cache_dir("rattler-build"))}
    return measure(peers.scratch / "rattler-build.log", [command], env=variables, cwd=output).wall, output


def ours(peers: Peers, source: Path, *, again: bool) -> tuple[float, str]:
    seconds = peers.feedwright("--source", source, again=again).wall
    jobs = report_in(peers.project / "output")["jobs"]
    misses, hits = (sum(job[key] for job in jobs) for key in ("cache_misses", "cache_hits"))
    return seconds, f"{misses} of {misses + hits}"


def compare(feedstock: real.Feedstock, folder: Path, options: argparse.Namespace) -> tuple[float, float]:
    """Prints a row, and returns how many times faster feedwright is from nothing and after the edit."""
    project, source = feedstock.make(folder)
    peers = Peers(project, folder)
    for _ in range(1 + options.warm_up):
        rehearsed = peers.rehearsal("--source", source).wall
        theirs, their_output = stock(peers, source)
        first, compiled = ours(peers, source, again=False)
    made = [real.described(output.glob("*/*.conda")) for output in (project / "output", their_output)]
    if made[0] != made[1]:
        sys.exit(f"the packages of {feedstock.name} differ from the stock tool's")
    unchanged, _ = ours(peers, source, again=True)
    with (source / feedstock.edited).open("a") as file:
        file.write("\nint added_by_an_edit(void) { return 1; }\n")
    edited, again = ours(peers, source, again=True)
    cells = [f"{theirs:.0f}", f"{first:.0f} ({theirs / first:.1f}x)", f"{edited:.1f} ({theirs / edited:.1f}x)"]
    cells += [f"{unchanged:.1f}", f"{compiled}; then {again}", f"{rehearsed:.0f} ({first / rehearsed:.1f}x)"]
    print(f"| {feedstock.name} | {' | '.join(cells)} |", flush=True)
    return theirs / first, theirs / edited


def main() -> None:
    known = {feedstock.name: feedstock for feedstock in (*real.FEEDSTOCKS, *UNTUNED)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(known), help=", ".join(known))
    parser.add_argument("--warm-up", action="store_true", help="build once more first, which downloads the packages")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave the logs there")
    options = parser.parse_args()
    print(HEADINGS)
    ratios = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as temporary:
            ratios.append(compare(known[name], (options.keep or Path(temporary)) / name, options))
    first, edited = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"| Geometric mean | | {first:.1f}x | {edited:.1f}x | | | |")


if __name__ == "__main__":
    main()
