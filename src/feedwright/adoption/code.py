"""Python source for a model, laid out as a formatter would."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import combinations, groupby
from typing import NamedTuple

from feedwright.adoption.expressions import BARE_HASH
from feedwright.adoption.values import Piece, Varying
from feedwright.errors import InputError
from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.model import text as t
from feedwright.model.spelling import condition

WIDTH = 120
_KNOWN = {"version": "VERSION", "build_number": "BUILD_NUMBER", "hash": "HASH", "python": "PY"}


class Group(NamedTuple):
    """A call or a list."""

    opening: str
    parts: tuple["Code", ...]
    closing: str


Code = str | Group


class Item(NamedTuple):
    code: Code
    condition: c.Condition = c.ALWAYS
    why: str = ""
    around: tuple[c.Condition, ...] = ()
    """Further conditions, from the outside in, which keep their nesting."""


def prefixed(prefix: str, code: Code) -> Code:
    return prefix + code if isinstance(code, str) else code._replace(opening=prefix + code.opening)


def call(function: str, /, *arguments: Code, **keywords: Code | None) -> Group:
    named = (prefixed(f"{name}=", value) for name, value in keywords.items() if value)
    return Group(f"{function}(", (*arguments, *named), ")")


def listed(parts: Sequence[Code]) -> Code | None:
    return Group("[", tuple(parts), "]") if len(parts) > 1 else next(iter(parts), None)


def flat(code: Code) -> str:
    return code if isinstance(code, str) else f"{code.opening}{', '.join(map(flat, code.parts))}{code.closing}"


def laid_out(code: Code, depth: int = 0) -> str:
    margin = "    " * depth
    if isinstance(code, str) or (len(margin + flat(code)) < WIDTH and "\n" not in flat(code)):
        return textwrap.indent(flat(code), margin)
    return "".join(
        [margin, code.opening, "\n", *(f"{laid_out(p, depth + 1)},\n" for p in code.parts), margin, code.closing]
    )


def quoted(plain: str) -> str:
    written = repr(plain)
    return f'"{written[1:-1]}"' if written[0] == "'" and '"' not in plain else written


def prose(plain: str) -> str:
    """Returns long text as adjacent literals."""
    rows = textwrap.wrap(
        plain,
        WIDTH - 30,
        drop_whitespace=False,
        break_long_words=False,
        replace_whitespace=False,
        break_on_hyphens=False,
        expand_tabs=False,
    )
    return "\n".join(map(quoted, rows or [""]))


def _reference(reference: t.Reference) -> Code:
    match reference:
        case t.Known(name):
            return _KNOWN[name]
        case t.Variable(name):
            return name if str(reference) == getattr(names, name, None) else f'var("{name}")'
        case t.KeyValue(names.CUDA_KEY.name, digits):
            return "cuda.digits" if digits else "cuda.toolkit"
        case t.KeyValue(key, digits):
            return f'key("{key}"){".digits" * digits}'
        case t.Bash(code):
            return call("bash", quoted(code))
        case t.Toolchain(kind, language):
            return f'{kind}("{language}")'
        case t.Pin(package, sibling, exact, max_pin, min_pin):
            limits = {"min_pin": min_pin and quoted(min_pin), "max_pin": quoted(max_pin) if max_pin != "x" else ""}
            return call("pin" if sibling else "pin_compatible", quoted(package), exact="True" * exact, **limits)
    assert isinstance(reference, Varying)
    parts = reference.pieces
    if _exclusive(parts):
        return choice(parts if _cover_all(parts) else (Piece(""), *parts))
    return " + ".join(flat(choice([Piece(""), part])) for part in parts)


def choice(parts: Sequence[Piece]) -> Code:
    """Returns the last piece whose condition holds, as of a key that a YAML mapping repeats."""
    ordered = sorted(parts, key=lambda part: len(condition(part.condition))) if _exclusive(parts) else parts[::-1]
    alternatives: list[Code] = []
    for count, part in enumerate(ordered, 1):
        if _cover_all(ordered[:count]):
            return call("choose", *alternatives, text(part.value)) if alternatives else text(part.value)
        alternatives.append(call("when", condition(part.condition), text(part.value)))
    return call("choose", *alternatives)


def text(marked: str) -> Code:
    if BARE_HASH in marked:
        raise InputError("a model has PKG_HASH only with an h in front of it")
    parts = t.pieces(marked)
    if all(isinstance(part, str) for part in parts):
        return quoted(marked)
    if len(parts) == 1 and not isinstance(parts[0], str | t.KeyValue):
        return _reference(parts[0])
    written = [(part if isinstance(part, str) else flat(_reference(part)), isinstance(part, str)) for part in parts]
    # Before Python 3.12, an f-string's fields can hold neither a backslash nor its own kind of quote.
    if any("'" in part or "\\" in part for part, plain in written if not plain):
        return " + ".join(quoted(part) if plain else f"str({part})" for part, plain in written)
    escaped = str.maketrans({"\\": "\\\\", '"': '\\"', "{": "{{", "}": "}}", "\n": "\\n"})
    fields = (part.translate(escaped) if plain else "{" + part.replace('"', "'") + "}" for part, plain in written)
    return f'f"{"".join(fields)}"'


def nested(items: Iterable[Item]) -> list[Code]:
    """Neighbours that share a reason, or the start of a condition, share one call."""
    codes: list[Code] = []
    steps = [Item(item.code, c.ALWAYS, item.why, (*item.around, *_terms(item.condition))) for item in items]
    steps = [item for item in steps if c.all_of(*item.around) != c.NEVER]  # a loop over platforms leaves such lines
    for head, neighbours in groupby(steps, key=lambda item: item.around[:1]):
        group = list(neighbours)
        if not head:
            for why, same in groupby(group, key=lambda item: item.why):
                codes += _because(why, [item.code for item in same])
            continue
        shared = [term for term in group[0].around if all(term in item.around for item in group)]
        why = group[0].why if len({item.why for item in group}) == 1 else ""
        inner = (
            Item(item.code, c.ALWAYS, "" if why else item.why, tuple(t for t in item.around if t not in shared))
            for item in group
        )
        needed = [t for t in shared if not (isinstance(t, c.Not) and any(o != t and _exclude(~t, o) for o in shared))]
        codes.append(call("when", condition(c.all_of(*needed)), *nested(inner), why=why and prose(why)))
    return codes


def _exclude(one: c.Condition, other: c.Condition) -> bool:
    return one == ~other or one & other == c.NEVER


def _exclusive(parts: Sequence[Piece]) -> bool:
    return all(_exclude(one.condition, other.condition) for one, other in combinations(parts, 2))


def _cover_all(parts: Sequence[Piece]) -> bool:
    opposite = any(one.condition == ~other.condition for one, other in combinations(parts, 2))
    return opposite or c.any_of(*(part.condition for part in parts)) == c.ALWAYS


def _because(why: str, codes: list[Code]) -> list[Code]:
    if why and len(codes) == 1 and isinstance(only := codes[0], Group) and only.opening[0].isupper():
        return [only._replace(parts=(*only.parts, f"why={prose(why)}"))]
    return [call("because", prose(why), *codes)] if why else codes


def _terms(holds: c.Condition) -> tuple[c.Condition, ...]:
    return holds.terms if isinstance(holds, c.All) else () if holds == c.ALWAYS else (holds,)
