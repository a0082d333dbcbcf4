"""Rules out that a staged file was read, where the kernel can vouch for that."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self


class ReadWatch:
    """Tells which of these files were opened. Where Linux's inotify cannot watch one, it always counts as opened."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files, self._names = files, dict[int, str]()
        self._events: Any = None

    def __enter__(self) -> Self:
        self._names = {}
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            with suppress(OSError):  # the user's limit on watches is reached
                self._events = INotify()
                # A file that is linked or moved elsewhere can be read there after the watch has ended.
                touched = flags.OPEN | flags.ATTRIB | flags.MOVE_SELF
                for name, path in self._files.items():
                    self._names[self._events.add_watch(path, touched)] = name
        return self

    def __exit__(self, *_: object) -> None:
        if self._events:
            self._events.close()

    def opened(self) -> set[str]:
        """Returns those that were opened since the last call."""
        watches = {event.wd for event in self._events.read(timeout=0)} if self._events else set()
        if watches - self._names.keys():  # the kernel's queue ran over
            return set(self._files)
        return self._files.keys() - {name for watch, name in self._names.items() if watch not in watches}
