"""Text with references in it.

A model's strings are plain text in every format. To refer to something, put a reference in an f-string:
`f"{PREFIX}/lib"`. It travels inside the string as a marker, which each emitter spells in its own way.
"""

import re
from dataclasses import dataclass

from feedwright.errors import ModelError

_MARKED = re.compile("\ue000(\\d+)\ue001")
_NUMBERS: dict["Reference", int] = {}
_REFERENCES: list["Reference"] = []


class Reference:
    def __str__(self) -> str:
        if self not in _NUMBERS:
            _NUMBERS[self] = len(_REFERENCES)
            _REFERENCES.append(self)
        return f"\ue000{_NUMBERS[self]}\ue001"


def pieces(text: str) -> list[str | Reference]:
    """The text as literal stretches and references."""
    parts = _MARKED.split(text)
    return [_REFERENCES[int(part)] if index % 2 else part for index, part in enumerate(parts) if part]


def checked_name(name: object, what: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)):
        raise ModelError(f"{name!r} is not a valid name for {what}", hint="use letters, digits and _")
    return name


@dataclass(frozen=True)
class Variable(Reference):
    """An environment variable of a script or test."""

    name: str


@dataclass(frozen=True)
class KeyValue(Reference):
    """The value of a variant key; with `digits`, without its dots."""

    key: str
    digits: bool = False


@dataclass(frozen=True)
class Known(Reference):
    """Something that every format knows: version, build_number, hash or python."""

    name: str


@dataclass(frozen=True)
class Bash(Reference):
    """Bash that is pasted between double quotes as it is."""

    code: str


@dataclass(frozen=True)
class Toolchain(Reference):
    """`compiler('c')` or `stdlib('c')`."""

    kind: str
    language: str


@dataclass(frozen=True)
class Pin(Reference):
    """`pin_subpackage` on a sibling output, or `pin_compatible` on a host package."""

    package: str
    sibling: bool
    exact: bool = False
    max_pin: str = "x"
    min_pin: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+", self.package, re.ASCII):
            raise ModelError(f"{self.package!r} is not a package name")
        for pattern in filter(None, (self.max_pin, self.min_pin)):
            if not re.fullmatch(r"x(\.x)*", pattern):
                raise ModelError(f"{pattern!r} is not a pin pattern", hint='use "x", "x.x" and so on')


def in_shell(text: str, windows: bool) -> str:
    """The text with its variables as cmd or bash spells them. Other references stay."""

    def spelled(piece: str | Reference) -> str:
        if isinstance(piece, Variable):
            return f"%{piece.name}%" if windows else f"${{{piece.name}}}"
        return piece.code if isinstance(piece, Bash) else str(piece)

    return "".join(map(spelled, pieces(text)))
