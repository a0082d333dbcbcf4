"""How the library reports progress: it calls back, and never prints."""

from collections.abc import Callable
from typing import Literal, NamedTuple


class Event(NamedTuple):
    """`progress` replaces the last one of its `subject`; `done` ends that subject; the rest are single lines."""

    kind: Literal["progress", "done", "note", "warning"]
    message: str
    subject: str = ""
    completed: int = 0
    total: int = 0
    """This is 0 where it is not known."""
    unit: str = ""
    """While a script runs, this says what is counted: each `object`, or each `step` of ninja."""
    seconds_left: float | None = None


Reporter = Callable[[Event], None]


def silent(event: Event) -> None:
    """The default reporter."""
