"""A CUDA job against its toolkit, and against the GPUs that it is meant for."""

import re
from collections import Counter
from collections.abc import Iterator

from feedwright.checks.rules import job_rule
from feedwright.findings import Problem, error_if
from feedwright.model import archs
from feedwright.profiles import pytorch
from feedwright.project.followed import FollowedJob, with_valid_archs
from feedwright.system.packages import spec_name

_PACKAGES = {"libcufile": "cuFile", "nccl": "NCCL", "libcudss": "cuDSS", "libnvjitlink": "nvJitLink"}
TARGETS = {"linux-64": "x86_64-linux", "linux-ppc64le": "ppc64le-linux", "sbsa": "sbsa-linux", "tegra": "aarch64-linux"}
ORIN = "8.7"


@job_rule("cuda-toolkit")
def cuda_toolkit(build: FollowedJob) -> Iterator[Problem]:
    if not build.compiles_cuda:
        return
    version, toolkit, platform = build.job.cuda_version, build.toolkit, build.cuda_platform
    if platform.startswith("osx-") or (toolkit and platform == "tegra" and platform not in toolkit.platforms):
        yield Problem(f"there is no CUDA {version} for {platform}", build.place_of_key(), "drop this variant")
    elif not toolkit:
        message = f"CUDA {version} is not in the table, so its architectures and compilers are not checked"
        yield Problem(message, build.place_of_key(), "describe it with Recipe(toolkits=...) in a model", "warning")


@job_rule("cuda-host-compiler")
def cuda_host_compiler(build: FollowedJob) -> Iterator[Problem]:
    if not (build.compiles_cuda and (toolkit := build.toolkit)) or build.clang_compiles_cuda:
        return
    lifted = any("allow-unsupported-compiler" in fact.value for fact in build.environment.values())
    for fact in build.core.lists.get("requirements.build", ()):
        if found := re.match(r"(gxx|clangxx)_\S+ =*(\d+)", fact.value):
            name, limit = ("gcc", toolkit.max_gcc) if found[1] == "gxx" else ("clang", toolkit.max_clang)
            if limit and int(found[2]) > limit:
                yield Problem(
                    f"nvcc {toolkit.version} takes {name} up to {limit}, not {found[2]}",
                    build.place_of_key("cxx_compiler_version"),
                    "lower c_compiler_version and cxx_compiler_version in the row of this toolkit",
                    error_if(toolkit.confirmed and name == "gcc" and not lifted),  # clang may work without nvcc
                )


@job_rule("cuda-component")
def cuda_component(build: FollowedJob) -> Iterator[Problem]:
    toolkit, platform = build.toolkit, build.cuda_platform
    if not toolkit or platform not in toolkit.platforms:
        return
    for fact in (fact for one in build.resolved.parts for fact in one.lists.get("requirements.host", ())):
        component = _PACKAGES.get(spec_name(fact.value).removesuffix("-dev"))
        if component and component not in toolkit.components(platform):
            message = f"CUDA {toolkit.version} has no {component} for {platform}"
            yield Problem(message, fact.place, "narrow its condition", error_if(toolkit.confirmed))


@job_rule("cuda-setting")
def cuda_setting(build: FollowedJob) -> Iterator[Problem]:
    for name, fact in build.environment.items() if build.cuda_version else ():
        if "-compress-mode" in fact.value and build.cuda_version < (12, 8):
            yield Problem(f"{name} has -compress-mode, which nvcc knows from 12.8", fact.place, "narrow its condition")
        folder, right = re.search(r"/targets/([\w-]+-linux)\b", fact.value), TARGETS.get(build.cuda_platform)
        if name == "CUDAToolkit_TARGET_DIR" and folder and right and folder[1] != right:
            message = f"this job's toolkit is in targets/{right}, not {folder[1]}"
            yield Problem(message, fact.place, "correct the folder")


@job_rule("cuda-arch")
def cuda_arch(build: FollowedJob) -> Iterator[Problem]:
    if not (listed := build.arch_list):
        return
    toolkit, fix = build.toolkit, f"change {listed.variable} for this toolkit"
    distinct = {arch.sm: arch for arch in listed.numeric}
    for message in (
        archs.problems(list(distinct.values()), toolkit) if toolkit and not build.clang_compiles_cuda else ()
    ):
        yield Problem(message, listed.place, fix, error_if(toolkit and toolkit.confirmed))
    if listed.variable != archs.TORCH_VARIABLE:  # CMake takes other words, and 90-real beside 90-virtual
        return
    for name, count in Counter(arch.number + arch.suffix for arch in listed.numeric).items():
        if count > 1:
            yield Problem(f"{name} is listed twice", listed.place, fix, "style")
    for word in (word for word in listed.other_words if not pytorch.ARCH_WORDS.fullmatch(word)):
        fix = with_valid_archs("write each as 8.6 or 12.0+PTX", toolkit)
        yield Problem(f"{word!r} is not a CUDA architecture", listed.place, fix)


@job_rule("cuda-orin")
def cuda_orin(build: FollowedJob) -> Iterator[Problem]:
    """From CUDA 13 there is no tegra variant, and PyTorch's sbsa build serves Jetson too."""
    platform, listed = build.cuda_platform, build.arch_list
    serves_too = platform == "sbsa" and pytorch.version(build.resolved) and build.cuda_version >= (13,)
    if not (listed and listed.numeric and not listed.other_words and (platform == "tegra" or serves_too)):
        return
    if (covered := archs.coverage(listed.numeric, ORIN)) != "native":
        how = "not covered" if covered == "none" else "covered by PTX only"
        message = f"Jetson Orin ({ORIN}) is {how}: it runs no machine code of 8.0 or 8.6"
        yield Problem(message, listed.place, f"add {ORIN}", error_if(platform == "tegra" and covered == "none"))
