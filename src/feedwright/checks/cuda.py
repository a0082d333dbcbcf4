"""A CUDA job against its toolkit, and its architecture list against PyTorch's parser."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from feedwright.checks.environment import is_plain
from feedwright.checks.rules import Problem, error_if, job_rule
from feedwright.checks.subject import Build, Subject, package_name
from feedwright.errors import InputError, Place
from feedwright.model import archs
from feedwright.model.conditions import version_numbers
from feedwright.model.toolkits import Toolkit, find_toolkit
from feedwright.project.variants import key_place
from feedwright.resolved import Fact, Job

KEY = "cuda_compiler_version"
_OLDEST = {(2, 13): "12.1", (2, 14): "12.6"}
"""From a PyTorch release on, the oldest toolkit that its cuda.cmake accepts."""
_PACKAGES = {"libcufile": "cuFile", "nccl": "NCCL", "libcudss": "cuDSS", "libnvjitlink": "nvJitLink"}
_SWITCHES = {"USE_CUFILE": "libcufile-dev", "USE_SYSTEM_NCCL": "nccl", "USE_CUDSS": "libcudss-dev"}
_TARGETS = {"linux-64": "x86_64-linux", "sbsa": "sbsa-linux", "tegra": "aarch64-linux"}
_ON = ("1", "ON", "TRUE", "YES")
_FAMILY = re.compile(r"(Kepler|Maxwell|Pascal|Volta|Turing|Ampere|Ada|Hopper|Blackwell)(\+\w+)*|Common|All|Auto")
_PAIR = re.compile(r"\d+\.\d\(\d+\.\d\)(\+PTX)?")
ORIN = "8.7"


def toolkit_of(subject: Subject, job: Job) -> Toolkit | None:
    return find_toolkit(job.variant.get(KEY, ""), subject.project.recipe.toolkits if subject.project.model_file else ())


def has_cuda(job: Job) -> bool:
    return bool(version_numbers(job.variant.get(KEY, "")))


def valid_range(subject: Subject, job: Job) -> str:
    toolkit = toolkit_of(subject, job)
    return f"CUDA {toolkit.version} has {toolkit.archs}" if toolkit else ""


def _compiles_cuda(build: Build) -> bool:
    needs = (fact.value for one in build.resolved.outputs for fact in one.lists.get("requirements.build", ()))
    return has_cuda(build.job) and any(re.match(r"(cuda-)?nvcc", spec) for spec in needs)


def _key_place(build: Build, key: str = KEY) -> Place:
    project = build.subject.project
    files = [path for path in project.ci_support_files if path.stem == build.job.config]
    places = [key_place(path, key) for path in (*reversed(project.variant_files), *files)]
    return next((place for place in places if place.line), Place(str(project.meta_file)))


def _flavour(job: Job) -> str:
    return job.variant.get("arm_variant_type", "sbsa") if job.platform == "linux-aarch64" else job.platform


def _list(build: Build) -> tuple[str, Fact] | None:
    names = (archs.TORCH_VARIABLE, *(() if build.torch_version else archs.CMAKE_VARIABLES))
    return next(((name, build.environment[name]) for name in names if build.value(name) and has_cuda(build.job)), None)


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
    if build.torch_version and has_cuda(build.job) and not _list(build) and not stops:
        yield Problem(
            f"no TORCH_CUDA_ARCH_LIST is exported for CUDA {build.job.variant[KEY]}",
            getattr(build.environment.get("USE_CUDA"), "place", None) or _key_place(build),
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
    flavour, listed = _flavour(build.job), _list(build)
    serves_too = flavour == "sbsa" and build.torch_version and version_numbers(build.job.variant.get(KEY, "")) >= (13,)
    if listed and (flavour == "tegra" or serves_too):
        found, others = _numeric(*listed)
        if found and not others and (covered := archs.coverage(found, ORIN)) != "native":
            how = "not covered" if covered == "none" else "covered by PTX only"
            message = f"Jetson Orin ({ORIN}) is {how}: it runs no machine code of 8.0 or 8.6"
            yield Problem(message, listed[1].place, f"add {ORIN}", error_if(flavour == "tegra" and covered == "none"))


@job_rule("cuda-toolkit")
def cuda_toolkit(build: Build) -> Iterator[Problem]:
    if not _compiles_cuda(build):
        return
    version, toolkit, flavour = build.job.variant[KEY], toolkit_of(build.subject, build.job), _flavour(build.job)
    oldest = max(
        (one for since, one in _OLDEST.items() if build.torch_version >= since), default="0", key=version_numbers
    )
    if version_numbers(version) < version_numbers(oldest):
        message = f"PyTorch {build.core.version} needs CUDA {oldest} or later, not {version}"
        yield Problem(message, _key_place(build), "drop this variant")
    elif build.job.platform.startswith("osx-") or (toolkit and flavour == "tegra" and flavour not in toolkit.platforms):
        yield Problem(f"there is no CUDA {version} for {flavour}", _key_place(build), "drop this variant")
    elif not toolkit:
        message = f"CUDA {version} is not in the table, so its architectures and compilers are not checked"
        yield Problem(message, _key_place(build), "describe it with Recipe(toolkits=...) in a model", "warning")


@job_rule("cuda-host-compiler")
def cuda_host_compiler(build: Build) -> Iterator[Problem]:
    toolkit = toolkit_of(build.subject, build.job) if _compiles_cuda(build) else None
    for fact in build.core.lists.get("requirements.build", ()) if toolkit else ():
        if toolkit and (found := re.match(r"(gxx|clangxx)_\S+ =*(\d+)", fact.value)):
            name, limit = ("gcc", toolkit.max_gcc) if found[1] == "gxx" else ("clang", toolkit.max_clang)
            if limit and int(found[2]) > limit:
                yield Problem(
                    f"nvcc {toolkit.version} takes {name} up to {limit}, not {found[2]}",
                    _key_place(build, "cxx_compiler_version"),
                    "lower c_compiler_version and cxx_compiler_version in the row of this toolkit",
                    error_if(toolkit.confirmed),
                )


@job_rule("cuda-component")
def cuda_component(build: Build) -> Iterator[Problem]:
    toolkit, flavour = toolkit_of(build.subject, build.job), _flavour(build.job)
    if not toolkit or flavour not in toolkit.platforms:
        return
    for fact in (fact for one in build.resolved.outputs for fact in one.lists.get("requirements.host", ())):
        component = _PACKAGES.get(package_name(fact.value).removesuffix("-dev"))
        if component and component not in toolkit.components(flavour):
            message = f"CUDA {toolkit.version} has no {component} for {flavour}"
            yield Problem(message, fact.place, "narrow its condition", error_if(toolkit.confirmed))
    if not build.torch_version:
        return
    host, tools = (
        {package_name(f.value) for f in build.core.lists.get(f"requirements.{n}", ())} for n in ("host", "build")
    )
    for switch, package in _SWITCHES.items():
        if build.value(switch).upper() in _ON and package not in host and build.value("USE_NCCL") != "0":
            place = build.environment[switch].place
            yield Problem(
                f"{switch} is on, but {package} is not in host", place, "add it to every output that compiles"
            )
    if flavour in ("sbsa", "tegra") and "arm_variant_type" in build.job.variant and "arm-variant" not in tools:
        place = next((fact.place for fact in build.core.lists.get("requirements.build", ())), None)
        yield Problem("nothing selects sbsa or tegra libraries", place, "add arm-variant to the build requirements")


@job_rule("cuda-setting")
def cuda_setting(build: Build) -> Iterator[Problem]:
    wanted, switch = has_cuda(build.job), build.value("USE_CUDA")
    if (
        build.torch_like
        and switch
        and is_plain(switch)
        and (switch.upper() in _ON) != wanted
        and KEY in build.job.variant
    ):
        message = f"USE_CUDA is {switch} in a job {'with' if wanted else 'without'} CUDA"
        yield Problem(message, build.environment["USE_CUDA"].place, "make it follow cuda_compiler_version")
    if not wanted:
        return
    for name, fact in build.environment.items():
        if "-compress-mode" in fact.value and version_numbers(build.job.variant[KEY]) < (12, 8):
            yield Problem(f"{name} has -compress-mode, which nvcc knows from 12.8", fact.place, "narrow its condition")
        folder, right = re.search(r"/targets/([\w-]+-linux)\b", fact.value), _TARGETS.get(_flavour(build.job))
        if name == "CUDAToolkit_TARGET_DIR" and folder and right and folder[1] != right:
            yield Problem(
                f"this job's toolkit is in targets/{right}, not {folder[1]}", fact.place, "correct the folder"
            )
