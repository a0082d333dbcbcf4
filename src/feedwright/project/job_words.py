"""A set of jobs, in a few words."""

from collections.abc import Iterable, Sequence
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
    return features | {"for Tegra" if job.variant.get("arm_variant_type") == "tegra" else "not for Tegra": 4}


def describe(ids: Iterable[str], jobs: Sequence[Job]) -> str:
    """Returns a phrase such as "aarch64 with CUDA 13.0 only", or the ids if none fits exactly these of `jobs`."""
    wanted = set(ids)
    if len(wanted) == len(jobs) > 1:
        return f"all {len(jobs)} jobs"
    features = {job.id: _features(job) for job in jobs}
    first = features[min(wanted)] if wanted else {}
    shared = [word for word in first if all(word in features[id] for id in wanted)]
    having = {word: {id for id in features if word in features[id]} for word in shared}
    for words in (words for size in (1, 2, 3) for words in combinations(shared, size)):
        if len(jobs) > 1 and set.intersection(*(having[word] for word in words)) == wanted:
            phrase = " ".join(sorted(words, key=first.__getitem__))
            return f"{'jobs ' * all(map(first.get, words))}{phrase} only"
    others = sorted(features.keys() - wanted)
    return f"all but {', '.join(others)}" if 0 < len(others) < len(wanted) else ", ".join(sorted(wanted))
