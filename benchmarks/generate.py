"""Times `generate` and `list` on the PyTorch model, as whole processes.

python benchmarks/generate.py [--runs N]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
COMMANDS = ("list", "generate --format v0", "generate --format v1", "generate --check")


def measure(project: Path, command: str) -> tuple[float, float]:
    # With bytecode, as an installed package has it.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(project / "bytecode")}
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, "-m", "feedwright", "-C", project, *command.split()], env=env, check=True, capture_output=True
    )
    return time.perf_counter() - start, sum(os.times()[2:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    with TemporaryDirectory() as scratch:
        project = Path(scratch)
        for name in ("recipe", "patches", "patches_submodules"):
            shutil.copytree(ROOT / name, project / name)
        shutil.copy(ROOT / "conda_build_config.yaml", project)
        # The formats take turns, so each run of `generate` writes its files.
        rounds = [[measure(project, command) for command in COMMANDS] for _ in range(runs + 1)][1:]
    for command, times in zip(COMMANDS, zip(*rounds, strict=True), strict=True):
        wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"{command:22} {wall:.2f} s, {cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
