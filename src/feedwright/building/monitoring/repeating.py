"""Looks at a running build every second, from a thread of its own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_INTERVAL_SECONDS = 1.0


@contextmanager
def every_second(look: Callable[[], None]) -> Iterator[None]:
    """Calls `look` until the block ends. A file that cannot be read just then costs only that one look."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_INTERVAL_SECONDS):
            with suppress(OSError):
                look()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
