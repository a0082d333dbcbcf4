"""Reads source trees a file at a time, and holds in memory the changes that patches make to them."""

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Literal, NamedTuple

from feedwright.patchfiles.diffs import FILE, LINK, PROGRAM, to_bytes, to_text

STATE_FOLDER = ".feedwright"
_MAX_LINKS = 40


class Blob(NamedTuple):
    data: bytes
    """For a symbolic link, this is its target."""
    mode: int = FILE

    def write(self, path: Path) -> None:
        if self.mode == LINK:
            path.symlink_to(to_text(self.data))
        else:
            path.write_bytes(self.data)
            self.set_mode(path)

    def set_mode(self, path: Path) -> None:
        bits = path.stat().st_mode
        if git_mode(bits) != self.mode:
            path.chmod(bits | (bits & 0o444) >> 2 if self.mode == PROGRAM else bits & ~0o111)


Files = Mapping[str, Blob | None]
"""Files are held by path. None stands for one that is not there."""


class LeavesTree(Exception):
    pass


def git_mode(bits: int) -> int:
    return LINK if stat.S_ISLNK(bits) else PROGRAM if bits & stat.S_IXUSR else FILE


def is_inside(path: str) -> bool:
    """Says whether a path, as spelled, stays in the tree on any system. `.git` is outside, since it holds hooks."""
    parts = path.replace("\\", "/").lower().split("/")
    return bool(parts[0]) and not {"..", ".git"} & set(parts) and not PureWindowsPath(path).drive and "\0" not in path


def parents_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


class Tree(ABC):
    """Paths are relative, with `/`, and pass through no link."""

    @abstractmethod
    def read(self, path: str) -> Blob | None: ...

    @abstractmethod
    def has_file(self, path: str) -> bool: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def paths(self) -> Iterator[str]: ...

    def files(self) -> Iterator[tuple[str, Blob]]:
        return ((path, blob) for path in self.paths() if (blob := self.read(path)))


class Folder(Tree):
    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, path: str) -> Blob | None:
        full = os.path.join(self.root, path)
        if os.path.islink(full):
            return Blob(to_bytes(os.readlink(full)), LINK)
        if not os.path.isfile(full):
            return None
        with open(full, "rb") as file:
            return Blob(file.read(), git_mode(os.fstat(file.fileno()).st_mode))

    def has_file(self, path: str) -> bool:
        full = os.path.join(self.root, path)
        return os.path.isfile(full) or os.path.islink(full)

    def is_folder(self, path: str) -> bool:
        full = os.path.join(self.root, path)
        return os.path.isdir(full) and not os.path.islink(full)

    def paths(self) -> Iterator[str]:
        folders = [""]
        for folder in folders:
            for entry in sorted(os.scandir(self.root / folder), key=lambda entry: entry.name):
                if entry.name in (".git", STATE_FOLDER):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name


class ListedTree(Tree):
    """A listed tree knows all of its paths from the start."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = dict.fromkeys(paths)
        deepest = {path.rpartition("/")[0] for path in self._paths}
        self._folders = deepest.union(*map(parents_of, deepest))

    def has_file(self, path: str) -> bool:
        return path in self._paths

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def paths(self) -> Iterator[str]:
        return iter(self._paths)


class Overlay(Tree):
    """An overlay is a tree with changes laid over it. The tree below is never written."""

    def __init__(self, below: Tree, changed: Files | None = None) -> None:
        self.below, self.changed = below, dict(changed or {})

    def read(self, path: str) -> Blob | None:
        return self.changed[path] if path in self.changed else self.below.read(path)

    def has_file(self, path: str) -> bool:
        return self.changed[path] is not None if path in self.changed else self.below.has_file(path)

    def is_folder(self, path: str) -> bool:
        inside = path + "/"
        return self.below.is_folder(path) or any(name.startswith(inside) for name in self.changed if self.changed[name])

    def paths(self) -> Iterator[str]:
        yield from (path for path in self.below.paths() if path not in self.changed)
        yield from (path for path, blob in self.changed.items() if blob)


def real_path(tree: Tree, path: str) -> str:
    """Returns the path with the links among its folders followed, or raises LeavesTree."""
    for _ in range(_MAX_LINKS):
        if not is_inside(path):
            break
        for folder in reversed(list(parents_of(path))):
            if (link := tree.read(folder)) and link.mode == LINK:
                target = posixpath.join(posixpath.dirname(folder), to_text(link.data))
                path = posixpath.normpath(target + path[len(folder) :])
                break
        else:
            return path
    raise LeavesTree


def holds(tree: Tree, path: str) -> bool:
    """Says whether there is a file or a link at a path that a patch names."""
    try:
        return tree.has_file(real_path(tree, posixpath.normpath(path)))
    except LeavesTree:
        return False


def kind_of(tree: Tree, path: str) -> Literal["file", "folder", ""]:
    """Says what a path that a patch names leads to, through any link."""
    try:
        path = posixpath.dirname(real_path(tree, f"{posixpath.normpath(path)}/*"))
    except LeavesTree:
        return ""
    return "file" if tree.has_file(path) else "folder" if tree.is_folder(path) else ""
