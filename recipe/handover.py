"""Hands one CMake and ninja tree from the core package to each Python package.

No core object is compiled twice, and no stale object is reused. From the source folder:

    python handover.py core   --backend B --build-dir build [--python-target GLOB]... [--expect KEY=VALUE]... -- ARGS
    python handover.py python --backend B --build-dir build [--python-target GLOB]... -- ARGS

`core` configures twice, runs `python ARGS`, and stamps the tree with the content of every file in the build.
`python` points the saved cache at this Python, and runs `python ARGS` only if no core object would compile.

This file is part of feedwright (BSD-3-Clause). It needs Python 3.10 or later, and only the standard library.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_VERSION = 1
MOST_CAUSES = 8
DECLARE_IT = "if the target is built for each Python, declare it with --python-target"
Stamp = dict[str, Any]
Causes = dict[str, list[str]]  # a reason (its later lines are advice), and the objects that it touches

# CMake reads these only when it makes the cache, and ninja never sees those that nvcc reads.
READ_ONCE = re.compile(r"(C|CXX|CUDA|ASM|LD)FLAGS|NVCC_\w+_FLAGS|CC|CXX|CUDACXX|CUDAHOSTCXX")
MAY_DIFFER = re.compile(r"(?i:python).*|.*(PATH|ARGS|LAUNCHER|PARALLEL_LEVEL|JOBS|EXECUTABLE)")
PER_PACKAGE_FLAG = re.compile(r"-f(debug|file|macro)-prefix-map=|[/\\]python3\.\d+")
# What FindPython, FindPythonLibs and pybind11 remember. A project's own PYTHON_* options are not among them.
PYTHON_KEY = re.compile(
    r"_Python|_PYTHON|Python3?_(?!ROOT_DIR|FIND_(?!ABI))|FIND_PACKAGE_MESSAGE_DETAILS_(Python|NumPy|pybind11)"
    r"|PYBIND11_PYTHON_EXECUTABLE_LAST|NUMPY_(INCLUDE_DIR|VERSION)"
    r"|PYTHON_(EXECUTABLE|INCLUDE_(DIR|PATH)|(DEBUG_)?LIBRAR|VERSION|IS_DEBUG|MODULE_(EXT|PREFIX|DEBUG)|SITE_PACKAGES)"
)
CACHE_ENTRY = re.compile(r'^(?://.*\n)*"?([^#/\n"][^\n"]*?)"?:([A-Z]+)=(.*)\n', re.M)
BUILD_LINE = re.compile(r"^build ([^$:\n]*(?:\$.[^$:\n]*)*): (\S+)(.*)$", re.M)
NINJA_WORD = re.compile(r"(?:[^$ ]+|\$.)+")
SOURCE_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".c", ".cc", ".cpp", ".cxx", ".cu")


class Stop(Exception):
    """Its arguments are the lines of the message."""


def read(path: str | Path) -> str:
    return Path(path).read_text("utf-8", "surrogateescape")


def write(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text, "utf-8", "surrogateescape")
    partial.replace(path)


def digest(path: str) -> str | None:
    """None for a folder or a missing file."""
    summary = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 18):
                summary.update(block)
    except OSError:
        return None
    return summary.hexdigest()[:32]


def mtime(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None


def set_mtime(path: str, when: int) -> None:
    path = os.path.realpath(path)
    with suppress(OSError):  # a file that is not ours keeps its time, and the prediction names it if it matters
        if os.stat(path).st_nlink > 1:  # a hard link into the package cache, which other builds share
            os.replace(shutil.copy2(path, f"{path}.handover"), path)
        os.utime(path, ns=(when, when))


def files_under(root: str | Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        is_environment = "conda-meta" in folders or "pyvenv.cfg" in names
        folders[:] = [name for name in folders if name != ".git" and not is_environment]
        yield from (os.path.join(folder, name) for name in names)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


# The tree, as CMake and ninja see it


class Edge(NamedTuple):
    rule: str
    outputs: list[str]
    inputs: list[str]  # without the order-only ones

    @property
    def compiles(self) -> bool:
        return "_COMPILER__" in self.rule

    @property
    def generates(self) -> bool:
        return bool(re.match(r"CUSTOM_COMMAND$|\w+?_(SCAN|DYNDEP)__", self.rule))


class Tree:
    """A configured build folder. Each file is read once, so make a new Tree after a configure. Paths are absolute."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        for name in ("CMakeCache.txt", "build.ninja"):
            if not (self.folder / name).is_file():
                raise Stop(f"{folder} has no {name}", "name the build folder of a CMake project that uses Ninja")
        self.cache = {key: value for key, _, value in CACHE_ENTRY.findall(read(self.folder / "CMakeCache.txt"))}

    def path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.folder, name))

    def short(self, path: str) -> str:
        return path.removeprefix(f"{self.folder}{os.sep}")

    def run(self, tool: str, *args: str) -> str:
        program = self.cache.get(tool, "")
        if not shutil.which(program):
            raise Stop(f"{tool} is {program or 'not set'}, which is missing", "the tree needs it at that same path")
        env = {**os.environ, "NINJA_STATUS": "edge "}
        done = subprocess.run([program, *args], cwd=self.folder, env=env, capture_output=True, check=False)
        if done.returncode:
            said = (done.stderr or done.stdout).decode(errors="replace").splitlines()
            raise Stop(f"{Path(program).name} failed in {self.folder}", *filter(str.strip, said[-30:]))
        return done.stdout.decode("utf-8", "surrogateescape")

    def configure(self, *args: str) -> Tree:
        self.run("CMAKE_COMMAND", *args, ".")
        return Tree(self.folder)

    def _inline(self, name: str) -> str:
        return re.sub(r"(?m)^include (.+)$", lambda line: self._inline(line[1]), read(self.folder / name))

    @cached_property
    def manifest(self) -> str:
        return self._inline("build.ninja")

    def _paths(self, text: str) -> list[str]:
        words = NINJA_WORD.findall(text.replace("${cmake_ninja_workdir}", ""))
        return [self.path(re.sub(r"\$(.)", r"\1", word) if "$" in word else word) for word in words if word != "|"]

    @cached_property
    def edges(self) -> dict[int, Edge]:
        """The steps that make files, by their place in the manifest."""
        return {
            line.start(): Edge(line[2], self._paths(line[1]), self._paths(line[3].partition(" ||")[0]))
            for line in BUILD_LINE.finditer(self.manifest)
            if not re.match("phony$|RERUN_CMAKE|VERIFY_GLOBS|CLEAN|HELP", line[2])
        }

    @cached_property
    def objects(self) -> dict[str, Edge]:
        return {edge.outputs[0]: edge for edge in self.edges.values() if edge.compiles}

    @cached_property
    def outputs(self) -> set[str]:
        return {path for edge in self.edges.values() for path in edge.outputs}

    @cached_property
    def commands(self) -> dict[str, str]:
        """Each object's command, without its own file names, so that a target's objects share one string."""
        found = {}
        for entry in json.loads(self.run("CMAKE_MAKE_PROGRAM", "-t", "compdb", "-x"), strict=False):
            if (path := self.path(entry["output"])) in self.objects:
                command = entry["command"]
                for name, mark in ((entry["output"], "$out"), (entry["file"], "$in")):
                    command = command.replace(name, mark).replace(name.replace("/", "\\"), mark)
                found[path] = sys.intern(command)
        return found

    @cached_property
    def _deps(self) -> tuple[list[str], dict[str, memoryview]]:
        """Reads .ninja_deps itself: for PyTorch, `ninja -t deps` would print millions of lines."""
        file = self.folder / ".ninja_deps"
        data = memoryview(file.read_bytes() if file.exists() else b"")
        words = data[: len(data) // 4 * 4].cast("I")
        if len(words) > 3 and words[3] != 4:
            raise Stop(f"{file} has format {words[3]}, and only format 4 (ninja 1.9 and later) is known")
        paths: list[str] = []
        headers, at = {}, 4
        while at < len(words) and (end := at + 1 + (words[at] & 0x7FFFFFFF) // 4) <= len(words):
            if not words[at] >> 31:
                paths.append(self.path(os.fsdecode(bytes(words[at + 1 : end - 1]).rstrip(b"\0"))))
            elif end >= at + 4 and words[at + 1] < len(paths):
                headers[paths[words[at + 1]]] = words[at + 4 : end]
            at = end
        return paths, headers

    def inputs(self, objects: Iterable[str]) -> set[str]:
        """The sources and headers of these objects."""
        paths, headers = self._deps
        numbers: set[int] = set()
        sources: set[str] = set()
        for path in objects:
            numbers.update(headers.get(path, ()))
            sources.update(self.objects[path].inputs)
        return sources.union(paths[number] for number in numbers)

    def users(self, files: Collection[str], objects: Iterable[str]) -> dict[str, list[str]]:
        """For each of these files, which of these objects read it."""
        paths, headers = self._deps
        numbers = {number for number, path in enumerate(paths) if path in files}
        found: dict[str, list[str]] = {}
        for path in objects if files else ():
            used = {paths[number] for number in numbers.intersection(headers.get(path, ()))}
            for file in used.union(name for name in self.objects[path].inputs if name in files):
                found.setdefault(file, []).append(path)
        return found

    def ninja(self, goals: Iterable[str], *options: str, done: Collection[Edge] = ()) -> list[Edge]:
        """Runs ninja on a copy of the manifest, which it never tries to regenerate, and returns the steps taken."""
        goals, names = set(goals), []

        def rewrite(line: re.Match[str]) -> str:
            edge = self.edges.get(line.start())
            if edge is None:
                return line[0]
            outputs = [word for word in NINJA_WORD.findall(line[1]) if word != "|"]
            if goals.intersection(edge.outputs):
                names.append(outputs[0])
            if edge.generates and edge in done:
                return "\n".join(f"build {name}: phony" for name in outputs)
            return f"{line[0]}\n  handover_edge = {line.start()}"

        text = BUILD_LINE.sub(rewrite, self.manifest)
        text = re.sub(r"(?m)^  description = .*", "  description = $handover_edge", text)
        # A dry run cannot load a file of module dependencies that it has only pretended to make.
        text = re.sub(r"(?m)^  dyndep = (.*)\n", lambda line: line[0] * os.path.exists(self._paths(line[1])[0]), text)
        copy = self.folder / "handover.ninja"
        write(copy, f"{text}\nbuild handover-goals: phony {' '.join(names)}\n")
        try:
            said = self.run("CMAKE_MAKE_PROGRAM", "-f", copy.name, *options, "handover-goals")
        finally:
            copy.unlink()
        return [self.edges[int(number)] for number in re.findall(r"(?m)^edge (\d+)\s*$", said)]

    def pending(self, objects: Iterable[str], done: Collection[Edge] = ()) -> list[Edge]:
        """The steps that ninja would take for these objects, if those in `done` changed nothing more."""
        return self.ninja(objects, "-n", done=done)

    def run_generators(self, pending: list[Edge], objects: Iterable[str]) -> list[Edge]:
        """A dry run takes it that a generator changes its outputs. Runs those that these objects read, to find out."""
        generators = [edge for edge in pending if edge.generates]
        inputs = self.inputs(objects) if generators else set()
        goals = [edge.outputs[0] for edge in generators if inputs.intersection(edge.outputs)]

        def needs_compiler(goals: list[str]) -> bool:
            return any(edge.compiles for edge in self.ninja(goals, "-n"))

        if goals and needs_compiler(goals):
            goals = [goal for goal in goals if not needs_compiler([goal])]
        return self.ninja(goals) if goals else []


def ninja_log(folder: Path) -> dict[str, list[str]]:
    """The last entry for each output: start and end in milliseconds, mtime, name, command hash."""
    file = folder / ".ninja_log"
    rows = [line.split("\t") for line in read(file).splitlines()] if file.exists() else []
    return {os.path.normpath(folder / row[3]): row for row in rows if len(row) == 5}


def target_of(path: str) -> str:
    found = re.findall(r"CMakeFiles[/\\]([^/\\]+)\.dir[/\\]", path)
    return str(found[0]) if found else ""


def core_objects(objects: Iterable[str], python_targets: Collection[str]) -> list[str]:
    return [path for path in objects if not any(fnmatchcase(target_of(path), glob) for glob in python_targets)]


# Naming causes


def package_records() -> list[Path]:
    prefixes = {os.environ.get(name) for name in ("PREFIX", "BUILD_PREFIX")}
    return sorted(record for prefix in prefixes if prefix for record in Path(prefix, "conda-meta").glob("*.json"))


def with_packages(paths: Collection[str], stamp: Stamp | None = None) -> dict[str, str]:
    """Each path, followed by the conda package that holds it and the one that did when the core was built."""
    named = {path: path for path in paths}
    real = {os.path.realpath(path): path for path in paths}
    for record in package_records() if paths else ():
        prefix, name = os.path.realpath(record.parent.parent), record.stem.rsplit("-", 2)[0]
        earlier = [old for old in (stamp or {}).get("packages", ()) if old.rsplit("-", 2)[0] == name]
        was = f", was {earlier[0]}" if earlier and record.stem not in earlier else ""
        for file in json.loads(read(record)).get("files", ()):
            if path := real.get(os.path.normpath(os.path.join(prefix, file))):
                named[path] = f"{path} (package {record.stem}{was})"
    return named


def difference(old: list[str], new: list[str]) -> tuple[list[str], list[str], str]:
    gained, lost = list((Counter(new) - Counter(old)).elements()), list((Counter(old) - Counter(new)).elements())
    parts = [f"{verb}: {' '.join(words)}" for verb, words in (("gains", gained), ("loses", lost)) if words]
    return gained, lost, "; ".join(parts) or "changes its order"


def origin(gained: list[str], lost: list[str], earlier: dict[str, str]) -> str:
    """Advice that names the environment variable which best accounts for a changed command."""

    def share(name: str) -> tuple[int, bool, int]:
        now, before = os.environ.get(name, "").split(), earlier.get(name, "").split()
        hits = sum(word in now for word in gained) + sum(word in before and word not in now for word in lost)
        return hits, now != before, -len(now)

    changed = [name for name in earlier if earlier[name] != os.environ.get(name, "") and "ARCH" in name]
    name = max(sorted(name for name in {*os.environ, *earlier} if "FLAGS" in name), key=share, default="")
    if not name or not share(name)[0]:
        return f"\n{changed[0]} differs from the core build" if changed else ""
    if name == "CUDAFLAGS":
        return "\nit comes from CUDAFLAGS, which CMake ignores until its second run\nset CMAKE_CUDA_FLAGS instead"
    advice = ": give it the same value in every output" if earlier and share(name)[1] else ""
    return f"\nit comes from {name}{advice}"


def command_causes(before: dict[str, str], tree: Tree, objects: Iterable[str], earlier: dict[str, str]) -> Causes:
    groups: dict[tuple[str | None, str, str], list[str]] = {}
    for path in objects:
        if before.get(path) != tree.commands[path]:
            language = tree.objects[path].rule.partition("_COMPILER__")[0]
            groups.setdefault((before.get(path), tree.commands[path], language), []).append(path)
    causes: Causes = {}
    for (old, new, language), paths in groups.items():
        if old is None:
            reason = f"target {target_of(paths[0])} has new sources"
        else:
            gained, lost, text = difference(old.split(), new.split())
            reason = f"the {language} command {text}{origin(gained, lost, earlier)}"
            if earlier and re.search(r"(?i)python3|numpy", text):
                reason += f"\n{DECLARE_IT}"
        causes.setdefault(reason, []).extend(paths)
    return causes


def file_causes(tree: Tree, files: Collection[str], objects: list[str], what: str, stamp: Stamp | None) -> Causes:
    users = tree.users(files, objects)
    names = with_packages(users, stamp)
    return {f"{names[path]} {what if os.path.exists(path) else 'is gone'}": users[path] for path in sorted(users)}


def time_causes(tree: Tree, dirty: list[str], pending: list[Edge], rewritten: Collection[str] = ()) -> Causes:
    """Why ninja holds these objects dirty, when the last configure did not change their commands."""
    times = {path: time for path in dirty if (time := mtime(path)) is not None}
    causes = {"the object file is missing": [path for path in dirty if path not in times]}
    remade = {path for edge in pending for path in edge.outputs}
    oldest = min(times.values(), default=0)
    newer = {path: time for path in tree.inputs(times) if (time := mtime(path) or sys.maxsize) > oldest}
    users = tree.users(remade.union(newer), times)
    for path, name in sorted(with_packages(users).items()):
        if path in remade:
            causes[f"{name} would be generated again"] = users[path]
        else:
            what = "is written again by the configure" if path in rewritten else "is newer than the object"
            causes[f"{name} {what if os.path.exists(path) else 'is gone'}"] = [
                user for user in users[path] if times[user] < newer[path]
            ]
    explained = {path for paths in causes.values() for path in paths}
    other = "ninja did not make it with this command\nan earlier configure changed that, or .ninja_log is lost"
    causes[other] = [path for path in dirty if path not in explained]
    return {reason: paths for reason, paths in causes.items() if paths}


def describe(causes: Causes) -> list[str]:
    ranked = sorted(causes.items(), key=lambda cause: -len(cause[1]))
    lines = []
    for reason, paths in ranked[:MOST_CAUSES]:
        first, *advice = reason.split("\n")
        targets = sorted({target_of(path) for path in paths})
        where = ", ".join(targets[:3]) + (", ..." if targets[3:] else "")
        lines += [f"{count(len(paths), 'object')} of {where}: {first}", *advice]
    return lines + ([f"and {count(len(ranked) - MOST_CAUSES, 'more cause')}"] if ranked[MOST_CAUSES:] else [])


def refuse(causes: Causes, what: str, *advice: str, noun: str = "core object") -> None:
    if causes:
        total = len({path for paths in causes.values() for path in paths})
        raise Stop(f"{count(total, noun)} {what}", *describe(causes), *advice)


def flag_words(value: str) -> list[str]:
    """Activating twice repeats flags, and the last of each is the one that counts."""
    words = [word for word in value.split() if not PER_PACKAGE_FLAG.search(word)]
    return list(dict.fromkeys(reversed(words)))[::-1]


# The stamp


def python_facts() -> dict[str, str]:
    numpy = find_spec("numpy")  # importing it would take longer than all the checks
    headers = Path(numpy.origin).parent.glob("*core/include") if numpy and numpy.origin else ()
    free_threaded = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    return {
        "version": f"{sys.version_info[0]}.{sys.version_info[1]}{free_threaded}",
        "executable": Path(sys.executable).as_posix(),
        "numpy": next((path.as_posix() for path in headers), ""),
        "include": Path(sysconfig.get_path("include")).as_posix(),
        "site": Path(sysconfig.get_path("platlib")).as_posix(),
    }


def compilers(tree: Tree) -> dict[str, str | None]:
    names = [name for key, name in tree.cache.items() if re.fullmatch(r"CMAKE_[A-Za-z]+_(HOST_)?COMPILER", key)]
    return {path: digest(path) for path in map(shutil.which, names) if path}


def make_stamp(tree: Tree, started: int) -> Stamp:
    built = [path for path in tree.objects if os.path.exists(path)]
    paths = tree.inputs(built).union(tree.outputs, *(edge.inputs for edge in tree.edges.values()))
    files, now = {}, time.time_ns()
    for path in paths:
        if content := digest(path):
            when = os.stat(path).st_mtime_ns
            # An input that is dated in the future would keep its objects dirty for ever.
            files[path] = [content, started if when > now and path not in tree.outputs else when]
    numbers = {command: number for number, command in enumerate(dict.fromkeys(tree.commands.values()))}
    forwarded = {name for name, value in os.environ.items() if tree.cache.get(name) == value}
    return {
        "format_version": FORMAT_VERSION,
        "folder": str(tree.folder),
        "python": python_facts(),
        "cache": read(tree.folder / "CMakeCache.txt"),
        "commands": list(numbers),
        "objects": {path: numbers[command] for path, command in tree.commands.items()},
        "files": files,
        "tools": compilers(tree),
        "packages": [record.stem for record in package_records()],
        "forwarded": sorted(name for name in forwarded if not MAY_DIFFER.fullmatch(name)),
        "environment": {
            name: value
            for name, value in os.environ.items()
            if name in forwarded or READ_ONCE.fullmatch(name) or name.endswith(("FLAGS", "ARCH_LIST"))
        },
    }


def load_stamp(folder: Path) -> Stamp:
    file = folder / "handover" / "stamp.json"
    try:
        stamp: Stamp = json.loads(read(file))
    except (OSError, ValueError):
        raise Stop(f"{folder} holds no finished core build", "run the core stage first, in this work folder") from None
    if stamp.get("format_version") != FORMAT_VERSION:
        raise Stop(f"{file} comes from another version of this script", "build the core again")
    if stamp["folder"] != str(folder):
        raise Stop(f"the core was built in {stamp['folder']}, not in {folder}", "a CMake tree cannot be moved")
    return stamp


def settle(tree: Tree, stamp: Stamp, paths: Iterable[str]) -> set[str]:
    """Gives each file whose content is as stamped its stamped mtime, and returns the others."""
    changed = set()
    for path in paths:
        content, then = stamp["files"].get(path, (None, None))
        now = mtime(path)
        if now == then and path in tree.outputs:  # saves reading gigabytes of objects
            continue
        if digest(path) != content:
            changed.add(path)
        elif content and now != then:
            set_mtime(path, then)
    return changed


def outdate(tree: Tree, changed: Iterable[str]) -> None:
    """Makes ninja see changes that it would miss: an input with an old mtime, an output made for another Python."""
    for path in changed:
        if path in tree.outputs:
            Path(path).unlink(missing_ok=True)
        else:
            set_mtime(path, time.time_ns())


def retarget(stamp: Stamp) -> str:
    """The core's cache, less what it knows of the core's Python. Entries go by key, and paths move whole."""
    old, new = stamp["python"], python_facts()
    hints = {"EXECUTABLE": new["executable"], "INCLUDE_DIR": new["include"], "NumPy_INCLUDE_DIR": new["numpy"]}

    def move(item: str) -> str:
        for kind in ("numpy", "site", "include"):
            if old[kind] and new[kind] and f"{item}/".replace("\\", "/").startswith(f"{old[kind]}/"):
                return new[kind] + item[len(old[kind]) :]
        return item

    def entry(match: re.Match[str]) -> str:
        key, head = match[1], match.string[match.start() : match.start(3)]
        if not PYTHON_KEY.match(key):
            return f"{head}{';'.join(map(move, match[3].split(';')))}\n"
        hint = hints.get(re.sub("^(Python3?|PYTHON)_", "", key))
        return f"{head}{hint}\n" if hint else ""

    return CACHE_ENTRY.sub(entry, stamp["cache"])


def remove_leftovers(folder: Path) -> None:
    """Removes what another Python's build left where setuptools or scikit-build-core would pack it."""
    for pattern in ("lib.*", "temp.*", "bdist.*"):
        for path in Path("build").glob(pattern):
            if path.is_dir():
                shutil.rmtree(path)
    seen = folder / "handover" / "suffixes"
    suffixes = set(read(seen).split()) if seen.exists() else set()
    ours = sysconfig.get_config_var("EXT_SUFFIX")
    if others := tuple(suffixes - {ours}):
        for file in files_under("."):
            if file.endswith(others):
                os.unlink(file)
    write(seen, "\n".join(sorted({*suffixes, ours})))


# The checks. Each runs before anything compiles.


def this_output() -> str:
    return f"{os.environ.get('PKG_NAME') or 'this output'} (py{python_facts()['version']})"


def cmake_value(value: str) -> str | bool:
    if re.fullmatch(r"(?i)0|OFF|NO|FALSE|N|IGNORE|(.*-)?NOTFOUND|", value):
        return False
    return bool(re.fullmatch(r"(?i)1|ON|YES|TRUE|Y", value)) or value


def configure_and_read(tree: Tree, keys: Collection[str]) -> tuple[Tree, dict[str, str]]:
    """The values that a configure ends with. The cache says ON when `set(KEY OFF)` or a dependent option hides it."""
    state, hook = tree.folder / "handover", f"CMAKE_PROJECT_{tree.cache['CMAKE_PROJECT_NAME']}_INCLUDE"
    if not keys or hook in tree.cache:
        tree = tree.configure()
        return tree, {key: tree.cache.get(key, "") for key in keys}
    lines = "".join(f"${{{key}}}\\n" for key in keys)
    call = f'file WRITE "${{CMAKE_BINARY_DIR}}/handover/values" "{lines}"'
    write(state / "values.cmake", f'cmake_language(DEFER DIRECTORY "${{CMAKE_SOURCE_DIR}}" CALL {call})\n')
    tree = tree.configure(f"-D{hook}:FILEPATH={state / 'values.cmake'}")
    return tree, dict(zip(keys, read(state / "values").split("\n"), strict=False))


def check_configure(tree: Tree, expected: list[str]) -> Tree:
    def written() -> dict[str, str | None]:
        sources = (path for path in files_under(tree.folder) if path.endswith(SOURCE_SUFFIXES))
        return {path: digest(path) for path in sources if "CMakeFiles" not in tree.short(path)}

    commands, first = tree.commands, written()
    wanted = dict(text.split("=", 1) for text in expected)
    tree, values = configure_and_read(tree, wanted)
    causes = command_causes(commands, tree, tree.objects, {})
    refuse(causes, "would be compiled twice: a second configure gives other commands", noun="object")
    if (second := written()) != first:  # harmless if it has now come to rest, since nothing is compiled yet
        tree = tree.configure()
        if restless := sorted(path for path, content in written().items() if second.get(path) != content):
            advice = "keep the time, and whatever else varies, out of them"
            raise Stop(
                f"every configure writes new content to {count(len(restless), 'source file')}", *restless, advice
            )
    wrong = [
        f"{key} is {values[key] or 'not set'}, and the recipe expects {value}"
        for key, value in wanted.items()
        if cmake_value(values[key]) != cmake_value(value)
    ]
    if wrong:
        advice = "CMake's output above says why; most often a dependency was not found"
        raise Stop(f"CMake did not configure {count(len(wrong), 'feature')} as expected", *wrong, advice)
    return tree


def check_independence(tree: Tree, python_targets: list[str]) -> None:
    """A core command that names one of these folders is bound to differ in the Python outputs, hours from now."""
    facts = python_facts()
    advice = f"of this Python\n{DECLARE_IT}"
    folders = {facts["include"]: advice, facts["site"]: advice}
    if "SKBUILD" in tree.cache:
        folders[tree.cache["CMAKE_INSTALL_PREFIX"]] = "that scikit-build-core makes anew for each build"
    core = core_objects(tree.objects, python_targets)
    causes: Causes = {}
    for folder, why in folders.items():
        commands = {command for command in set(tree.commands.values()) if folder in command.replace("\\", "/")}
        if bound := [path for path in core if tree.commands[path] in commands]:
            wanted = {edge.outputs[0] for edge in tree.ninja((), "-n", "all")}
            if bound := [path for path in bound if path in wanted or os.path.exists(path)]:
                causes[f"the command names {folder}, a folder {why}"] = bound
    refuse(causes, "would be compiled again for each Python")


def resume(tree: Tree) -> None:
    """If the core was built, or begun, in this tree before, keeps only the objects that are still good."""
    attempt, stamp_file = tree.folder / "handover" / "attempt.json", tree.folder / "handover" / "stamp.json"
    unseen = {name: flag_words(value) for name, value in sorted(os.environ.items()) if name.startswith("NVCC_")}
    conditions = json.dumps([FORMAT_VERSION, compilers(tree), [record.stem for record in package_records()], unseen])
    if not attempt.exists() or read(attempt) != conditions:
        outdate(tree, tree.objects)
    elif stamp_file.exists():
        stamp = load_stamp(tree.folder)
        outdate(tree, settle(tree, stamp, {*stamp["files"], *tree.outputs}))
    stamp_file.unlink(missing_ok=True)
    write(attempt, conditions)


def check_surroundings(stamp: Stamp) -> None:
    """Names the changes that neither CMake nor ninja would notice."""
    tools = [path for path, content in stamp["tools"].items() if digest(path) != content]
    lines = [
        f"the compiler {name} {'has changed' if os.path.exists(path) else 'is gone'}"
        for path, name in with_packages(tools, stamp).items()
    ]
    earlier = stamp["environment"]
    for name in sorted({*filter(READ_ONCE.fullmatch, {*earlier, *os.environ}), *stamp["forwarded"]}):
        old, new = flag_words(earlier.get(name, "")), flag_words(os.environ.get(name, ""))
        if old != new:
            lines.append(f"{name} {difference(old, new)[2]}")
    if lines:
        advice = "the kept tree would ignore this; give every output the same compilers and settings"
        raise Stop(f"{this_output()} is not set up as the core build was", *lines, advice)


def check_python(tree: Tree, stamp: Stamp, python_targets: list[str]) -> None:
    before = {path: stamp["commands"][number] for path, number in stamp["objects"].items()}
    core = [path for path in core_objects(tree.objects, python_targets) if path in stamp["files"] or path not in before]
    again = f"would be compiled again in {this_output()}"
    refuse(command_causes(before, tree, core, stamp["environment"]), again)

    def refuse_changed(files: set[str]) -> None:
        causes = file_causes(tree, files, core, "has changed", stamp)
        advice = "pin the package alike in every output, or keep the file from changing"
        refuse(causes, f"would be stale in {this_output()}", advice)

    changed = settle(tree, stamp, {*stamp["files"], *tree.outputs})
    refuse_changed(changed - tree.outputs)
    if damaged := sorted(changed.intersection(core)):
        refuse({"the object file is missing, or is not the one that the core build made": damaged}, again)
    # A Python object stays only if all that it was made from is in the stamp, and unchanged.
    bindings = tree.objects.keys() - core
    doubtful = changed | (tree.inputs(bindings) - stamp["files"].keys())
    outdate(tree, changed.union(*tree.users(doubtful, bindings).values()))
    pending = tree.pending(core)
    if ran := tree.run_generators(pending, core):
        refuse_changed(settle(tree, stamp, {path for edge in ran for path in edge.outputs}))
        # Those that are still pending run in every build, so see what a further run does to their outputs' mtimes.
        pending = tree.pending(core, tree.run_generators(tree.pending(core), core))
    dirty = core_objects((edge.outputs[0] for edge in pending if edge.compiles), python_targets)
    if dirty:
        refuse(time_causes(tree, dirty, pending), again)


# Driving the backends


def check(options: argparse.Namespace) -> None:
    tree = Tree(options.build_dir)
    if options.stage == "core":
        tree = check_configure(tree, options.expect)
        if options.python_target:
            check_independence(tree, options.python_target)
        resume(tree)
    else:
        check_python(tree, load_stamp(tree.folder), options.python_target)


def build_with_setup_py(options: argparse.Namespace) -> int:
    """setup.py configures only when there is no cache, and stops after that if CMAKE_ONLY is set."""
    if options.stage == "python":
        Tree(options.build_dir).configure()
    elif status := subprocess.call([sys.executable, "setup.py", "build"], env={**os.environ, "CMAKE_ONLY": "1"}):
        return status
    check(options)
    # Otherwise CMake takes a library for installed if its mtime is within a second of the last Python's.
    return subprocess.call([sys.executable, *options.args], env={**os.environ, "CMAKE_INSTALL_ALWAYS": "1"})


def build_with_scikit_build_core(options: argparse.Namespace) -> int:
    """It cannot stop after configuring, so it gets a `cmake` that runs the checks on the way into `cmake --build`."""
    state = options.build_dir / "handover"
    cmake = shutil.which(os.environ.get("CMAKE_EXECUTABLE") or "cmake")
    if not cmake:
        raise Stop("cmake is not on PATH", "add it to the build requirements of every output")
    gate = [sys.executable, os.path.abspath(__file__), "--gate", str(state)]
    if os.name == "nt":
        shim, call = state / "cmake.bat", subprocess.list2cmdline(gate).replace("%", "%%")
        lines = ["@echo off", "set CMAKE_EXECUTABLE=", 'if not "%~1"=="--build" goto run', f"{call} || exit /b 1"]
        lines += [":run", f'"{cmake}" %*']
    else:
        shim = state / "cmake"
        lines = ["#!/bin/sh", "unset CMAKE_EXECUTABLE", f'[ "$1" != --build ] || {shlex.join(gate)} || exit 1']
        lines += [f'exec {shlex.quote(cmake)} "$@"']
    write(shim, "\n".join([*lines, ""]))
    shim.chmod(0o755)
    write(state / "gate.json", json.dumps({"options": vars(options)}, default=str))
    # This file holds the path of the last Python's site-packages; when that differs, the whole tree is thrown away.
    (options.build_dir / ".skbuild-info.json").unlink(missing_ok=True)
    status = subprocess.call([sys.executable, *options.args], env={**os.environ, "CMAKE_EXECUTABLE": str(shim)})
    verdict = json.loads(read(state / "gate.json")).get("verdict")
    if verdict:
        raise Stop(*verdict)
    if verdict is None and not status:
        raise Stop("`cmake --build` never ran, so nothing was checked", "is scikit-build-core this project's backend?")
    return status


def gate(state: Path) -> int:
    """Runs under pip, which would bury a message, so the verdict goes to a file."""
    record = json.loads(read(state / "gate.json"))
    if "verdict" not in record:
        try:
            check(argparse.Namespace(**record["options"]))
            record["verdict"] = []
        except (Stop, OSError) as problem:
            record["verdict"] = problem.args if isinstance(problem, Stop) else [str(problem)]
        write(state / "gate.json", json.dumps(record))
    return int(bool(record["verdict"]))


def hand_over(options: argparse.Namespace) -> int:
    folder = options.build_dir = options.build_dir.resolve()
    for name in ("CMAKE_GENERATOR_PLATFORM", "CMAKE_GENERATOR_TOOLSET"):
        os.environ.pop(name, None)
    os.environ["CMAKE_GENERATOR"] = "Ninja"  # conda-build exports Makefiles or Visual Studio
    started, log = time.time_ns(), ninja_log(folder)
    if options.stage == "core":
        (folder / "handover").mkdir(parents=True, exist_ok=True)
        (folder / "CMakeCache.txt").unlink(missing_ok=True)  # one from an earlier attempt would hide new flags
    else:
        stamp = load_stamp(folder)
        check_surroundings(stamp)
        write(folder / "CMakeCache.txt", retarget(stamp))
    remove_leftovers(folder)
    if status := (build_with_setup_py if options.backend == "setup.py" else build_with_scikit_build_core)(options):
        return status if status > 0 else 128 - status

    tree, targets = Tree(folder), options.python_target
    built = [path for path in tree.objects if os.path.exists(path)]
    if options.stage == "core":
        write(folder / "handover" / "stamp.json", json.dumps(make_stamp(tree, started)))
    seconds = {
        path: (int(row[1]) - int(row[0])) / 1000
        for path, row in ninja_log(folder).items()
        if path in tree.objects and row != log.get(path)
    }
    compiled = core_objects(seconds, targets)
    if options.stage == "python" and compiled:
        causes = {"the build changed the tree after the checks, or built a target that the core did not": compiled}
        refuse(causes, f"had to be compiled in {this_output()}")
    slowest = sorted(seconds, key=lambda path: -seconds[path])[:10]
    report = {
        "format_version": FORMAT_VERSION,
        "stage": options.stage,
        "package": os.environ.get("PKG_NAME", ""),
        "python": python_facts()["version"],
        "core_objects": len(core_objects(built, targets)),
        "core_objects_compiled": len(compiled),
        "python_objects_compiled": len(seconds) - len(compiled),
        "slowest": [[tree.short(path), seconds[path]] for path in slowest],
    }
    print(f"handover-report: {json.dumps(report)}")
    return 0


def main(argv: list[str]) -> int:
    if argv[:1] == ["--gate"]:
        return gate(Path(argv[1]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=["core", "python"])
    parser.add_argument("--backend", choices=["setup.py", "scikit-build-core"], required=True)
    parser.add_argument("--build-dir", type=Path, default=Path("build"))
    parser.add_argument("--expect", action="append", default=[], metavar="CACHE_KEY=VALUE")
    parser.add_argument("--python-target", action="append", default=[], metavar="GLOB")
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split], argparse.Namespace(args=argv[split + 1 :]))
    if not options.args:
        parser.error("give Python's arguments after --")
    if not all(re.match(r"[\w.+-]+=", text) for text in options.expect):
        parser.error("--expect takes CACHE_KEY=VALUE")
    try:
        return hand_over(options)
    except (Stop, OSError) as problem:
        lines = problem.args if isinstance(problem, Stop) else [str(problem)]
        print("error[handover]: " + "\n  ".join(lines), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
