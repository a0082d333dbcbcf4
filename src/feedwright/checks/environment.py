"""What the environment does to PyTorch's CMake, which takes some names, cuts some values and ignores others."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.build import Build
from feedwright.checks.rules import Problem, error_if, job_rule, nearest, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.model.script import Flags
from feedwright.resolved import Fact
from feedwright.system.files import read_text

_PREFIXED = re.compile(r"(BUILD|USE|CMAKE)_\w+")
_REACHES_THE_COMPILE = re.compile(
    rf"{_PREFIXED.pattern}|(WITH_)?BLAS|TORCH_\w+|PYTORCH_\w+|CUDA\w+|CUDNN_\w+|NVCC_\w+|INSTALL_TEST|(C|CXX|LD)FLAGS"
)
_READ_WHOLE = re.compile(r"CMAKE_(ARGS|\w+_PATH|CUDA_ARCHITECTURES)")
"""CMake or the build backend reads these from the environment itself."""
_SET_BY_PROJECT = re.compile(r"CMAKE_(?:(C|CXX)|(?:SHARED|EXE|MODULE)_LINKER)_FLAGS")
_BLAS_VALUES = ("MKL", "OpenBLAS", "vecLib", "Generic", "BLIS", "FlexiBLAS", "NVPL", "APL", "ATLAS", "Eigen")
_FORWARDED_SINCE = (2, 12)
"""Earlier releases pass the environment as -D arguments, which have none of the module's traps."""


def _forwarded(build: Build) -> dict[str, Fact]:
    by_module = build.torch_version >= _FORWARDED_SINCE if build.torch_version else build.torch_like
    return build.environment if by_module else {}


def is_plain(value: str) -> bool:
    return not re.search("[$%!`]", value)


@job_rule("env-late")
def env_late(build: Build) -> Iterator[Problem]:
    if build.torch_like and build.value("CUDAFLAGS").replace("${CUDAFLAGS}", "").replace("%CUDAFLAGS%", "").strip():
        yield Problem(
            "CMake ignores CUDAFLAGS until its second run, and then compiles every CUDA object again",
            build.environment["CUDAFLAGS"].place,
            "set CMAKE_CUDA_FLAGS instead",
        )


@job_rule("env-ignored")
def env_ignored(build: Build) -> Iterator[Problem]:
    for name, fact in _forwarded(build).items():
        found = _SET_BY_PROJECT.fullmatch(name)
        if found and f"-D{name}=" not in build.value("CMAKE_ARGS"):
            message = f"project() defines {name} before the environment is read, so this is lost or replaces conda's"
            yield Problem(message, fact.place, f"add the flags to {found[1] or 'LD'}FLAGS")
    if build.torch_version and build.value("CMAKE_CUDA_ARCHITECTURES"):
        place = build.environment["CMAKE_CUDA_ARCHITECTURES"].place
        yield Problem("PyTorch ignores CMAKE_CUDA_ARCHITECTURES", place, "set TORCH_CUDA_ARCH_LIST instead")


@job_rule("env-cut")
def env_cut(build: Build) -> Iterator[Problem]:
    for name, fact in _forwarded(build).items():
        text = re.sub(r"\$\{[^}]*\}|\$\(.*\)", "", fact.value)
        if ";" in text and _PREFIXED.fullmatch(name) and not _READ_WHOLE.fullmatch(name):
            message = f"PyTorch's build cuts {name} at its first `;`"
            yield Problem(message, fact.place, f"leave the `;` out, or pass -D{name}=... in CMAKE_ARGS")
        if text.count("[") > text.count("]"):
            message = f"the unclosed `[` in {name} hides the variables after it from PyTorch's build"
            yield Problem(message, fact.place, "close or remove the bracket")


@job_rule("env-unexported")
def env_unexported(build: Build) -> Iterator[Problem]:
    used = set(build.environment).union(*(trace.read_names for trace in build.all_traces))
    for trace in build.traces[build.core.name] if build.torch_like else ():
        for name, fact in trace.unexported.items():
            if fact.value and name not in used and _REACHES_THE_COMPILE.fullmatch(name):
                yield Problem(f"{name} is set but not exported, so the build never sees it", fact.place, "export it")


@job_rule("env-differs")
def env_differs(build: Build) -> Iterator[Problem]:
    """A model gives every output the same environment, so only hand-written scripts can do this."""
    for name in dict.fromkeys(one.name for one in build.reusers if not build.subject.project.model_file):
        first, later = ([t.environment for t in build.traces[n] if t.compiles] for n in (build.core.name, name))
        for variable in {**first[0], **later[0]} if first and later else ():
            one, other = first[0].get(variable), later[0].get(variable)
            if one != other and _REACHES_THE_COMPILE.fullmatch(variable) and (fact := other or one):
                yield Problem(
                    f"{variable} differs between {build.core.name} and {name}",
                    fact.place,
                    "the kept CMake cache either ignores the change or compiles everything again: export one value",
                )


@recipe_rule("env-twice")
def env_twice(subject: Subject) -> Iterator[Problem]:
    """A default that some jobs then replace is fine. Anything else leaves it to the order of two lines."""
    clashes: dict[tuple[str, Place | None, Place | None], Problem] = {}
    for build in (build for build in subject.builds if build.torch_like):
        for name, earlier, later in build.overwritten:
            narrower = later.condition != earlier.condition and earlier.condition in later.condition
            if earlier != later and name in build.environment and not narrower:
                key = name, earlier.place, later.place
                clashes[key] = Problem(
                    f"{name} gets a second value here, and the one from {_short(earlier.place)} is lost",
                    later.place,
                    "keep one, or make their conditions exclude each other",
                    error_if(is_plain(earlier.value + later.value)),
                    (*(clashes[key].jobs if key in clashes else ()), build.job.id),
                )
    for (name, earlier_place, later_place), problem in clashes.items():
        kept = [b.job.id for b in subject.builds if getattr(b.environment.get(name), "place", None) == earlier_place]
        setting = [b.job.id for b in subject.builds if getattr(b.environment.get(name), "place", None) == later_place]
        if not (kept and set(setting) <= set(problem.jobs)):
            yield problem


def _short(place: Place | None) -> str:
    return f"{Path(place.file).name}:{place.line}" if place else "above"


@job_rule("build-number")
def build_number(build: Build) -> Iterator[Problem]:
    value = build.value("PYTORCH_BUILD_NUMBER")
    if "PKG_BUILDNUM" in value or (value.isdecimal() and int(value) > 1):
        yield Problem(
            f"with this PYTORCH_BUILD_NUMBER the Python version becomes {build.core.version}.postN",
            build.environment["PYTORCH_BUILD_NUMBER"].place,
            "set it to 0; the conda build number belongs in the build string only",
        )


@job_rule("blas-value")
def blas_value(build: Build) -> Iterator[Problem]:
    value, wanted = build.value("BLAS"), build.job.variant.get("blas_impl", "")
    if not (build.torch_like and value and is_plain(value)):
        return
    place = build.environment["BLAS"].place
    if value not in _BLAS_VALUES:
        meant = "vecLib, or OpenBLAS with conda's libblas" if value.lower() == "accelerate" else ""
        fix = f"use {meant or nearest(value, _BLAS_VALUES) or ', '.join(_BLAS_VALUES)}"
        yield Problem(f"BLAS={value} stops the configure", place, fix)
    elif wanted and (wanted == "mkl") != (value == "MKL"):
        yield Problem(
            f"BLAS is {value} where blas_impl is {wanted}", place, "the build string would name the wrong BLAS"
        )
    elif value == "vecLib" and not build.job.platform.startswith("osx-"):
        yield Problem("vecLib exists on macOS only", place, "put it under a condition on osx")


@job_rule("cmake-args")
def cmake_args(build: Build) -> Iterator[Problem]:
    """conda's toolchain arrives in CMAKE_ARGS, and its search roots leave out the source tree."""
    if build.torch_version < _FORWARDED_SINCE or build.job.platform.startswith("win-"):
        return
    patches = [patch for source in build.resolved.sources for patch in source.patches]
    place = build.resolved.sources[0].place if build.resolved.sources else None
    texts = (Path(patch.file).read_bytes() for patch in patches if Path(patch.file).is_file())
    passed_on = build.torch_version >= (2, 14) or any("CMAKE_ARGS" in patch.name for patch in patches)
    if not passed_on and not any(b"CMAKE_ARGS" in text for text in texts):
        if build.job.platform != build.job.build_platform:
            message = "setup.py does not pass CMAKE_ARGS on, so a cross build is configured as a native one"
            yield Problem(message, place, "add a patch that does", "warning")
        return
    edits = [fact for trace in build.all_traces for name, fact in trace.assignments if name == "CMAKE_ARGS"]
    scripts = (read_text(path) for trace in build.traces[build.core.name] for path in trace.files)
    said = build.value("CMAKE_ARGS") + re.sub(r"(?m)^\s*#.*", "", "".join(scripts))
    if build.subject.project.model_file:
        said += "".join(str(e.value.edits) for e in build.subject.project.flat.setup if isinstance(e.value, Flags))
    if build.value("USE_MKLDNN") != "0" and not re.search("FIND_ROOT_PATH|IDEEP_INCLUDE_DIR", said):
        yield Problem(
            "the bundled oneDNN is outside conda's search roots, so CMake may switch it off",
            edits[-1].place if edits else getattr(build.environment.get("USE_MKLDNN"), "place", place),
            "in CMAKE_ARGS, add the source folder to each -DCMAKE_FIND_ROOT_PATH, or pass -DIDEEP_INCLUDE_DIR",
            "warning",
        )
    for fact in edits if build.job.has_cuda else ():
        if re.search(r"""sed .*["']s(.)[^"']*FIND_ROOT_PATH.*\1["']""", fact.value):
            message = (
                "this edits only the first -DCMAKE_FIND_ROOT_PATH; nvcc adds a second, which wins and hides oneDNN"
            )
            yield Problem(message, fact.place, "add sed's g flag")
