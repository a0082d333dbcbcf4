"""Text with references in it.

A model's strings are plain text in every format. To refer to something, put a reference in an f-string:
`f"{PREFIX}/lib"`. It travels inside the string as a marker, which each emitter spells in its own way.
Such a string is `Unknown`, and refuses to let a model take it apart.
"""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from feedwright.errors import ModelError

_MARKED = re.compile("\ue000(\\d+)\ue001")
_NUMBERS: dict["Reference", int] = {}
_REFERENCES: list["Reference"] = []


class Reference:
    def __str__(self) -> str:
        if self not in _NUMBERS:
            _NUMBERS[self] = len(_REFERENCES)
            _REFERENCES.append(self)
        return Unknown(f"\ue000{_NUMBERS[self]}\ue001")


def pieces(text: str) -> list[str | Reference]:
    """Returns the text as literal stretches and references."""
    return list(_pieces(str.__str__(text)))


@lru_cache(maxsize=4096)
def _pieces(text: str) -> tuple[str | Reference, ...]:
    parts = _MARKED.split(text)
    return tuple(_REFERENCES[int(part)] if index % 2 else part for index, part in enumerate(parts) if part)


class Unknown(str):
    """Text with a reference in it. It refuses to answer a model wherever the answer depends on the job."""

    def __str__(self) -> str:
        return self

    def __radd__(self, other: str) -> str:
        return Unknown(str.__add__(other, self))


def guarded(value: Any) -> Any:
    """Returns the value, with each text in it that holds a reference made `Unknown`."""
    if isinstance(value, list):
        return [guarded(item) for item in value]
    return Unknown(value) if type(value) is str and "\ue000" in value else value


def refusal(what: str) -> ModelError:
    hint = 'put it in an f-string as it is; to branch, use choose() or when() with since("2.14") or key("k").is_("a")'
    return ModelError(f"{what} cannot work on a reference, whose value is not known while the model runs", hint=hint)


def _first_difference_is_literal(text: str, other: object) -> bool:
    """Says whether two texts are equal, or first differ where neither has a value that depends on the job."""
    if not isinstance(other, str):
        return not isinstance(other, int | float)
    at = len(os.path.commonprefix([text, other]))  # noqa: RUF071
    markers = (found for one in (text, other) for found in _MARKED.finditer(one) if found.start() <= at < found.end())
    return all(isinstance(_REFERENCES[int(found[1])], Pin | Toolchain) for found in markers)


def _is_answerable(name: str, text: str, args: tuple[Any, ...]) -> bool:
    """Says whether a method of str gives the same answer for the text's markers as for their values."""
    parts = pieces(text)
    literals = [part for part in parts if isinstance(part, str)]
    match name, args:
        case "__add__" | "__mul__" | "__rmul__" | "join", _:
            return True
        case "__format__", [spec]:
            return not spec
        case "__eq__" | "__ne__" | "__lt__" | "__le__" | "__gt__" | "__ge__", [other]:
            return _first_difference_is_literal(text, other)
        case "startswith" | "removeprefix", [str(head)]:
            return text.startswith(head) or _first_difference_is_literal(text, head)
        case "endswith" | "removesuffix", [str(tail)]:
            last = parts[-1]
            return text.endswith(tail) or (isinstance(last, str) and not tail.endswith(last))
        case "__contains__", [part]:
            return part in text if "\ue000" in part else any(part in literal for literal in literals)
        case "__hash__", _:  # a table that is looked up by a version would never have the key
            return bool(literals) or not isinstance(parts[0], Known | KeyValue)
        case "__bool__", _:
            return any(isinstance(part, str | Known | Pin | Toolchain) for part in parts)
        case ("split" | "splitlines" | "strip" | "lstrip" | "rstrip", []) | ("__mod__" | "format" | "format_map", _):
            return bool(literals)
    return False


def _guard(name: str) -> Callable[..., Any]:
    plain = getattr(str, name, None) or {"__bool__": bool, "__int__": int, "__float__": float}[name]

    def method(self: Unknown, *args: Any, **options: Any) -> Any:
        text = str.__str__(self)
        caller = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        if caller == "feedwright" or caller in sys.stdlib_module_names:
            return plain(text, *args, **options)
        given = tuple(str.__str__(one) if isinstance(one, str) else one for one in args)
        if (options and name != "format") or not _is_answerable(name, text, given):
            raise refusal(_OPERATORS.get(name, f"{name}()"))
        return guarded(plain(text, *args, **options))

    return method


_OPERATORS = {
    **dict.fromkeys(("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"), "a comparison"),
    **{f"__{name}__": f"{name}()" for name in ("len", "int", "float", "repr")},
    "__add__": "+",
    "__mul__": "*",
    "__rmul__": "*",
    "__mod__": "%",
    "__contains__": "`in`",
    "__bool__": "`if`",
    "__getitem__": "a slice",
    "__iter__": "a loop",
    "__format__": "a format spec",
    "__hash__": "a look-up",
}
for _name in (*_OPERATORS, *(name for name in vars(str) if not name.startswith("_") and name != "maketrans")):
    setattr(Unknown, _name, _guard(_name))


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
