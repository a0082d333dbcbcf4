"""The files beside a recipe that a job uses, and digests of what they mean."""

import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from feedwright.errors import FeedwrightError
from feedwright.patchfiles.parse import parse, read_patch
from feedwright.project.project import PATCH_FOLDERS
from feedwright.resolved import Fact, Job
from feedwright.system.files import digest, sha256_of

_BY_CONVENTION = re.compile(r"run_test\.|(.+-)?(pre|post)-(un)?link\.|yum_requirements")
_VARIABLE = re.compile(r"\$\{.*?\}|\$\w+|[%!]\w+[%!]|[*?]|\{.*|[;)].*")
_IN_RECIPE = re.compile(r""""[$%!]\{?RECIPE_DIR[}%!]?([/\\][^"\n\0]*)"(?![^\s;)])|RECIPE_DIR[}%!]?([^\s';)\0]*)""")
_NOT_WHOLE = ("..", "steps", *PATCH_FOLDERS)
_OWN = re.compile(
    r"meta\.yaml|model\.py|conda_build_config|(build\.sh|bld\.bat|steps|patches(_submodules)?|inherited)$|\."
)
"""Their meaning is compared elsewhere."""


class Files:
    def __init__(self, recipe_dir: Path, generated: Mapping[str, str]) -> None:
        self._dir, self._generated = recipe_dir, generated
        self._names = sorted({*generated, *(path.name for path in recipe_dir.iterdir())})
        self.digest, self.patch_digest = cache(self._digest), cache(_patch_digest)

    def _digest(self, path: Path) -> str:
        if path.parent == self._dir and path.name in self._generated:
            content = self._generated[path.name].encode()
        elif path.is_dir():
            inner = (one for one in sorted(path.iterdir()) if one.name not in (".git", "__pycache__"))
            return digest([(one.name, str(one.readlink()) if one.is_symlink() else self._digest(one)) for one in inner])
        else:
            content = path.read_bytes() if path.is_file() else b""
        program = path.name not in self._generated and path.is_file() and path.stat().st_mode & stat.S_IXUSR
        return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest() + "x" * bool(program)

    def used(self, job: Job, aspects: Mapping[Any, Sequence[Fact]], scripts: Iterable[Path]) -> list[Fact]:
        """Those that the job names, or that conda-build picks up by their name. `scripts` were followed already."""
        values = [(aspect.name, fact.value) for aspect, facts in aspects.items() for fact in facts]
        listed = [value for name, value in values if name in ("test.files", "about.license_file", "build.script")]
        paths = [*listed, *(path for _, value in values if "RECIPE_DIR" in value for path in _in_recipe(value))]
        found = {name for name in self._names if _BY_CONVENTION.match(name) and not _is_foreign(name, job)}
        followed = {path.name for path in scripts}
        for path in paths:
            for name in self._matching(path, job) - found:
                found.add(name)
                if name.endswith((".sh", ".bat", ".py")) and name not in followed and (self._dir / name).is_file():
                    paths += _in_recipe((self._dir / name).read_text("latin-1"))
        return [Fact(f"{name}\0{self.digest(self._dir / name)}") for name in sorted(found - followed)]

    def _matching(self, path: str, job: Job) -> set[str]:
        """Files and folders at the recipe's top, or at the top of a folder that does not count as a whole."""
        first, *rest = posixpath.normpath(path.replace("\\", "/")).split("/")
        folder, name = (f"{first}/", "".join(rest[:1])) if first in _NOT_WHOLE else ("", "" if first == "." else first)
        there = self._dir / folder
        names = self._names if not folder else os.listdir(there) if there.is_dir() else []
        if name in names:
            return {folder + name} - {"meta.yaml"}
        # A name that is empty, or holds a variable or a glob, may stand for any file.
        pattern = re.compile(".*".join(map(re.escape, _VARIABLE.split(name))) or ".*")
        matching = (one for one in names if pattern.fullmatch(one) and one not in (self._dir.name, "output"))
        return {folder + one for one in matching if not (_OWN.match(one) or _is_foreign(one, job))}


def _in_recipe(text: str) -> list[str]:
    """The paths that follow RECIPE_DIR."""
    return [(quoted or bare).replace('"', "").lstrip("/\\") for quoted, bare in _IN_RECIPE.findall(text)]


def _is_foreign(name: str, job: Job) -> bool:
    return name.endswith(".sh" if job.platform.startswith("win-") else ".bat")


def _patch_digest(file: str) -> str:
    """The same for patches that differ only in their message, ids or offsets. Context counts: it places a hunk."""
    with suppress(FeedwrightError):
        diff = parse(read_patch(Path(file)), file)
        return digest(diff.fingerprint, [hunk.lines for change in diff.changes for hunk in change.hunks])
    return sha256_of(Path(file)) if Path(file).is_file() else "missing"
