"""How conda-build spells Pythons, pins and skips. The readers of every kind of recipe and the emitters share it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import product

from feedwright.model import conditions as c
from feedwright.resolved import (
    Axis,
)

DEFAULT_PYTHON = {"python": "3.12"}
"""conda-build takes its own Python where the variant file names none."""
NO_TEST = "no_test_has_this_name"
"""Keeps a `-k` expression valid in a job that skips nothing."""


def python_label(variant: Mapping[str, str]) -> str:
    """Returns a label such as 3.13 or 3.14t."""
    spec = variant.get("python", DEFAULT_PYTHON["python"])
    threaded = re.search(r"cp\d+t\b", spec) or variant.get("is_freethreading", "").lower() == "true"
    return ".".join(map(str, c.version_numbers(spec)[:2])) + ("t" if threaded else "")


def combinations(axes: Iterable[Axis]) -> Iterator[dict[str, str]]:
    return ({key: value for row in rows for key, value in row.items()} for rows in product(*axes))


def bounds(version: str, max_pin: str, min_pin: str = "") -> str:
    """Returns conda-build's pin expression: ">=2.13.0,<2.14.0a0" for 2.13.0 and x.x."""
    parts = version.split(".")
    lower = ".".join(parts[: min_pin.count("x") or None]) if "x" in (min_pin or "x") else min_pin
    if "x" not in max_pin:  # a v1 recipe may give a version, or no bound
        return f">={lower}{f',<{max_pin}' * bool(max_pin)}"
    upper = parts[: max_pin.count("x")]
    upper[-1] = str((c.version_numbers(upper[-1]) or (0,))[0] + 1)
    return f">={lower},<{'.'.join(upper)}.0a0"


@lru_cache(maxsize=4096)
def with_wildcard(spec: str) -> str:
    """`fmt 12.1` means `fmt 12.1.*`."""
    return f"{spec}.*" if re.fullmatch(r"\S+ [\w.]+", spec) else spec


def compatible_pin(package: str, exact: bool, max_pin: str, min_pin: str = "") -> str:
    """Returns how a pin_compatible stands in a resolved job: its bounds are known only after solving."""
    return f"{package} # pin_compatible {'exact' if exact else f'{min_pin} {max_pin}'.strip()}"


def bracketed(skip: str) -> str:
    return f"({skip})" if " " in skip else skip
