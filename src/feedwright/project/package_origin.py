"""Finds the job and the output of a project that a package file stands for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from feedwright.errors import InputError
from feedwright.resolve import python_label
from feedwright.resolved import HASH_PLACEHOLDER, ResolvedJob, ResolvedOutput
from feedwright.system.files import read_text
from feedwright.system.machine import native_platform
from feedwright.system.packages import Index, read_index, spec_name
from feedwright.system.yaml_text import parse_yaml

_VARIANT_RECORDS = ("hash_input.json", "recipe/variant_config.yaml", "recipe/conda_build_config.yaml")
_DECISIVE = ("cuda_compiler_version", "blas_impl")
"""Tests differ most by these, so a job with another value is never taken for the package's."""


def origin_of(info: Path, jobs: Sequence[ResolvedJob]) -> tuple[ResolvedJob, ResolvedOutput]:
    """Returns the output that is most like the package whose info folder this is, in a job narrowed to it."""
    index, built_with = read_index(info), _variant(info)
    platform, python = native_platform() if index.subdir == "noarch" else index.subdir, _python(index)
    named = [(one, output) for one in jobs for output in one.outputs if output.name == index.name]
    if not (named := [pair for pair in named if pair[0].job.platform == platform]):
        raise InputError(f"the recipe makes no {index.name} for {platform}")

    def differing(pair: tuple[ResolvedJob, ResolvedOutput]) -> dict[str, str]:
        resolved, output = pair
        values = resolved.job.values | {key: [value] for key, value in output.variant.items()}
        others = {
            k: v for k, v in built_with.items() if k != "python" and v.lower() not in _lowered(values.get(k, [v]))
        }
        return others | ({"python": python} if python and output.python not in ("", python) else {})

    def decisive(pair: tuple[ResolvedJob, ResolvedOutput]) -> list[str]:
        keys = {"python", *(key for key in _DECISIVE if key in pair[0].used_keys or pair[0].job.has_cuda)}
        return [f"--variant {key}={value}" for key, value in differing(pair).items() if key in keys]

    best = min(named, key=lambda pair: (len(decisive(pair)), not _is_spelled(index, pair[1]), len(differing(pair))))
    if lacking := decisive(best):
        raise InputError(f"no job is of the variant of {index.exact_spec}", hint=f"add {' '.join(lacking)}")
    return _narrowed(*best), best[1]


def _lowered(values: Sequence[str]) -> list[str]:
    return [value.lower() for value in values]


def _variant(info: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in (info / name for name in reversed(_VARIANT_RECORDS) if (info / name).is_file()):
        if isinstance(record := parse_yaml(read_text(path), path), dict):
            found |= {key: value for key, value in record.items() if isinstance(value, str)}
    return found


def _python(index: Index) -> str:
    pins = (spec.partition(" ")[2] for spec in index.depends if spec_name(spec) == "python_abi")
    return next((python_label({"python": pin.lstrip("=")}) for pin in pins), "")


def _is_spelled(index: Index, output: ResolvedOutput) -> bool:
    """Says whether the build strings agree but for the hash and the number."""

    def plain(build: str) -> str:
        return re.sub(rf"{HASH_PLACEHOLDER}|h[0-9a-f]{{7}}|_local_[^_]+|^local_[^_]+_|_\d+$", "", build)

    return plain(index.build) == plain(output.build_string)


def _narrowed(resolved: ResolvedJob, output: ResolvedOutput) -> ResolvedJob:
    def agrees(row: Mapping[str, str]) -> bool:
        return all(row.get(key, value) == value for key, value in output.variant.items())

    job = resolved.job
    pythons = tuple(row for row in job.pythons if output.python in ("", python_label(row)))
    return replace(resolved, job=replace(job, pythons=pythons, axes=tuple(tuple(filter(agrees, a)) for a in job.axes)))
