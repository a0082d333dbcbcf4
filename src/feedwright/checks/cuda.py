"""A CUDA job against its toolkit."""

import re
from collections.abc import Iterator

from feedwright.checks.build import Build
from feedwright.checks.environment import is_plain
from feedwright.checks.rules import Problem, error_if, job_rule
from feedwright.checks.specs import package_name
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.model.conditions import version_numbers
from feedwright.model.toolkits import Toolkit, find_toolkit
from feedwright.project.variants import key_place
from feedwright.resolved import Job

KEY = "cuda_compiler_version"
_OLDEST = {(2, 13): "12.1", (2, 14): "12.6"}
"""From a PyTorch release on, the oldest toolkit that its cuda.cmake accepts."""
_PACKAGES = {"libcufile": "cuFile", "nccl": "NCCL", "libcudss": "cuDSS", "libnvjitlink": "nvJitLink"}
_SWITCHES = {"USE_CUFILE": "libcufile-dev", "USE_SYSTEM_NCCL": "nccl", "USE_CUDSS": "libcudss-dev"}
_TARGETS = {"linux-64": "x86_64-linux", "sbsa": "sbsa-linux", "tegra": "aarch64-linux"}
_ON = ("1", "ON", "TRUE", "YES")


def toolkit_of(subject: Subject, job: Job) -> Toolkit | None:
    return find_toolkit(job.variant.get(KEY, ""), subject.project.recipe.toolkits if subject.project.model_file else ())


def names_toolkit(job: Job) -> bool:
    return bool(version_numbers(job.variant.get(KEY, "")))


def valid_range(subject: Subject, job: Job) -> str:
    toolkit = toolkit_of(subject, job)
    return f"CUDA {toolkit.version} has {toolkit.archs}" if toolkit else ""


def _compiles_cuda(build: Build) -> bool:
    needs = (fact.value for one in build.resolved.outputs for fact in one.lists.get("requirements.build", ()))
    return names_toolkit(build.job) and any(re.match(r"(cuda-)?nvcc", spec) for spec in needs)


def place_of_key(build: Build, key: str = KEY) -> Place:
    project = build.subject.project
    files = [path for path in project.ci_support_files if path.stem == build.job.config]
    places = [key_place(path, key) for path in (*reversed(project.variant_files), *files)]
    return next((place for place in places if place.line), Place(str(project.meta_file)))


def flavour_of(job: Job) -> str:
    return job.variant.get("arm_variant_type", "sbsa") if job.platform == "linux-aarch64" else job.platform


@job_rule("cuda-toolkit")
def cuda_toolkit(build: Build) -> Iterator[Problem]:
    if not _compiles_cuda(build):
        return
    version, toolkit, flavour = build.job.variant[KEY], toolkit_of(build.subject, build.job), flavour_of(build.job)
    oldest = max(
        (one for since, one in _OLDEST.items() if build.torch_version >= since), default="0", key=version_numbers
    )
    if version_numbers(version) < version_numbers(oldest):
        message = f"PyTorch {build.core.version} needs CUDA {oldest} or later, not {version}"
        yield Problem(message, place_of_key(build), "drop this variant")
    elif build.job.platform.startswith("osx-") or (toolkit and flavour == "tegra" and flavour not in toolkit.platforms):
        yield Problem(f"there is no CUDA {version} for {flavour}", place_of_key(build), "drop this variant")
    elif not toolkit:
        message = f"CUDA {version} is not in the table, so its architectures and compilers are not checked"
        yield Problem(message, place_of_key(build), "describe it with Recipe(toolkits=...) in a model", "warning")


@job_rule("cuda-host-compiler")
def cuda_host_compiler(build: Build) -> Iterator[Problem]:
    toolkit = toolkit_of(build.subject, build.job) if _compiles_cuda(build) else None
    for fact in build.core.lists.get("requirements.build", ()) if toolkit else ():
        if toolkit and (found := re.match(r"(gxx|clangxx)_\S+ =*(\d+)", fact.value)):
            name, limit = ("gcc", toolkit.max_gcc) if found[1] == "gxx" else ("clang", toolkit.max_clang)
            if limit and int(found[2]) > limit:
                yield Problem(
                    f"nvcc {toolkit.version} takes {name} up to {limit}, not {found[2]}",
                    place_of_key(build, "cxx_compiler_version"),
                    "lower c_compiler_version and cxx_compiler_version in the row of this toolkit",
                    error_if(toolkit.confirmed),
                )


@job_rule("cuda-component")
def cuda_component(build: Build) -> Iterator[Problem]:
    toolkit, flavour = toolkit_of(build.subject, build.job), flavour_of(build.job)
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
    wanted, switch = names_toolkit(build.job), build.value("USE_CUDA")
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
        folder, right = re.search(r"/targets/([\w-]+-linux)\b", fact.value), _TARGETS.get(flavour_of(build.job))
        if name == "CUDAToolkit_TARGET_DIR" and folder and right and folder[1] != right:
            yield Problem(
                f"this job's toolkit is in targets/{right}, not {folder[1]}", fact.place, "correct the folder"
            )
