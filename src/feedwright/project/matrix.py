"""From variant files to jobs."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.model.blas import FLAVOURS
from feedwright.project.variants import SETTINGS, key_place, read_variants
from feedwright.resolved import Job

MAX_VARIANTS = 10_000
PYTHON_KEYS = ("python", "numpy")
"""These, and the keys zipped with them, vary inside a job."""
Axis = list[dict[str, str]]


def read_jobs(
    files: Sequence[Path],
    platform: str,
    builders: Mapping[str, str],
    is_used: Callable[[str], bool],
    config: str = "",
) -> Iterator[Job]:
    """The jobs of these files, later ones overriding earlier ones. Their ids are still to be given."""
    variants: dict[str, Any] = {}
    for file in files:
        variants |= read_variants(file, platform, builders.get(platform, platform))
    axes = _axes(variants, files)
    inner = [axis for axis in axes if any(key in axis[0] for key in PYTHON_KEYS)]
    outer = [
        axis if any(key == "target_platform" or is_used(key) for key in axis[0]) else axis[:1]
        for axis in axes
        if axis not in inner
    ]
    if math.prod(map(len, outer + inner)) > MAX_VARIANTS:
        raise InputError(f"more variants than the limit of {MAX_VARIANTS}", Place(str(files[-1])))
    settings = {key: variants[key] for key in SETTINGS if key in variants and key != "zip_keys"}
    pythons = tuple(_combinations(inner)) if inner else ()
    for variant in _combinations(outer):
        target = variant.pop("target_platform", platform)
        builder = variant.pop("build_platform", builders.get(target, target))
        yield Job("", target, builder, variant, pythons, settings, config)


def _combinations(axes: Sequence[Axis]) -> Iterator[dict[str, str]]:
    return ({key: value for row in rows for key, value in row.items()} for rows in product(*axes))


def _axes(variants: Mapping[str, Any], files: Sequence[Path]) -> list[Axis]:
    groups = [[key for key in group if key in variants] for group in variants.get("zip_keys", [])]
    zipped = {key for group in groups for key in group}
    axes = []
    for group in [*filter(None, groups), *([key] for key in variants if key not in zipped and key not in SETTINGS)]:
        if len({len(variants[key]) for key in group}) > 1:
            counts = ", ".join(f"{key} has {len(variants[key])}" for key in group)
            raise InputError(f"zipped keys need the same number of values: {counts}", key_place(files[-1], group[0]))
        rows = dict.fromkeys(zip(*(variants[key] for key in group), strict=True))
        axes.append([dict(zip(group, row, strict=True)) for row in rows])
    return axes


def short_id(job: Job) -> str:
    arm = job.variant.get("arm_variant_type", "sbsa")
    parts = [job.platform, f"cuda{job.cuda_version}" if job.has_cuda else "cpu", job.variant.get("blas_impl")]
    return _safe("-".join(filter(None, [*parts, arm if arm != "sbsa" else None])))


def _safe(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII)


def with_ids(jobs: Sequence[Job]) -> list[Job]:
    """Ids such as linux-64-cuda13.0-mkl. Jobs that would share one get the values that tell them apart."""
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        groups[short_id(job)].append(job)
    named: dict[str, Job] = {}
    for short, group in groups.items():
        ids = [short] * len(group)
        for key in sorted({key for job in group for key in job.variant}):
            longer = [f"{id}-{key}_{_safe(job.variant.get(key, ''))}" for id, job in zip(ids, group, strict=True)]
            ids = longer if len(set(longer)) > len(set(ids)) else ids
        for id, job in zip(ids, group, strict=True):
            # Jobs that still share an id differ in their Pythons only.
            pythons = (*named[id].pythons, *job.pythons) if id in named else job.pythons
            named[id] = replace(job, id=id, pythons=tuple({tuple(one.items()): one for one in pythons}.values()))
    return [named[id] for id in sorted(named)]


def select(jobs: Sequence[Job], globs: Sequence[str]) -> list[Job]:
    """A BLAS flavour matches by its name too: `*openblas*` finds the `generic` jobs."""

    def matches(job: Job, glob: str) -> bool:
        ids = [job.id, job.config, *(job.id.replace(f"-{one.key}", f"-{one.name}") for one in FLAVOURS)]
        return any(id and fnmatchcase(id, glob) for id in ids)

    for glob in globs:
        if not any(matches(job, glob) for job in jobs):
            raise InputError(f"no job matches {glob!r}", details=["the jobs are:", *(f"  {job.id}" for job in jobs)])
    return [job for job in jobs if not globs or any(matches(job, glob) for glob in globs)]


def variant_file(job: Job) -> dict[str, Any]:
    """The content of a variant file that gives conda-build this job and no other."""
    content: dict[str, Any] = {key: [value] for key, value in job.variant.items()}
    content |= {"target_platform": [job.platform], **job.settings}
    columns = {key: [python[key] for python in job.pythons] for key in (job.pythons[0] if job.pythons else ())}
    varying = [key for key, values in columns.items() if len(set(values)) > 1]
    content |= {key: values if key in varying else values[:1] for key, values in columns.items()}
    return content | ({"zip_keys": [varying]} if len(varying) > 1 else {})
