"""What a build is asked to do."""

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from feedwright.errors import InputError, Place
from feedwright.project import Project

TUNED = ("conda-build", "rattler-build-tuned")
"""These are the default engine's names, for meta.yaml and for recipe.yaml."""
ENGINES = {
    **dict.fromkeys(TUNED, "tuned.engine"),
    "conda-build-stock": "stock",
    "boa": "boa",
    "rattler-build": "rattler_build",
}
"""Each engine's module in building/engines, which has a class `Engine`."""
CHECKPOINT_NAME = "checkpoint.zip"
_LONGEST_MARGIN_SECONDS = 600
_DURATION = re.compile("".join(rf"(?:(\d{{1,9}}(?:\.\d+)?) ?{unit} ?)?" for unit in ("h", "m(?:in)?", "s")))


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    globs: tuple[str, ...] = ()
    """With none, every job that this machine can build."""
    pythons: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """Names or globs of the outputs to build, beside the siblings that they need. With none, every output."""
    no_test: bool = False
    """The packages are audited and delivered, and reported as untested."""
    tag: str = ""
    """This goes into each build string, so that no file has the name of a published one."""
    cuda_arch: str = ""
    """A list such as "8.6 9.0+PTX", or "native"."""
    source: Path | None = None
    """A folder or archive in place of the recipe's only source."""
    output: Path | None = None
    """By default `output` in the project."""
    engine: str | None = None
    """By default conda-build, and rattler-build-tuned for a hand-written recipe.yaml."""
    engine_version: str = ""
    """This is the release of conda-build-stock or rattler-build to run, in place of the pinned one."""
    keep_going: bool = False
    release: bool = False
    """Compress as the feedstock does, which takes much longer."""
    locked: bool = False
    accept: tuple[str, ...] = ()
    """Ids of audit rules whose errors count as warnings."""
    time_limit: float | None = None
    """In seconds, for the whole run with the writing of its checkpoint."""
    checkpoint: Path | None = None
    """Read if it is there, and written if the time runs out. Without it, none is read, and `output` gets one."""

    def settled(self, project: Project) -> Self:
        """With the engine named. Refuses options that do not go together."""
        engine = self.engine or _default_engine(project)
        if engine not in ENGINES:
            raise InputError(f"there is no engine {engine!r}", hint=f"choose from {', '.join(ENGINES)}")
        if replace(self, engine=engine).format not in project.formats:
            raise InputError(
                f"{engine} cannot read this recipe", Place(str(project.meta_file)), hint="leave out --engine"
            )
        if engine == "rattler-build-tuned" and sys.platform == "win32":
            raise InputError(f"{engine} needs bash", hint="leave out --engine")
        if self.engine_version and engine not in ("conda-build-stock", "rattler-build"):
            hint = "add --engine conda-build-stock"
            raise InputError(f"{engine} runs only the release that feedwright pins", hint=hint)
        if not re.fullmatch(r"(\d[\w.]*)?", self.engine_version):
            raise InputError(f"{self.engine_version!r} is not a version such as 26.7")
        # A release may be built on one machine and tested on another.
        if self.release and (narrowing := replace(self, no_test=False).narrowing(project)):
            raise InputError(f"a release is built as the recipe states, without {narrowing[0]}")
        if not re.fullmatch(r"([A-Za-z][A-Za-z0-9]{0,15})?", self.tag):
            raise InputError(f"{self.tag!r} is no tag: that is a letter, and up to 15 letters or digits")
        if (self.packages or self.tag) and engine not in TUNED:
            raise InputError(f"{engine} has no {'--tag' if self.tag else '--package'}", hint="leave out --engine")
        if (self.checkpoint or self.time_limit is not None) and engine not in TUNED:
            raise InputError(f"{engine} cannot carry on from a checkpoint", hint="only the default engine can")
        return replace(self, engine=engine)

    @property
    def format(self) -> str:
        """This is the recipe format that the engine reads."""
        return "v1" if str(self.engine).startswith("rattler-build") else "v0"

    def narrowing(self, project: Project) -> list[str]:
        """Returns the options that make a run less than, or other than, what the recipe states."""
        return [
            *(f"--python {python}" for python in self.pythons),
            *(f"--package {name}" for name in self.packages),
            *(["--no-test"] if self.no_test else []),
            *([f"--tag {self.tag}"] if self.tag else []),
            *(["--source"] if self.source else []),
            *project.local.options,
            *([f"--cuda-arch {self.cuda_arch}"] if self.cuda_arch else []),
        ]

    def time_is_up(self, elapsed: float) -> bool:
        """A tenth of the limit, or at most ten minutes, is kept back for stopping and for the checkpoint."""
        limit = self.time_limit
        return limit is not None and elapsed >= limit - min(limit / 10, _LONGEST_MARGIN_SECONDS)


def _default_engine(project: Project) -> str:
    if "v0" in project.formats:
        return "conda-build"
    return "rattler-build" if sys.platform == "win32" else "rattler-build-tuned"


def parse_duration(text: str) -> float:
    """In seconds. A bare number is refused: CI providers count in minutes, and most programs in seconds."""
    found = _DURATION.fullmatch(text.strip().lower())
    parts = zip(found.groups("0"), (3600, 60, 1), strict=True) if found else ()
    if not (seconds := sum(float(number) * unit for number, unit in parts)):
        raise InputError(f"{text!r} is not a length of time such as 5h30m, 90m or 45s")
    return seconds
