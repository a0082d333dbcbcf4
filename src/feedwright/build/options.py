"""What a build is asked to do."""

from dataclasses import dataclass
from pathlib import Path

ENGINES = {
    "conda-build": "tuned",
    "conda-build-stock": "stock",
    "boa": "boa",
    "rattler-build": "rattler_build",
}
"""Each engine's module in build/engines, which has a class `Engine`."""


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    globs: tuple[str, ...] = ()
    """With none, every job that this machine can build."""
    pythons: tuple[str, ...] = ()
    cuda_arch: str = ""
    """A list such as "8.6 9.0+PTX", or "native"."""
    source: Path | None = None
    """A folder or archive in place of the recipe's first source."""
    output: Path | None = None
    """By default `output` in the project."""
    engine: str = "conda-build"
    keep_going: bool = False
    release: bool = False
    """Compress as the feedstock does, which takes much longer."""
    locked: bool = False
    time_limit: float | None = None
    """In seconds."""
