"""Environments that finished jobs have left, which any job may take in place of copying its packages anew.

Every job's folder has a path of the same length, so an environment moves by a rename and a change of that path in the
few files that hold it.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from feedwright.system.cache import work_dir
from feedwright.system.files import remove
from feedwright.system.package_cache import unpacked

if TYPE_CHECKING:
    from rattler import RepoDataRecord

_MOST_OF_A_KIND = 8
CAN_MOVE = sys.platform == "linux"
"""Elsewhere, a changed program would need a new signature, or the paths differ in length."""


def _spares(kind: str) -> list[Path]:
    return list(work_dir().glob(f"spare-{kind}-*"))


def give(environment: Path) -> None:
    """Moves it among the spares of its name, of which only the latest are kept."""
    os.utime(environment)
    environment.rename(work_dir() / f"spare-{environment.name}-{os.urandom(8).hex()}")
    with suppress(FileNotFoundError):  # another run has taken one meanwhile
        for old in sorted(_spares(environment.name), key=os.path.getmtime)[:-_MOST_OF_A_KIND]:
            remove(old.rename(environment))  # under its spare's name, another job could take it half removed


def take(records: Iterable["RepoDataRecord"], target: Path) -> None:
    """Moves to `target` the spare of its name that has the most of these packages, by size, if any has a fair part."""
    sizes = {f"{unpacked(record).name}.json": record.size or 0 for record in records}

    def worth(spare: Path) -> tuple[int, int]:
        held = [path.name for path in spare.glob("conda-meta/*.json")]
        return sum(sizes.get(name, 0) for name in held), -len(held)

    for (size, _), spare in sorted(((worth(spare), spare) for spare in _spares(target.name)), reverse=True):
        with suppress(OSError):  # another job was quicker
            if size * 4 > sum(sizes.values()):
                spare.rename(target)
            return


def replace_prefix(files: Iterable[Path], old: bytes, new: bytes) -> None:
    if len(old) != len(new):
        raise ValueError("a program has room only for a path of the same length")
    for file in files:
        if not file.is_symlink() and old in (content := file.read_bytes()):
            mode = file.stat().st_mode
            file.unlink()  # it may be read-only
            file.write_bytes(content.replace(old, new))
            file.chmod(mode)
