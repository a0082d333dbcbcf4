"""Reads build scripts without running them: what they export, test and start in one job."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from feedwright.resolved import Job, ResolvedOutput, Script
from feedwright.scripts.bash import Bash
from feedwright.scripts.cmd import Cmd
from feedwright.scripts.shell import Shell, Trace

__all__ = ["Trace", "expansion_of", "follow", "shell_for"]

S = TypeVar("S", bound=Shell)


def expansion_of(name: str) -> str:
    """Returns a pattern for where bash reads this variable."""
    return rf"\$\{{?{re.escape(name)}\b"


def shell_for(
    output: ResolvedOutput, job: Job, recipe_dir: Path, known: Mapping[str, str], shells: tuple[type[S], type[S]]
) -> S:
    """Returns the one of a bash and a cmd reader that suits the output's script."""
    suffix = next((part.suffix for part in output.script if isinstance(part, Script)), job.script_suffix)
    return shells[suffix == ".bat"](replace(job, variant={**job.variant, **output.variant}), recipe_dir, known)


def follow(output: ResolvedOutput, job: Job, recipe_dir: Path) -> Trace:
    """Follows an output's script. Variant keys are filled in, and other variables stay `${NAME}` or `%NAME%`.

    A value that depends on a branch that cannot be decided reads `$(either 'a' or 'b')`.
    """
    known = {"PKG_NAME": output.name, "PKG_VERSION": output.version} if output.version else {}
    return shell_for(output, job, recipe_dir, known, (Bash, Cmd)).follow(output.script)
