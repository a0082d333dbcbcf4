"""Writes meta.yaml."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from feedwright.emit.common import (
    Inputs,
    Reasons,
    by_shell,
    comment,
    document,
    heading,
    indent,
    jinja_expression,
    rows,
    section,
)
from feedwright.emit.scalars import scalar
from feedwright.errors import ModelError, Place
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.flat import ALLOWLISTS, LISTS, FlatOutput, FlatPytest, FlatRecipe
from feedwright.model.items import Entry
from feedwright.model.names import unix, win
from feedwright.model.recipe import ABOUT_FIELDS
from feedwright.model.selectors import as_selector
from feedwright.resolve import NO_TEST, bracketed

_KNOWN = {"version": "package_version", "build_number": "build", "python": "CONDA_PY"}
_SELECTOR_COLUMN = 36


@dataclass(frozen=True)
class _Jinja(t.Reference):
    expression: str


def _reference(reference: t.Reference) -> str:
    match reference:
        case t.Known("hash"):
            return "h{{ PKG_HASH }}"
        case _Jinja(expression):
            return f"{{{{ {expression} }}}}"
    return f"{{{{ {jinja_expression(reference, _KNOWN, ('min_pin', 'max_pin'), None)} }}}}"


def _text(text: str, place: Place | None = None) -> str:
    try:
        return scalar(text, _reference)
    except ModelError as error:
        raise ModelError(error.message, place, hint=error.hint) from None


def _selected(line: str, condition: c.Condition) -> str:
    return line if condition == c.ALWAYS else f"{line.ljust(_SELECTOR_COLUMN)}  # [{as_selector(condition)}]"


def _lines(entries: Sequence[Entry[Any]], lead: str) -> Iterator[str]:
    reasons, listed = Reasons(), None
    for entry in entries:
        yield from reasons.before([entry])
        if isinstance(entry.value, FlatPytest):
            # A command with a choice in its options is written once for each, and its lists need not be.
            yield from _pytest(entry, with_lists=listed != (entry.value.files, entry.value.skips))
            listed = entry.value.files, entry.value.skips
        else:
            yield _selected(f"{lead}{_text(entry.value, entry.place)}", entry.condition)


def _jinja_list(name: str, entries: Sequence[Entry[str]]) -> Iterator[str]:
    """Builds the list as a tuple, because conda-build misses the keys in a selector that follows a square bracket."""
    yield f"{{% set {name} = () %}}"
    for comments, words, condition in rows([entry.holding(f'"{entry.value}"') for entry in entries]):
        items = ", ".join(words) if len(words) > 1 else f"{words[0]},"
        yield from (*comments, _selected(f"{{% set {name} = {name} + ({items}) %}}", condition))


def _pytest(entry: Entry[FlatPytest], with_lists: bool) -> Iterator[str]:
    run = entry.value
    if with_lists:
        skips = [skip.holding(bracketed(skip.value)) for skip in run.skips]
        yield from (*_jinja_list("tests", run.files), *(_jinja_list("skips", skips) if skips else ()), "")
    start = f"pytest {_Jinja('''tests | join(' ')''')}"
    if run.skips:
        fallback = f" or '{NO_TEST}'" if all(skip.path for skip in run.skips) else ""
        joined = f"skips | join(' or '){fallback}"
        start += f' -k "not ({_Jinja(joined)})"'
    yield _selected(f"- {_text(f'{start} {run.options}'.strip(), entry.place)}", entry.condition)


def _allowlist(old_key: str, items: list[str], linted: bool) -> list[str]:
    """Writes the list under both of its keys. conda-build passes over the one that it does not know."""
    if not items:
        return []
    both = [*section(ALLOWLISTS[old_key], items), *section(old_key, items)]
    why = "conda-build reads the first key from 26.5, and the second until 27.3."
    if not linted:
        return [*comment(why), *both]
    why += " The condition always holds, but not for conda-smithy's linter, which may know only one of the two."
    return [*comment(why), "{% if unix or win %}", *both, "{% endif %}"]


def _sections(output: FlatOutput, flat: FlatRecipe, build: list[str]) -> Iterator[list[str]]:
    options = output.declared.value.options
    build = [*build, *_lines(output.strings, "string: ")]
    for key, value in options.items():
        build.append(f"{_text(key)}: {str(value).lower() if isinstance(value, bool) else _text(str(value))}")
    for part, names in LISTS.items():
        lines = build if part == "build" else []
        for name in names:
            entries = output.lists.get(f"{part}.{name}", [])
            items = list(_lines(by_shell(entries, flat) if name == "commands" else entries, "- "))
            lines += _allowlist(name, items, output.role == "core") if name in ALLOWLISTS else section(name, items)
        if part == "build" and not lines:  # with no section of its own, an output would get the core's whole
            lines = ["number: {{ build }}"]
        if lines:
            yield section(part, lines)


def _output(output: FlatOutput, flat: FlatRecipe) -> Iterator[str]:
    yield from Reasons().before([output.declared])
    yield from _lines(output.names, "- name: ")
    if output.role == "core":
        return
    if output.has_script:
        both = [_selected("script: build.sh", unix), _selected("script: bld.bat", win)]
        yield from indent(both if flat.windows else ["script: build.sh"])
    skip = [_selected("skip: true", ~output.declared.condition)] if output.declared.path else []
    for lines in _sections(output, flat, skip):
        yield from indent(lines)


def _if_candidate(then: str, otherwise: str) -> list[str]:
    return ['{% if "rc" in version %}', then, "{% else %}", otherwise, "{% endif %}"]


def _source(flat: FlatRecipe, inputs: Inputs) -> list[str]:
    release, candidates = flat.release, flat.recipe.candidates
    patches = [entry.holding(inputs.patch_name(entry.value)) for entry in flat.patches]
    rest = section("patches", list(_lines(patches, "- ")))
    if release.path:
        return section("source", [f"path: {_text(release.path)}", *rest])
    rest = [f"sha256: {release.sha256}", *rest]
    if not candidates:
        return section("source", [f"url: {release.url}", *rest])
    # As a list: conda-forge's version bot takes Jinja lines for comments, and refuses a repeated key.
    url = _text(candidates.url.replace(str(t.Known("version")), str(_Jinja("version"))), candidates.place)
    return section("source", [*_if_candidate(f"- url: {url}", f"- url: {release.url}"), *indent(rest)])


def _about(flat: FlatRecipe) -> list[str]:
    about = flat.recipe.about
    lines = [f"{name}: {_text(getattr(about, name), about.place)}" for name in ABOUT_FIELDS if getattr(about, name)]
    return section("about", lines + section("license_file", list(_lines(flat.license_files, "- "))))


def render(flat: FlatRecipe, inputs: Inputs) -> str:
    release, recipe, core = flat.release, flat.recipe, flat.outputs[0]
    head = [
        *heading(),
        f'{{% set version = "{release.version}" %}}',
        f"{{% set build = {release.build} %}}",
        "",
        '{% set package_version = version.replace("-", ".") %}',
    ]
    reasons = Reasons()
    for offset in flat.build_offsets:
        head += [*reasons.before([offset]), _selected(f"{{% set build = build + {offset.value} %}}", offset.condition)]
    build = ["number: {{ build }}"]
    if recipe.candidates:
        marked = c.Equals(recipe.candidates.key, "True")
        build += _if_candidate(*(_selected("skip: true", skip | flat.skip) for skip in (~marked, marked)))
    elif flat.skip != c.NEVER:
        build.append(_selected("skip: true", flat.skip))
    extra = [f"{_text(key)}: {_text(value, recipe.place)}" for key, value in recipe.extra.items()]
    outputs = [line for output in flat.outputs for line in ("", *_output(output, flat))][1:]
    blocks = [
        head,
        section("package", [*_lines(core.names, "name: "), "version: {{ package_version }}"]),
        _source(flat, inputs),
        *_sections(core, flat, build),
        section("outputs", outputs if len(flat.outputs) > 1 else []),
        _about(flat),
        section("extra", [*section("recipe-maintainers", [f"- {_text(m)}" for m in release.maintainers]), *extra]),
    ]
    return document(blocks)
