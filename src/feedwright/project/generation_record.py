"""recipe/feedwright.lock: what was generated, and what is inherited."""

from pathlib import Path

import msgspec

from feedwright.system import stored

LOCK_NAME = "feedwright.lock"


class InheritedFile(msgspec.Struct, omit_defaults=True):
    path: str
    sha256: str
    selector: str = ""


class InheritedSeries(msgspec.Struct):
    name: str
    version: str
    build: str
    sha256: str
    patches: list[InheritedFile]
    licenses: list[InheritedFile]


class Lock(stored.Stored):
    generated: dict[str, str] = msgspec.field(default_factory=dict)
    """A digest of each generated file, by which a hand edit is told from a change of the model."""
    inherited: list[InheritedSeries] = msgspec.field(default_factory=list)
    exported: dict[str, str] | msgspec.UnsetType = msgspec.UNSET
    """`generate --out` notes the sha256 of each file that it wrote, so that a later run overwrites only its own."""


def read_lock(recipe_dir: Path) -> Lock:
    path = recipe_dir / LOCK_NAME
    return stored.load(path, Lock) if path.exists() else Lock()
