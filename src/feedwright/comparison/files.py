"""The files beside a recipe that a job uses, and digests of what they mean."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from feedwright.errors import FeedwrightError
from feedwright.patches.parse import parse, read_patch
from feedwright.resolved import Fact, Job
from feedwright.world.files import digest, sha256_of

_BY_CONVENTION = re.compile(r"run_test\.|(.+-)?(pre|post)-(un)?link\.|yum_requirements")
_VARIABLE = re.compile(r"\$\{.*?\}|\$\w+|[%!]\w+[%!]|[*?]|\{.*|[;)].*")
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
        return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()

    def used(self, job: Job, aspects: Mapping[Any, Sequence[Fact]], scripts: Iterable[Path]) -> list[Fact]:
        """Those that the job names, or that conda-build picks up by their name. `scripts` were followed already."""
        values = [(aspect.name, fact.value) for aspect, facts in aspects.items() for fact in facts]
        listed = [value for name, value in values if name in ("test.files", "about.license_file", "build.script")]
        paths = {value.split("/")[0] for value in listed}
        for _, value in values:
            if "RECIPE_DIR" in value:
                paths |= set(re.findall(r"""RECIPE_DIR[}%!]?"?[/\\]?([^\s"'/\\\0]*)""", value))
        # A name that is empty, or holds a variable or a glob, may stand for any file.
        named = [".*".join(map(re.escape, _VARIABLE.split(path))) or ".*" for path in paths]
        foreign = ".sh" if job.platform.startswith("win-") else ".bat"
        followed, pattern = {path.name for path in scripts}, re.compile("|".join(named) or "(?!)")
        return [
            Fact(f"{name}\0{self.digest(self._dir / name)}")
            for name in self._names
            if pattern.fullmatch(name) or _BY_CONVENTION.match(name)
            if not (_OWN.match(name) or name.endswith(foreign) or name in followed)
        ]


def _patch_digest(file: str) -> str:
    """The same for patches that differ only in their message, ids or offsets. Context counts: it places a hunk."""
    with suppress(FeedwrightError):
        diff = parse(read_patch(Path(file)), file)
        return digest(diff.fingerprint, [hunk.lines for change in diff.changes for hunk in change.hunks])
    return sha256_of(Path(file)) if Path(file).is_file() else "missing"
