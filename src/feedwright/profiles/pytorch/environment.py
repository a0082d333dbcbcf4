"""What the environment does to PyTorch's CMake, which takes some names, cuts some values and ignores others."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.findings import Problem, error_if, nearest
from feedwright.profiles.pytorch import BLAS_VALUES, FORWARDED, FORWARDED_SINCE, REACHES_THE_COMPILE, version
from feedwright.project.followed import FollowedJob, is_plain
from feedwright.resolved import Export, Fact, Script
from feedwright.system.files import read_text

_READ_WHOLE = re.compile(r"CMAKE_(ARGS|\w+_PATH|CUDA_ARCHITECTURES)")
"""CMake or the build backend reads these from the environment itself."""
_SET_BY_PROJECT = re.compile(r"CMAKE_(?:(C|CXX)|(?:SHARED|EXE|MODULE)_LINKER)_FLAGS")


def _forwarded(build: FollowedJob) -> dict[str, Fact]:
    return build.environment if (version(build.resolved) or FORWARDED_SINCE) >= FORWARDED_SINCE else {}


def env_late(build: FollowedJob) -> Iterator[Problem]:
    """The hand-over heals this, by configuring until the commands settle."""
    added = build.value("CUDAFLAGS").replace("${CUDAFLAGS}", "").replace("%CUDAFLAGS%", "").strip()
    if added and not build.has_handover:
        yield Problem(
            "CMake ignores CUDAFLAGS until its second run, and then compiles every CUDA object again",
            build.environment["CUDAFLAGS"].place,
            "set CMAKE_CUDA_FLAGS instead",
            error_if(not build.job.platform.startswith("win-")),  # it was never seen to happen there
        )


def env_ignored(build: FollowedJob) -> Iterator[Problem]:
    for name, fact in _forwarded(build).items():
        found = _SET_BY_PROJECT.fullmatch(name)
        if found and f"-D{name}=" not in build.value("CMAKE_ARGS"):
            message = f"project() defines {name} before the environment is read, so this is lost or replaces conda's"
            yield Problem(message, fact.place, f"add the flags to {found[1] or 'LD'}FLAGS")
    if version(build.resolved) and build.value("CMAKE_CUDA_ARCHITECTURES"):
        place = build.environment["CMAKE_CUDA_ARCHITECTURES"].place
        yield Problem("PyTorch ignores CMAKE_CUDA_ARCHITECTURES", place, "set TORCH_CUDA_ARCH_LIST instead")


def env_cut(build: FollowedJob) -> Iterator[Problem]:
    for name, fact in _forwarded(build).items():
        text = re.sub(r"\$\{[^}]*\}|\$\(.*\)", "", fact.value)
        if ";" in text and FORWARDED.fullmatch(name) and not _READ_WHOLE.fullmatch(name):
            message = f"PyTorch's build cuts {name} at its first `;`"
            yield Problem(message, fact.place, f"leave the `;` out, or pass -D{name}=... in CMAKE_ARGS")
        if text.count("[") > text.count("]"):
            message = f"the unclosed `[` in {name} hides the variables after it from PyTorch's build"
            yield Problem(message, fact.place, "close or remove the bracket")


def env_unexported(build: FollowedJob) -> Iterator[Problem]:
    used = set(build.environment).union(*(trace.read_names for trace in build.all_traces))
    for name, fact in build.core_trace.unexported.items():
        if fact.value and name not in used and REACHES_THE_COMPILE.fullmatch(name):
            yield Problem(f"{name} is set but not exported, so the build never sees it", fact.place, "export it")


def build_number(build: FollowedJob) -> Iterator[Problem]:
    value = build.value("PYTORCH_BUILD_NUMBER")
    if "PKG_BUILDNUM" in value or (value.isdecimal() and int(value) > 1):
        yield Problem(
            f"with this PYTORCH_BUILD_NUMBER the Python version becomes {build.resolved.outputs[0].version}.postN",
            build.environment["PYTORCH_BUILD_NUMBER"].place,
            "set it to 0; the conda build number belongs in the build string only",
            error_if(value.isdecimal() or build.resolved.outputs[0].build_number > 1),  # 0 and 1 add nothing yet
        )


def blas_value(build: FollowedJob) -> Iterator[Problem]:
    value, wanted = build.value("BLAS"), build.job.variant.get("blas_impl", "")
    if not (value and is_plain(value)):
        return
    place = build.environment["BLAS"].place
    if value not in BLAS_VALUES:
        meant = "vecLib, or OpenBLAS with conda's libblas" if value.lower() == "accelerate" else ""
        fix = f"use {meant or nearest(value, BLAS_VALUES) or ', '.join(BLAS_VALUES)}"
        yield Problem(f"BLAS={value} stops the configure", place, fix)
    elif wanted and (wanted == "mkl") != (value == "MKL"):
        yield Problem(
            f"BLAS is {value} where blas_impl is {wanted}", place, "the build string would name the wrong BLAS"
        )
    elif value == "vecLib" and not build.job.platform.startswith("osx-"):
        yield Problem("vecLib exists on macOS only", place, "put it under a condition on osx")


def cmake_args(build: FollowedJob) -> Iterator[Problem]:
    """conda's toolchain arrives in CMAKE_ARGS, and its search roots leave out the source tree."""
    if version(build.resolved) < FORWARDED_SINCE or build.job.platform.startswith("win-"):
        return
    patches = [patch for source in build.resolved.sources for patch in source.patches]
    place = build.resolved.sources[0].place if build.resolved.sources else None
    texts = (Path(patch.file).read_bytes() for patch in patches if Path(patch.file).is_file())
    passed_on = version(build.resolved) >= (2, 14) or any("CMAKE_ARGS" in patch.name for patch in patches)
    if not passed_on and not any(b"CMAKE_ARGS" in text for text in texts):
        if build.job.platform != build.job.build_platform:
            message = "setup.py does not pass CMAKE_ARGS on, so a cross build is configured as a native one"
            yield Problem(message, place, "add a patch that does", "warning")
        return
    edits = [fact for trace in build.all_traces for name, fact in trace.assignments if name == "CMAKE_ARGS"]
    written = [read_text(path) for path in build.core_trace.files]
    written += [part.text or "" for part in build.core.script if isinstance(part, Script)]
    written += [str(part.edits) for part in build.core.script if isinstance(part, Export)]
    said = build.value("CMAKE_ARGS") + re.sub(r"(?m)^\s*#.*", "", "\n".join(written))
    if build.value("USE_MKLDNN") != "0" and not re.search("FIND_ROOT_PATH|IDEEP_INCLUDE_DIR", said):
        yield Problem(
            "the bundled oneDNN is outside conda's search roots, so CMake may switch it off",
            edits[-1].place if edits else build.place("USE_MKLDNN") or place,
            "in CMAKE_ARGS, add the source folder to each -DCMAKE_FIND_ROOT_PATH, or pass -DIDEEP_INCLUDE_DIR",
            "warning",
        )
    for fact in edits if build.job.has_cuda else ():
        if re.search(r"""sed .*["']s(.)[^"']*FIND_ROOT_PATH.*\1["']""", fact.value):
            message = (
                "this edits only the first -DCMAKE_FIND_ROOT_PATH; nvcc adds a second, which wins and hides oneDNN"
            )
            yield Problem(message, fact.place, "add sed's g flag")


RULES = {
    "env-late": env_late,
    "env-ignored": env_ignored,
    "env-cut": env_cut,
    "env-unexported": env_unexported,
    "build-number": build_number,
    "blas-value": blas_value,
    "cmake-args": cmake_args,
}
