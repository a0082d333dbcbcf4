"""What a job has finished so far, kept in the cache beside its packages."""

import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from feedwright.building.report import Package, Pinned
from feedwright.errors import InputError
from feedwright.system import stored
from feedwright.system.files import sha256_of, write_files


class Keys(msgspec.Struct, frozen=True):
    """With `Made.read`, these decide a package's files, the outcome of its tests, and its copy of the recipe."""

    build: str
    test: str
    recipe: str


class Made(msgspec.Struct):
    keys: Keys
    package: Package
    accepted: bool = False
    """It has passed its tests and the audit."""
    published: bool = False
    """These files have been in the channel, if perhaps with another info folder."""
    read: dict[str, str] = {}
    """This is the content of each staged file that its build may have read."""


class Complete(msgspec.Struct):
    """The last run that finished the whole job."""

    key: str
    files: list[str]
    environments: dict[str, list[Pinned]]
    solved_at: float = msgspec.field(default_factory=time.time)


class Content(stored.Stored):
    made: dict[str, Made] = {}
    complete: Complete | None = None


class Journal:
    def __init__(self, root: Path) -> None:
        self._file, self.store, self._lock = root / "journal.json", root / "packages", threading.Lock()
        self.content = Content()
        with suppress(InputError):  # without a readable journal, nothing is taken as done
            self.content = stored.load(self._file, Content)

    def intact(self, file: str) -> Made | None:
        made, path = self.content.made.get(file), self.store / file
        return made if made and path.is_file() and sha256_of(path) == made.package.sha256 else None

    def save(self) -> None:
        with self._lock:
            write_files({self._file: msgspec.json.encode(self.content)})
