"""Tells feedwright's own output and cache from a user's files, by the marks in them and never by a folder's name."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from feedwright.system.cache import MARK

OUTPUT_MARK = ".feedwright-output"
_IN_OUTPUT = re.compile(
    r"noarch|(linux|osx|win|freebsd|emscripten|wasi)-\w+|logs|report\.(json|html)|summary\.md|checkpoint\.zip"
    rf"|rehearsal|\.lock|\..*\.partial|{re.escape(OUTPUT_MARK)}"
)


def mark_output(folder: Path) -> None:
    """The mark lists what the user already had there under a name like those that we write."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / OUTPUT_MARK).exists():
        names = os.listdir(folder)
        was_output = {".lock", "report.json"} <= set(names)
        theirs = [] if was_output else filter(_IN_OUTPUT.fullmatch, names)
        (folder / OUTPUT_MARK).write_text("".join(f"{name}\n" for name in theirs), encoding="utf-8")


class OwnFiles:
    """Leaves out of a scan what feedwright wrote, the environment that it runs in, and the given paths."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_folder: dict[str, set[str]] = {}
        for path in (Path(sys.prefix), *paths):
            self._by_folder.setdefault(str(path.parent.resolve()), set()).add(path.name)

    def __call__(self, folder: str, names: list[str]) -> set[str]:
        if MARK in names and os.path.isfile(os.path.join(folder, MARK)):
            return set(names)
        written: set[str] = set()
        if OUTPUT_MARK in names:
            theirs = Path(folder, OUTPUT_MARK).read_text(encoding="utf-8").splitlines()
            written = set(filter(_IN_OUTPUT.fullmatch, names)).difference(theirs)
        return written | self._by_folder.get(folder, set())
