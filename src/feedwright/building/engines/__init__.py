"""Engines make a job's packages. To add one, write a module with a class `Engine`, and name it in options.ENGINES."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from feedwright.building.work import Run, Work


class BaseEngine(ABC):
    def __init__(self, run: Run) -> None:
        self.run = run

    def reuse(self, work: Work) -> bool:
        """If the job needs no work, fills in its packages and returns True."""
        return False

    @abstractmethod
    def start(self, works: Sequence[Work]) -> None:
        """Installs what the engine needs, before any of these jobs is built."""

    @abstractmethod
    def build(self, work: Work) -> None:
        """Builds the staged recipe and publishes its packages. Each job has a thread of its own."""
