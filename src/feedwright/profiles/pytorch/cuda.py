"""What PyTorch asks of a CUDA job: its toolkit, its switches and its list of architectures."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from feedwright.findings import Problem
from feedwright.model.archs import TORCH_VARIABLE
from feedwright.model.conditions import version_numbers
from feedwright.profiles.pytorch import ARCH_WORDS, CUDA_SWITCHES, OLDEST_CUDA, version
from feedwright.project.followed import CUDA_KEY, FollowedJob, is_plain, with_valid_archs
from feedwright.system.packages import spec_name

_ON = ("1", "ON", "TRUE", "YES")


def toolkit_too_old(build: FollowedJob) -> Iterator[Problem]:
    limits = (one for since, one in OLDEST_CUDA.items() if version(build.resolved) >= since)
    oldest = max(limits, default="0", key=version_numbers)
    if build.compiles_cuda and build.cuda_version < version_numbers(oldest):
        release = build.resolved.outputs[0].version
        message = f"PyTorch {release} needs CUDA {oldest} or later, not {build.job.cuda_version}"
        yield Problem(message, build.place_of_key(), "drop this variant")


def component_missing(build: FollowedJob) -> Iterator[Problem]:
    if not (version(build.resolved) and build.toolkit and build.cuda_platform in build.toolkit.platforms):
        return
    host, tools = (build.core.lists.get(f"requirements.{name}", ()) for name in ("host", "build"))
    for switch, package in CUDA_SWITCHES.items():
        present = any(spec_name(fact.value) == package for fact in host)
        if build.value(switch).upper() in _ON and not present and build.value("USE_NCCL") != "0":
            message = f"{switch} is on, but {package} is not in host"
            yield Problem(message, build.place(switch), "add it to every output that compiles")
    chooses = build.job.platform == "linux-aarch64" and "arm_variant_type" in build.job.variant
    if chooses and not any(spec_name(fact.value) == "arm-variant" for fact in tools):
        place = next((fact.place for fact in tools), None)
        yield Problem("nothing selects sbsa or tegra libraries", place, "add arm-variant to the build requirements")


def switch_disagrees(build: FollowedJob) -> Iterator[Problem]:
    wanted, switch = bool(build.cuda_version), build.value("USE_CUDA")
    if wanted and not build.compiles_cuda:  # another key may choose the GPU, while every job names a toolkit
        return
    if switch and is_plain(switch) and (switch.upper() in _ON) != wanted and CUDA_KEY in build.job.variant:
        message = f"USE_CUDA is {switch} in a job {'with' if wanted else 'without'} CUDA"
        yield Problem(message, build.place("USE_CUDA"), "make it follow cuda_compiler_version")


def no_list(build: FollowedJob) -> Iterator[Problem]:
    stops = any(trace.failure for trace in build.all_traces)
    if version(build.resolved) and build.compiles_cuda and not build.value(TORCH_VARIABLE) and not stops:
        yield Problem(
            f"no {TORCH_VARIABLE} is exported for CUDA {build.job.cuda_version}",
            build.place("USE_CUDA") or build.place_of_key(),
            with_valid_archs("export one", build.toolkit),
        )


@lru_cache(maxsize=16)
def patched_parser(patches: tuple[bytes, ...]) -> re.Pattern[str] | None:
    """What the series makes of PyTorch's CMake parser, read from the lines that it adds. None for upstream's."""
    added = "\n".join(line for text in patches for line in text.decode(errors="replace").split("\n") if line[:1] == "+")
    numbers = re.findall(r'if\(arch_name MATCHES "(\^\(.*\$)"\)', added)
    names = re.findall(r'\{arch_name\} STREQUAL "([\w+]+)"', added)
    return re.compile("|".join([numbers[-1].replace("\\\\", "\\"), *map(re.escape, names)])) if numbers else None


def list_unreadable(build: FollowedJob) -> Iterator[Problem]:
    """Numbers, `;` and `+PTX` are all that PyTorch's three parsers read alike."""
    listed = build.arch_list
    if not (listed and listed.variable == TORCH_VARIABLE and version(build.resolved)):
        return
    words = [*(str(arch) for arch in listed.numeric if arch.suffix), *filter(ARCH_WORDS.fullmatch, listed.other_words)]
    if not words:
        return
    build.project.fetch_inherited(build.report)
    files = (Path(patch.file) for source in build.resolved.sources for patch in source.patches)
    parser = patched_parser(tuple(file.read_bytes() for file in files if file.is_file()))
    for word in words:
        bare, fix = word.removesuffix("+PTX"), "use plain numbers"
        if parser and not parser.fullmatch(bare):
            message = f"the architecture parser that the patches put in place does not take {word}"
            yield Problem(message, listed.place, f"{fix}, or add a patch that widens it")
        elif not re.fullmatch(r"[\d.]+a", bare):
            message = f"Python extension builds reject {word}, or read it otherwise than CMake does"
            yield Problem(message, listed.place, fix, "warning")


RULES = {
    "cuda-toolkit": toolkit_too_old,
    "cuda-component": component_missing,
    "cuda-setting": switch_disagrees,
    "cuda-no-list": no_list,
    "cuda-arch-parser": list_unreadable,
}
