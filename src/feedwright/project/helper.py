"""The copy of the hand-over helper that a recipe carries, and how to tell an old copy from an edited one."""

import hashlib
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from feedwright.emit.common import HELPER
from feedwright.system.files import read_text

REVISION = 3
"""It rises with each change to the helper, so that an older feedwright does not take a newer copy for an old one."""
_SEAL = re.compile(r"# feedwright's hand-over, revision (\d{1,9}), checksum (\w+)\..*\n")
_BACKEND_ENTRY = re.compile(r'(?m)^(    "([\w.-]+)": (build_with_\w+),\n)')

State = Literal["current", "missing", "old", "unfit", "newer", "edited"]
"""An unfit copy lacks a backend that the recipe uses."""


def helper_text(backends: Collection[str]) -> str:
    """Returns the helper for a recipe that uses these backends. The others are left out, so that less is reviewed."""
    return _sealed(frozenset(backends))


@cache
def _sealed(backends: frozenset[str]) -> str:
    source = (files("feedwright.runtime") / HELPER).read_text(encoding="utf-8")
    unused = {function: line for line, backend, function in _BACKEND_ENTRY.findall(source) if backend not in backends}
    body = source
    for function, entry in unused.items():  # the formatter ends each function with two blank lines
        body = re.sub(rf"(?s)(?<=\n)def {function}\(.*?\n\n\n", "", body).replace(entry, "")
    advice = "`feedwright check` says when to renew it."
    return f"# feedwright's hand-over, revision {REVISION}, checksum {_checksum(body)}. {advice}\n{body}"


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:16]


def backends_named(scripts: Iterable[str]) -> set[str]:
    """Returns the backends with which these scripts call the helper."""
    code = (re.sub(r"(?im)^\s*(#|@?rem\b|::).*", "", text) for text in scripts)
    calling = "\n".join(text for text in code if HELPER in text)
    return set(re.findall(r"""--backend[ =]+["']?([\w.-]+)""", calling))


def state_of(file: Path, backends: Collection[str]) -> State:
    """Compares a copy with the one that this release would write. Line ends do not count."""
    if not file.is_file():
        return "missing"
    text = read_text(file)
    if text == helper_text(backends):
        return "current"
    seal = _SEAL.match(text)
    if not seal or seal[2] != _checksum(text[seal.end() :]):
        return "edited"
    if int(seal[1]) > REVISION:
        return "newer"
    return "old" if {backend for _, backend, _ in _BACKEND_ENTRY.findall(text)} >= set(backends) else "unfit"
