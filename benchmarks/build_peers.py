"""How each tool is run on a project, and how a run is measured. Used by build.py."""

import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from timing import with_private_cache

from feedwright.generation import generate
from feedwright.project import Project
from feedwright.project.v1_render import RATTLER_BUILD
from feedwright.system.cache import cache_dir
from feedwright.system.conda_build import engine_environment
from feedwright.system.environments import on_path
from feedwright.system.files import remove
from feedwright.system.machine import cores
from feedwright.system.tools import COMPILER_CACHE, CONDA_BUILD

COMPRESSION = "3"
"""feedwright's level for local builds. The peers get the same."""


@dataclass
class Measured:
    wall: float
    cpu: float
    peak: int
    """The sum over all processes, sampled."""
    own_peak: int
    """The first process alone."""


def measure(log: Path, *batches: list[list[object]], env: dict[str, str], cwd: Path) -> Measured:
    """Runs the batches one after another, and the commands of a batch at once."""
    before, start, peak, own = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0, 0
    with log.open("wb") as output:
        for batch in batches:
            running = [psutil.Popen(list(map(str, c)), env=env, cwd=cwd, stdout=output, stderr=output) for c in batch]
            while left := psutil.wait_procs(running, timeout=0.5)[1]:
                with suppress(psutil.Error, OSError, IndexError):
                    tree = [process for top in left for process in (top, *top.children(recursive=True))]
                    peak = max(peak, sum(process.memory_info().rss for process in tree))
                    status = Path(f"/proc/{left[0].pid}/status").read_text()
                    own = max(own, int(status.split("VmHWM:")[1].split()[0]) * 1024)
                if any(process.returncode for process in running):
                    break
            if any(process.returncode for process in running):
                sys.exit(f"a run failed; see {log}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Measured(time.perf_counter() - start, cpu, peak, own)


class Peers:
    """Each method starts with no compiled object and no kept environment, unless it says so."""

    def __init__(self, project: Path, scratch: Path) -> None:
        self.project, self.scratch = project, scratch
        # Under feedwright, conda copies packages. By itself it links them, which is quicker, so the peer does that.
        linking = {"CONDARC": os.devnull, "CONDA_PKGS_DIRS": str(cache_dir("peer-packages"))}
        self.env = engine_environment() | linking | {"CPU_COUNT": str(cores())}

    def fresh(self, name: str) -> Path:
        folder = self.scratch / name
        remove(folder)
        folder.mkdir(parents=True)
        os.sync()
        return folder

    def _recipe(self, folder: Path, format: str) -> Path:
        project = Project.open(self.project)
        if not project.model_file:
            return project.recipe_dir
        return generate(project, out=folder / "recipe", format=format).folder

    def feedwright(self, *options: object, again: bool = False, verb: str = "build") -> Measured:
        """With `again`, in the cache that the last run left."""
        cache = self.scratch / "fw"
        if not again:
            remove(self.project / "output")
            self.fresh("fw")
            with_private_cache(cache)
            for stamp in cache_dir("index").glob("*.fetched"):  # the peers ask for the index on each run, too
                stamp.unlink()
        command = [sys.executable, "-m", "feedwright", "-C", self.project, verb, *options]
        env = {**os.environ, "FEEDWRIGHT_CACHE_DIR": str(cache)}
        return measure(self.scratch / "feedwright.log", [command], env=env, cwd=self.scratch)

    def rehearsal(self, *options: object) -> Measured:
        return self.feedwright("--no-compare", *options, verb="rehearse")

    def conda_build(self, recipe: Path | None = None, variants: str = "conda_build_config.yaml") -> Measured:
        folder = self.fresh("conda-build")
        command = [CONDA_BUILD.program("python"), "-m", "conda", "build", recipe or self._recipe(folder, "v0")]
        command += ["-m", self.project / variants, "--croot", folder / "root", "--no-anaconda-upload"]
        command += ["--override-channels", "-c", "conda-forge", "--zstd-compression-level", COMPRESSION]
        return measure(
            self.scratch / "conda-build.log", [command], env=on_path(CONDA_BUILD.prefix, self.env), cwd=folder
        )

    def _rattler(self, recipe: Path, output: Path, *more: object) -> list[object]:
        command = [RATTLER_BUILD.program("rattler-build"), "build", "--recipe", recipe, "--experimental"]
        command += ["--ignore-recipe-variants", "-m", self.project / "conda_build_config.yaml", "-c", "conda-forge"]
        return [*command, "--output-dir", output, "--package-format", f"conda:{COMPRESSION}", *more]

    def _measure_rattler(self, folder: Path, *batches: list[list[object]]) -> Measured:
        env = self.env | {"RATTLER_CACHE_DIR": str(cache_dir("rattler-build"))}
        return measure(self.scratch / "rattler-build.log", *batches, env=env, cwd=folder)

    def rattler_build(self) -> Measured:
        folder = self.fresh("rattler-build")
        return self._measure_rattler(folder, [self._rattler(self._recipe(folder, "v1"), folder / "out")])

    def rattler_build_with_ccache(self, *, at_once: bool) -> Measured:
        """One process for each BLAS, in folders of equal length."""
        folder = self.fresh("rattler-build")
        recipe, ccache = self._recipe(folder, "v1"), COMPILER_CACHE.program("ccache")
        script = recipe / "build.sh"
        settings = (
            f"export CMAKE_C_COMPILER_LAUNCHER={ccache} CMAKE_CXX_COMPILER_LAUNCHER={ccache}\n"
            f'export CCACHE_DIR={folder}/ccache CCACHE_BASEDIR="${{SRC_DIR%/*}}" CCACHE_COMPILERCHECK=content\n'
        )
        script.write_text(settings + script.read_text())
        commands = [
            self._rattler(recipe, folder / f"out{number}", "--no-build-id", "--variant", f"blas_impl={blas}")
            for number, blas in enumerate(("generic", "mkl"))
        ]
        return self._measure_rattler(folder, *([commands] if at_once else [[command] for command in commands]))


def bare(
    source: Path, options: list[str], scratch: Path, pythons: list[str], tools: list[str], host: list[str]
) -> Measured:
    """CMake and ninja alone, in environments made beforehand: the core once, and the bindings for each Python."""
    from feedwright.system.channels import Channels
    from feedwright.system.environments import activation, install

    folder = scratch / "bare"
    shutil.rmtree(folder, ignore_errors=True)
    channels, lines = Channels(), []
    install(channels.solve(tools), folder / "tools")
    for python in pythons:
        install(channels.solve([f"python {python}.*", *host]), folder / python)
        prefix = folder / python
        lines += [
            f"cmake -GNinja -S {source} -B build -DCMAKE_BUILD_TYPE=Release {subprocess.list2cmdline(options)} "
            f"-U '*Python*' -DPython_EXECUTABLE={prefix}/bin/python -DCMAKE_PREFIX_PATH={folder / pythons[0]}",
            f"ninja -C build -j{cores()}",
        ]
    (folder / "run.sh").write_text(activation(folder / "tools") + "set -e\n" + "\n".join(lines))
    return measure(scratch / "bare.log", [["bash", "run.sh"]], env=engine_environment(), cwd=folder)
