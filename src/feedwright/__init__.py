"""Model, check and build the libtorch/pytorch conda recipe, compiling nothing twice.

Models are written with `feedwright.model`. Each name here is imported on first use, which keeps the command quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedwright.adoption import adopt
    from feedwright.auditing import audit
    from feedwright.building.options import BuildOptions
    from feedwright.building.run import build
    from feedwright.bumping import bump
    from feedwright.checks import check
    from feedwright.comparison import diff
    from feedwright.errors import FeedwrightError
    from feedwright.events import Event
    from feedwright.findings import Finding
    from feedwright.generation import generate
    from feedwright.project import Project
    from feedwright.rebuilds import why_rebuild
    from feedwright.smoke_tests import smoke

__all__ = [
    "BuildOptions", "Event", "FeedwrightError", "Finding", "Project",
    "adopt", "audit", "build", "bump", "check", "diff", "generate", "smoke", "why_rebuild",
]  # fmt: skip
_HOMES = {
    "BuildOptions": "building.options",
    "Event": "events",
    "FeedwrightError": "errors",
    "Finding": "findings",
    "Project": "project",
    "adopt": "adoption",
    "audit": "auditing",
    "build": "building.run",
    "bump": "bumping",
    "check": "checks",
    "diff": "comparison",
    "generate": "generation",
    "smoke": "smoke_tests",
    "why_rebuild": "rebuilds",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'feedwright' has no attribute {name!r}")
        return getattr(importlib.import_module(f"feedwright.{_HOMES[name]}"), name)
