"""Reads an installed CMake file far enough to tell which commands can run and which paths they name."""

import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

ROOT = "/<prefix>"
"""Stands for the environment's folder."""
_TOKEN = re.compile(r'#\[(=*)\[.*?(?:\]\1\]|\Z)|#[^\n]*|"(?:[^"\\]|\\.)*+"?|[()]|(?:[^\s()#"\\]|\\.)++', re.DOTALL)
_CONSTANTS = dict.fromkeys(("1", "ON", "TRUE", "YES"), True) | dict.fromkeys(("", "0", "OFF", "FALSE", "NO"), False)
_LONGEST_VALUE = 4096


class Command(NamedTuple):
    name: str
    arguments: list[str]
    """Variables whose values are unknown are left as they were written."""
    line: int
    certain: bool = True
    """Whether every condition around it is known to hold."""


def _commands(text: str) -> Iterator[Command]:
    name, depth, line, counted = "", 0, 1, 0
    arguments: list[str] = []
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token == "(":
            depth += 1
        elif token == ")":
            if depth == 1:
                yield Command(name, arguments, line)
            depth = max(depth - 1, 0)
        elif token[0] == "#":
            continue
        elif depth:
            arguments.append(token.removeprefix('"').removesuffix('"'))
        else:
            name, arguments = token.lower(), []
            line, counted = line + text.count("\n", counted, found.start()), found.start()


def live_commands(path: str, text: str, exists: Callable[[str], bool]) -> Iterator[Command]:
    """Those that no condition rules out, as if the file were included by `path`. `exists` takes a path under ROOT."""
    values = {
        "CMAKE_CURRENT_LIST_FILE": f"{ROOT}/{path}",
        "CMAKE_CURRENT_LIST_DIR": posixpath.dirname(f"{ROOT}/{path}"),
    }
    # For each open block: whether this branch runs, and whether an earlier one did. None is for unknown.
    blocks: list[tuple[bool | None, bool | None]] = [(True, False)]
    for name, written, line, _ in _commands(text):
        arguments = [re.sub(r"\$\{(\w+)\}", lambda m: values.get(m[1], m[0]), word) for word in written]
        if name in ("if", "foreach", "while", "macro", "function"):
            holds = _truth(arguments, exists) if name == "if" else None
            blocks.append((_both(blocks[-1][0], holds), holds))
        elif name in ("elseif", "else") and len(blocks) > 1:
            earlier, holds = blocks.pop()[1], name == "else" or _truth(arguments, exists)
            runs = _both(_negated(earlier), holds)
            blocks.append((_both(blocks[-1][0], runs), _negated(_both(_negated(earlier), _negated(holds)))))
        elif name.startswith("end") and len(blocks) > 1 and name != "endblock":
            blocks.pop()
        elif (reached := blocks[-1][0]) is not False:
            yield Command(name, arguments, line, bool(reached))
            if name in ("set", "get_filename_component") and arguments:
                if (value := _value(name, arguments[1:])) is not None and reached and len(value) < _LONGEST_VALUE:
                    values[arguments[0]] = value
                else:
                    values.pop(arguments[0], None)


def _value(command: str, arguments: list[str]) -> str | None:
    if command == "set":
        return ";".join(arguments)
    if len(arguments) == 2 and arguments[0].startswith(ROOT):
        tidy = posixpath.normpath(arguments[0])
        return {"PATH": posixpath.dirname(tidy), "DIRECTORY": posixpath.dirname(tidy), "ABSOLUTE": tidy}.get(
            arguments[1]
        )
    return None


def _truth(words: list[str], exists: Callable[[str], bool]) -> bool | None:
    if "OR" in words:
        return None
    result: bool | None = True
    for term in "\0".join(words).split("\0AND\0"):
        result = _both(result, _term(term.split("\0"), exists))
    return result


def _term(words: list[str], exists: Callable[[str], bool]) -> bool | None:
    match words:
        case ["NOT", *rest] if "NOT" not in rest:
            return _negated(_term(rest, exists))
        case ["EXISTS" | "IS_DIRECTORY", path] if path.startswith(ROOT) and "$" not in path:
            return exists(path)
        case ["DEFINED", name] if name.startswith("ENV{"):
            return False
        case ["_IMPORT_PREFIX", "STREQUAL", "/"]:
            return False
        case [word]:
            return _CONSTANTS.get(word.upper())
    return None


def _negated(value: bool | None) -> bool | None:
    return None if value is None else not value


def _both(one: bool | None, other: bool | None) -> bool | None:
    return False if False in (one, other) else (one and other)
