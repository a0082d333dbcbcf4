"""A folder with all that it stands for: what its links lead to, and the state of its git repositories."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from feedwright.system.files import digest
from feedwright.system.trees import Entry, LeftOut, Tree, scan

NOT_COUNTED = "-"
"""This is the content of an entry that is staged, but that says nothing which the counted ones do not."""
_IN_REPOSITORY = re.compile(r"(?:^|/)\.git(?:/(.*))?$")
_HISTORY = ("objects", "logs", "lfs", "hooks", "worktrees")
_NO_STATE = re.compile(
    rf"(modules/.*/)?(({'|'.join(_HISTORY)})/.*|FETCH_HEAD|ORIG_HEAD|COMMIT_EDITMSG|gc\.\w+)|.*\.lock", re.DOTALL
)
_CREDENTIALS = re.compile(rb"(?im)^.*(extraheader|credential|includeif).*\n?|(?<=://)[^/@\s]+@")


class Scanned(NamedTuple):
    inside: Tree
    outside: Tree
    """This is what the links and `.git` files lead to beyond the folder, under their own names."""


def joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def scan_through(root: Path, left_out: LeftOut, most: float = float("inf")) -> Scanned:
    root = root.resolve()
    inside, outside = scan(root, left_out, most), Tree()
    # Each entry goes with the folders that led to it, which a link back to one of them must not enter again.
    pending: list[tuple[str, Entry, tuple[Path, ...]]] = [(name, entry, (root,)) for name, entry in inside.items()]
    for name, entry, seen in pending:
        found = Tree()
        if entry.is_link:
            target = Path(os.path.realpath(entry.path))
            known = any(map(target.is_relative_to, seen)) or root.is_relative_to(target)
            if not known and os.access(target, os.R_OK):
                seen = (*seen, target)
                found = scan(target, left_out, most - len(inside) - len(outside))
        elif entry.is_file and name.rpartition("/")[2] == ".git":
            for repository in reversed(list(_repositories(Path(entry.path)))):
                if not repository.is_relative_to(root):
                    found |= scan(repository, lambda folder, _, top=str(repository): set(_HISTORY * (folder == top)))  # type: ignore[misc]
        named = {joined(name, inner): one for inner, one in found.items()}
        outside |= named
        pending += [(inner, one, seen) for inner, one in named.items()]
    return Scanned(_with_git_state(inside), _with_git_state(outside))


def is_in_repository(name: str) -> bool:
    return ".git" in name and bool(_IN_REPOSITORY.search(name))


def _repositories(pointer: Path) -> Iterator[Path]:
    """In a worktree or a submodule, .git is a file that names the folder. A worktree's names the shared one in turn."""
    while pointer.is_file():
        folder = (pointer.parent / os.fsdecode(pointer.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        if not folder.is_dir():
            return
        yield folder
        pointer = folder / "commondir" if pointer.name == ".git" else folder


def _with_git_state(tree: Tree) -> Tree:
    for name in filter(is_in_repository, tree):
        if inner := _IN_REPOSITORY.findall(name)[0]:
            tree[name] = tree[name]._replace(content=_git_state(inner, tree[name]))
    return tree


def _git_state(name: str, entry: Entry) -> str:
    """`git status` rewrites the index, and CI puts a new token into the settings, so those count by their meaning."""
    file = Path(entry.path)
    if entry.is_folder or _NO_STATE.fullmatch(name):
        return NOT_COUNTED
    if entry.is_file and file.name == "config":
        return digest(_CREDENTIALS.sub(b"", file.read_bytes()))
    if entry.is_file and file.name == "index" and (git := shutil.which("git")):
        command = [git, "-c", "core.fsmonitor=false", f"--git-dir={file.parent}", "ls-files", "--stage", "-t", "-z"]
        listed = subprocess.run(command, cwd=file.parent, capture_output=True, check=False)
        return digest(listed.stdout) if listed.stdout else ""
    return entry.content
