"""What the installed CMake files would do to a project that uses them."""

import posixpath
import re
from collections.abc import Iterator

from feedwright.auditing.cmake_script import ROOT, Command, live_commands
from feedwright.auditing.rules.case import Case, Findings, finding, rule, some

_EXPORTS = re.compile(r"/(?!Find)[^/]*(?i:config|targets|exports?)[^/]*\.cmake$")


def _exists(case: Case, path: str) -> bool:
    # CMake tidies a path by its text, so .. does not follow links.
    tidy = posixpath.normpath(path)
    return f"{tidy}/".startswith(f"{ROOT}/") and case.environment.exists(tidy.removeprefix(ROOT))


def _run(case: Case, path: str, text: str) -> Iterator[Command]:
    return live_commands(path, text, lambda named: _exists(case, named))


def _commands(case: Case, mentioning: str) -> Iterator[tuple[str, Command]]:
    """The live commands of the package's CMake files. The pattern spares reading those that cannot matter."""
    for path, text in sorted(case.package.texts.items()):
        if path.endswith(".cmake") and re.search(mentioning, text):
            yield from ((path, command) for command in _run(case, path, text))


def _include_folders(command: Command) -> list[str]:
    words = command.arguments
    if command.name == "set" and words and re.search(r"INCLUDE_DIRS?$", words[0]):
        return [folder for word in words[1:] for folder in word.split(";")]
    if "INTERFACE_INCLUDE_DIRECTORIES" in words[:-1]:
        return words[words.index("INTERFACE_INCLUDE_DIRECTORIES") + 1].split(";")
    return []


@rule("cmake-two-paths", needs_dependencies=True)
def cmake_two_paths(case: Case) -> Findings:
    environment = case.environment
    files = {path: text for owner in (case.package, *environment.siblings) for path, text in owner.texts.items()}
    files = {path: text for path, text in files.items() if _EXPORTS.search(path) and "INCLUDE_DIR" in text}
    for link in sorted(case.package.links if files else ()):
        real = environment.resolve(link)
        for path in sorted(name for name in files if f"{name}/".startswith(f"{real}/")):
            other = link + path.removeprefix(real or "")
            by_path = {name: _absent_includes(case, name, files[path]) for name in (path, other)}
            if bool(by_path[path]) != bool(by_path[other]):
                good, bad = (other, path) if by_path[path] else (path, other)
                yield finding(
                    "warning",
                    f"{good} is also reached as {bad}, where its include folder {some(by_path[bad])} is absent",
                    bad,
                    "resolve the file's own path with REALPATH, or link the include folder as well",
                )


def _absent_includes(case: Case, path: str, text: str) -> set[str]:
    folders = (folder for command in _run(case, path, text) if command.certain for folder in _include_folders(command))
    known = (posixpath.normpath(folder) for folder in folders if folder.startswith(ROOT) and "$" not in folder)
    return {folder.removeprefix(f"{ROOT}/") for folder in known if not _exists(case, folder)}


@rule("cmake-find-cuda")
def cmake_find_cuda(case: Case) -> Findings:
    for path, command in _commands(case, r"(?m)^[ \t]*+(?i:find_)\w+\s*\(\s*CUDA\b"):
        if command.name in ("find_package", "find_dependency") and command.arguments[:1] == ["CUDA"]:
            message = "find_package(CUDA) is deprecated, and does not know how conda lays out the toolkit"
            yield finding("warning", message, path, "use find_package(CUDAToolkit)", command.line)


@rule("cmake-build-path")
def cmake_build_path(case: Case) -> Findings:
    package = case.package
    for path in package.with_build_paths:
        if path.endswith(".cmake") and path in package.texts:
            # A file that asks whether the folder exists knows that it may not.
            if any(package.build_path_in(x.encode(), path) for x in re.findall(r"EXISTS .*", package.texts[path])):
                continue
            commands = _run(case, path, package.texts[path])
            named = [c for c in commands if package.build_path_in(" ".join(c.arguments).encode(), path) is not None]
            # CMake refuses an imported target whose folders or files are absent.
            fatal = [command for command in named if command.certain and command.name == "set_target_properties"]
            for command in (fatal or named)[:1]:
                message = f"{path} names the folder that the package was built in"
                fix = "export paths relative to the installation prefix"
                yield finding("error" if fatal else "warning", message, path, fix, command.line)


@rule("cmake-empty-prefix")
def cmake_empty_prefix(case: Case) -> Findings:
    for path, command in _commands(case, r"""[\s";]/include\b"""):
        for folder in _include_folders(command):
            if re.match(r"/include(?:/|$)", folder):
                message = f"{command.arguments[0]} names {folder}: a prefix was empty when the file was written"
                yield finding("warning", message, path, "escape the variable, so that it is read later", command.line)


@rule("cmake-absent-target", needs_dependencies=True)
def cmake_absent_target(case: Case) -> Findings:
    texts = case.package.texts
    for path in sorted(name for name in texts if name.endswith(".cmake")):
        located = re.findall(r'IMPORTED_(?:LOCATION|IMPLIB)\w* "\$\{_IMPORT_PREFIX\}/([^"$]+)"', texts[path])
        # The file that includes this one sets the prefix: the environment's folder, or one inside it.
        prefixes = [path[: slash.start()] for slash in re.finditer("^|/", path)] if located else []
        if absent := {x for x in located if not any(case.environment.exists(f"{root}/{x}") for root in prefixes)}:
            message = f"{path} imports what is not shipped, so including it is fatal: {some(absent)}"
            yield finding("warning", message, path, "ship the files, or leave these targets out")


@rule("cmake-absent-library", needs_dependencies=True)
def cmake_absent_library(case: Case) -> Findings:
    for path, command in _commands(case, "append_torchlib_if_found"):
        for name in command.arguments if command.certain and command.name == "append_torchlib_if_found" else ():
            files = (f"lib/lib{name}.so", f"lib/lib{name}.dylib", f"lib/lib{name}.a", f"Library/lib/{name}.lib")
            beside = (f"{posixpath.dirname(path)}/../../../{file.removeprefix('Library/')}" for file in files)
            if not any(map(case.environment.exists, (*files, *beside))):
                message = f"every find_package of it warns that the library {name} is missing"
                yield finding("warning", message, path, f"ship {name}, or do not ask for it", command.line)


@rule("cmake-mkl-root")
def cmake_mkl_root(case: Case) -> Findings:
    for _, command in _commands(case, r"mkl\.cmake") if "mkl-devel" not in case.depends else ():
        if command.certain and command.name == "include" and command.arguments:
            included = posixpath.normpath(command.arguments[0]).removeprefix(f"{ROOT}/")
            if "${MKL_ROOT}/lib" in case.package.texts.get(included, ""):
                message = "without MKL's development files MKL_ROOT is empty, and consumers link with -L/lib/intel64"
                yield finding("warning", message, included, "add those folders only when MKL was found")


@rule("cmake-arch-parser")
def cmake_arch_parser(case: Case) -> Findings:
    for path, text in sorted(case.package.texts.items()):
        if found := re.search(r'arch_name MATCHES "\^\((?:1\?)?\[0-9\][^"a]*"', text):
            message = "its cuda_select_nvcc_arch_flags rejects architectures with a suffix, such as 9.0a"
            fix = "consumers must keep TORCH_CUDA_ARCH_LIST to plain numbers, or the parser needs updating"
            yield finding("warning", message, path, fix, text.count("\n", 0, found.start()) + 1)
