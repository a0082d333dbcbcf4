"""Which of the variables that a build is given are secret, and keeping them out of logs and packages."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from feedwright.errors import BuildError
from feedwright.system.packages import members

_NAME = re.compile(
    r"(?i)token(?!iz)|secret|passw|passphrase|credential|auth(?!or(?!iz))|cookie|(^|_)(api)?(key|pat|pass|pwd|creds?)(_|$)"
)
_VALUE = re.compile(r"(gh[pousr]_|github_pat_|glpat-|pypi-|xox[a-z]-|AKIA|eyJ)\S{8}|-----BEGIN [A-Z ]*PRIVATE")
_IN_URL = re.compile(r"://(?:[^/@\s:]*:)?([^/@\s]+)@")
_SHORTEST_SECRET, _SHORTEST_TELLING = 4, 8
"""Text that is shorter than the second turns up in any log or binary by chance."""


def secret_values(passed: Mapping[str, str]) -> dict[str, str]:
    """By variable: those that the recipe asks for and that look secret, and the passwords in URLs that scripts see."""
    reaching = {k: v for k, v in os.environ.items() if k.lower().endswith(("_proxy", "_ccache_remote"))} | dict(passed)
    found = {name: url[1] for name, value in reaching.items() if (url := _IN_URL.search(value))}
    for name, value in passed.items():
        if (_NAME.search(name) or _VALUE.match(value)) and not (os.path.isabs(value) and os.path.exists(value)):
            found[name] = value.strip()
    return {name: value for name, value in found.items() if len(value) >= _SHORTEST_SECRET}


def hidden_texts(passed: Mapping[str, str]) -> list[str]:
    """What a log must not show. A secret need not look like one, so that is every long value but a path, too."""
    long = [v for v in passed.values() if len(v) >= _SHORTEST_TELLING and not (os.path.isabs(v) and os.path.exists(v))]
    whole = [*secret_values(passed).values(), *long]
    # `set -x` requotes a value, and a log may split it into lines.
    pieces = [piece for value in whole for piece in re.split(r"""['"\\\x00-\x1f]""", value)]
    return sorted({text for text in (*whole, *pieces) if len(text) >= _SHORTEST_SECRET}, key=lambda t: (-len(t), t))


def masked(text: str, hidden: Iterable[str]) -> str:
    for secret in hidden:
        text = text.replace(secret, "*" * len(secret))
    return text


def sought(passed: Mapping[str, str]) -> dict[str, bytes]:
    return {name: os.fsencode(v) for name, v in secret_values(passed).items() if len(v) >= _SHORTEST_TELLING}


def leaked_in(blocks: Iterable[bytes], values: Mapping[str, bytes]) -> str | None:
    """The name of one whose value is there."""
    overlap, window = max(map(len, values.values())), b""
    for block in blocks:
        window = window[-overlap:] + block
        if leaked := [name for name, value in values.items() if value in window]:
            return leaked[0]
    return None


def refuse_leaks(package: Path, passed: Mapping[str, str]) -> None:
    """Raises if a script wrote a secret into the package. With no secret at hand, it reads nothing."""
    values = sought(passed)
    for member in members(package) if values else ():
        names = os.fsencode(f"{member.path}\0{member.symlink or ''}\0")
        if leaked := leaked_in(chain([names], iter(member.read, b"")), values):
            where = masked(member.path, hidden_texts(passed))
            hint = "keep the scripts from writing it, or take it out of build/script_env"
            raise BuildError(f"{package.name} holds the value of {leaked}, in {where}", hint=hint)
