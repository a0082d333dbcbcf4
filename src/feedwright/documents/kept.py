"""The facts of a Document that live in its recipe file: the version, build number, checksums and maintainers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from feedwright.errors import ModelError
from feedwright.model.document import KEPT, Document, Field, Item, Let, Section, Verbatim, rewritten, walk

BUILD_VARIABLES = ("build", "build_number", "build_num", "number")
_CHECKSUMS = ("sha256", "sha1", "md5")


def _is_fact(part: Any, path: tuple[str, ...]) -> bool:
    if isinstance(part, Section | Field) and (*path, part.name) == ("extra", "recipe-maintainers"):
        return True
    if not isinstance(part, Field | Let):
        return False
    value = part.value.text if isinstance(part.value, Verbatim) else part.value
    if isinstance(value, str) and any(mark in value for mark in ("\ue000", "{", "\n")):
        return False
    if isinstance(part, Let) or path == ("context",):
        return part.name in ("version", *BUILD_VARIABLES, *_CHECKSUMS)
    stated = (("package", "version"), ("recipe", "version"), ("build", "number"))
    return (*path, part.name) in stated or ("source" in path and part.name in _CHECKSUMS)


def _with_facts(document: Document, change: Callable[[Any, Any], Any]) -> Document:
    """`change` gets each fact, and the URL that it belongs to if it is a checksum."""
    url = None

    def visit(part: Any, path: tuple[str, ...]) -> Any:
        nonlocal url
        if isinstance(part, Field) and part.name == "url":
            url = part.value
        elif isinstance(part, Item):  # its checksum may come first
            url = next((one.value for one in walk(part) if isinstance(one, Field) and one.name == "url"), None)
        if _is_fact(part, path) or getattr(part, "value", None) is KEPT:
            return change(part, url if part.name in _CHECKSUMS else None)
        return None

    return replace(document, items=rewritten(document.items, visit))


def _facts(document: Document) -> list[tuple[Any, Any]]:
    found: list[tuple[Any, Any]] = []
    _with_facts(document, lambda part, url: found.append((part, url)))
    return found


def without_facts(document: Document, placeholder: Any = KEPT) -> Document:
    def emptied(part: Any, _: Any) -> Any:
        return (Let if isinstance(part, Let) else Field)(part.name, placeholder, place=part.place)

    return _with_facts(document, emptied)


def with_facts(document: Document, on_disk: Document) -> Document:
    """Fills in each KEPT. A checksum goes with its URL, so sources can be added, dropped and moved in the model."""
    stated, wanted = _facts(on_disk), _facts(document)
    filled: list[tuple[str, Any]] = []

    def fill(part: Any, url: Any) -> Any:
        names = [name for name, _ in filled]
        turn, turn_of_url = names.count(part.name), filled.count((part.name, url))
        filled.append((part.name, url))
        if getattr(part, "value", None) is not KEPT:
            return part
        named = [(one, its_url) for one, its_url in stated if one.name == part.name]
        found = [one for one, its_url in named if its_url == url][turn_of_url:]
        if not found and len(named) == sum(one.name == part.name for one, _ in wanted):
            found = [named[turn][0]]
        if not found:
            raise ModelError(f"{on_disk.file} has no {part.name} to keep", part.place, hint="write its value here")
        return found[0] if isinstance(found[0], Section) else replace(part, value=found[0].value)

    return _with_facts(document, fill)
