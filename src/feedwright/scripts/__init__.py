"""Reads build scripts without running them: what they export, test and start in one job."""

import re
from collections.abc import Mapping
from pathlib import Path

from feedwright.resolved import Fact, Job
from feedwright.scripts.bash import Bash
from feedwright.scripts.cmd import Cmd
from feedwright.scripts.shell import Trace

__all__ = ["Trace", "expansion_of", "exported", "follow"]


def expansion_of(name: str) -> str:
    """A pattern for where bash reads this variable."""
    return rf"\$\{{?{re.escape(name)}\b"


def follow(script: Path, job: Job, known: Mapping[str, str]) -> Trace:
    """`known` holds what conda-build sets beside the variant keys: PKG_NAME, PKG_VERSION and so on."""
    return (Cmd if script.suffix == ".bat" else Bash)(script, job, known).follow()


def exported(script: Path, job: Job, known: Mapping[str, str]) -> dict[str, Fact]:
    """What the script has exported when it starts the compile, or at its end if it compiles nothing.

    Variant keys and `known` are filled in; other variables stay `${NAME}` or `%NAME%`. A value that depends on a
    branch that cannot be decided reads `$(either 'a' or 'b')`.
    """
    return follow(script, job, known).environment
