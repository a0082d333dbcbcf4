"""Selectors that conda-build reads otherwise than their author does, without a word."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Edit, Problem, error_if
from feedwright.model.conditions import version_numbers
from feedwright.model.selectors import SELECTOR
from feedwright.system.files import read_text

_MEANT = re.compile(r"\s#\s*\[(?P<selector>.+)\](?!\()(?P<after>.*)")
_ORDERED = re.compile(r"(?:str)?\(?(?P<key>\w+)(?: or '\w*')?\)? [<>]=? '(?P<bound>\d[\d.]*)'")


class Selector(NamedTuple):
    tree: ast.expr
    place: Place


def _lines(subject: Subject) -> Iterator[tuple[str, Place]]:
    """Yields the lines that conda-build searches for a selector, if they have a bracket."""
    project = subject.project
    variant_files = [path for path in project.variant_files if path.name != "variants.yaml"]  # that one is plain YAML
    for path in (project.meta_file, *variant_files) if project.lines else variant_files:
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if "]" in line and not line.lstrip().startswith("#"):
                yield line.rstrip(), Place(str(path), number)


def selectors(subject: Subject) -> Iterator[Selector]:
    for line, place in _lines(subject):
        if (found := SELECTOR.match(line)) and not _is_accident(found):
            try:
                yield Selector(ast.parse(found["selector"].strip(), mode="eval").body, place)
            except (SyntaxError, ValueError, RecursionError):
                continue  # rendering reports it


def _is_accident(found: re.Match[str]) -> bool:
    """Says whether it is a flow list or an index. `- zlib  [win]`, with no `#`, is an old kind of selector."""
    attached = not found.string[found.start("selector") - 2].isspace()
    return not found["comment"] and (attached or found["line"].endswith((":", "-", "=", "+", ",")))


@recipe_rule("selector-accidental")
def selector_accidental(subject: Subject) -> Iterator[Problem]:
    for line, place in _lines(subject):
        if (found := SELECTOR.match(line)) and _is_accident(found):
            # Prose loses a few characters, and a key with a selector after it may be meant.
            harmless = not re.match(r"\s*(-|[\w-]+:|\{%)", line) or re.search(
                r": +\[(not )?(linux|osx|win|unix)\]$", line
            )
            yield Problem(
                f"conda-build takes [{found['selector']}] for a selector, and drops it or the whole line",
                place,
                "write a list one item to a line; let a command end in something other than `]`",
                error_if(not harmless),
            )


@recipe_rule("selector-ignored")
def selector_ignored(subject: Subject) -> Iterator[Problem]:
    for line, place in _lines(subject):
        if meant := _MEANT.search(line):
            found = SELECTOR.match(line)
            if found is None:
                message = "brackets after the selector, or in it, hide it from conda-build, so the line always stays"
                yield Problem(message, place, "move the remark to a line of its own")
            elif found["selector"] != meant["selector"]:
                message = f"conda-build reads only [{found['selector']}] as this line's selector"
                yield Problem(message, place, "use one pair of square brackets; write a list as (a, b)")


def _as_selector_sees(value: str) -> object:
    return int(value) if value.isdecimal() else {"true": True, "false": False}.get(value.lower(), value)


def _constants(node: ast.expr) -> list[object]:
    parts = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
    constants = [part.value for part in parts if isinstance(part, ast.Constant)]
    return list(constants) if len(constants) == len(parts) else []


def _truth_tests(node: ast.expr) -> Iterator[str]:
    match node:
        case ast.Name(name):
            yield name
        case ast.UnaryOp(ast.Not(), operand):
            yield from _truth_tests(operand)
        case ast.BoolOp(_, values):
            yield from (name for value in values for name in _truth_tests(value))


def _edit(place: Place, pattern: str, replacement: str) -> tuple[Edit, ...]:
    """Returns the edit that replaces the pattern in the line's selector, if that has it exactly once."""
    found = SELECTOR.match(read_text(Path(place.file)).split("\n")[(place.line or 1) - 1].rstrip())
    old = f"[{found['selector']}]" if found else ""
    new, count = re.subn(pattern, replacement, old)
    return (Edit(place, old, new),) if count == 1 else ()


@recipe_rule("selector-type")
def selector_type(subject: Subject) -> Iterator[Problem]:
    """A selector sees 12.9 as text, 13 as a number, False as a truth value, and None as the text "None"."""
    values = {**subject.values, "py": {"312"}, "np": {"2"}}
    values["cuda_compiler_version"] = {"None", *values.get("cuda_compiler_version", ())}
    for tree, place in selectors(subject):
        if place.file != str(subject.project.meta_file):
            continue
        for name in _truth_tests(tree):
            if "None" in values.get(name, ()) and f"{name} != 'None'" not in ast.unparse(tree):
                edits = _edit(place, rf"\b{name}\b", f'{name} != "None"')
                message = f'{name} is true even when it is "None"'
                yield Problem(message, place, f'write {name} != "None"', edits=edits)
        for node in ast.walk(tree):
            match node:
                case ast.Compare(ast.Name(name), [sign], [right]) if name in values and (written := _constants(right)):
                    kinds = {type(_as_selector_sees(value)) for value in values[name]}
                    shown = ast.unparse(right)
                    if isinstance(sign, ast.In | ast.NotIn) and isinstance(right, ast.Constant):
                        continue
                    if name == "py" and not all(type(one) is int for one in written):
                        fix = "write digits, such as 312; a free-threaded Python has the key is_freethreading"
                        yield Problem(f"py is a whole number, and is compared with {shown}", place, fix)
                    elif not any(
                        isinstance(one, tuple(kinds)) or {type(one), *kinds} == {int, bool} for one in written
                    ):
                        example = repr(_as_selector_sees(str(written[0])))
                        # Recipes guard against an empty value with None, which does no harm unless "None" is one.
                        if example != repr(written[0]) and (written[0] is not None or "None" in values[name]):
                            message = f"{name} never equals {shown}: their types differ"
                            # The digits are quoted as they are written, since Python reads 12.10 as 12.1.
                            bare = rf"(?<={name} [=!]= )(\d+\.\d+|None)\b"
                            yield Problem(message, place, f"write {example}", edits=_edit(place, bare, r'"\1"'))


@recipe_rule("selector-order")
def selector_order(subject: Subject) -> Iterator[Problem]:
    for tree, place in selectors(subject):
        for node in ast.walk(tree):
            if not (isinstance(node, ast.Compare) and (found := _ORDERED.fullmatch(ast.unparse(node)))):
                continue
            key, bound = found["key"], found["bound"]
            versions = (value for value in subject.values.get(key, ()) if version_numbers(value))
            wrong = sorted(v for v in versions if (v >= bound) != (version_numbers(v) >= version_numbers(bound)))
            message = f"this compares {key} as text, which goes wrong for {', '.join(wrong) or '12.9 and 12.10'}"
            yield Problem(message, place, f"list the versions: {key} in (...)", "error" if wrong else "style")


@recipe_rule("selector-shadowed")
def selector_shadowed(subject: Subject) -> Iterator[Problem]:
    shadowed = {key for key, values in subject.values.items() if key in os.environ and values != {os.environ[key]}}
    path = subject.project.meta_file
    for number, line in enumerate(
        read_text(path).split("\n") if shadowed and subject.project.format == "v0" else (), 1
    ):
        found = SELECTOR.match(line.rstrip()) if "]" in line else None
        for key in sorted(shadowed.intersection(re.findall(r"\w+", found["selector"]))) if found else ():
            shadowed.remove(key)
            message = f"{key} is set in this environment, and in conda-build's selectors that overrides the variant"
            yield Problem(message, Place(str(path), number), f"unset {key} before you run conda-build", "warning")
