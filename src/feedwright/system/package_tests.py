"""Running the tests that a package carries, as the conda-build or rattler-build that made it does."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from feedwright.errors import InputError
from feedwright.system.environments import activation, inherited_variables, on_path
from feedwright.system.files import remove
from feedwright.system.machine import native_platform
from feedwright.system.packages import Paths, decode_metadata, read_index
from feedwright.system.processes import Children, Command
from feedwright.system.v1_tests import PackageTest, listed_in, tests_of

_WINDOWS = sys.platform == "win32"
# In conda-build's order: the script, the package that runs it, and its command.
_SCRIPTS = (
    ("run_test.py", "python", ("python", "-s")),
    ("run_test.pl", "perl", ("perl",)),
    ("run_test.lua", "lua", ("lua",)),
    ("run_test.r", "r-base", ("Rscript",)),
    ("run_test.bat", "", ("call",)) if _WINDOWS else ("run_test.sh", "", ("bash", "-e")),
)
_INTERPRETERS = {
    "": (".bat", "call") if _WINDOWS else (".sh", "bash", "-ex"),
    "bash": (".sh", "bash", "-ex"),
    "cmd": (".bat", "call"),
    "cmd.exe": (".bat", "call"),
    "python": (".py", "python"),
    "perl": (".pl", "perl"),
    "rscript": (".R", "Rscript"),
    "ruby": (".rb", "ruby"),
    "node": (".js", "node"),
    "nodejs": (".js", "node"),
    "nu": (".nu", "nu"),
    "nushell": (".nu", "nu"),
    "powershell": (".ps1", "pwsh", "-NoLogo", "-NoProfile", "-File"),
    "brush": (".sh", "brush", "-e"),
}
"""For each name that a recipe.yaml may give, this has the script's suffix and the command that runs it."""
_LANGUAGES = ("PERL", "LUA", "R", "NUMPY", "PYTHON")


def test_requirements(info: Path) -> list[str] | None:
    """The specs of the test environment, with the package itself exactly. None when it has no tests."""
    interpreters = [package for script, package, _ in _SCRIPTS if (info / "test" / script).is_file()]
    if not interpreters:
        return None
    listed = info / "test/test_time_dependencies.json"
    extra = decode_metadata(listed.read_bytes(), list[str], info, listed.name) if listed.is_file() else []
    return [read_index(info).exact_spec, *extra, *filter(None, interpreters)]


test_requirements.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it wherever it is imported


def package_tests(info: Path, *, any_python: bool = False) -> list[PackageTest]:
    """Returns a package's tests in either format, but for those of downstream packages.

    With `any_python`, a test of imports runs once, whichever Pythons it names.
    """
    of_conda_build = [PackageTest(specs)] if (specs := test_requirements(info)) else []
    return [*of_conda_build, *tests_of(listed_in(info), read_index(info).exact_spec, any_python)]


def run_tests(
    info: Path,
    prefix: Path,
    scratch: Path,
    children: Children,
    log: IO[bytes],
    *,
    test: PackageTest | None = None,
    tools: Path | None = None,
    env: Mapping[str, str] = {},
    timeout: float | None = None,
) -> int:
    """Runs one of `package_tests` in a new folder under `scratch`, and returns the exit status.

    `tools` is the environment of its `tool_specs`. May raise subprocess.TimeoutExpired.
    """
    folder = scratch.absolute() / "test_tmp"
    remove(folder)
    if test and test.scripts:
        scripts, start = _write_scripts(test, folder), _start_folder(test, info.absolute(), prefix, folder)
        variables = {**_v1_variables(info.absolute(), prefix, folder), **test.variables, **env}
        return run_activated(scripts, prefix, start, children, log, tools=tools, env=variables, timeout=timeout)
    shutil.copytree(info / "test", folder, symlinks=True)
    commands = [(*command, folder / script) for script, _, command in _SCRIPTS if (folder / script).is_file()]
    variables = {**_variables(info.absolute(), prefix, folder), **env}
    status = run_activated(commands, prefix, folder, children, log, env=variables, timeout=timeout)
    return status or int((folder / "TEST_FAILED").exists())


def _write_scripts(test: PackageTest, folder: Path) -> list[Command]:
    """Returns the commands that run them. They lie apart, so that Python finds no module beside its script."""
    (folder / ".scripts").mkdir(parents=True)
    commands: list[Command] = []
    for number, (interpreter, lines) in enumerate(test.scripts):
        if interpreter not in _INTERPRETERS:
            raise InputError(f"a test asks for the interpreter {interpreter!r}, which rattler-build does not have")
        suffix, *command = _INTERPRETERS[interpreter]
        ending = "\nif %ERRORLEVEL% neq 0 exit /b %ERRORLEVEL%\n" if suffix == ".bat" else "\n"
        script = folder / f".scripts/script{number}{suffix}"
        script.write_text("".join(line + ending for line in lines), encoding="utf-8")
        commands.append([*command, script])
    return commands


def _start_folder(test: PackageTest, info: Path, prefix: Path, folder: Path) -> Path:
    """Without files of its own, a script starts in a copy of the package. Here that is made of links."""
    if test.folder:
        return prefix / test.folder
    if not _WINDOWS:  # a copy would count as a read of the recipe, and each edit of that would repeat the test
        (folder / "info").symlink_to(info)
    listed = info / "paths.json"
    if listed.is_file() and not _WINDOWS and test.scripts[0][0] != "python":
        for entry in decode_metadata(listed.read_bytes(), Paths, info, listed.name).paths:
            link = Path(os.path.normpath(folder / entry.path))
            if link.is_relative_to(folder) and (prefix / entry.path).is_file():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(prefix / entry.path)
    return folder


def run_activated(
    commands: Sequence[Command],
    prefix: Path,
    folder: Path,
    children: Children,
    log: IO[bytes],
    *,
    tools: Path | None = None,
    env: Mapping[str, str] = {},
    timeout: float | None = None,
) -> int:
    """Runs commands in `folder`, up to the first that fails, with `prefix` active and few of the caller's variables.

    The environment `tools` is activated on top.
    """
    variables = {**inherited_variables(), "PYTHONNOUSERSITE": "1", **env}
    active = [prefix, tools] if tools else [prefix]
    if _WINDOWS:
        calls = [("call", script) for one in active for script in sorted(one.glob("etc/conda/activate.d/*.bat"))]
        lines = [f"{_for_cmd(command)}\nif %ERRORLEVEL% neq 0 exit /b 1" for command in (*calls, *commands)]
        runner, text = folder / "conda_test_runner.bat", "\n".join(["@chcp 65001 >nul", *lines])
        for one in active:
            variables = on_path(one, variables) | {"CONDA_PREFIX": str(one)}
        shell = [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c"]
    else:
        # Activation scripts are not written for `set -e`, and conda does not run them under it.
        lines = [activation(*active), "set -e", *(shlex.join(map(str, command)) for command in commands)]
        runner, text, shell = folder / "conda_test_runner.sh", "\n".join(lines), ["bash"]
    runner.write_text(f"{text}\n", encoding="utf-8")
    log.flush()
    return children.run([*shell, runner], log, cwd=folder, env=variables, timeout=timeout)


def _for_cmd(command: Command) -> str:
    program, *arguments = (str(word).replace("%", "%%") for word in command)
    return " ".join(["call" if program == "call" else f'"{program}"', *(f'"{word}"' for word in arguments)])


def _installed_version(prefix: Path, name: str) -> str:
    """The version of a package in an environment, or nothing."""
    found = (record.name.rsplit("-", 2) for record in prefix.glob(f"conda-meta/{name}-*.json"))
    return next((version for package, version, _ in found if package == name), "")


def _v1_variables(info: Path, prefix: Path, folder: Path) -> dict[str, str]:
    found = _variables(info, prefix, folder)
    for name in ("SRC_DIR", "RECIPE_DIR", "PKG_HASH", "CONDA_PY", "CONDA_NPY", "PERL", "LUA", "R"):
        found.pop(name, None)
    subdir, native = found["SUBDIR"], native_platform()
    return found | {
        "PKG_BUILD_NUMBER": found["PKG_BUILDNUM"],
        "host_platform": native if subdir == "noarch" else subdir,
        "CONDA_BUILD_CROSS_COMPILATION": str(int(subdir != native)),
        "USERPROFILE" if _WINDOWS else "HOME": str(folder),
        **dict.fromkeys(("LANG", "LC_ALL"), "C.UTF-8"),
        **({"LD_RUN_PATH": str(prefix / "lib")} if sys.platform == "linux" else {}),
    }


def _variables(info: Path, prefix: Path, folder: Path) -> dict[str, str]:
    index, platform = read_index(info), native_platform()
    system, _, arch = platform.partition("-")
    hashed = re.search(r"h[0-9a-f]{7}", index.build)
    found: dict[str, object] = {
        "CONDA_BUILD": 1,
        "CONDA_BUILD_STATE": "TEST",
        "PREFIX": prefix,
        "SRC_DIR": folder,
        "RECIPE_DIR": info / "recipe",
        "ARCH": arch,
        "SUBDIR": index.subdir,
        "build_platform": platform,
        "target_platform": index.subdir,
        "CPU_COUNT": os.environ.get("CPU_COUNT") or os.cpu_count() or 1,
        "SHLIB_EXT": {"win": ".dll", "osx": ".dylib"}.get(system, ".so"),
        "PKG_NAME": index.name,
        "PKG_VERSION": index.version,
        "PKG_BUILDNUM": index.build_number,
        "PKG_BUILD_STRING": index.build,
        "PKG_HASH": hashed[0] if hashed else "",
    }
    if _WINDOWS:
        folders = {"PREFIX": "", "BIN": "bin", "INC": "include", "LIB": "lib"}
        found |= {f"LIBRARY_{key}": prefix / "Library" / name for key, name in folders.items()}
        found["SCRIPTS"] = prefix / "Scripts"
    else:
        found |= {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "CMAKE_GENERATOR": "Unix Makefiles"}
    if python := ".".join(_installed_version(prefix, "python").split(".")[:2]):
        library = next((path.parent for path in prefix.glob(f"lib/python{python}*/os.py")), prefix / "Lib")
        found |= {"PY_VER": python, "CONDA_PY": python.replace(".", ""), "PY3K": int(python >= "3")}
        found |= {"STDLIB_DIR": library, "SP_DIR": library / "site-packages"}
        found["PYTHON"] = prefix / ("python.exe" if _WINDOWS else "bin/python")
    if numpy := ".".join(_installed_version(prefix, "numpy").split(".")[:2]):
        found |= {"NPY_VER": numpy, "CONDA_NPY": numpy.replace(".", "")}
    for variable, package, program in (("PERL", "perl", "perl"), ("LUA", "lua", "lua"), ("R", "r-base", "R")):
        if _installed_version(prefix, package):
            found[variable] = shutil.which(program, path=on_path(prefix)["PATH"]) or program
    hash_input = info / "hash_input.json"
    if hash_input.is_file():
        for key, value in decode_metadata(hash_input.read_bytes(), dict[str, object], info, hash_input.name).items():
            if key.isidentifier() and key.upper() not in (*found, *_LANGUAGES):
                found[key] = value
    return {name: str(value) for name, value in found.items()}
