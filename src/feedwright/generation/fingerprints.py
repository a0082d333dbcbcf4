"""What counts as an edit of a generated file. A bot's re-spacing, and its changes to the owned facts, do not."""

import hashlib
import re
from collections.abc import Mapping

from feedwright.emit import RECIPE_FILES
from feedwright.events import Reporter
from feedwright.project import Project
from feedwright.project.generation_record import Lock
from feedwright.project.release import owned_lines

_SPACING = re.compile(r""" ("[^"]*"|'[^']*') | \s+ """, re.VERBOSE)
_STARTS_SOMETHING = re.compile(r"""-( |$)|#|\{%|["']?[\w.-]+["']?\s*:( |$)""")
_SECTIONS = ("package:", "source:", "build:", "context:", "recipe:", "schema_version: 1")
_OWNED = "<owned>"


def significant_lines(name: str, text: str) -> list[tuple[int, str]]:
    """Returns each line with its number. A recipe's lines are spaced evenly, and those that a bot folded are joined."""
    if name not in RECIPE_FILES.values():
        return list(enumerate(text.splitlines(), 1))
    lines: list[tuple[int, int, str]] = []
    columns: list[int] = []
    for number, line in enumerate(text.split("\n"), 1):
        words = line.strip()
        column = 2 * (len(line) - len(line.lstrip())) + words.startswith("-")  # a list may hang flush with its key
        if words.startswith(("#", "{%")):
            lines.append((number, 0, words))
        elif words and columns and column > columns[-1] and not _STARTS_SOMETHING.match(words):
            first, depth, start = lines.pop()
            lines.append((first, depth, start[:-1] + words if start.endswith("\\") else f"{start} {words}"))
        elif words:
            columns = [*(one for one in columns if one < column), column]
            lines.append((number, len(columns) - 1, words))
    return [(number, "  " * depth + _respelled(words)) for number, depth, words in lines]


def _respelled(words: str) -> str:
    """Gives spaces and escapes one spelling, since a bot writes them in its own way."""

    def escape(found: re.Match[str]) -> str:
        return repr(chr(int(found[1], 16)))[1:-1] if found[1] else found[2] or found[0]

    if "\\" in words and re.match(r'(- |[\w-]+: )+"', words):
        words = re.sub(r"\\(?:x([0-9a-fA-F]{2})|( )|.)", escape, words)
    return _SPACING.sub(lambda found: found[1] or " ", words)


def same_but_for_spacing(name: str, one: str, other: str) -> bool:
    return [line for _, line in significant_lines(name, one)] == [line for _, line in significant_lines(name, other)]


def unowned_lines(name: str, text: str) -> list[str]:
    """Returns the lines without the values that `generate` carries over. A second version or checksum stays in."""
    if name not in RECIPE_FILES.values():
        return text.splitlines()
    lines, read = text.split("\n"), {}
    for index, fact, value in owned_lines(text):
        if fact == "maintainers":
            lines[index] = "" if len(lines[index].split()) == 2 else lines[index]
        elif fact not in read or fact == "url":
            read[fact] = (index, value)
    for index, value in read.values():
        lines[index] = re.sub(rf"""([=:])\s*["']?{re.escape(value)}["']?\s*""", rf"\1 {_OWNED} ", lines[index], count=1)
    kept = significant_lines(name, "\n".join(lines))
    return [line for _, line in kept if line.strip() not in ("extra:", "recipe-maintainers:")]


def fingerprint(name: str, text: str) -> str:
    return hashlib.sha256("\n".join(unowned_lines(name, text)).encode()).hexdigest()


def lock_for(project: Project, texts: Mapping[str, str], report: Reporter) -> Lock:
    """Returns the record that goes beside these generated files."""
    return Lock(
        {name: fingerprint(name, text) for name, text in texts.items()},
        [project.inherited_series(source, report) for source in project.inherits],
    )


def is_seed(name: str, text: str) -> bool:
    """Says whether a recipe states only its version, build number, source and maintainers, so has nothing to lose."""
    stated = re.compile(rf"""{_OWNED}( -?%\}})?$|^\s*(version|number|sha256): ["']?\$?\{{\{{ ?\w+ ?\}}\}}["']?$""")
    return name in RECIPE_FILES.values() and all(
        line in _SECTIONS or stated.search(line) for line in unowned_lines(name, text)
    )
