"""Variant files, read as conda-build reads them for one platform."""

import ast
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.model.conditions import PLATFORMS, on_platform
from feedwright.model.selectors import SELECTOR
from feedwright.resolved import Axis
from feedwright.system.files import read_text
from feedwright.system.yaml_text import parse_yaml

SETTINGS = ("zip_keys", "pin_run_as_build", "extend_keys", "ignore_version", "ignore_build_only_deps", "replacements")
"""Entries of a variant file that are not axes."""
_METHODS = {"environ", "get", "getenv", "startswith", "endswith", "split", "lower", "sep"}
_NODES = (ast.Expression, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Name, ast.Constant, ast.Tuple, ast.List)
_OPERATORS = (ast.boolop, ast.unaryop, ast.cmpop, ast.expr_context)


class _Names(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return os.environ.get(name, False)


@cache
def _compiled(selector: str) -> CodeType:
    tree = ast.parse(selector.strip(), mode="eval")
    for node in ast.walk(tree):
        if not (node.attr in _METHODS if isinstance(node, ast.Attribute) else isinstance(node, _NODES + _OPERATORS)):
            raise SyntaxError("this kind of expression is not allowed")
    return compile(tree, "<selector>", "eval")


def _selects(selector: str, names: _Names, place: Place) -> bool:
    try:
        return bool(eval(_compiled(selector), {"__builtins__": {}}, names))
    except (SyntaxError, TypeError, AttributeError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"cannot read the selector [{selector}]: {getattr(error, 'msg', error)}", place) from None


def read_variants(path: Path, platform: str, build_platform: str) -> dict[str, Any]:
    """Returns each axis as a list of text, and each of SETTINGS as it is written."""
    if path.name == "variants.yaml":
        from feedwright.project.v1_text import Names

        data = Names.of(platform, build_platform).chosen(parse_yaml(read_text(path), path), Place(str(path)))
        return _checked(data, path)
    return _checked(_parsed(selected_text(path, platform, build_platform), path), path)


def selected_text(path: Path, platform: str, build_platform: str) -> str:
    """Returns the file without its selectors. A line that one leaves out becomes blank."""
    names = _Names({name: on_platform(name, platform) for name in PLATFORMS})
    environment = SimpleNamespace(environ=dict(os.environ), getenv=os.environ.get, sep=os.sep)
    names.update(target_platform=platform, build_platform=build_platform, os=environment, environ=environment.environ)
    lines = read_text(path).split("\n")
    for index, line in enumerate(lines):
        found = SELECTOR.match(line.rstrip()) if "]" in line and not line.lstrip().startswith("#") else None
        if not found:
            continue
        place = Place(str(path), index + 1)
        if not found["comment"] and found["line"].endswith((":", "-")):
            hint = "write one `- value` on each line"
            raise InputError("conda-build takes this list for a selector, and loses it", place, hint=hint)
        lines[index] = found["line"] if _selects(found["selector"], names, place) else ""
    return "\n".join(lines)


def _parsed(text: str, path: Path) -> Any:
    """Parses key by key where that works, since jobs share most keys and parsing takes most of the time."""
    try:
        parts = [_part(part.strip()) for part in re.split(r"\n(?=\w)", re.sub(r"\n(?:#.*\n|\n)+", "\n", text))]
    except InputError:
        return parse_yaml(text, path)
    if text.lstrip("\n").startswith(" ") or not all(isinstance(part, dict) for part in parts):
        return parse_yaml(text, path)
    return {key: value for part in parts for key, value in part.items()}


@cache
def _part(text: str) -> Any:
    return parse_yaml(text, Path()) or {}


def _checked(data: Any, path: Path) -> dict[str, Any]:
    data = data or {}
    if not isinstance(data, dict):
        raise InputError("a variant file maps each key to its values", Place(str(path), 1))
    variants: dict[str, Any] = {}
    for key, value in data.items():
        if key == "zip_keys" and isinstance(value, list):
            groups = [value] if all(isinstance(one, str) and one for one in value) else list(filter(None, value))
            valid, value = all(map(_is_text_list, groups)), groups
        elif key in SETTINGS:
            valid = key != "zip_keys" or not value
        else:
            value = [value] if value and isinstance(value, str) else value or []
            valid = _is_text_list(value)
        if not valid:
            raise InputError(f"{key} must be a list of plain values", key_place(path, str(key)))
        if value:
            variants[key] = value
    return variants


def _is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(one, str) for one in value)


def retyped_values(stack: Mapping[Path, Mapping[str, Any]]) -> tuple[tuple[str, str], ...]:
    """Returns the keys and values that are not quoted as usual: see `Job.retyped`."""
    found = []
    texts = {path: read_text(path) for path in stack}
    for key, path in {key: path for path, file in stack.items() for key in file if key not in SETTINGS}.items():
        # In a conda_build_config.yaml, a number is always text.
        kinds = "true|false" if path.name == "conda_build_config.yaml" else r"-?\d+|true|false"
        for value in (one for one in stack[path][key] if re.fullmatch(kinds, one, re.IGNORECASE)):
            written = re.search(rf"(?ms)^{re.escape(key)}:.*?(?=^\w|\Z)", texts[path])
            is_quoted = not written or re.search(rf"""["']{value}["']""", re.sub(r"(?m)#.*", "", written[0]))
            if written and bool(is_quoted) == value.isalpha():
                found.append((key, value))
    return tuple(found)


def combine(stack: Mapping[Path, Mapping[str, Any]], *, v1: bool) -> tuple[list[Axis], dict[str, Any]]:
    """Returns the axes and the settings of these variant files, of which later ones override earlier ones.

    For conda-build, settings and zipped groups add up. For rattler-build, which reads a v1 recipe, the last one counts.
    """
    settings: dict[str, Any] = {}
    for key, value in ((key, file[key]) for file in stack.values() for key in SETTINGS if key in file):
        if v1 or key not in settings or type(value) is not type(settings[key]) or isinstance(value, str):
            settings[key] = value
        elif isinstance(value, dict):
            settings[key] = settings[key] | value
        else:
            settings[key] = [*settings[key], *(one for one in value if one not in settings[key])]
    keys = dict.fromkeys(key for file in stack.values() for key in file if key not in SETTINGS)
    groups: list[list[str]] = []
    for zipped in settings.pop("zip_keys", []):
        joined = [key for group in groups if set(group) & set(zipped) for key in group] + zipped
        groups = [group for group in groups if group[0] not in joined] + [list(dict.fromkeys(joined))]
    groups += [[key] for key in keys if not any(key in group for group in groups)]
    axes = (_axis(group, stack, narrowing=not v1) for group in groups)
    return list(filter(None, axes)), settings


def _axis(group: list[str], stack: Mapping[Path, Mapping[str, Any]], *, narrowing: bool) -> Axis:
    columns: dict[str, list[str]] = {}
    for path, file in stack.items():
        if stated := {key: file[key] for key in group if key in file}:
            columns = _narrowed(columns, stated, path) if narrowing else columns | stated
            last = path
    if len(set(map(len, columns.values()))) > 1:
        counts = ", ".join(f"{key} has {len(values)}" for key, values in columns.items())
        place = key_place(last, next(key for key in group if key in stack[last]))
        raise InputError(f"zipped keys need the same number of values: {counts}", place)
    return tuple(dict(zip(columns, row, strict=True)) for row in dict.fromkeys(zip(*columns.values(), strict=True)))


def _narrowed(earlier: dict[str, list[str]], stated: dict[str, list[str]], path: Path) -> dict[str, list[str]]:
    """A file that gives only some keys of a zipped group, with another number of values, picks among its rows."""
    shared, merged = [key for key in stated if key in earlier], earlier | stated
    uneven = any(len(set(map(len, one.values()))) > 1 for one in (earlier, stated))
    if uneven or not shared or len(set(map(len, merged.values()))) == 1:
        return merged
    old, new = (
        [dict(zip(one, row, strict=True)) for row in zip(*one.values(), strict=True)] for one in (earlier, stated)
    )
    rows = []
    for wanted in new:
        if not (matching := [row | wanted for row in old if all(row[key] == wanted[key] for key in shared)]):
            others = ", ".join(key for key in earlier if key not in stated)
            message = f"{shared[0]} is zipped with {others}, which has no value for {wanted[shared[0]]}"
            hint = "give every key of the group here; in a feedstock, re-render"
            raise InputError(message, key_place(path, shared[0]), hint=hint)
        rows += matching
    return {key: [row[key] for row in rows] for key in merged}


def key_place(path: Path, key: str) -> Place:
    lines = enumerate(read_text(path).split("\n"), 1)
    return Place(str(path), next((number for number, line in lines if line.startswith(f"{key}:")), None))
