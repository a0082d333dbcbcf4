"""What this machine is and has."""

import math
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
INDEX_LIFETIME_SECONDS = 20 * 60
"""How long a channel's index, and so a solve, is taken as current."""


def native_platform() -> str:
    system = {"darwin": "osx", "win32": "win"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return f"{system}-{'64' if machine in ('x86_64', 'amd64') else machine}"


def _cgroup_values(*names: str) -> Iterator[list[str]]:
    """The words of these files in this process's cgroup (v2 or v1), and in each above it."""
    listing = Path("/proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        folder = CGROUPS / controllers / path.lstrip("/")
        for level in (folder, *folder.parents):
            if level.is_relative_to(CGROUPS) and all((level / name).exists() for name in names):
                yield [word for name in names for word in (level / name).read_text().split()]


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (*_cgroup_values("cpu.max"), *_cgroup_values("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([usable, *(math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit())])


def free_memory() -> int:
    """In bytes. Inside a cgroup, files that are only cached count as free."""
    import psutil

    free = [psutil.virtual_memory().available]
    for names in (("memory.max", "memory.current"), ("memory.limit_in_bytes", "memory.usage_in_bytes")):
        for limit, used, *words in _cgroup_values(*names, "memory.stat"):
            stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            cached = stat.get("inactive_file", 0) + stat.get("active_file", 0)
            free += [int(limit) - int(used) + cached] if limit.isdigit() else []
    return max(0, min(free))


def compilers_at_once(memory_for_each: int) -> int:
    return max(1, min(cores(), free_memory() // memory_for_each))


def can_run(platform: str) -> bool:
    """Whether this machine runs programs of that platform, itself or through an emulator."""
    if platform in (native_platform(), "noarch"):
        return True
    if (native_platform(), platform) == ("osx-arm64", "osx-64"):
        return Path("/Library/Apple/usr/share/rosetta").exists()
    return platform.startswith("linux-") and Path(f"/proc/sys/fs/binfmt_misc/qemu-{platform[6:]}").exists()
