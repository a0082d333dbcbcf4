"""What configuring a CMake and ninja tree again would make ninja compile, and why."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from feedwright.errors import InputError, MachineError, Place
from feedwright.runtime import handover

_BINARIES = (".o", ".obj", ".a", ".lib", ".so", ".dylib", ".dll", ".pyd", ".pdb", ".whl")


@dataclass(frozen=True)
class Cause:
    reason: str
    advice: tuple[str, ...]
    targets: tuple[str, ...]
    objects: tuple[str, ...]


@dataclass(frozen=True)
class Rebuild:
    objects: int
    would_compile: int
    causes: tuple[Cause, ...]
    ignored: tuple[str, ...]
    """Flags in the environment that the tree's cache lacks. They compile nothing, because CMake will not read them."""


def why_rebuild(build_dir: Path | str) -> Rebuild:
    """Configures in the current environment, asks ninja, and puts the tree back as it was. Compiles nothing."""
    try:
        tree = handover.Tree(build_dir)
        _require_usable(tree)
        with _kept(tree):
            configured, causes = _diagnose(tree)
    except handover.Stop as stop:
        raise InputError(stop.args[0], details=stop.args[1:]) from None
    found = (
        Cause(
            reason.split("\n")[0],
            tuple(reason.split("\n")[1:]),
            tuple(sorted({handover.target_of(path) for path in paths})),
            tuple(sorted(map(configured.short, paths))),
        )
        for reason, paths in causes.items()
    )
    return Rebuild(
        len(configured.objects),
        len({path for paths in causes.values() for path in paths}),
        tuple(sorted(found, key=lambda cause: -len(cause.objects))),
        tuple(_ignored_flags(configured)),
    )


def _diagnose(tree: handover.Tree) -> tuple[handover.Tree, handover.Causes]:
    """Configures a tree again, and says which objects ninja would then compile, and why."""
    before, built = tree.commands, [path for path in tree.objects if os.path.exists(path)]
    times = {path: handover.mtime(path) for path in tree.inputs(built)}
    tree = tree.configure()
    rewritten = {path for path, then in times.items() if handover.mtime(path) != then}
    built = [path for path in built if path in tree.objects]
    pending = tree.pending(tree.wanted(), tree.run_generators(built))
    dirty = [edge.outputs[0] for edge in pending if edge.compiles]
    causes = handover.command_causes(before, tree, dirty, {})
    others = [path for path in dirty if before.get(path) == tree.commands[path]]
    return tree, {**causes, **_time_causes(tree, others, pending, rewritten)}


def _time_causes(
    tree: handover.Tree, dirty: list[str], pending: list[handover.Edge], rewritten: set[str]
) -> handover.Causes:
    """Says why ninja holds these objects dirty, when the last configure did not change their commands."""
    times = {path: time for path in dirty if (time := handover.mtime(path)) is not None}
    causes = {"the object file is missing": [path for path in dirty if path not in times]}
    remade = {path for edge in pending for path in edge.outputs}
    oldest = min(times.values(), default=0)
    newer = {path: time for path in tree.inputs(times) if (time := handover.mtime(path) or sys.maxsize) > oldest}
    users = tree.users(remade.union(newer), times)
    for path, name in sorted(handover.with_packages(users).items()):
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


def _require_usable(tree: handover.Tree) -> None:
    place = Place(str(tree.folder / "CMakeCache.txt"))
    made_in = tree.cache.get("CMAKE_CACHEFILE_DIR")
    if not made_in:
        raise InputError("this is not a whole CMake cache", place, hint="configure the project again")
    if Path(made_in).resolve() != tree.folder:
        raise InputError(f"the tree was made in {made_in}", place, hint="CMake works on it only there")
    for key in ("CMAKE_COMMAND", "CMAKE_MAKE_PROGRAM"):
        if not shutil.which(program := tree.cache.get(key, "")):
            hint = "put the environment that made the tree back at its path"
            raise MachineError(f"{key} is {program or 'not set'}, which is missing", place, hint=hint)


def _ignored_flags(tree: handover.Tree) -> Iterator[str]:
    for name, key in {name: key for key, name in handover.FLAG_VARIABLES.items() if key in tree.cache}.items():
        cached = tree.cache[key].split()
        if words := [word for word in handover.flag_words(os.environ.get(name, "")) if word not in cached]:
            yield f"{name} holds {' '.join(words)}, which CMake ignores: it reads {name} only for a new cache"


@contextmanager
def _kept(tree: handover.Tree) -> Iterator[None]:
    """A tree holds its own path, so it is configured in place, and what CMake or a generator wrote is undone."""
    before = set(handover.files_under(tree.folder))
    folders = {folder for folder, _, _ in os.walk(tree.folder)}
    generated = {path for edge in tree.edges.values() if edge.generates for path in edge.outputs}
    source = os.path.join(os.path.normpath(tree.cache.get("CMAKE_HOME_DIRECTORY", "")), "")
    in_source = {path for path in tree.inputs(tree.objects) if path.startswith(source)}
    at_risk = {path for path in before - tree.outputs if not path.endswith(_BINARIES)} | generated | in_source
    absent = {path for path in generated if not os.path.lexists(path)}
    with tempfile.TemporaryFile() as store:
        saved = {}
        for path in at_risk:
            if os.path.isfile(path) and not os.path.islink(path):
                saved[path] = os.stat(path), store.tell(), store.write(Path(path).read_bytes())
        try:
            yield
        finally:
            for path in absent.union(handover.files_under(tree.folder)) - before:
                if os.path.isfile(path) or os.path.islink(path):
                    os.unlink(path)
            for folder, _, _ in os.walk(tree.folder, topdown=False):
                if folder not in folders and not os.listdir(folder):
                    os.rmdir(folder)
            for folder in folders:
                os.makedirs(folder, exist_ok=True)
            for path, (status, offset, size) in saved.items():
                if handover.mtime(path) != status.st_mtime_ns:
                    store.seek(offset)
                    Path(path).unlink(missing_ok=True)
                    Path(path).write_bytes(store.read(size))
                    os.chmod(path, status.st_mode)
                    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
