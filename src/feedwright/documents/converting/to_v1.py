"""From the Document of a meta.yaml to that of a recipe.yaml."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from feedwright.documents.converting.entries import Entry, entries_of, nested, refusal
from feedwright.documents.converting.words import KEYS, NEGATED, v1_condition, v1_text
from feedwright.documents.values import Spelling
from feedwright.documents.writing import jinja_code, text_of
from feedwright.emit.v1_text import explicit_spec
from feedwright.model import conditions as c
from feedwright.model.document import (
    Comment,
    Document,
    Each,
    Field,
    If,
    Item,
    Let,
    Section,
    Verbatim,
    jinja,
    parts_of,
    rewritten,
    walk,
)
from feedwright.model.items import When
from feedwright.model.names import unix, win
from feedwright.model.selectors import SELECTOR

_V0, _V1 = Spelling("meta.yaml"), Spelling("recipe.yaml")
_ORDER = ("context", "recipe", "package", "source", "build", "requirements", "tests", "outputs", "about", "extra")
_RUN_BY_NAME = re.compile(r"run_test\.(py|sh|bat|pl|lua|r)|(pre-link|post-link|pre-unlink)\.(sh|bat)")
"""conda-build finds these files by their names, and rattler-build does not."""


def as_v1(document: Document, files: Collection[str]) -> Document:
    """`document` is as `read_document` gives it, and `files` has the names in the recipe's folder."""
    for name in filter(_RUN_BY_NAME.fullmatch, files):
        raise refusal(f"{name}, which conda-build runs by its name,", document)
    items, values = _with_named_number(_with_lists_in_loops(document.items))
    entries = list(entries_of(_plain(items, values)))
    lets = [entry for entry in entries if isinstance(entry.part, Let)]
    entries = [entry for entry in entries if not isinstance(entry.part, Let)]
    scripts = [name for name in ("build.sh", "bld.bat") if name in files]
    if any(entry.path == "outputs" for entry in entries):
        built = [entry.part for entry in entries if re.match(r"requirements|test|build\.script", entry.path)]
        if built or scripts:
            raise refusal("a top level that builds beside its outputs", built[0] if built else document)
    elif "bld.bat" in scripts and all(entry.path != "build.script" for entry in entries):
        entries.append(Entry("script", Field("script", jinja('"bld.bat" if win else "build.sh"'))))
    return Document("recipe.yaml", [Field("schema_version", 1), *_mapping([*_context(lets), *entries])])


def _with_lists_in_loops(items: Any) -> list[Any]:
    """Gives a loop over a variable the variable's list, if that is set once and for every job."""
    names = [part.name for part in walk(items) if isinstance(part, Let)]
    lets = (part for part in parts_of(items) if isinstance(part, Let) and names.count(part.name) == 1)
    lists = {jinja(part.name): part.value for part in lets if isinstance(part.value, list)}

    def change(part: Any, _: object) -> Each | None:
        if not (isinstance(part, Each) and isinstance(part.values, str)):
            return None
        return replace(part, values=lists.get(part.values, part.values), items=rewritten(part.items, change))

    return rewritten(items, change)


def _with_named_number(items: list[Any]) -> tuple[list[Any], dict[str, str]]:
    """Returns the parts, and what stands for PKG_BUILDNUM in them. rattler-build has no such variable."""
    number = next((part for part in walk(items) if isinstance(part, Field) and part.name == "number"), None)
    if not number or "PKG_BUILDNUM" not in text_of(Document("meta.yaml", items)):
        return items, {}
    if not isinstance(number.value, int):
        return items, {"PKG_BUILDNUM": f"({jinja_code(number.value, _V1)})"}
    named = rewritten(items, lambda part, _: replace(part, value=jinja("build_number")) if part is number else None)
    return [Let("build_number", number.value), *named], {"PKG_BUILDNUM": "build_number"}


def _plain(items: Any, values: Mapping[str, str]) -> list[Any]:
    """Returns the parts in rattler-build's Jinja, and with loops written out, since a recipe.yaml has none."""
    parts: list[Any] = []
    for part in parts_of(items):
        match part:
            case str():
                parts.append(v1_text(part, values))
            case Verbatim(text) if text.startswith("- "):
                parts += _plain(_text_in(text[2:], part), values)
            case Verbatim(text):
                raise refusal(f"`{text.splitlines()[0]}`", part)
            case Field(value=Verbatim(text)):
                parts += _plain(replace(part, value=_text_in(text, part)), values)
            case Field(value=str(text)) | Let(value=str(text)):
                parts.append(replace(part, value=v1_text(text, values)))
            case Each(name, list(listed), body):
                parts += (one for value in listed for one in _plain(body, {**values, name: jinja_code(value, _V1)}))
            case Each():
                raise refusal("a loop over anything but a list of texts", part)
            case When(condition, body) | If(condition, body):
                then, otherwise = _plain(body, values), _plain(getattr(part, "otherwise", ()), values)
                holds = v1_condition(condition, values)
                if isinstance(holds, c.Constant):
                    parts += then if holds.value else otherwise
                else:
                    parts.append(If(holds, then, otherwise, place=part.place))
            case Section(items=body):
                parts.append(replace(part, items=_plain(body, values), heading=v1_condition(part.heading, values)))
            case Item(body):
                parts.append(replace(part, items=_plain(body, values)))
            case _:
                parts.append(part)
    return parts


def _text_in(written: str, part: Any) -> str:
    text = None if any(SELECTOR.match(line) for line in written.split("\n")) else _V0.text(written)
    if text is None:
        raise refusal(f"`{written.splitlines()[0]}`", part)
    return text


def _context(lets: Sequence[Entry]) -> Iterator[Entry]:
    """A key of the context is set once, so each earlier value of a variable gets a name of its own."""
    names: dict[str, str] = {}
    for index, entry in enumerate(lets):
        assert isinstance(entry.part, Let)
        name, value = entry.part.name, entry.part.value
        if isinstance(value, str | list):
            value = v1_text(value, names) if isinstance(value, str) else jinja(jinja_code(value, _V1))
        if entry.condition != c.ALWAYS:
            value = jinja(f"({jinja_code(value, _V1)}) if {_V1.test(entry.condition)} else {names.get(name, 'none')}")
        elif name == "version" and isinstance(value, str) and re.fullmatch(r"[\w.+-]+", value, re.ASCII):
            value = Verbatim(f'"{value}"')  # so that a bot's 1.10 stays text
        is_last = all(later.part.name != name for later in lets[index + 1 :])
        names[name] = name if is_last else f"{name}_{sum(one.part.name == name for one in lets[:index])}"
        yield Entry(f"context.{names[name]}", Field(names[name], value), comments=entry.comments)


def _mapping(entries: Sequence[Entry]) -> list[Any]:
    """Returns the keys of the top level, of an output or of a source, at their new paths."""
    moved: dict[str, list[Entry]] = {}
    has_outputs = any(entry.path == "outputs" for entry in entries)
    for entry in entries:
        path = entry.path if re.match(r"extra\.|context\.|outputs$", entry.path) else KEYS.get(entry.path)
        if isinstance(entry.part, Section) and all(isinstance(one, Comment) for one in walk(entry.part.items)):
            continue
        if path is None or isinstance(entry.part, Let):
            raise refusal(entry.path, entry.part)
        moved.setdefault(re.sub(r"^package\.", "recipe.", path) if has_outputs else path, []).append(entry)
    if imports := moved.get("tests.imports.python.imports"):  # conda-build does not run pip check by itself
        moved["tests.imports.python.pip_check"] = [replace(imports[0], part=Field("", False), comments=[])]
    if "tests.commands.script" not in moved:
        for path in [path for path in moved if path.startswith("tests.commands.")]:
            raise refusal(f"{moved[path][0].path} without test.commands", moved[path][0].part)
    paths = sorted(moved, key=lambda path: (_ORDER.index(path.partition(".")[0]), "run_exports" in path))
    return nested([(path.split("."), _value(path, moved[path])) for path in paths])


def _value(path: str, entries: Sequence[Entry]) -> list[Any]:
    """Returns the one key that these become, after its comments. Of a repeated key, the last that holds counts."""
    name, comments = path.rpartition(".")[2], [comment for entry in entries for comment in entry.comments]
    stated = [(entry.condition, entry.part.value) for entry in entries if isinstance(entry.part, Field)]
    if name == "skip":
        return [*comments, Section(name, [_V1.test(condition) for condition, value in stated if value is True])]
    if entries[0].path in NEGATED:
        stated = [(condition, not value) for condition, value in stated]
    if name == "file" and len(stated) == 2 and isinstance(script := dict(stated).get(unix), str):
        stem = script.removesuffix(".sh")
        if "." not in stem and dict(stated).get(win) == f"{stem}.bat":  # rattler-build adds the ending
            stated, entries = [(c.ALWAYS, stem)], entries[:1]
    if len(stated) == len(entries) and not re.match(r"requirements|tests.*(script|imports)$", path):
        value: Any = None
        for index, (condition, one) in enumerate(stated):
            if c.any_of(*(later for later, _ in stated[index:])) == c.ALWAYS:
                value = one
            else:
                otherwise = "" if value is None else f" else {jinja_code(value, _V1)}"
                value = jinja(f"{jinja_code(one, _V1)} if {_V1.test(condition)}{otherwise}")
        return [*comments, Field(name, value)]
    items: list[Any] = []
    for index, entry in enumerate(entries):
        own = _listed(entry.part.items if isinstance(entry.part, Section) else entry.part.value, entry.path)
        holds = c.all_of(entry.condition, *(~later.condition for later in entries[index + 1 :]))
        items += own if holds == c.ALWAYS else [If(holds, own)]
    return [*comments, Section(name, items)]


def _listed(items: Any, path: str) -> list[Any]:
    parts: list[Any] = []
    for part in parts_of(items):
        match part:
            case str() if re.match(r"requirements|test\.requires|build\.run_exports", path):
                parts.append(explicit_spec(part, path))
            case If(condition, then, otherwise):
                parts.append(If(condition, _listed(then, path), _listed(otherwise, path)))
            case Item(keys) if path == "outputs":
                parts.append(Item(_mapping(list(entries_of(keys)))))
            case Item(keys):
                parts.append(Item(_mapping(list(entries_of(keys, "source.")))[0].items))
            case Let():
                raise refusal("a variable that is set inside a list", part)
            case _:
                parts.append(part)
    return parts
