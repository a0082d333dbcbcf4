"""Divides a job among lanes, so that the Pythons of a recipe that builds everything for each are built side by side."""

import math
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from feedwright.building.compilers import cache as compiler_cache
from feedwright.building.engines.tuned.outputs import Group, Output
from feedwright.building.environments import prefixes
from feedwright.building.work import Work
from feedwright.inputs.neighbours import code_in
from feedwright.system import machine
from feedwright.system.files import remove, write_files

_MOST_LANES = 4
"""Each has environments and a source tree on disk."""
_SHARED_PLACE = re.compile(r"(?<![\w}.)/-])/(tmp|var/tmp|dev/shm)\b|\$\{?HOME\b|(?<![\w=])~/")


def python_of_each(groups: Sequence[Group]) -> dict[str, str]:
    """Returns the Python of each file whose work folder serves that Python alone, and "" for the others."""
    sharing: dict[tuple[str, str], set[str]] = {}
    for top, group in groups:
        sharing.setdefault((top.file, top.python), set()).update(one.python_label for one in group)
    found: dict[str, str] = {}
    for top, group in groups:
        labels = sharing[top.file, top.python]
        found |= {one.file: one.python_label if len(labels) == 1 else "" for one in group}
    return found


def may_run_side_by_side(work: Work) -> bool:
    """Two runs of a script would trip over each other in a fixed folder. CPU_COUNT=1 asks for one thing at a time."""
    is_steady = work.cpu_count > 1 and not work.resolved.volatile and sys.platform != "win32"
    return is_steady and not any(map(_SHARED_PLACE.search, code_in(work.manifest.recipe | work.manifest.beside)))


def needs(output: Output, outputs: Mapping[str, Output]) -> set[str]:
    """Returns the job's own packages that must exist before this one is built."""
    records = (*output.environments["build"], *output.environments["host"])
    return {record.file_name for record in records} & outputs.keys()


def divide(work: Work, pythons: Mapping[str, str], outputs: Mapping[str, Output], jobs: int) -> dict[str, Work]:
    """Returns the lane of each output. The first lane is `work` itself, and only it makes what another lane needs."""
    labels = list(dict.fromkeys(filter(None, (pythons[file] for file in outputs))))
    count = min(len(labels), _MOST_LANES, math.ceil((machine.cores() + 1) / jobs))
    numbers = {file: labels.index(pythons[file]) % count if pythons[file] else 0 for file in outputs}
    tangled = any(
        numbers[other] not in (0, numbers[file]) for file in outputs for other in needs(outputs[file], outputs)
    )
    if count < 2 or tangled or not may_run_side_by_side(work):
        return dict.fromkeys(outputs, work)
    lanes = [work, *(work.lane(number + 1) for number in range(1, count))]
    return {file: lanes[number] for file, number in numbers.items()}


def thread_variables(work: Work) -> dict[str, str]:
    """Returns the variables that keep the lanes' tests from fighting over the cores, but for those that the user set.

    OpenBLAS and OpenMP wait for their threads by spinning, which makes tests ten times slower on a shared core.
    """
    if not work.lanes:
        return {}
    share = max(1, work.cpu_count // (1 + len(work.lanes)))
    is_stated = {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"} & os.environ.keys()
    return {"OMP_WAIT_POLICY": "PASSIVE"} | ({} if is_stated else {"OPENBLAS_NUM_THREADS": str(share)})


def prepare(lane: Work) -> None:
    """Gives a further lane its own copy of the stage, so that each lane's reads and writes are its own."""
    stage = Path(lane.root, "stage")
    remove(stage)
    shutil.copytree(lane.main.root / "stage", stage, symlinks=True)
    write_files({lane.log: b""})
    compiler_cache.install_scripts(lane)


def close(lane: Work) -> None:
    """Frees a further lane of a job that has succeeded, or of a rehearsal."""
    prefixes.release(lane.root, lane.tainted)
    remove(lane.root)
