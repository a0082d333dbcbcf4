"""Says how a check ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Status = Literal["passed", "flaky", "skipped", "failed", "timed out"]


@dataclass(frozen=True)
class Result:
    package: str
    environment: str
    """This says what sets the environment apart, such as `NumPy 1.26.4, BLAS blis`."""
    check: str
    status: Status
    seconds: float = 0
    detail: str = ""
    log: Path | None = None

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timed out")

    @property
    def subject(self) -> str:
        return f"{self.package} with {self.environment}".removesuffix(" with default")
