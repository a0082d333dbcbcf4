# feedwright's hand-over, revision 3, checksum 25185cefb26274b6. `feedwright check` says when to renew it.
"""Hands one CMake and ninja tree from the core package to each Python package.

No stale object is reused, and no compile that matters is repeated. From the source folder:

    python handover.py core   --backend B [--python-target GLOB]... [--expect KEY=VALUE]... -- ARGS
    python handover.py python --backend B [--python-target GLOB]... -- ARGS

`core` configures until the commands settle, builds, and stamps the tree with the content of every file in the build.
`python` points the saved cache at this Python and builds, unless too much of the core would be compiled again.
ARGS are for Python, or for CMake's configure step if the backend is cmake.

To review it, start at hand_over() near the end. Above that are the backends, the checks that they call, and what those
read: the saved cache, the stamp and the tree. It uses no network, and runs only CMake, ninja and the given command.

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
import statistics
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_VERSION = 1
DEFAULT_MAX_WASTE = 0.1
NOISE_SECONDS = 60  # a busy machine or a compiler cache can skew ninja's times by this much
MOST_CONFIGURES = 5
MOST_CAUSES = 8
CORE_TREE = "core-tree"
DECLARE_IT = "if the target is built for each Python, declare it with --python-target"
RESTLESS = "gets new content at every configure"
OUT_OF_DATE = "its inputs are unchanged, but ninja holds it out of date\n`feedwright why-rebuild` on this tree says why"
Record = dict[str, Any]  # the content of one of the JSON files in BUILD_DIR/handover
Causes = dict[str, list[str]]  # a reason (its later lines are advice), and the objects that it touches

# CMake fills these cache entries from the environment, but only when it makes the cache.
FLAG_VARIABLES = {f"CMAKE_{language}_FLAGS": f"{language}FLAGS" for language in ("C", "CXX", "CUDA", "ASM")}
FLAG_VARIABLES |= {f"CMAKE_{kind}_LINKER_FLAGS": "LDFLAGS" for kind in ("EXE", "SHARED", "MODULE")}
# These choose the compiler of a language, or reach it unseen by ninja.
COMPILER_VARIABLES = {"CC": "C", "CXX": "CXX", "CUDACXX": "CUDA", "CUDAHOSTCXX": "CUDA"}
COMPILER_VARIABLES |= {"NVCC_PREPEND_FLAGS": "CUDA", "NVCC_APPEND_FLAGS": "CUDA"}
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
INCLUDE_OPTION = re.compile(r'(?<!\S)-(I|iquote|isystem|external:I|imsvc)[ =]?("[^"]*"|\S+)')
SOURCE_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".c", ".cc", ".cpp", ".cxx", ".cu")


class Stop(Exception):
    """Its arguments are the lines of the message."""


def lines_of(problem: Stop | OSError) -> list[str]:
    return list(problem.args) if isinstance(problem, Stop) else [str(problem)]


def read(path: str | Path) -> str:
    return Path(path).read_text("utf-8", "surrogateescape")


def write(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text, "utf-8", "surrogateescape")
    partial.replace(path)


def load(folder: Path, name: str) -> Record:
    """Reads one of the records that are kept in a build folder. It is empty if there is none."""
    with suppress(OSError, ValueError):
        return dict(json.loads(read(folder / "handover" / f"{name}.json")))
    return {}


def save(folder: Path, name: str, record: Record) -> None:
    write(folder / "handover" / f"{name}.json", json.dumps(record, default=str))


def digest(path: str) -> str | None:
    """A folder or a missing file has no digest."""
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


def names_in(folder: str) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []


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
    def search_paths(self) -> dict[str, list[str]]:
        """For each command, the folders in which its compiler looks for headers, in order."""
        built_in = os.environ.get("INCLUDE", "").split(";")
        for file in sorted(self.folder.glob("CMakeFiles/*/CMake*Compiler.cmake")):
            built_in += ";".join(re.findall(r'_IMPLICIT_INCLUDE_DIRECTORIES "(.*)"', read(file))).split(";")
        found = {}
        for command in set(self.commands.values()):
            options = [(kind, self.path(folder.strip('"'))) for kind, folder in INCLUDE_OPTION.findall(command)]
            system = [folder for kind, folder in options if kind not in ("I", "iquote")]
            system += map(self.path, filter(None, built_in))
            found[command] = list(dict.fromkeys([*(folder for _, folder in options if folder not in system), *system]))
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

    def wanted(self) -> list[str]:
        """The objects that exist, or that the default target needs."""
        needed = self.outputs
        with suppress(Stop):  # setup.py may yet write a file that ninja misses
            needed = {edge.outputs[0] for edge in self.ninja((), "-n", "all")}
        return [path for path in self.objects if path in needed or os.path.exists(path)]

    def run_generators(self, objects: list[str], *, only_read: bool = True, may_compile: bool = False) -> list[Edge]:
        """A dry run takes it that a generator changes its outputs. Runs those that these objects wait for, to find out.

        With `only_read`, it leaves out a generator unless an object reads one of its declared outputs.
        """
        generators = [edge for edge in self.pending(objects) if edge.generates]
        inputs = self.inputs(objects) if generators else set()
        goals = [edge.outputs[0] for edge in generators if not only_read or inputs.intersection(edge.outputs)]

        def needs_compiler(goals: list[str]) -> bool:
            return any(edge.compiles for edge in self.ninja(goals, "-n"))

        if goals and not may_compile and needs_compiler(goals):
            goals = [goal for goal in goals if not needs_compiler([goal])]
        return self.ninja(goals) if goals else []


def ninja_log(folder: Path) -> dict[str, list[str]]:
    """The last entry for each output: start and end in milliseconds, mtime, name, command hash."""
    file = folder / ".ninja_log"
    rows = [line.split("\t") for line in read(file).splitlines()] if file.exists() else []
    return {os.path.normpath(folder / row[3]): row for row in rows if len(row) == 5}


def seconds_in(log: dict[str, list[str]]) -> dict[str, float]:
    return {path: max(int(row[1]) - int(row[0]), 1) / 1000 for path, row in log.items()}


def last_compile(folder: Path) -> int:
    """The time that ninja recorded for the newest object, or 0."""
    return max((int(row[2]) for path, row in ninja_log(folder).items() if path.endswith((".o", ".obj"))), default=0)


def target_of(path: str) -> str:
    found = re.findall(r"CMakeFiles[/\\]([^/\\]+)\.dir[/\\]", path)
    return str(found[0]) if found else ""


def core_objects(objects: Iterable[str], python_targets: Collection[str]) -> list[str]:
    return [path for path in objects if not any(fnmatchcase(target_of(path), glob) for glob in python_targets)]


# Naming causes


def package_records() -> list[Path]:
    prefixes = {os.environ.get(name) for name in ("PREFIX", "BUILD_PREFIX")}
    return sorted(record for prefix in prefixes if prefix for record in Path(prefix, "conda-meta").glob("*.json"))


def packages() -> list[str]:
    return [record.stem for record in package_records()]


def owners(paths: Collection[str]) -> dict[str, str]:
    """The conda package, as name-version-build, of each path that has one."""
    real = {os.path.realpath(path): path for path in paths}
    found = {}
    for record in package_records() if paths else ():
        prefix = os.path.realpath(record.parent.parent)
        for file in json.loads(read(record)).get("files", ()):
            if path := real.get(os.path.normpath(os.path.join(prefix, file))):
                found[path] = record.stem
    return found


def with_packages(paths: Collection[str], earlier: Iterable[str] = ()) -> dict[str, str]:
    """Each path, followed by the conda package that holds it and the one that did earlier."""
    named = {path: path for path in paths}
    by_name = {package.rsplit("-", 2)[0]: package for package in earlier}
    for path, package in owners(paths).items():
        old = by_name.get(package.rsplit("-", 2)[0], package)
        named[path] = f"{path} (package {package}{'' if old == package else f', was {old}'})"
    return named


def surplus(words: list[str], others: list[str]) -> Iterator[str]:
    """The words that the others do not account for, in their order."""
    left = Counter(others)
    for word in words:
        left[word] -= 1
        if left[word] < 0:
            yield word


def difference(old: list[str], new: list[str]) -> tuple[list[str], list[str], str]:
    gained, lost = list(surplus(new, old)), list(surplus(old, new))
    parts = [f"{verb}: {' '.join(words)}" for verb, words in (("gains", gained), ("loses", lost)) if words]
    return gained, lost, "; ".join(parts) or "changes its order"


def origin(gained: list[str], lost: list[str], earlier: dict[str, str], cached: str) -> str:
    """Advice that names the variable which best accounts for a changed command. `cached` is its language's flags."""

    def share(name: str) -> tuple[int, bool, int]:
        now, before = os.environ.get(name, "").split(), earlier.get(name, "").split()
        hits = sum(word in now for word in gained) + sum(word in before and word not in now for word in lost)
        return hits, now != before, -len(now)

    changed = [name for name in earlier if earlier[name] != os.environ.get(name, "") and "ARCH" in name]
    name = max(sorted(name for name in {*os.environ, *earlier} if "FLAGS" in name), key=share, default="")
    if not name or not share(name)[0]:
        if not earlier and gained and set(gained) <= set(cached.split()):
            return "\nCMake cached these flags, and a variable of the project hid them until its second run"
        return f"\n{changed[0]} differs from the core build" if changed else ""
    if name == "CUDAFLAGS" and not earlier:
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
            cached = tree.cache.get(f"CMAKE_{language}_FLAGS", "")
            reason = f"the {language} command {text}{origin(gained, lost, earlier, cached)}"
            if earlier and re.search(r"(?i)python3|numpy", text):
                reason += f"\n{DECLARE_IT}"
        causes.setdefault(reason, []).extend(paths)
    return causes


def file_causes(tree: Tree, changed: Collection[str], objects: list[str], earlier: Iterable[str]) -> Causes:
    users = tree.users(changed, objects)
    names = with_packages(users, earlier)
    return {
        f"{names[path]} {'has changed' if os.path.exists(path) else 'is gone'}": users[path] for path in sorted(users)
    }


def first_causes(objects: Iterable[str], *groups: Causes) -> Causes:
    """Keeps these objects only, each under the first reason that names it."""
    left = set(objects)
    found: Causes = {}
    for reason, paths in (cause for group in groups for cause in group.items()):
        if named := [path for path in paths if path in left]:
            found.setdefault(reason, []).extend(named)
            left.difference_update(named)
    return found


def describe(causes: Causes, what: str) -> list[str]:
    """The lines of a message. Each object must be under one reason only."""
    ranked = sorted(causes.items(), key=lambda cause: -len(cause[1]))
    lines = [f"{count(sum(map(len, causes.values())), 'core object')} {what}"]
    for reason, paths in ranked[:MOST_CAUSES]:
        first, *advice = reason.split("\n")
        targets = sorted({target_of(path) for path in paths})
        where = ", ".join(targets[:3]) + (", ..." if targets[3:] else "")
        lines += [f"{count(len(paths), 'object')} of {where}: {first}", *advice]
    return lines + ([f"and {count(len(ranked) - MOST_CAUSES, 'more cause')}"] if ranked[MOST_CAUSES:] else [])


def weigh(causes: Causes, what: str, core: Iterable[str], seconds: dict[str, float], max_waste: float) -> list[str]:
    """Stops if too much of the core is compiled again, and else returns a note. With no times, objects weigh alike."""
    if not (wasted := {path for paths in causes.values() for path in paths}):
        return []
    whole = wasted.union(core)
    usual = statistics.median([seconds[path] for path in whole if path in seconds] or [0.001])
    lost, total = (sum(seconds.get(path, usual) for path in sorted(paths)) for paths in (wasted, whole))
    share = round(lost / total, 9)
    # Below the noise the count must agree, and one object is no share at all, however small the core.
    matters = max_waste == 0 or lost > NOISE_SECONDS or len(wasted) > max(1, max_waste * len(whole))
    if matters and share > max_waste:
        measure = "compile time" if seconds else "objects"
        raise Stop(
            *describe(causes, what),
            f"that is {share:.1%} of the core's {measure}, and the bound is {max_waste:.1%}",
            "to allow it, raise max_waste on the model's backend (--max-waste here); 1 allows any share",
        )
    return ["\n  ".join(describe(causes, what))]


def flag_words(value: str) -> list[str]:
    """Activating twice repeats flags, and the last of each is the one that counts."""
    words = [word for word in value.split() if not PER_PACKAGE_FLAG.search(word)]
    return list(dict.fromkeys(reversed(words)))[::-1]


def changed_variables(names: Iterable[str], earlier: dict[str, str]) -> dict[str, str]:
    """For each of these variables that has another value now, a line that says how."""
    words = {name: (flag_words(earlier.get(name, "")), flag_words(os.environ.get(name, ""))) for name in sorted(names)}
    return {name: f"{name} {difference(old, new)[2]}" for name, (old, new) in words.items() if old != new}


# The stamp: what the objects in the tree were made from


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


def namesakes(tree: Tree, files: set[str]) -> set[str]:
    """The files that an #include could find under the name of one of these."""
    searched = set().union(*tree.search_paths.values())
    by_first_part: dict[str, set[str]] = {}
    for path in files:
        parts = path.split(os.sep)
        for at in range(1, len(parts)):
            if os.sep.join(parts[:at]) in searched:
                by_first_part.setdefault(parts[at], set()).add(os.sep.join(parts[at:]))
    candidates = {
        os.path.join(folder, name)
        for folder in searched.union(map(os.path.dirname, files))
        for entry in names_in(folder)
        for name in by_first_part.get(entry, ())
    }
    return set(filter(os.path.isfile, candidates - files))


def save_stamp(tree: Tree, started: int) -> None:
    known, now = load(tree.folder, "stamp").get("files", {}), time.time_ns()
    inputs = tree.inputs(filter(os.path.exists, tree.objects))
    files = {}
    for path in inputs.union(namesakes(tree, inputs), tree.outputs, *(edge.inputs for edge in tree.edges.values())):
        if (when := mtime(path)) is None:
            continue
        if path in tree.outputs and path in known and known[path][1] == when:
            files[path] = known[path]
        elif content := digest(path):
            if path in inputs and path in known and known[path][0] == content:  # written again, but alike
                when = known[path][1]
            # An input that is dated in the future would keep its objects dirty for ever.
            files[path] = [content, started if when > now and path not in tree.outputs else when]
    numbers = {command: number for number, command in enumerate(dict.fromkeys(tree.commands.values()))}
    names = [name for key, name in tree.cache.items() if re.fullmatch(r"CMAKE_[A-Za-z]+_(HOST_)?COMPILER", key)]
    stamp = {
        "last_compile": last_compile(tree.folder),
        "commands": list(numbers),
        "objects": {path: numbers[command] for path, command in tree.commands.items()},
        "files": files,
        "tools": {path: digest(path) for path in map(shutil.which, names) if path},
        "packages": packages(),
    }
    save(tree.folder, "stamp", stamp)


def restore_mtimes(tree: Tree, stamp: Record, paths: Iterable[str]) -> set[str]:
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


def hiding_causes(tree: Tree, stamp: Record, changed: set[str], objects: list[str]) -> Causes:
    """Finds the objects for which a compiler would now take another header in place of the one that they read."""
    inputs = tree.inputs(objects)
    new = namesakes(tree, inputs).difference(stamp["files"])
    new.update(filter(os.path.isfile, changed - tree.objects.keys()))
    # A Python output has the core package in its prefix, and that holds copies of the core's own headers.
    core_name = load(tree.folder, "attempt")["package"]  # rattler-build gives the core no name
    for path, package in owners(new).items():
        name, version, _ = package.rsplit("-", 2)
        if name == core_name if core_name else version == os.environ.get("PKG_VERSION"):
            new.remove(path)
    by_name: dict[str, list[str]] = {}
    for path in inputs:
        by_name.setdefault(os.path.basename(path), []).append(path)
    pairs = [(path, old) for path in sorted(new) for old in by_name.get(os.path.basename(path), ())]
    pairs = [(path, old) for path, old in pairs if digest(path) != digest(old)]
    users = tree.users({old for _, old in pairs}, objects)

    @cache
    def quoting(folder: str, name: str) -> set[str]:
        """A name in quotes is first looked for beside the file that has it."""
        beside = inputs.intersection(os.path.join(folder, entry) for entry in names_in(folder))
        files = {path for path in beside if f'"{name.replace(os.sep, "/")}"' in read(path)}
        return set().union(*tree.users(files, objects).values())

    @cache
    def places(path: str, old: str, command: str) -> list[tuple[str, str, bool]]:
        """Each folder and name by which `path` could stand for `old`, and whether that folder is searched earlier."""
        search = tree.search_paths[command]
        names = {at: old.removeprefix(folder + os.sep) for at, folder in enumerate(search)}
        folders = {at: path.removesuffix(os.sep + name) for at, name in names.items() if name != old}
        return [(folder, names[at], folder in search[:at]) for at, folder in folders.items() if folder != path]

    def is_hidden(path: str, old: str, user: str) -> bool:
        return any(
            first or user in quoting(folder, name) for folder, name, first in places(path, old, tree.commands[user])
        )

    named = with_packages({path for path, _ in pairs})
    return {
        f"{named[path]} now hides {old}": [user for user in users[old] if is_hidden(path, old, user)]
        for path, old in pairs
    }


def find_stale(tree: Tree, stamp: Record) -> tuple[Causes, set[str]]:
    """Says which stamped objects are no longer good, and returns that with every path to outdate."""
    built = [path for path in tree.objects if path in stamp["files"]]
    changed = restore_mtimes(tree, stamp, {*stamp["files"], *tree.outputs})
    causes = first_causes(
        built,
        file_causes(tree, changed - tree.outputs, built, stamp["packages"]),
        hiding_causes(tree, stamp, changed, built),
        {"the object file is missing, or is not the one that was built": sorted(changed)},
    )
    return causes, changed.union(*causes.values())


def outdate(tree: Tree, changed: Iterable[str]) -> None:
    """Makes ninja see changes that it would miss: an input with an old mtime, an output made for another Python."""
    for path in changed:
        if path in tree.outputs:
            Path(path).unlink(missing_ok=True)
        else:
            set_mtime(path, time.time_ns())


def changed_compilers(stamp: Record) -> list[str]:
    tools = [path for path, content in stamp["tools"].items() if digest(path) != content]
    named = with_packages(tools, stamp["packages"])
    return [f"the compiler {named[path]} {'has changed' if os.path.exists(path) else 'is gone'}" for path in tools]


def forget_objects(folder: Path) -> None:
    """ninja makes again all that its log does not list."""
    for file in (folder / ".ninja_log", folder / "handover" / "stamp.json"):
        file.unlink(missing_ok=True)


def keep_good_objects(tree: Tree) -> None:
    if stamp := load(tree.folder, "stamp"):
        outdate(tree, find_stale(tree, stamp)[1])


# The saved cache


def save_core(tree: Tree, drifting: dict[str, str]) -> None:
    forwarded = [name for name, value in os.environ.items() if tree.cache.get(name) == value]
    settings = {key: name for key, name in FLAG_VARIABLES.items() if key in tree.cache}
    settings |= {name: name for name in forwarded if not MAY_DIFFER.fullmatch(name)}
    compiler_variables = [name for name, kind in COMPILER_VARIABLES.items() if f"CMAKE_{kind}_FLAGS" in tree.cache]
    core = {
        "folder": tree.folder,
        "python": python_facts(),
        "cache": read(tree.folder / "CMakeCache.txt"),
        "drifting": drifting,
        "settings": settings,  # cache keys, and the variables that they were filled from
        "compiler_variables": compiler_variables,
        "environment": {
            name: value
            for name, value in os.environ.items()
            if name in (*settings, *compiler_variables) or name.endswith(("FLAGS", "ARCH_LIST"))
        },
    }
    save(tree.folder, "core", core)


def with_new_setting(core: Record, key: str, value: str) -> str:
    """A cache entry's value, had it been filled from today's environment."""
    name = core["settings"].get(key)
    if not name or not changed_variables([name], core["environment"]):
        return value
    old, new = core["environment"].get(name, "").strip(), " ".join(os.environ.get(name, "").splitlines())
    return value.replace(old, new, 1) if old else f"{new} {value}".strip()


def retarget(core: Record) -> str:
    """The core's cache, less what it knows of the core's Python. Entries go by key, and paths move whole."""
    old, new = core["python"], python_facts()
    hints = {"EXECUTABLE": new["executable"], "INCLUDE_DIR": new["include"], "NumPy_INCLUDE_DIR": new["numpy"]}

    def move(item: str) -> str:
        for kind in ("numpy", "site", "include"):
            if old[kind] and new[kind] and f"{item}/".replace("\\", "/").startswith(f"{old[kind]}/"):
                return new[kind] + item[len(old[kind]) :]
        return item

    def entry(match: re.Match[str]) -> str:
        key, head = match[1], match.string[match.start() : match.start(3)]
        if core["settings"].get(key) == key and key not in os.environ:
            return ""
        if not PYTHON_KEY.match(key):
            return f"{head}{';'.join(map(move, with_new_setting(core, key, match[3]).split(';')))}\n"
        hint = hints.get(re.sub("^(Python3?|PYTHON)_", "", key))
        return f"{head}{hint}\n" if hint else ""

    return CACHE_ENTRY.sub(entry, core["cache"])


def remove_leftovers(folder: Path) -> None:
    """Removes what another Python's build left where setuptools or scikit-build-core would pack it."""
    for pattern in ("lib.*", "temp.*", "bdist.*"):
        for path in Path("build").glob(pattern):
            if path.is_dir() and not folder.is_relative_to(path.resolve()):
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


def configure_and_read(tree: Tree, keys: list[str]) -> tuple[Tree, dict[str, str]]:
    """The values that a configure ends with. The cache says ON when `set(KEY OFF)` or a dependent option hides it."""
    script = tree.folder / "handover" / "values.cmake"
    hook = f"CMAKE_PROJECT_{tree.cache['CMAKE_PROJECT_NAME']}_INCLUDE"
    if not keys or Path(tree.cache.get(hook, script)) != script:
        tree = tree.configure()
        return tree, {key: tree.cache.get(key, "") for key in keys}
    lines = "".join(f"${{{key}}}\\n" for key in keys)
    call = f'file WRITE "${{CMAKE_BINARY_DIR}}/handover/values" "{lines}"'
    write(script, f'cmake_language(DEFER DIRECTORY "${{CMAKE_SOURCE_DIR}}" CALL {call})\n')
    tree = tree.configure(f"-D{hook}:FILEPATH={script}")
    return tree, dict(zip(keys, read(script.with_suffix("")).split("\n"), strict=False))


def unmet(expected: list[str], values: dict[str, str]) -> list[str]:
    """The lines of a message about the KEY=VALUE pairs that do not hold, if there are any."""
    wrong = [
        f"{key} is {values[key] or 'not set'}, and the recipe expects {value}"
        for key, value in dict(text.split("=", 1) for text in expected).items()
        if cmake_value(values[key]) != cmake_value(value)
    ]
    advice = "CMake's output says why; most often a dependency was not found"
    return [f"CMake did not configure {count(len(wrong), 'feature')} as expected", *wrong, advice] if wrong else []


class Configured(NamedTuple):
    """What one configure decided."""

    commands: dict[str, str]
    sources: dict[str, str | None]  # digests of the sources, and of the headers in the build folder

    @classmethod
    def of(cls, tree: Tree) -> Configured:
        written = {path for path in files_under(tree.folder) if "CMakeFiles" not in tree.short(path)}
        paths = written.union(*(edge.inputs for edge in tree.objects.values())) - tree.outputs
        return cls(tree.commands, {path: digest(path) for path in paths if path.endswith(SOURCE_SUFFIXES)})

    def rewritten_in(self, later: Configured) -> set[str]:
        return {path for path, content in self.sources.items() if later.sources.get(path, content) != content}


def python_folder_causes(tree: Tree) -> Causes:
    """A core command that names one of these folders is bound to differ in the Python outputs, hours from now."""
    facts = python_facts()
    # On Windows, every Python has the same folders.
    folders = {
        path: f"of this Python\n{DECLARE_IT}" for path in (facts["include"], facts["site"]) if facts["version"] in path
    }
    if wheel := os.path.dirname(tree.cache.get("SKBUILD_PLATLIB_DIR", "")):
        folders[wheel.replace("\\", "/")] = "that scikit-build-core makes anew for each build"
    causes = {}
    for folder, why in folders.items():
        naming = {command for command in set(tree.commands.values()) if folder in command.replace("\\", "/")}
        causes[f"the command names {folder}, a folder {why}"] = [p for p in tree.objects if tree.commands[p] in naming]
    return causes


def readers(tree: Tree, files: Collection[str], objects: list[str], what: str) -> Causes:
    return {f"{file} {what}": paths for file, paths in tree.users(files, objects).items()}


def check_core(tree: Tree, options: argparse.Namespace) -> Record:
    """Configures until nothing changes any more, and weighs what never comes to rest."""
    keys = [text.partition("=")[0] for text in (*options.expect, *options.warn_unless)]
    first = after = Configured.of(tree)
    drifting = {}
    for _ in range(MOST_CONFIGURES - 1):
        before, cached = after, tree.cache
        tree, values = configure_and_read(tree, keys)
        after = Configured.of(tree)
        if before.commands == after.commands and not before.rewritten_in(after):
            break
    else:
        # An entry that grows with each configure gives the same result whenever it starts from the same value.
        if drifting := {key: value for key, value in cached.items() if tree.cache.get(key) != value}:
            tree = tree.configure(*(f"-D{key}={value}" for key, value in drifting.items()))
            before, after = after, Configured.of(tree)
    if lines := unmet(options.expect, values):
        raise Stop(*lines)
    notes = ["\n  ".join(lines)] if (lines := unmet(options.warn_unless, values)) else []

    core = core_objects(tree.wanted(), options.python_target)
    restless = before.rewritten_in(after)
    repeated = first_causes(
        core,
        python_folder_causes(tree) if options.python_target else {},
        {f"at every configure, {why}": paths for why, paths in command_causes(before.commands, tree, core, {}).items()},
        readers(tree, restless, core, RESTLESS),
    )
    weigh(repeated, "would be compiled again for each Python", core, {}, options.max_waste)
    settled = sorted(set(core).difference(*repeated.values()))
    keep_good_objects(tree)
    return {
        "notes": notes,
        "drifting": drifting,
        "causes": repeated,
        "healed": command_causes(first.commands, tree, settled, {}),
        "restless_files": sorted(restless),
        "healed_files": sorted(first.rewritten_in(after) - restless),
    }


def core_notes(tree: Tree, checks: Record, core: list[str]) -> Iterator[str]:
    """Says what the configures changed. Only after the compile is it known which objects read a header."""
    rewritten = readers(tree, checks["healed_files"], core, "got other content")
    if healed := first_causes(core, checks["healed"], rewritten):
        lines = describe(healed, "changed after the first configure, so the build used a later one")
        yield "\n  ".join([*lines, "this costs nothing; it happens when a project uses a setting before it caches it"])
    if repeated := first_causes(core, checks["causes"], readers(tree, checks["restless_files"], core, RESTLESS)):
        yield "\n  ".join(describe(repeated, "will be compiled again for each Python"))


def check_python(tree: Tree, options: argparse.Namespace) -> Record:
    """Finds the core objects that must be compiled again, and weighs them."""
    saved, stamp, seconds = load(tree.folder, "core"), load(tree.folder, "stamp"), seconds_in(ninja_log(tree.folder))
    before = {path: stamp["commands"][number] for path, number in stamp["objects"].items()}
    known = core_objects(before.keys() & tree.objects.keys(), options.python_target)
    if saved["drifting"] or any(before[path] != tree.commands[path] for path in known):
        # The backend's own -D options may have undone what the core's later configures settled.
        rewound = (f"-D{key}={with_new_setting(saved, key, value)}" for key, value in saved["drifting"].items())
        tree = tree.configure(*rewound)
    objects = [path for path in tree.objects if path in stamp["files"]]
    if tree.objects.keys() - before.keys():
        objects += [path for path in tree.wanted() if path not in before]
    core = core_objects(objects, options.python_target)
    again = f"would be compiled again in {this_output()}"

    stale, paths = find_stale(tree, stamp)
    causes = first_causes(core, command_causes(before, tree, core, saved["environment"]), stale)
    weigh(causes, again, core, seconds, options.max_waste)  # a refusal here leaves every object in place
    outdate(tree, paths)

    pending = tree.pending(core)
    if any(edge.generates for edge in pending):
        # Generators also write files that they do not declare, so every input is looked at again after them.
        inputs = tree.inputs(core)
        for may_compile in (False, True):
            if ran := tree.run_generators(core, only_read=may_compile, may_compile=may_compile):
                written = inputs.union(*(edge.outputs for edge in ran if edge.generates))
                causes = first_causes(core, causes, file_causes(tree, restore_mtimes(tree, stamp, written), core, ()))
        if ran:  # some may run in every build, so see what a further run does to their outputs' mtimes
            ran = tree.run_generators(core, may_compile=True)
            restore_mtimes(tree, stamp, inputs - tree.outputs)
        pending = tree.pending(core, ran)
    dirty = [edge.outputs[0] for edge in pending if edge.compiles]
    remade = {path for edge in pending for path in edge.outputs}
    remade.update(path for path in tree.inputs(dirty) if mtime(path) != stamp["files"].get(path, (None, None))[1])
    causes = first_causes(core, causes, readers(tree, remade, dirty, "is written again"), {OUT_OF_DATE: dirty})
    weigh(causes, again, core, seconds, options.max_waste)
    return {"causes": causes}


def check(options: argparse.Namespace) -> None:
    """Runs the checks, unless they have seen this configure or the compiles have begun, and records the result."""
    folder = Path(options.build_dir)
    earlier = load(folder, "checks")
    if earlier and (earlier["manifest"] == mtime(f"{folder}/build.ninja") or earlier["last"] != last_compile(folder)):
        return
    found = (check_core if options.new_cache else check_python)(Tree(folder), options)
    if earlier.get("healed"):  # a later check starts from the settled tree
        found["healed"] = earlier["healed"]
    save(folder, "checks", {**found, "manifest": mtime(f"{folder}/build.ninja"), "last": last_compile(folder)})


# Driving the backends


def program(name: str) -> str:
    if found := shutil.which(os.environ.get(f"{name.upper()}_EXECUTABLE") or name):
        return found
    raise Stop(f"{name} is not on PATH", "add it to the build requirements of every output")


def write_gate(folder: Path, name: str) -> Path:
    """Writes a stand-in for cmake or ninja, for a backend that cannot be told to stop after configuring."""
    call = [sys.executable, os.path.abspath(__file__), "--gate", str(folder), program(name)]
    script = folder / "handover" / "bin" / (f"{name}.bat" if os.name == "nt" else name)
    script.parent.mkdir(exist_ok=True)
    if os.name == "nt":
        write(script, f"@{subprocess.list2cmdline(call).replace('%', '%%')} %*\n")
    else:
        write(script, f'#!/bin/sh\nexec {shlex.join(call)} "$@"\n')
    script.chmod(0o755)
    return script


def gate(folder: Path, command: list[str]) -> int:
    """Runs the checks on the way into a build of the tree. pip would bury a message, so a refusal goes to a file."""
    outermost = os.environ.pop("HANDOVER_GATE", "")  # what this call starts must pass straight through
    os.environ.pop("CMAKE_EXECUTABLE", None)
    os.environ["PATH"] = os.environ.get("PATH", os.defpath).replace(f"{folder / 'handover' / 'bin'}{os.pathsep}", "")
    builds = "--build" in command if Path(command[0]).stem != "ninja" else {"-t", "--version"}.isdisjoint(command)
    named = {os.path.realpath(word.removeprefix("-C")) for word in (".", *command)}
    is_ours = str(folder) in named or "--preset" in command
    if outermost and builds and is_ours and (folder / "CMakeCache.txt").exists():
        try:
            check(argparse.Namespace(**load(folder, "options")))
        except (Stop, OSError) as problem:
            save(folder, "refusal", {"lines": lines_of(problem)})
            return 1
    return subprocess.call(command)


def run(command: list[str], options: argparse.Namespace, **variables: str) -> None:
    """Runs a part of the build. Its failure ends this script with the same status."""
    folder, started, before = options.build_dir, time.time_ns(), last_compile(options.build_dir)
    # Without CMAKE_INSTALL_ALWAYS, a library counts as installed if its mtime is within a second of the last one's.
    variables |= {"HANDOVER_GATE": "1", "CMAKE_INSTALL_ALWAYS": "1"}
    try:
        status = subprocess.call(command, env=os.environ | variables)
    finally:
        if options.new_cache and last_compile(folder) != before:  # so that a failed core can be resumed
            with suppress(Stop):
                save_stamp(Tree(folder), started)
    if refusal := load(folder, "refusal"):
        raise Stop(*refusal["lines"])
    if status:
        sys.exit(status if status > 0 else 128 - status)


def build_with_scikit_build_core(options: argparse.Namespace) -> None:
    # This file holds the path of the last Python's site-packages; when that differs, the whole tree is thrown away.
    (options.build_dir / ".skbuild-info.json").unlink(missing_ok=True)
    run([sys.executable, *options.args], options, CMAKE_EXECUTABLE=str(write_gate(options.build_dir, "cmake")))
    if not load(options.build_dir, "checks"):
        raise Stop("`cmake --build` never ran, so nothing was checked", "is scikit-build-core this project's backend?")


BACKENDS = {
    "scikit-build-core": build_with_scikit_build_core,
}


def prepare_new_cache(folder: Path) -> None:
    """If the core was built, or begun, in this tree before, keeps only the objects that are still good."""
    unseen = {name: flag_words(value) for name, value in os.environ.items() if name.startswith("NVCC_")}
    attempt = {"package": os.environ.get("PKG_NAME", ""), "packages": packages(), "nvcc": unseen}
    stamp = load(folder, "stamp")
    same = load(folder, "attempt") == attempt and stamp.get("last_compile") == last_compile(folder)
    if not same or changed_compilers(stamp):
        forget_objects(folder)
    try:
        if (folder / "CMakeCache.txt").exists():
            keep_good_objects(Tree(folder))
    except Stop:
        forget_objects(folder)
    save(folder, "attempt", attempt)
    for file in (folder / "handover" / "core.json", folder / "CMakeCache.txt"):  # an old cache would hide new flags
        file.unlink(missing_ok=True)


def prepare_saved_cache(options: argparse.Namespace) -> list[str]:
    """Restores the core's cache, or asks for a new one if the compilers differ. Returns what to tell the user."""
    folder = options.build_dir
    core, stamp = load(folder, "core"), load(folder, "stamp")
    if not core or not stamp:
        raise Stop(f"{folder} holds no finished core build", "run the core stage first, in this work folder")
    if core["folder"] != str(folder):
        raise Stop(f"the core was built in {core['folder']}, not in {folder}", "a CMake tree cannot be moved")
    earlier = core["environment"]
    if lines := [*changed_compilers(stamp), *changed_variables(core["compiler_variables"], earlier).values()]:
        built = core_objects(stamp["objects"].keys() & stamp["files"].keys(), options.python_target)
        reason = "\n".join([*lines, "give every output the same compilers"])
        weigh({reason: built}, f"would be compiled again in {this_output()}", built, {}, options.max_waste)
        forget_objects(folder)
        options.new_cache = True
    else:
        write(folder / "CMakeCache.txt", retarget(core))
        lines = list(changed_variables(core["settings"].values(), earlier).values())
    return ["\n  ".join([f"{this_output()} is not set up as the core build was", *lines])] if lines else []


def hand_over(options: argparse.Namespace) -> Record:
    """Builds one output, and returns the report. What the user should know is added to `options.notes`."""
    notes = options.notes
    folder = options.build_dir = options.build_dir.resolve()
    for name in ("CMAKE_GENERATOR_PLATFORM", "CMAKE_GENERATOR_TOOLSET"):
        os.environ.pop(name, None)
    os.environ["CMAKE_GENERATOR"] = "Ninja"  # conda-build exports Makefiles or Visual Studio
    started, log = time.time_ns(), ninja_log(folder)
    options.new_cache = options.stage == "core"
    if options.stage == "python":
        notes += prepare_saved_cache(options)
    (folder / "handover").mkdir(parents=True, exist_ok=True)
    for name, record in (("options", vars(options)), ("checks", {}), ("refusal", {})):  # shared with the gate
        save(folder, name, record)
    if options.new_cache:
        prepare_new_cache(folder)
    remove_leftovers(folder)
    BACKENDS[options.backend](options)

    tree, checks = Tree(folder), load(folder, "checks")
    if load(folder, "stamp").get("last_compile") != last_compile(folder):
        save_stamp(tree, started)
    if options.new_cache:
        save_core(tree, checks["drifting"])
    core = core_objects(filter(os.path.exists, tree.objects), options.python_target)
    new_rows = {path: row for path, row in ninja_log(folder).items() if row != log.get(path)}
    seconds = {path: taken for path, taken in seconds_in(new_rows).items() if path in tree.objects}
    compiled = core_objects(seconds, options.python_target)
    if options.stage == "python":
        unforeseen = "the build changed the tree after the checks, or built a target that the core did not"
        other = "the compilers differ" if options.new_cache else unforeseen
        causes = first_causes(compiled, checks["causes"], {other: compiled})
        notes += weigh(causes, f"had to be compiled again in {this_output()}", core, seconds_in(log), options.max_waste)
    else:
        notes += [*checks["notes"], *core_notes(tree, checks, core)]
    slowest = sorted(seconds, key=lambda path: -seconds[path])[:10]
    return {
        "format_version": FORMAT_VERSION,
        "stage": options.stage,
        "package": os.environ.get("PKG_NAME", ""),
        "python": python_facts()["version"],
        "core_objects": len(core),
        "core_objects_compiled": len(compiled),
        "python_objects_compiled": len(seconds) - len(compiled),
        "slowest": [[tree.short(path), seconds[path]] for path in slowest],
        "notes": notes,
    }


def main(argv: list[str]) -> int:
    if argv[:1] == ["--gate"]:
        return gate(Path(argv[1]), argv[2:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=["core", "python"])
    parser.add_argument("--backend", choices=BACKENDS, required=True)
    parser.add_argument("--build-dir", type=Path, default=Path("build"))
    parser.add_argument("--python-target", action="append", default=[], metavar="GLOB")
    parser.add_argument("--expect", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--warn-unless", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--max-waste", type=float, default=DEFAULT_MAX_WASTE, metavar="SHARE")
    split = argv.index("--") if "--" in argv else len(argv)
    options = parser.parse_args(argv[:split], argparse.Namespace(args=argv[split + 1 :], notes=[]))
    if not options.args and options.backend != "cmake":
        parser.error("give Python's arguments after --")
    if not all(re.match(r"[\w.+-]+=", text) for text in (*options.expect, *options.warn_unless)):
        parser.error("--expect and --warn-unless take KEY=VALUE")
    if not 0 <= options.max_waste <= 1:
        parser.error("--max-waste takes a share from 0 to 1")
    try:
        print(f"handover-report: {json.dumps(hand_over(options))}")
    except (Stop, OSError) as problem:
        print("error[handover]: " + "\n  ".join([*lines_of(problem), *options.notes]), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    for note in options.notes:
        print(f"warning[handover]: {note}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
