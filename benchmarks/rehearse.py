"""What a stand-in costs, and how much quicker a rehearsal is than a real build.

    python benchmarks/rehearse.py objects [COUNT...]
    python benchmarks/rehearse.py project FOLDER [OPTION...]  with options for both verbs

Each verb starts with its packages downloaded, and with no objects and no environments in its cache.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from timing import Timing, feedwright, timed, with_private_cache

sys.path += [str(Path(__file__).parent.parent / "tests" / name) for name in ("", "rehearse")]
from stand_in_support import among_stand_ins
from support import write

FLAGS = " ".join([*(f"-I/no/such/folder/{n}" for n in range(40)), *(f"-DNAME_{n}=1" for n in range(40)), "-O2 -fPIC"])
"""A command of PyTorch's has about as many words."""
RULES = f"""\
rule cc
  command = gcc {FLAGS} -MD -MT $out -MF $out.d -o $out -c $in
  depfile = $out.d
  deps = gcc
rule link
  command = gcc -shared @$out.rsp -o $out
  rspfile = $out.rsp
  rspfile_content = $in
"""


def objects(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        edges = [f"build {number}.o: cc {number}.c\n" for number in range(count)]
        edges.append(f"build libbig.so: link {' '.join(f'{number}.o' for number in range(count))}\n")
        sources = {f"{number}.c": f"int f{number}(void) {{ return 0; }}\n" for number in range(count)}
        write(Path(folder, "work"), sources | {"build.ninja": RULES + "".join(edges)})

        def run() -> None:
            ran = among_stand_ins(Path(folder), "ninja --quiet\n")
            assert not ran.status and ran.is_stand_in("libbig.so"), ran.log

        took = timed(run, runs=1)
        print(f"{count:>6} objects and their link {took}, {took.cpu / count * 1000:.1f} ms of CPU each", flush=True)


def project(name: str, folder: Path, options: list[object]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "project"), symlinks=True)

        def run(cache: str, *verb: str) -> Timing:
            env = with_private_cache(Path(scratch, cache))
            return timed(lambda: feedwright("-C", copy, *verb, *options, env=env), runs=1)

        run("downloading", "rehearse", "--no-compare")
        rehearsal, real = run("rehearsal", "rehearse", "--no-compare"), run("real", "build")
    print(f"{name:<20} build {real}\n{'':<17} rehearse {rehearsal}: {real.wall / rehearsal.wall:.1f}x", flush=True)


if __name__ == "__main__":
    what, *arguments = sys.argv[1:] or ["objects"]
    if what == "objects":
        for count in arguments or (1000, 5000, 10000):
            objects(int(count))
    else:
        project(Path(arguments[0]).name, Path(arguments[0]), list(arguments[1:]))
