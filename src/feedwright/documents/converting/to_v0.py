"""From the Document of a recipe.yaml to that of a meta.yaml."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from feedwright.documents.converting.entries import Entry, entries_of, nested, refusal
from feedwright.documents.converting.words import KEYS, NEGATED, v0_condition, v0_text
from feedwright.documents.values import Spelling
from feedwright.model import conditions as c
from feedwright.model.document import (
    Comment,
    Document,
    Expression,
    Field,
    If,
    Item,
    Let,
    Section,
    Verbatim,
    parts_of,
)
from feedwright.model.items import When
from feedwright.model.names import unix, win

_V1 = Spelling("recipe.yaml")
_PATHS = {re.sub(r"^tests\.\w+", "tests", new): old for old, new in reversed([*KEYS.items()])} | {
    "recipe.name": "package.name",
    "recipe.version": "package.version",
    "build.script.content": "build.script",
    "tests.script.content": "test.commands",
    "outputs": "outputs",
}
"""It maps each path of a recipe.yaml to its path in a meta.yaml."""


def as_v0(document: Document, files: Collection[str]) -> Document:
    """`document` is as `read_document` gives it, and `files` has the names in the recipe's folder."""
    if "variants.yaml" in files:
        raise refusal("variants.yaml, which conda-build does not read,", document)
    entries = [one for one in entries_of(_plain(document.items)) if one.path != "schema_version"]
    lets: list[Any] = []
    for entry in (one for one in entries if one.path.startswith("context.")):
        if not isinstance(entry.part, Field):
            raise refusal("a list in the context", entry.part)
        lets += [*entry.comments, Let(entry.part.name, entry.part.value)]
    rest = [one for one in entries if not one.path.startswith("context.")]
    return Document("meta.yaml", [*lets, *_mapping(rest, is_output=False)])


def _plain(items: Any) -> list[Any]:
    """Returns the parts in conda-build's Jinja, and with each condition as an `If`."""
    parts: list[Any] = []
    for part in parts_of(items):
        match part:
            case str():
                parts.append(v0_text(part))
            case Field(value=Verbatim(text)) | Verbatim(text):
                is_value = isinstance(part, Field) or text.startswith("- ")
                if not is_value or (said := _V1.text(text.removeprefix("- "))) is None:
                    raise refusal(f"`{text.splitlines()[0]}`", part)
                parts += _plain(replace(part, value=said) if isinstance(part, Field) else said)
            case Field(value=str(text)):
                parts.append(replace(part, value=v0_text(text)))
            case When(c.ALWAYS, body):
                parts += _plain(body)
            case When(condition, body) | If(condition, body):
                parts.append(If(v0_condition(condition), _plain(body), _plain(getattr(part, "otherwise", ()))))
            case Section(items=body) | Item(body):
                parts.append(replace(part, items=_plain(body)))
            case _:
                parts.append(part)
    return parts


def _conditional(condition: c.Condition, then: Any, otherwise: Any = ()) -> list[Any]:
    """A selector is the usual way, but it sees neither Jinja's filters nor the recipe's own variables."""
    if condition == c.ALWAYS:
        return parts_of(then)
    if any(isinstance(atom, Expression) for atom in c.atoms(condition)):
        return [If(condition, then, otherwise)]
    return [When(condition, tuple(parts_of(then))), When(~condition, tuple(parts_of(otherwise)))]


def _tests(items: Any, within: c.Condition, comments: list[Comment]) -> Iterator[Entry]:
    """Yields the keys of every test, since a meta.yaml has one. rattler-build runs pip check unless told not to."""
    for part in parts_of(items):
        if isinstance(part, Comment):
            comments.append(replace(part, beside=False))
        elif isinstance(part, If):
            yield from _tests(part.items, within & part.condition, comments)
            yield from _tests(part.otherwise, within & ~part.condition, comments)
        elif isinstance(part, Item):
            own = list(entries_of(part.items, "tests.", within, comments))
            stated = {one.path: getattr(one.part, "value", None) for one in own}
            yield from (one for one in own if one.path != "tests.python.pip_check")
            if "tests.python.imports" in stated and stated.get("tests.python.pip_check") is not False:
                yield Entry("tests.requirements.run", Section("", ["pip"]), within)
                yield Entry("tests.script", Section("", ["pip check"]), within)


def _mapping(entries: Sequence[Entry], is_output: bool) -> list[Any]:
    moved: dict[str, list[Entry]] = {}
    for stated in entries:
        is_tests = stated.path == "tests" and isinstance(stated.part, Section)
        for entry in _tests(getattr(stated.part, "items", ()), c.ALWAYS, stated.comments) if is_tests else [stated]:
            path = entry.path if entry.path.startswith("extra.") else _PATHS.get(entry.path)
            if path is None or (path in ("script", "files") and not is_output):
                raise refusal(entry.path, entry.part)
            moved.setdefault(path.removeprefix("package.") if is_output else path, []).append(entry)
    return nested([(path.split("."), _value(path, found)) for path, found in moved.items()])


def _value(path: str, entries: Sequence[Entry]) -> list[Any]:
    name, comments = path.rpartition(".")[2], [comment for entry in entries for comment in entry.comments]
    values = [one.part.items if isinstance(one.part, Section) else one.part.value for one in entries]
    if name == "skip":
        return [*comments, *(part for test in parts_of(values) for part in _skip(test, entries[0]))]
    if not isinstance(entries[0].part, Field) or path.startswith("test."):
        items = (_conditional(one.condition, _listed(value, path)) for one, value in zip(entries, values, strict=True))
        return [*comments, Section(name, list(items))]
    if path == "script" and isinstance(values[0], str) and re.fullmatch(r"[\w/-]+", values[0]):
        by_shell = ((unix, ".sh"), (win, ".bat"))
        return [*comments, *(When(shell, (Field(name, values[0] + suffix),)) for shell, suffix in by_shell)]
    return [*comments, Field(name, not values[0] if path in NEGATED else values[0])]


def _skip(test: Any, entry: Entry) -> list[Any]:
    if isinstance(test, Comment):
        return [replace(test, beside=False)]
    if not isinstance(test, str | bool) or "\ue000" in str(test):
        raise refusal("a skip that is not a plain condition", entry.part)
    return _conditional(v0_condition(_V1.condition(str(test))), Field("skip", True))


def _listed(items: Any, path: str) -> list[Any]:
    parts: list[Any] = []
    for part in parts_of(items):
        match part:
            case If(condition, then, otherwise):
                parts += _conditional(condition, _listed(then, path), _listed(otherwise, path))
            case Item(keys) if path == "outputs":
                parts.append(Item(_mapping(list(entries_of(keys)), is_output=True)))
            case Item(keys):
                parts.append(Item(_mapping(list(entries_of(keys, f"{path}.")), is_output=False)[0].items))
            case _:
                parts.append(part)
    return parts
