"""The caller's variables that reach a job, and the files that they name."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from feedwright.resolved import ResolvedJob
from feedwright.system.conda_build import BUILD_VARIABLES
from feedwright.system.files import digest
from feedwright.system.trees import Entry, LeftOut, TooLarge, Tree, scan

UNCOUNTABLE = "uncountable "
"""A random text follows this, since what cannot be counted is never taken as unchanged."""
_MOST_ENTRIES = 100_000
_PATH_IN_VALUE = re.compile(r"(?:^|[\s=:;,])(?:-[A-Za-z]+)?(/[^\s:;,/][^\s:;,]*)")


def passed_variables(resolved: ResolvedJob) -> dict[str, str]:
    """Returns the caller's variables that the recipe asks for by name."""
    names = (fact.value for output in resolved.outputs for fact in output.lists.get("build.script_env", ()))
    return {name: os.environ[name] for name in (*names, *resolved.variables) if name in os.environ}


def flag_variables() -> dict[str, str]:
    """Returns those that conda-build passes on to every script, such as CFLAGS."""
    stated = {name: os.environ[name] for name in BUILD_VARIABLES if name in os.environ}
    return {name: re.sub(r"--jobserver-\S+", "", value) for name, value in stated.items()}  # new in each run of make


def named_files(variables: Mapping[str, str], left_out: LeftOut) -> Tree:
    """Lists what each absolute path in a value leads to. A folder, such as an SDK, counts by its files' times."""
    found = Tree()
    for name, value in variables.items():
        whole = os.path.isabs(value) and os.path.exists(value)
        for number, path in enumerate([value] if whole else _PATH_IN_VALUE.findall(value)):
            if os.access(path, os.R_OK):
                found[f"${name}/{number}"] = _summary(Path(path).resolve(), left_out)
    return found


def _summary(path: Path, left_out: LeftOut) -> Entry:
    root = Entry.of(str(path), path.stat())
    try:
        stamps = [(name, entry.stamp) for name, entry in scan(path, left_out, _MOST_ENTRIES).items()]
    except (TooLarge, OSError):
        return root._replace(content=UNCOUNTABLE + os.urandom(16).hex())
    return root._replace(content=digest(stamps)) if root.is_folder else root
