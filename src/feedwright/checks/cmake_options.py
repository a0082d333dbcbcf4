"""What CMake is given, going by its usage texts and the values that its own variables take."""

import re
from collections.abc import Iterator
from functools import cache

from feedwright.findings import nearest
from feedwright.scripts.shell import Command

_MODES = {
    "--build": "--preset --list-presets --parallel -j --target -t --config --clean-first --resolve-package-references"
    " --use-stderr --verbose -v",
    "--install": "--config --component --default-directory-permissions --parallel -j --prefix --strip --verbose -v",
}
"""All that `cmake --build` and `cmake --install` take."""
_OF_BUILDING = {"--target", "--config", "--parallel", "--prefix", "--verbose", "--clean-first"}
_SETTINGS = """
    BUILD_TYPE INSTALL_PREFIX PREFIX_PATH INSTALL_LIBDIR INSTALL_BINDIR INSTALL_INCLUDEDIR INSTALL_RPATH LIBRARY_PATH
    INCLUDE_PATH MODULE_PATH CUDA_ARCHITECTURES VERBOSE_MAKEFILE CXX_STANDARD C_STANDARD CUDA_STANDARD C_FLAGS CXX_FLAGS
    CUDA_FLAGS Fortran_FLAGS C_COMPILER CXX_COMPILER CUDA_COMPILER Fortran_COMPILER CUDA_HOST_COMPILER OSX_SYSROOT
    OSX_DEPLOYMENT_TARGET OSX_ARCHITECTURES POSITION_INDEPENDENT_CODE CROSSCOMPILING CROSSCOMPILING_EMULATOR
    TOOLCHAIN_FILE SYSTEM_NAME SYSTEM_PROCESSOR FIND_ROOT_PATH FIND_FRAMEWORK EXE_LINKER_FLAGS SHARED_LINKER_FLAGS
    MODULE_LINKER_FLAGS STATIC_LINKER_FLAGS POLICY_VERSION_MINIMUM MAKE_PROGRAM INTERPROCEDURAL_OPTIMIZATION
"""
_KNOWN = {"BUILD_SHARED_LIBS", *(f"CMAKE_{one}" for one in _SETTINGS.split())}
_STANDARD = r"9[089]|03|1[147]|2[036]"
_VALUES = {
    "CMAKE_BUILD_TYPE": r"(?i)release|debug|relwithdebinfo|minsizerel|none",
    "CMAKE_CUDA_ARCHITECTURES": r"all|all-major|native|(?i:off|false)|(\d+[af]?(-real|-virtual)?;*)+|;.*",
    "CMAKE_C_STANDARD": _STANDARD,
    "CMAKE_CXX_STANDARD": _STANDARD,
    "CMAKE_CUDA_STANDARD": _STANDARD,
    "CMAKE_SYSTEM_NAME": r"[A-Zi]\w+",
}
_TYPES = ("", "BOOL", "STRING", "PATH", "FILEPATH", "INTERNAL", "STATIC", "UNINITIALIZED")
_DEFINITION = re.compile(r"-D(\w+)(?::(\w+))?=(.*)", re.DOTALL)
Fault = tuple[str, str]


@cache
def _meant(name: str) -> str:
    if name in _KNOWN:
        return ""
    same = (one for one in _KNOWN if one.replace("_", "").upper() == name.replace("_", "").upper())
    near = nearest(name, _KNOWN, 0.96)
    # The variables of two languages may be a letter apart.
    return next(same, "") or ("" if re.match(r"CMAKE_[A-Z]{1,4}_", name) and name[:10] != near[:10] else near)


def _definition(name: str, kind: str, value: str) -> Iterator[Fault]:
    if name.startswith(("CMAKE", "BUILD_SHARE")) and (meant := _meant(name)):
        yield f"CMake has no {name}", f"did you mean {meant}?"
    if kind not in _TYPES and (meant := nearest(kind, _TYPES)) != kind.upper() and meant:
        yield f"CMake has no type {kind}", f"did you mean {meant}?"
    if value and not re.search("[$%!`]", value):
        if name in _VALUES and not re.fullmatch(_VALUES[name], value):
            yield f"{value} is no value of {name}", "take one that CMake's manual lists, in its case"
        elif re.fullmatch(r"(?i)of|offf|0ff|flase|fasle|off[,.]", value):
            yield f"CMake takes {value} for true", "write ON or OFF"


def _words(command: Command) -> list[str]:
    text = re.sub(r" -D +(?=\w)", " -D", re.sub(r"\$\(.*\)", "$x", command.text))
    return re.sub(r'(?<==)"[^"]*"', "$x", text).split()


def doubtful_settings(command: Command) -> Iterator[Fault]:
    """CMake takes these without a word, and a project may give them a meaning of its own."""
    for word in _words(command):
        if found := _DEFINITION.match(word.strip('"')):
            yield from _definition(*found.groups(""))


def _configuring(command: Command) -> Iterator[Fault]:
    for word in _words(command):
        if slip := re.match(r"(?:--D|-D-D|-DD(?=CMAKE)|D|-(?![DGTAUWSBCLILj-]))(?=[A-Z]+_[A-Z_\d]+[:=])", word):
            yield f"CMake does not take {word.partition('=')[0]} for a setting", f"write -D in place of {slip[0]}"
        elif slip := re.match(r"-?(?=(CMAKE_\w+|BUILD_SHARED_LIBS)[:=])", word):
            yield f"CMake does not take {word.partition('=')[0]} for a setting", f"write -D{slip[1]}"
        elif glued := re.search(r"(?:_ARGS[}%]|=(?:ON|OFF))(-D\w+)[:=]", word):
            yield f"{glued[1]} is joined to the word before it", "put a blank before it"
        elif word.partition("=")[0] in _OF_BUILDING and "--build" not in command.text:
            yield f"cmake takes {word} only after --build or --install", "move it there"
    words = [word.shown for word in command.words] or re.sub(r'"[^"]*"', "x", command.text).split()
    for bare in (word for word in words if re.fullmatch(r"-D[A-Z]\w+(:[A-Z]+)?", word)):
        yield f"{bare} has no value", "write -DNAME=value, with no blank"


def cmake_faults(command: Command) -> Iterator[Fault]:
    _, mode, *words = re.sub(r"\$\(.*\)", "x", command.text).partition(" -- ")[0].split()
    if mode not in _MODES:
        yield from () if " -E " in command.text else _configuring(command)
        return
    for word in words[1:]:
        if re.match(r"-[-A-Za-z]|/[a-z]\w*(:|$)", word) and not word.startswith(tuple(_MODES[mode].split())):
            yield f"cmake {mode} has no option {word}", "put the build tool's own options after --"
            return
