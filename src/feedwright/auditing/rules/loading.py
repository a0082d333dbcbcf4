"""What would stop the loader on a user's machine."""

import posixpath
import re

from feedwright.auditing.formats.binary import Binary, Version, version
from feedwright.auditing.known_libraries import is_system_library
from feedwright.auditing.rules.case import PUBLIC, Case, Findings, finding, rule, some
from feedwright.system.packages import spec_name

_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path")
_ON_MOST_SYSTEMS = ("libgcc_s.so.1", "libstdc++.so.6", "libz.so.1")
_OLDEST_GLIBC = (2, 17)
_CXX_RUNTIMES = ("libstdcxx", "libstdcxx-ng")
_FIRST_GCC = {
    **{f"GLIBCXX_3.4.{n}": gcc for n, gcc in enumerate((5, 6, 7, 7, 8, 9, 9, 9, 11, 12, 13, 13, 14, 15, 16), 21)},
    **{f"CXXABI_1.3.{n}": gcc for n, gcc in enumerate((5, 6, 7, 9, 11, 13, 14), 9)},
}
"""The GCC release that brought each symbol version."""


@rule("executable-stack")
def executable_stack(case: Case) -> Findings:
    for path, binary in case.binaries.items():
        if binary.is_library and binary.executable_stack:
            message = f"{path} asks for an executable stack, so glibc 2.41 and later refuse to load it"
            yield finding("error", message, path, "link it with -Wl,-z,noexecstack")


@rule("wrong-architecture")
def wrong_architecture(case: Case) -> Findings:
    public = {path: binary for path, binary in case.package.binaries.items() if PUBLIC.fullmatch(path)}
    # 64-bit Windows runs 32-bit programs, and Arm Macs run Intel ones.
    wrong = [
        path
        for path, binary in public.items()
        if binary.system == case.system
        and case.machine not in binary.machines
        and (binary.is_library or case.system == "linux")
    ]
    if wrong:
        message = f"built for another processor than {case.package.index.subdir}: {some(wrong)}"
        # Beside native files they are usually meant, as in a cross compiler or a debugger.
        meant = len(wrong) < len(public) and not any("site-packages/" in path for path in wrong)
        fix = "use the cross compiler for every step of the build"
        yield finding("warning" if meant else "error", message, min(wrong), fix)


@rule("unreadable-binary")
def unreadable_binary(case: Case) -> Findings:
    for path, problem in sorted(case.package.unreadable.items()):
        if PUBLIC.fullmatch(path):
            yield finding("warning", f"the headers of {path} are damaged, so it was not checked: {problem}", path)


@rule("glibc-floor")
def glibc_floor(case: Case) -> Findings:
    if case.system == "linux":
        yield from _floor(case, "glibc", "__glibc", _OLDEST_GLIBC)


@rule("cxx-runtime-floor")
def cxx_runtime_floor(case: Case) -> Findings:
    """Only major releases are compared, since those are what the compilers' run exports state."""
    packages = (case.package, *case.environment.siblings)
    specs = [spec for one in packages for spec in one.index.depends if spec_name(spec) in _CXX_RUNTIMES]
    if not (floor := max(map(int, re.findall(r"(?:>=?|=| )(\d+)(?=[\d.*]*(?:[ ,]|$))", " ".join(specs))), default=0)):
        return
    needs = (
        (_FIRST_GCC.get(name, 0), name, path) for path, one in case.binaries.items() for name in one.symbol_versions
    )
    if late := [need for need in needs if need[0] > floor]:
        gcc, name, path = max(late)
        users = some({path for *_, path in late})
        message = f"libstdc++ {gcc} is needed by {users} ({name}), but the package allows {floor}"
        yield finding(
            "warning", message, path, f"depend on libstdcxx >={gcc}; the compiler exports that, unless ignored"
        )


@rule("macos-floor")
def macos_floor(case: Case) -> Findings:
    if case.system == "osx":
        yield from _floor(case, "macOS", "__osx", (11,))


def _floor(case: Case, system: str, virtual: str, assumed: Version) -> Findings:
    bounds = re.findall(r">=?\s*(\d+(?:\.\d+)*)", " ".join(case.depends.get(virtual, ())))
    floor = max(map(version, bounds), default=assumed)
    if late := {path: binary.system_floor for path, binary in case.binaries.items() if binary.system_floor > floor}:
        highest = ".".join(map(str, max(late.values())))
        allowed = ".".join(map(str, floor)) if bounds else "any version"
        yield finding(
            # glibc refuses the file; macOS often loads it.
            "error" if bounds and system == "glibc" else "warning",
            f"{system} {highest} is needed by {some(late)}, but the package allows {allowed}",
            max(late, key=late.__getitem__),
            f"build with the stdlib('c') of the oldest system that you support, or depend on {virtual} >={highest}",
        )


@rule("absolute-run-path")
def absolute_run_path(case: Case) -> Findings:
    users: dict[str, list[str]] = {}
    for path, binary in case.binaries.items():
        for folder in binary.run_paths:
            if _in_prefix(case, path, folder) is None and not is_system_library(f"{folder}/", case.system):
                users.setdefault(folder, []).append(path)
    for folder, paths in users.items():
        if not case.package.recipe.allows_run_path(folder):
            relied_on = any(_unreached(case, path, case.binaries[path]) for path in paths)
            message = f"the run path {folder} of {some(paths)} is not relative to the file"
            fix = "make it start with $ORIGIN, or @loader_path on macOS"
            yield finding("error" if relied_on else "warning", message, paths[0], fix)


@rule("unreachable-library", needs_dependencies=True)
def unreachable_library(case: Case) -> Findings:
    users: dict[str, list[str]] = {}
    for path, binary in case.binaries.items():
        for library in _unreached(case, path, binary):
            if not case.package.recipe.allows_missing(library, path):
                users.setdefault(library, []).append(path)
    for library, paths in users.items():
        # A library may borrow the run path of its program, or find the other one loaded already.
        fatal = [path for path in paths if posixpath.dirname(path) == "bin" and not case.binaries[path].is_library]
        yield finding(
            "error" if fatal and library not in _ON_MOST_SYSTEMS else "warning",
            f"{library} is installed, but no run path of {some(fatal or paths)} leads to it",
            (fatal or paths)[0],
            "add its folder to build/rpaths",
        )


def _in_prefix(case: Case, user: str, folder: str) -> str | None:
    """Where a run path leads, unless it is tied to the machine that built it."""
    if origin := _ORIGIN.match(folder):
        return f"{posixpath.dirname(user)}/{folder[origin.end() :]}"
    prefix = case.package.placeholders.get(user)
    return folder.removeprefix(prefix) if prefix and folder.startswith(prefix) else None


def _unreached(case: Case, path: str, binary: Binary) -> list[str]:
    if case.system == "win":
        return []
    environment = case.environment
    folders = [found for folder in binary.run_paths if (found := _in_prefix(case, path, folder)) is not None]

    def places(library: str) -> list[str]:
        if direct := _in_prefix(case, path, library):
            return [direct]
        return [f"{folder}/{library.removeprefix('@rpath/')}" for folder in folders]

    return [
        library
        for library in binary.needed
        if not (library.startswith("/") or is_system_library(library, case.system))
        and not any(map(environment.exists, places(library)))
        and environment.providers(library)
    ]
