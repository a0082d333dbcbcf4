"""Reading all jobs of a recipe, beside conda-build: this repository's model, and the published 2.13.0 recipe.

Usage: python benchmarks/rendering.py [--scale]. With --scale: ten times the jobs, then the requirements and skips.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ruamel.yaml import YAML

from feedwright.project import Project
from feedwright.project.matrix import variant_file
from feedwright.project.published import recipe_of
from feedwright.world.conda_build import engine_environment
from feedwright.world.downloads import published_package
from feedwright.world.tools import CONDA_BUILD

ROOT = Path(__file__).parent.parent
PACKAGE = (
    "libtorch-2.13.0-cpu_generic_hd7c72f0_2.conda",
    "a80af48d9538935f44331c55c42953964d7d859dd3fc97ac87935dedf4fb7b2c",
)
STOCK = """
import glob, sys
from conda_build import api
for file in sorted(glob.glob(sys.argv[1] + "/.ci_support/*.yaml")):
    assert api.render(sys.argv[1] + "/recipe", variant_config_files=[file], finalize=False, bypass_env_check=True,
                      no_download_source=True, verbose=False)
"""


def feedstock(root: Path, copies: int = 1, more: int = 0) -> Path:
    """A comment that no run has had makes it a recipe that the cache has not seen."""
    shutil.copytree(recipe_of(published_package("linux-64", *PACKAGE)), root / "recipe")
    (root / "recipe/conda_build_config.yaml").unlink()
    text = (root / "recipe/meta.yaml").read_text() + f"# {time.time_ns()}\n"
    skips = "".join(f'{{% set skips = skips ~ " or test_{n}" %}}  # [unix]\n' for n in range(120 * more))
    needs = "".join(f"    - package{n}  # [unix]\n" for n in range(150 * more))
    text = text.replace("        - export OMP_NUM", f"{skips}        - export OMP_NUM", 1)
    (root / "recipe/meta.yaml").write_text(text.replace("\n  host:\n", f"\n  host:\n{needs}", 1))
    (root / ".ci_support").mkdir()
    for job in Project.open(ROOT).jobs():
        for copy in range(copies if job.variant["blas_impl"] != "accelerate" else 0):
            YAML().dump(variant_file(job) | {"zlib": [f"1.{copy}"]}, root / f".ci_support/{job.id}-{copy}.yaml")
    return root


def timed(name: str, *command: object, **options: object) -> float:
    before, start = os.times(), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)
    seconds, after = time.perf_counter() - start, os.times()
    print(f"{name:58}{seconds:6.2f} s, {sum(after[2:4]) - sum(before[2:4]):6.2f} s of CPU", flush=True)
    return seconds


def main() -> None:
    verb = (sys.executable, "-m", "feedwright", "-C")
    library = "import sys; from feedwright.project import Project; assert Project.open(sys.argv[1]).resolve()"
    with tempfile.TemporaryDirectory() as scratch:
        one = feedstock(Path(scratch, "one"))
        print(f"{len(list(one.glob('.ci_support/*')))} jobs; each time is of a whole process")
        timed("hand-written, not seen before: list", *verb, one, "list")
        if "--scale" in sys.argv:
            timed("ten times the jobs", *verb, feedstock(Path(scratch, "jobs"), copies=10), "list")
            timed("ten times the requirements and skips", *verb, feedstock(Path(scratch, "long"), more=9), "list")
            return
        timed("hand-written, repeat: list", *verb, one, "list")
        timed("hand-written, repeat: diff with itself", *verb, one, "diff", one)
        timed("model: Project.resolve()", sys.executable, "-c", library, ROOT)
        timed("model: diff with itself", *verb, ROOT, "diff", ROOT)
        python = CONDA_BUILD.program("python")
        timed("conda-build: api.render", python, "-c", STOCK, one, env=engine_environment(), cwd=scratch)
        timed("adopt", *verb, one, "adopt")


if __name__ == "__main__":
    main()
