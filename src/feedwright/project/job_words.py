"""A set of jobs, in a few words."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import combinations

from feedwright.resolved import Job

_SYSTEMS = {"linux": "Linux", "osx": "macOS", "win": "Windows"}


def _features(job: Job) -> dict[str, int]:
    """Returns what is true of a job, the broadest first, each with its position in a phrase."""
    system, machine = job.platform.split("-")
    blas = job.variant.get("blas_impl")
    features = {_SYSTEMS.get(system, system): 0, {"64": "x86-64", "arm64": job.platform}.get(machine, machine): 0}
    features |= {"Unix": 0} if system != "win" else {}
    features |= {job.platform: 0} | ({"cross-built": 0} if job.platform != job.build_platform else {})
    features |= {"with CUDA": 2, f"with CUDA {job.cuda_version}": 2} if job.has_cuda else {"without CUDA": 2}
    features |= {f"({blas} BLAS)": 3} if blas else {}
    features |= {"for Tegra" if job.variant.get("arm_variant_type") == "tegra" else "not for Tegra": 4}
    # An id has the other values that tell a platform's jobs apart.
    features |= {f"({key} {value})": 5 for key, value in job.variant.items() if f"-{key}_" in job.id}
    return features | {f"(Python {found})": 5 for found in re.findall(r"-py(\d[\d.]*t?)(?=-|$)", job.id)}


def describe(ids: Iterable[str], jobs: Sequence[Job]) -> str:
    """Returns a phrase such as "aarch64 with CUDA 13.0 only", or the ids where none fits exactly these of `jobs`."""
    wanted = set(ids)
    if len(jobs) == 1 or not wanted:
        return ", ".join(wanted)
    if len(wanted) == len(jobs):
        return f"all {len(jobs)} jobs"
    features = {job.id: _features(job) for job in jobs}
    if phrase := _phrase(wanted, features):
        return f"{phrase} only"
    others = features.keys() - wanted
    return min(_listed(wanted, features), f"all but {_listed(others, features)}", key=len)


def _phrase(wanted: Set[str], features: Mapping[str, Mapping[str, int]]) -> str:
    """Returns up to three features that exactly these jobs have, or nothing."""
    first = features[min(wanted)]
    shared = [word for word in first if all(word in features[id] for id in wanted)]
    having = {word: {id for id in features if word in features[id]} for word in shared}
    for words in (words for size in (1, 2, 3) for words in combinations(shared, size)):
        if set.intersection(*(having[word] for word in words)) == wanted:
            return f"{'jobs ' * all(map(first.get, words))}{' '.join(sorted(words, key=first.__getitem__))}"
    return ""


def _listed(wanted: Set[str], features: Mapping[str, Mapping[str, int]], depth: int = 1) -> str:
    """Returns a phrase for these jobs, or else those for each system, each platform, and so on along their ids."""
    if len(wanted) == 1:
        return min(wanted)
    parts: dict[tuple[str, ...], set[str]] = {}
    for id in sorted(wanted):
        parts.setdefault(tuple(id.split("-")[:depth]), set()).add(id)
    return _phrase(wanted, features) or ", ".join(_listed(part, features, depth + 1) for part in parts.values())
