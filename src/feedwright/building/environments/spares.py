"""Environments that finished jobs have left, which any job may take in place of copying its packages anew.

Every job's folder has a path of the same length, so an environment moves by a rename and a change of that path in the
few files that hold it.
"""

import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from feedwright.system.cache import cache_limit, work_dir
from feedwright.system.files import remove
from feedwright.system.package_cache import unpacked

if TYPE_CHECKING:
    from rattler import RepoDataRecord

_MOST_SPARES = 48
_SIZE = re.compile(r"-[0-9a-f]{16}-(\d+)$")
FAIR_FIT = 0.5
"""Below this, turning one environment into another costs about as much as a new one, and loses the first."""
CAN_MOVE = sys.platform == "linux"
"""Elsewhere, a changed program would need a new signature, or the paths differ in length."""


def give(environment: Path, size: int) -> None:
    """Moves it among the spares. The latest are kept, up to a quarter of the cache's limit."""
    os.utime(environment)
    environment.rename(work_dir() / f"spare-{environment.name}-{os.urandom(8).hex()}-{size}")
    with suppress(FileNotFoundError):  # another run has taken one meanwhile
        latest_first = sorted(work_dir().glob("spare-*"), key=os.path.getmtime, reverse=True)
        totals = accumulate(int(found[1]) if (found := _SIZE.search(one.name)) else 0 for one in latest_first)
        for number, (spare, total) in enumerate(zip(latest_first, totals, strict=True)):
            if number >= _MOST_SPARES or (number >= 3 and total > cache_limit() // 4):  # a job has three
                remove(spare.rename(environment))  # under its spare's name, another job could take it half removed


def fit(environment: Path, records: Iterable["RepoDataRecord"]) -> float:
    """Returns the share of these packages that it has, times the share of its own that is wanted."""
    wanted = {f"{unpacked(record).name}.json": record.size or 1 for record in records}
    try:  # a package's record grows with its number of files
        held = {one.name: one.stat().st_size for one in environment.glob("conda-meta/*.json")}
    except OSError:
        return 0
    both = wanted.keys() & held.keys()
    return math.prod(sum(sizes[name] for name in both) / (sum(sizes.values()) or 1) for sizes in (wanted, held))


def best(records: Sequence["RepoDataRecord"], kind: str, to_beat: float) -> list[Path]:
    """Returns the spares of this name that are worth taking, the best first."""
    fits = sorted(((fit(spare, records), spare) for spare in work_dir().glob(f"spare-{kind}-*")), reverse=True)
    return [spare for value, spare in fits if value >= FAIR_FIT and value > to_beat]


def replace_prefix(files: Iterable[Path], old: bytes, new: bytes) -> None:
    if len(old) != len(new):
        raise ValueError("a program has room only for a path of the same length")
    for file in files:
        if not file.is_symlink() and old in (content := file.read_bytes()):
            mode = file.stat().st_mode
            file.unlink()  # it may be read-only
            file.write_bytes(content.replace(old, new))
            file.chmod(mode)
