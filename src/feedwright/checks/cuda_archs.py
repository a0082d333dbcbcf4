"""A job's architecture list against its toolkit, PyTorch's parser and the GPUs that it is meant for."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from feedwright.checks.build import Build
from feedwright.checks.cuda import KEY, flavour_of, names_toolkit, place_of_key, toolkit_of, valid_range
from feedwright.checks.environment import is_plain
from feedwright.checks.rules import Problem, error_if, job_rule
from feedwright.errors import InputError
from feedwright.model import archs
from feedwright.model.conditions import version_numbers
from feedwright.resolved import Fact

_FAMILY = re.compile(r"(Kepler|Maxwell|Pascal|Volta|Turing|Ampere|Ada|Hopper|Blackwell)(\+\w+)*|Common|All|Auto")
_PAIR = re.compile(r"\d+\.\d\(\d+\.\d\)(\+PTX)?")
ORIN = "8.7"


def _list(build: Build) -> tuple[str, Fact] | None:
    names = (archs.TORCH_VARIABLE, *(() if build.torch_version else archs.CMAKE_VARIABLES))
    return next(
        ((name, build.environment[name]) for name in names if build.value(name) and names_toolkit(build.job)), None
    )


def _numeric(variable: str, fact: Fact) -> tuple[list[archs.Arch], list[str]]:
    """The architectures that are written as numbers, and the other words."""
    found: list[archs.Arch] = []
    others = []
    for word in fact.value.replace(";", " ").split() if is_plain(fact.value) else ():
        try:
            found += archs.read_archs(word.replace("-virtual", ""), variable)
        except InputError:
            others.append(word)
    return found, others


@job_rule("cuda-no-list")
def cuda_no_list(build: Build) -> Iterator[Problem]:
    stops = any(trace.failure for trace in build.all_traces)
    if build.torch_version and names_toolkit(build.job) and not _list(build) and not stops:
        yield Problem(
            f"no TORCH_CUDA_ARCH_LIST is exported for CUDA {build.job.variant[KEY]}",
            getattr(build.environment.get("USE_CUDA"), "place", None) or place_of_key(build),
            "; ".join(filter(None, ["export one", valid_range(build.subject, build.job)])),
        )


@job_rule("cuda-arch")
def cuda_arch(build: Build) -> Iterator[Problem]:
    if not (listed := _list(build)):
        return
    (variable, fact), toolkit = listed, toolkit_of(build.subject, build.job)
    found, others = _numeric(variable, fact)
    for word in others:
        if variable == archs.TORCH_VARIABLE and not (_FAMILY.fullmatch(word) or _PAIR.fullmatch(word)):
            fix = "; ".join(filter(None, ["write each as 8.6 or 12.0+PTX", valid_range(build.subject, build.job)]))
            yield Problem(f"{word!r} is not a CUDA architecture", fact.place, fix)
    for message in archs.problems(found, toolkit) if toolkit else ():
        # CMake takes 90-real beside 90-virtual, and PyTorch drops what is listed twice.
        if not message.endswith("twice") or variable == archs.TORCH_VARIABLE:
            certain = toolkit and toolkit.confirmed and not message.endswith("twice")
            yield Problem(message, fact.place, f"change {variable} for this toolkit", error_if(certain))


@lru_cache(maxsize=16)
def patched_parser(patches: tuple[bytes, ...]) -> re.Pattern[str] | None:
    """What the series makes of PyTorch's CMake parser, read from the lines that it adds. None for upstream's."""
    added = "\n".join(line for text in patches for line in text.decode(errors="replace").split("\n") if line[:1] == "+")
    numbers = re.findall(r'if\(arch_name MATCHES "(\^\(.*\$)"\)', added)
    names = re.findall(r'\{arch_name\} STREQUAL "([\w+]+)"', added)
    return re.compile("|".join([numbers[-1].replace("\\\\", "\\"), *map(re.escape, names)])) if numbers else None


@job_rule("cuda-arch-parser")
def cuda_arch_parser(build: Build) -> Iterator[Problem]:
    """Numbers, `;` and `+PTX` are all that PyTorch's three parsers read alike."""
    listed = _list(build)
    if not listed or listed[0] != archs.TORCH_VARIABLE or not build.torch_version:
        return
    found, others = _numeric(*listed)
    words = [str(arch) for arch in found if arch.suffix]
    words += [word for word in others if _FAMILY.fullmatch(word) or _PAIR.fullmatch(word)]
    if not words:
        return
    build.subject.project.fetch_inherited(build.subject.report)
    files = (Path(patch.file) for source in build.resolved.sources for patch in source.patches)
    parser = patched_parser(tuple(file.read_bytes() for file in files if file.is_file()))
    for word in words:
        bare, fix = word.removesuffix("+PTX"), "use plain numbers"
        if parser and not parser.fullmatch(bare):
            message = f"the architecture parser that the patches put in place does not take {word}"
            yield Problem(message, listed[1].place, f"{fix}, or add a patch that widens it")
        elif not re.fullmatch(r"[\d.]+a", bare):
            message = f"Python extension builds reject {word}, or read it otherwise than CMake does"
            yield Problem(message, listed[1].place, fix, "warning")


@job_rule("cuda-orin")
def cuda_orin(build: Build) -> Iterator[Problem]:
    """From CUDA 13 there is no tegra variant, and the sbsa build serves Jetson too."""
    flavour, listed = flavour_of(build.job), _list(build)
    serves_too = flavour == "sbsa" and build.torch_version and version_numbers(build.job.variant.get(KEY, "")) >= (13,)
    if listed and (flavour == "tegra" or serves_too):
        found, others = _numeric(*listed)
        if found and not others and (covered := archs.coverage(found, ORIN)) != "native":
            how = "not covered" if covered == "none" else "covered by PTX only"
            message = f"Jetson Orin ({ORIN}) is {how}: it runs no machine code of 8.0 or 8.6"
            yield Problem(message, listed[1].place, f"add {ORIN}", error_if(flavour == "tegra" and covered == "none"))
