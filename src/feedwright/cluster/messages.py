"""What passes between the machine that asks for a build and a worker."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from feedwright import errors
from feedwright.building.options import BuildOptions
from feedwright.building.report import Report
from feedwright.project.local_variants import LocalVariants

PIECE_BYTES = 8 * 2**20
"""Files travel in pieces of this size, one at a time, so no machine holds more of one in memory."""
# In a job's folder on the worker:
BUNDLE, TREE, OUTPUT, EVENTS, OUTCOME, STDERR = "bundle", "tree", "output", "events", "outcome", "stderr"


@dataclass(frozen=True)
class Machine:
    platform: str
    memory: int
    """In bytes."""
    jobs_run: frozenset[str] = frozenset()
    """Those of this project that it has had before, and so may have in its cache."""


@dataclass(frozen=True)
class Order:
    job: str
    options: BuildOptions
    """Its `source` is a path in the bundle, and its `output` is the client's folder."""
    project: Path
    """In the bundle."""
    local: LocalVariants
    """Its files are paths in the bundle."""
    origin: Path
    """The client's folder that the bundle stands for."""
    bundle_sha256: str
    memory_per_compiler: int
    variables: dict[str, str] = field(repr=False)
    """Dask logs the arguments of a call that fails, and these may be secret."""


class Failure(msgspec.Struct):
    kind: str
    message: str
    place: errors.Place | None
    details: tuple[str, ...]
    hint: str

    @classmethod
    def of(cls, error: errors.FeedwrightError) -> "Failure":
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return cls(kind.__name__, error.message, error.place, error.details, error.hint)

    def error(self) -> errors.FeedwrightError:
        kind: type[errors.FeedwrightError] = getattr(errors, self.kind)
        return kind(self.message, self.place, details=self.details, hint=self.hint)


class Outcome(msgspec.Struct):
    report: Report | None = None
    """There is none if the job never started."""
    failure: Failure | None = None
    logs: list[str] = []
