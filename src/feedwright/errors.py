"""Every failure that a user can cause, each with its exit status."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, NamedTuple


class Place(NamedTuple):
    """A file, and a line in it where one is known."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        path = Path(self.file)
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        return f"{shown}:{self.line}" if self.line else str(shown)


class FeedwrightError(Exception):
    """Says what went wrong (`message`, `details`), where (`place`) and what to do next (`hint`)."""

    exit_status: ClassVar[int]
    label: ClassVar[str]

    def __init__(
        self, message: str, place: Place | None = None, *, details: Iterable[str] = (), hint: str = ""
    ) -> None:
        super().__init__(message)
        self.message, self.place, self.details, self.hint = message, place, tuple(details), hint

    def __str__(self) -> str:
        head = f"{self.place}: {self.message}" if self.place else self.message
        return "\n  ".join([head, *self.details, *filter(None, [self.hint])])


class StaleError(FeedwrightError):
    exit_status, label = 1, "stale"


class InputError(FeedwrightError):
    exit_status, label = 2, "input"


class ModelError(InputError):
    label = "model"


class EditsError(FeedwrightError):
    exit_status, label = 4, "edits"


class MachineError(FeedwrightError):
    exit_status, label = 5, "machine"


class PatchError(FeedwrightError):
    exit_status, label = 6, "patch"


class BuildError(FeedwrightError):
    exit_status, label = 7, "build"


class SolveError(BuildError):
    label = "solve"
