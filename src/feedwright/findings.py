"""What a rule reports, about a recipe or about a package."""

from dataclasses import dataclass
from typing import Literal

from feedwright.errors import Place

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    place: Place | None = None
    fix: str = ""
    subjects: tuple[str, ...] = ()
    """The ids of the jobs, or the file names of the packages, that it affects."""
