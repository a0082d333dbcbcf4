"""What git knows of the recipe: its earlier texts, and how it stood when a pull request was last merged."""

import os
import re
import subprocess
from functools import lru_cache
from pathlib import Path

from feedwright.checks.subject import Subject
from feedwright.errors import Place

MAX_COMMITS = 30
MAX_UNMERGED = 200
_MERGED = re.compile(r"(?m)^(\w+) (?:Merge pull request #.*|.*\(#\d+\))$")
"""GitHub writes these subjects when it merges or squashes a pull request."""


def _git(root: Path, *args: str, data: str = "") -> str:
    """This is the user's git, so that a check need not install ours. A partial clone fetches nothing."""
    if not (root / ".git").exists():
        return ""
    own = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    command, environment = ["git", "-C", str(root), *args], own | {"GIT_NO_LAZY_FETCH": "1"}
    done = subprocess.run(command, input=data.encode(), env=environment, capture_output=True, check=False)
    return done.stdout.decode(errors="replace").replace("\r\n", "\n")


def _texts(root: Path, objects: list[str]) -> list[str]:
    shown = _git(root, "cat-file", "--batch", data="".join(f"{one}\n" for one in objects)) if objects else ""
    return [one.removesuffix("\n") for one in re.split(r"(?m)^[0-9a-f]{40,} blob \d+\n", shown)[1:]]


def earlier_recipes(subject: Subject) -> list[str]:
    """Returns the recipe as its latest commits left it, newest first. Raises FileNotFoundError without git."""
    root = subject.project.root
    name = subject.project.meta_file.relative_to(root).as_posix()
    commits = _git(root, "rev-list", "--first-parent", f"-n{MAX_COMMITS}", "HEAD", "--", name).split()
    return _texts(root, [f"{one}:{name}" for one in commits])


@lru_cache(maxsize=1)
def merged_files(subject: Subject) -> dict[Path, str]:
    """Returns the recipe's own files at the last merged pull request, which CI has built. There may be none."""
    root, folder = subject.project.root, subject.project.recipe_dir
    try:
        merged = _MERGED.search(_git(root, "log", f"-n{MAX_UNMERGED}", "--format=%H %s"))
    except FileNotFoundError:  # there is no git
        return {}
    listed = _git(root, "ls-tree", "-rz", merged[1], "--", str(folder)) if merged else ""
    blobs = dict(re.findall(r" blob (\w+)\t([^\0]+\.(?:yaml|sh|bat|py))\0", listed))
    return dict(zip((root / name for name in blobs.values()), _texts(root, list(blobs)), strict=False))


def is_unmerged(subject: Subject, place: Place | None) -> bool:
    """Says whether the line is known to have come after the last merged pull request."""
    merged = merged_files(subject)
    if not (merged and place and place.line):
        return False
    file = Path(place.file)
    line = "".join(subject.project.written_files.get(file, "").split("\n")[place.line - 1 : place.line])
    return line.strip() not in merged.get(file, "")
