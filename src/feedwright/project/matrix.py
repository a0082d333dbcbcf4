"""From variant files to jobs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.model.blas import FLAVOURS
from feedwright.model.conditions import SUBDIRS
from feedwright.project.variants import combine, read_variants, retyped_values
from feedwright.resolve import combinations, python_label
from feedwright.resolved import Axis, Job
from feedwright.system.machine import native_platform

MAX_VARIANTS = 10_000
PYTHON_KEYS = ("python", "numpy")


class RenderError(InputError):
    """The builder cannot read the recipe in these jobs. It may be able to in others."""

    def __init__(self, message: str, place: Place, jobs: Sequence[Job], asked: int, hint: str = "") -> None:
        ids = ", ".join(job.id for job in jobs)
        super().__init__(message, place, details=[f"in {ids}"] if len(jobs) < asked else [], hint=hint)
        self.jobs = jobs


def platform_named(config: str) -> str:
    """Returns the platform in the name of a file of .ci_support. Older ones have no `target_platform` inside."""
    system, machine, *_ = [*config.split("_"), ""]
    return next((one for one in (f"{system}-{machine}", f"{system}-64") if one in SUBDIRS), native_platform())


def read_jobs(
    files: Sequence[Path], platform: str, builders: Mapping[str, str], config: str = "", *, v1: bool = False
) -> Iterator[Job]:
    """Yields one job for each target platform of these files, in which all else varies.

    Their ids are still to be given.
    """
    stack = {file: read_variants(file, platform, builders.get(platform, platform)) for file in files}
    axes, settings = combine(stack, v1=v1)
    if math.prod(map(len, axes)) > MAX_VARIANTS:
        raise InputError(f"more variants than the limit of {MAX_VARIANTS}", Place(str(files[-1])))
    of_python = [axis for axis in axes if any(key in axis[0] for key in PYTHON_KEYS)]
    pythons = tuple(combinations(of_python)) if of_python else ()
    whole = Job("", platform, "", {}, pythons, settings, config, tuple(axis for axis in axes if axis not in of_python))
    whole = replace(whole, retyped=retyped_values(stack)) if v1 else whole
    for job in split(whole, {"target_platform", "build_platform"}):
        variant = dict(job.variant)
        target = variant.pop("target_platform", platform)
        builder = variant.pop("build_platform", builders.get(target, target))
        yield replace(job, platform=target, build_platform=builder, variant=variant)


def split(job: Job, keys: Set[str]) -> Iterator[Job]:
    """Yields one job for each combination of the values of these keys. The other keys go on varying inside each."""
    outer = [axis for axis in job.axes if len(axis) == 1 or keys & axis[0].keys()]
    inner = [axis for axis in job.axes if axis not in outer]
    varying = tuple(map(_varying_part, inner))
    constant = {key: value for axis in inner for key, value in axis[0].items() if key not in _varying_part(axis)[0]}
    groups: dict[tuple[str, ...], list[Mapping[str, str]]] = defaultdict(list)
    for row in job.pythons:
        groups[tuple(value for key, value in row.items() if key in keys)].append(row)
    for variant, pythons in product(combinations(outer), groups.values() or [[]]):
        yield replace(job, variant={**job.variant, **constant, **variant}, pythons=tuple(pythons), axes=varying)


def _varying_part(axis: Axis) -> Axis:
    keys = [key for key, first in axis[0].items() if any(row[key] != first for row in axis)]
    return tuple({key: row[key] for key in keys} for row in axis)


def short_id(job: Job) -> str:
    arm = job.variant.get("arm_variant_type", "sbsa")
    parts = [job.platform, f"cuda{job.cuda_version}" if job.has_cuda else "cpu", job.variant.get("blas_impl")]
    return _safe("-".join(filter(None, [*parts, arm if arm != "sbsa" else None])))


@lru_cache(maxsize=4096)
def _safe(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII)


def with_ids(jobs: Sequence[Job]) -> list[Job]:
    """Gives ids such as linux-64-cuda13.0-mkl. Jobs that would share one get the values that tell them apart."""
    groups: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        groups[short_id(job)].append(job)
    named = []
    for short, group in groups.items():
        ids = [short] * len(group)
        for marks in _marks(group):
            longer = [f"{id}-{_safe(mark)}" for id, mark in zip(ids, marks, strict=True)]
            ids = longer if len(set(longer)) > len(set(ids)) else ids
        named += [replace(job, id=id) for id, job in zip(ids, group, strict=True)]
    return sorted(named, key=lambda job: job.id)


def _marks(jobs: Sequence[Job]) -> Iterator[list[str]]:
    """Yields the ways in which these jobs may differ, the most telling first, each with a word for every job."""
    for key in sorted({key for job in jobs for key in job.variant}):
        yield [f"{key}_{job.variant.get(key, '')}" for job in jobs]
    yield ["py" + "_".join(dict.fromkeys(map(python_label, job.pythons))) for job in jobs]
    yield [job.config for job in jobs]
    values = [job.values for job in jobs]
    for key in sorted({key for one in values for key in one}):
        yield ["_".join([key, *one.get(key, ())]) for one in values]
    yield [str(number) for number, _ in enumerate(jobs, 1)]


def select(jobs: Sequence[Job], globs: Sequence[str]) -> list[Job]:
    """An id matches without its Python too, and a BLAS flavour by its name: `*openblas*` finds the `generic` jobs."""

    def matches(job: Job, glob: str) -> bool:
        ids = [job.id, re.sub(r"-py\d[\d._t]*$", "", job.id)]
        ids += [id.replace(f"-{one.key}", f"-{one.name}") for id in ids for one in FLAVOURS]
        return any(id and fnmatchcase(id, glob) for id in (*ids, job.config))

    for glob in globs:
        if not any(matches(job, glob) for job in jobs):
            raise InputError(f"no job matches {glob!r}", details=["the jobs are:", *(f"  {job.id}" for job in jobs)])
    return [job for job in jobs if not globs or any(matches(job, glob) for glob in globs)]


def variant_file(job: Job) -> dict[str, Any]:
    """Returns the content of a variant file that gives conda-build this job and no other."""
    content: dict[str, Any] = {key: [value] for key, value in job.variant.items()}
    content |= {"target_platform": [job.platform], **job.settings}
    zipped = []
    for axis in filter(None, (job.pythons, *job.axes)):
        varying = list(_varying_part(axis)[0])
        content |= {key: [row[key] for row in (axis if key in varying else axis[:1])] for key in axis[0]}
        if len(varying) > 1:
            zipped.append(varying)
    return content | ({"zip_keys": zipped} if zipped else {})
