"""How a check ended."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Status = Literal["passed", "flaky", "skipped", "failed", "timed out"]
_TAIL_BYTES, _TAIL_LINES = 8192, 20


@dataclass(frozen=True)
class Result:
    package: str
    environment: str
    """What sets it apart, such as `NumPy 1.26.4, BLAS blis`."""
    check: str
    status: Status
    seconds: float = 0
    detail: str = ""
    log: Path | None = None

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timed out")


def tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-_TAIL_LINES:])
