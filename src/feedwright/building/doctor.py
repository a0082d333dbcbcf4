"""Whether this machine is ready to build."""

import shutil
from dataclasses import dataclass

from feedwright.building.reuse import storage
from feedwright.errors import FeedwrightError
from feedwright.profiles.pytorch import GB_PER_COMPILER
from feedwright.system import machine, tools
from feedwright.system.cache import cache_dir, cache_limit, work_dir
from feedwright.system.channels import Channels

_LEAST_DISK_GB = 5


@dataclass(frozen=True)
class Health:
    platform: str
    cores: int
    free_memory: int
    compilers_at_once: dict[str, int]
    cache: str
    cache_parts: dict[str, int]
    cache_limit: int
    free_disk: int
    tools: dict[str, bool]
    """Whether each is installed yet. One that is not is installed on first use."""
    damaged: list[str]
    """These parts of the cache are made again when they are next needed."""
    problems: list[str]


def examine() -> Health:
    """Sizes are in bytes."""
    memory, disk = machine.free_memory(), shutil.disk_usage(work_dir()).free
    problems = []
    if disk < _LEAST_DISK_GB * 10**9:
        problems.append(
            f"under {_LEAST_DISK_GB} GB of disk is free; run `feedwright clean`, or set FEEDWRIGHT_CACHE_DIR"
        )
    if memory < GB_PER_COMPILER["cpu"] * 10**9:
        problems.append(f"under {GB_PER_COMPILER['cpu']} GB of memory is free, too little for PyTorch's largest files")
    if not machine.native_platform().startswith("win") and not shutil.which("bash"):
        problems.append("bash is not on PATH")
    try:
        Channels().solve(tools.CONDA_BUILD.specs)
    except FeedwrightError as error:
        problems.append(str(error))
    known = (tools.CONDA_BUILD, tools.COMPILER_CACHE, tools.GIT_AND_PATCH, tools.SHELLCHECK)
    return Health(
        machine.native_platform(),
        machine.cores(),
        memory,
        {kind: machine.compilers_at_once(size * 10**9) for kind, size in GB_PER_COMPILER.items()},
        str(cache_dir()),
        {name: storage.size_of(path) for name, path in storage.parts().items()},
        cache_limit(),
        disk,
        {", ".join(tool.specs): tool.installed for tool in known},
        list(map(str, storage.damaged())),
        problems,
    )
