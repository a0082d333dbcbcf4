"""Text and conditions in recipe.yaml, which is read as YAML first and as Jinja after."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from feedwright.emit.common import Branch, Reasons, indent, jinja_expression, nest
from feedwright.emit.scalars import NOT_PLAIN
from feedwright.errors import Place
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.items import Entry

_KNOWN = {
    "version": "package_version",
    "build_number": "package_build",
    "hash": "'h' ~ hash",
    "python": "python | version_to_buildstring",
}


def as_jinja(condition: c.Condition) -> str:
    return c.spell(condition, _atom)


def optional(key: str) -> str:
    """Gives the key a default. A key that a job lacks is an error here, where conda-build takes it as false."""
    return f"{key} | default('')"


def _atom(atom: c.Condition, negated: bool) -> str:
    equals, differs, denied = ("!=", "==", "not ") if negated else ("==", "!=", "")
    match atom:
        case c.Constant(value):
            return str(value != negated).lower()
        case c.Platform(name):
            return denied + ("(x86 or x86_64)" if name == "x86" else name)
        case c.Equals(key, "True"):
            return f"{optional(key)} | lower {equals} 'true'"
        case c.Equals(key, value):
            # A value that is all digits may have been read as an integer; any filter makes it text again.
            as_text = " | trim" if value.lstrip("+-").isdigit() else ""
            return f"{optional(key)}{as_text} {equals} '{value}'"
        case c.Cross():
            return f"build_platform {differs} target_platform"
        case c.Python(comparison, digits):
            version = f"{str(digits)[0]}.{str(digits)[1:]}"
            return f"{denied}match(python, '{f'{version}.*' if comparison == '==' else f'>={version}'}')"
    raise AssertionError(atom)


def _expression(reference: t.Reference, place: Place | None) -> str:
    return jinja_expression(reference, _KNOWN, ("lower_bound", "upper_bound"), place)


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if re.search(r"['\\]", text) else f"'{text}'"


def expression(text: str, place: Place | None = None) -> str:
    return " ~ ".join(literal(p) if isinstance(p, str) else _expression(p, place) for p in t.pieces(text)) or "''"


def template(text: str, place: Place | None = None) -> str:
    return "".join(
        re.sub(r"\{(?=[{%#]|$)", "${{ '{' }}", piece)
        if isinstance(piece, str)
        else f"${{{{ {_expression(piece, place)} }}}}".replace("${{ 'h' ~ hash }}", "h${{ hash }}")
        for piece in t.pieces(text)
    )


def chosen(entries: Sequence[Entry[str]]) -> str:
    """Joins entries that exclude each other into one template. What they all end with is written once."""
    if len(entries) == 1 and not entries[0].path:
        return template(entries[0].value, entries[0].place)
    words = [re.findall("\ue000\\d+\ue001|[^\\W_]+|.", entry.value)[::-1] for entry in entries]
    complete = c.any_of(*(entry.condition for entry in entries)) == c.ALWAYS
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False)) if complete else ()
    ending = "".join(reversed([column[0] for column in shared]))
    options = [expression(entry.value.removesuffix(ending), entry.place) for entry in entries]
    tests = [f"{option} if {as_jinja(entry.condition)} else " for option, entry in zip(options, entries, strict=True)]
    choice = "".join([*tests[:-1], options[-1]] if complete else [*tests, "''"])
    return f"${{{{ {choice} }}}}{template(ending, entries[0].place)}"


def explicit_spec(spec: str, path: str) -> str:
    """rattler-build refuses a bare `fmt 12.1`. conda-build reads it as 12.1.*, but exactly before a build string."""
    found = re.fullmatch("(\\S+) ([\\d\ue000][\\w.\ue000\ue001]*)( \\S+)?", spec)
    if found and (found[3] or path == "requirements.run_constrained"):
        return f"{found[1]} =={found[2]}{found[3] or ''}"
    return f"{spec}.*" if found else spec


def quoted(text: str) -> str:
    """Returns the text as a YAML scalar, with quotes only where it needs them."""
    if not NOT_PLAIN.search(text.replace("${{", "$")) and not re.fullmatch(r"[\d._+-]+|0x\w+", text):
        return text
    return f"'{text}'" if "'" not in text and text.isprintable() else json.dumps(text, ensure_ascii=False)


def listed(entries: Sequence[Entry[Any]], item: Callable[[Entry[Any]], list[str]] | None = None) -> list[str]:
    """Returns the lines of a YAML list, with `if`, `then` and `else` nested as in the model."""
    reasons = Reasons()

    def lines(nodes: Sequence[Entry[Any] | Branch[Any]]) -> Iterator[str]:
        for index, node in enumerate(nodes):
            said = reasons.before(list(node.entries()) if isinstance(node, Branch) else [node])
            yield from said if index or any(said) else []
            if isinstance(node, Entry):
                yield from item(node) if item else [f"- {quoted(template(node.value, node.place))}"]
                continue
            yield from (f"- if: {quoted(as_jinja(node.condition))}", "  then:", *indent(lines(node.then), 4))
            yield from ("  else:", *indent(lines(node.otherwise), 4)) if node.otherwise else ()

    return list(lines(nest(entries)))
