"""What the caller lays over a project's matrix, for one run and without editing a file."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, TypeVar

from feedwright.errors import InputError, Place
from feedwright.model.conditions import version_numbers
from feedwright.project.matrix import short_id
from feedwright.project.variants import SETTINGS
from feedwright.resolve import python_label
from feedwright.resolved import Axis, Job
from feedwright.system.files import read_text

_Item = TypeVar("_Item")
_Row = Mapping[str, str]
_KEYS_OF_A_PINNING = ("c_compiler", "python", "pin_run_as_build")
_KEYS_IN_IDS = ("cuda_compiler_version", "blas_impl", "arm_variant_type")
_READ_BY_THE_ENGINES = re.compile(r"\w+_(compiler|stdlib)(_version)?|python|numpy|CONDA_BUILD_SYSROOT|MACOSX_\w+")
_SHORT_PYTHON = re.compile(r"(\d+)\.(\d+)(t?)")


@dataclass(frozen=True)
class LocalVariants:
    """These are `--variant-file`, `--variant` and `--channel`, which apply in that order."""

    files: tuple[Path, ...] = ()
    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    channels: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls, files: Iterable[str | os.PathLike[str]] = (), variants: Iterable[str] = (), channels: Iterable[str] = ()
    ) -> Self:
        """Each of `variants` is KEY=VALUE, and a key that is repeated has several values."""
        values: dict[str, tuple[str, ...]] = {}
        for text in variants:
            key, _, value = (part.strip() for part in text.partition("="))
            if not (re.fullmatch(r"[A-Za-z_][\w.-]*", key, re.ASCII) and value and value.isprintable()):
                raise InputError(f"--variant {text!r} is not KEY=VALUE, such as blas_impl=mkl")
            if key in (*SETTINGS, "target_platform", "build_platform", "channel_sources"):
                hint = "use --channel" if key == "channel_sources" else "write it in a file, for --variant-file"
                raise InputError(f"--variant cannot set {key}", hint=hint)
            values[key] = tuple(dict.fromkeys((*values.get(key, ()), value)))
        paths = tuple(dict.fromkeys(Path(file).absolute() for file in files))
        if missing := [path for path in paths if not path.is_file()]:
            raise InputError("no such variant file", Place(str(missing[0])))
        return cls(paths, values, tuple(dict.fromkeys(map(_channel, channels))))

    @property
    def pinnings(self) -> list[Path]:
        """The files that hold a distribution's global pins. They lie beneath the recipe's own variant file."""
        return [path for path in self.files if path not in self.job_files and _is_pinning(path)]

    @property
    def job_files(self) -> list[Path]:
        """The files that conda-smithy wrote, each for one job."""
        return [path for path in self.files if path.parent.name == ".ci_support"]

    @property
    def overlays(self) -> list[Path]:
        """The other files, which override all else."""
        placed = {*self.pinnings, *self.job_files}
        return [path for path in self.files if path not in placed]

    @property
    def options(self) -> list[str]:
        """Says what was asked for, as on the command line but with no path of this machine."""
        return [
            *(f"--variant-file {path.name}" for path in self.files),
            *(f"--variant {key}={value}" for key, values in self.values.items() for value in values),
            *(f"--channel {Path(name).name if Path(name).is_absolute() else name}" for name in self.channels),
        ]

    def unread_keys(self, used: Set[str]) -> list[str]:
        """Returns the keys that were given a value, although neither the recipe nor its engine is seen to use them."""
        return [key for key in self.values if key not in used and not _READ_BY_THE_ENGINES.fullmatch(key)]

    def applied(self, jobs: Sequence[Job], recipe_text: Callable[[], str]) -> list[Job]:
        """Returns these jobs, which have no ids yet, with the values and the channels."""
        for key, values in self.values.items():
            if stating := [job for job in jobs if key in job.values]:
                jobs = [job for job in jobs if job.platform in {one.platform for one in stating}]
            else:
                _refuse_unknown(key, jobs, recipe_text())
            jobs = _with_values(jobs, key, values)
        if self.channels:
            jobs = [_with_channels(job, self.channels) for job in jobs]
        return _distinct(jobs) if self.options else list(jobs)


def _channel(name: str) -> str:
    from feedwright.system.channels import without_credentials

    if without_credentials(name) != name:
        hint = "keep the login in rattler's credentials file, which RATTLER_AUTH_FILE names"
        raise InputError("a channel's address is written into each package, so it cannot hold a login", hint=hint)
    if "://" not in name and (name.startswith((".", "~", os.sep)) or Path(name, "noarch").is_dir()):
        name = str(Path(name).expanduser().resolve())
        if not Path(name).is_dir():
            raise InputError("no such channel folder", Place(name))
    if not name.strip() or "," in name:
        raise InputError(f"{name!r} is not one channel's name, address or folder", hint="repeat --channel for each")
    return name


def _is_pinning(path: Path) -> bool:
    return set(_KEYS_OF_A_PINNING) <= set(re.findall(r"(?m)^(\w+):", read_text(path)))


def _refuse_unknown(key: str, jobs: Sequence[Job], recipe_text: str) -> None:
    """A misspelt key would change nothing, and that would show only after the build."""
    words = set(re.findall(r"\w+", recipe_text)) | set(re.findall(r"[\w.]+", recipe_text.replace("-", "_")))
    if key.replace("-", "_") not in words and not _READ_BY_THE_ENGINES.fullmatch(key):
        near = difflib.get_close_matches(key, sorted({name for job in jobs for name in job.values}), 1)
        hint = f"did you mean {near[0]}?" if near else ""
        raise InputError(f"neither the variant files nor the recipe has the key {key}", hint=hint)


def _with_values(jobs: Sequence[Job], key: str, values: Sequence[str]) -> list[Job]:
    """Each new job starts from the one whose value is nearest, and so has what is zipped with that value."""
    made: list[Job] = []
    taken: dict[int, list[str]] = defaultdict(list)
    for value in values:

        def distance(index: int, value: str = value) -> tuple[int, ...]:
            return min(_distance(key, value, row) for row in _rows_with(jobs[index], key))

        def result(index: int, value: str = value) -> str:
            return short_id(_with_rows(jobs[index], key, [value]))

        for index in _nearest(range(len(jobs)), distance, result):
            taken[index].append(value)
    for index, wanted in sorted(taken.items()):
        together = key == "python" or any(key in axis[0] for axis in jobs[index].axes)
        made += (_with_rows(jobs[index], key, some) for some in ([wanted] if together else [[one] for one in wanted]))
    return list(filter(_can_exist, made))


def _can_exist(job: Job) -> bool:
    """There is no CUDA for macOS, and MKL is for x86 only."""
    wants_mkl = job.variant.get("blas_impl") == "mkl"
    return not (job.has_cuda and job.platform.startswith("osx-")) and (job.platform.endswith("-64") or not wants_mkl)


def _rows_with(job: Job, key: str) -> Axis:
    return next((axis for axis in (job.pythons, *job.axes) if axis and key in axis[0]), (job.variant,))


def _with_rows(job: Job, key: str, values: Sequence[str]) -> Job:
    def changed(axis: Axis) -> Axis:
        rows: list[_Row] = []
        for value in values:

            def distance(row: _Row, value: str = value) -> tuple[int, ...]:
                return _distance(key, value, row)

            def result(row: _Row) -> Hashable:
                return tuple(row.get(name) for name in (*_KEYS_IN_IDS, "python") if name != key)

            rows += (_with_value(row, key, value) for row in _nearest(axis, distance, result))
        return tuple(row for index, row in enumerate(rows) if row not in rows[:index])

    if key == "python" or (job.pythons and key in job.pythons[0]):
        return replace(job, pythons=changed(job.pythons or ({},)))
    if any(key in axis[0] for axis in job.axes):
        return replace(job, axes=tuple(changed(axis) if key in axis[0] else axis for axis in job.axes))
    return replace(job, variant={**job.variant, key: values[0]})


def _nearest(
    items: Iterable[_Item], distance: Callable[[_Item], tuple[int, ...]], result: Callable[[_Item], Hashable]
) -> list[_Item]:
    """Of the items that would give the same result, this keeps those at the least distance."""
    rated = [(item, result(item), distance(item)) for item in items]
    least = {kind: min(far for _, other, far in rated if other == kind) for _, kind, _ in rated}
    return [item for item, kind, far in rated if far == least[kind]]


def _distance(key: str, wanted: str, row: _Row) -> tuple[int, ...]:
    """The value itself comes first, then earlier versions from the latest, then later ones, and then the rest."""
    present = row.get(key, "")
    if _has_value(row, key, wanted):
        return (0,)
    other_kind = key == "python" and python_label(row).endswith("t") != python_label(_python(row, wanted)).endswith("t")
    goal, numbers = version_numbers(wanted), (*version_numbers(present), 0, 0, 0)[:3]
    if not (goal and version_numbers(present)):
        return (3, *present.encode())
    return (1 + other_kind, *((0, *(-number for number in numbers)) if numbers[: len(goal)] <= goal else (1, *numbers)))


def _has_value(row: _Row, key: str, value: str) -> bool:
    return row.get(key) == value or (key == "python" and key in row and python_label(row) == value)


def _with_value(row: _Row, key: str, value: str) -> _Row:
    if _has_value(row, key, value):
        return row
    return _python(row, value) if key == "python" else {**row, key: value}


def _python(row: _Row, value: str) -> _Row:
    """Spells a short label such as 3.15t as conda-forge does, and sets the keys that describe a Python."""
    if short := _SHORT_PYTHON.fullmatch(value):
        major, minor, threads = short.groups()
        build = f"cp{major}{minor}{threads}" if (int(major), int(minor)) >= (3, 13) else "cpython"
        value = f"{major}.{minor}.* *_{build}" if threads or " " in row.get("python", "") else value
    threaded = python_label({"python": value}).endswith("t")
    described = {"is_python_min": "false", "is_freethreading": str(threaded).lower()}
    return {**row, "python": value} | {name: text for name, text in described.items() if name in row}


def _with_channels(job: Job, channels: Sequence[str]) -> Job:
    def added(row: _Row) -> _Row:
        own = (name.strip() for name in row.get("channel_sources", "conda-forge").split(","))
        return {**row, "channel_sources": ",".join(dict.fromkeys((*channels, *own)))}

    def along(axis: Axis) -> Axis:
        return tuple(added(row) if "channel_sources" in row else row for row in axis)

    if "channel_sources" in job.variant or "channel_sources" not in job.values:
        return replace(job, variant=added(job.variant))
    return replace(job, pythons=along(job.pythons), axes=tuple(map(along, job.axes)))


def _distinct(jobs: Sequence[Job]) -> list[Job]:
    """Two files of .ci_support may now say the same."""
    plain = [replace(job, config="") for job in jobs]
    return [job for index, job in enumerate(jobs) if plain[index] not in plain[:index]]
