"""The Python and CMake that a patch adds. Without the source, each file's hunks are held against what they replace."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from feedwright.checks.python_code import python_faults
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import PatchError, Place
from feedwright.findings import Problem, nearest
from feedwright.patchfiles.diffs import Change
from feedwright.patchfiles.parse import read_diff

_TEXT_OR_COMMENT = re.compile(r"""\\.|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*""")
_OPEN_FIELD = re.compile(r"""(?<![\w"'])r?fr?(["'])(?:(?!\1)[^{\\]|\{\{|\{[^{}]*\})*+\{(?:(?!\1)[^{}])+\1[^}]*$""")
"""An f-string that ends inside a field. Since Python 3.12 a field may hold its quote, but then a } follows."""
_CMAKE_BLOCK = re.compile(r"(?im)^\s*(end)?(if|foreach|while|function|macro)\s*\(")


def _added(change: Change) -> Iterator[tuple[str, str, int]]:
    """Yields each added line with the line that follows it in the patched file, and its number in the patch."""
    for hunk in change.hunks:
        kept = [
            (n, line.decode(errors="replace")) for n, line in enumerate(hunk.lines, hunk.line + 1) if line[:1] != b"-"
        ]
        for (number, line), (_, following) in zip(kept, [*kept[1:], (0, " ")], strict=False):
            if line[0] == "+":
                yield line[1:].rstrip(), following[1:].rstrip(), number


def _left_open(change: Change, sign: bytes, is_cmake: bool) -> Counter[str]:
    """Counts how many more of each bracket and block the added, or the removed, lines open than they close."""
    text = b"".join(line for hunk in change.hunks for line in hunk.signed(sign)).decode(errors="replace")
    code = _TEXT_OR_COMMENT.sub("", text)
    counts = Counter({pair[0]: code.count(pair[0]) - code.count(pair[1]) for pair in ("()", "[]", "{}")})
    for end, block in _CMAKE_BLOCK.findall(code) if is_cmake else ():
        counts[f"{block.lower()}()"] += -1 if end else 1
    return counts


def _name_slips(change: Change) -> Iterator[tuple[str, int]]:
    """Finds a name that the patch sets and never reads, beside a like one that it reads and never sets."""
    patched = b"".join(line for hunk in change.hunks for line in hunk.lines).decode(errors="replace")
    counts = Counter(re.findall(r"\w+", patched))
    unread: list[tuple[str, int]] = []
    for line, _, number in _added(change):
        code = _TEXT_OR_COMMENT.sub("", line)
        if (setting := re.match(r"(?i)\s+(\w+) = |\s*set\((\w+)", code)) and counts[setting[1] or setting[2]] == 1:
            unread.append((setting[1] or setting[2], number))
            code = code[setting.end() :] if setting[2] else ""
        read = re.findall(r"\$\{(\w+)\}" if not change.new.endswith(".py") else r"(?<![\w.])[a-z_]\w+\b(?![=(])", code)
        for name, other in product((one for one in read if counts[one] == 1), unread[-2:]):
            if number - other[1] < 3 and (other[0].endswith(f"_{name}") or nearest(name, other[:1], 0.85)):
                yield f"this reads {name}, where the patch has set {other[0]} and never reads that", number


def _faults(change: Change) -> Iterator[tuple[str, int]]:
    is_python, is_cmake = change.new.endswith(".py"), change.new.endswith((".cmake", "CMakeLists.txt"))
    if not (is_python or is_cmake) or not change.hunks or change.action == "delete":
        return
    first = change.hunks[0]
    if is_python and change.action == "create":
        code = b"".join(first.side(b"+")).decode(errors="replace")
        yield from ((message, first.line + line) for message, line in python_faults(code))
        return
    yield from _name_slips(change)
    before, after = _left_open(change, b"-", is_cmake), _left_open(change, b"+", is_cmake)
    for mark in sorted(one for one in {*before, *after} if before[one] != after[one]):
        state = "open" if after[mark] > before[mark] else "closed once too often"
        yield f"this patch leaves a {mark} of {change.new.rpartition('/')[2]} {state}", first.line
    for line, following, number in _added(change):
        if (
            is_python
            and re.search(r"""[,\[]\s*(["'])[\w.-]+\1$""", line)
            and re.match(r"""\s*(["'])[\w.-]+\1,""", following)
        ):
            yield "with no comma here, Python joins this string to the one on the next line", number
        if is_python and re.fullmatch(r"\s*[\w.]+ = .*[`$?]+", _TEXT_OR_COMMENT.sub("", line)) and line.count("`") < 3:
            yield "this line ends in a character that Python does not have", number
        if is_python and (field := _OPEN_FIELD.search(line)) and "#" not in line[: field.start()]:
            yield "this f-string lacks a }", number
        if is_cmake and re.match(
            r"(?i)\s*(else)?if\s*\(.* ([<>]=?|[=!]=|&&|\|\||gt|lt|eq) ", _TEXT_OR_COMMENT.sub("", line)
        ):
            yield "CMake's conditions are written with GREATER, STREQUAL, AND and so on", number
        if is_cmake and re.match(r"(?i)\s*(else)?if\s*\(.*\b(NOT|AND|OR|DEFINED) +\$ENV\{\w+\}\s*(\)|AND|OR)", line):
            yield "where the variable is unset, this condition loses a word and CMake stops", number


@recipe_rule("patch-code")
def patch_code(subject: Subject) -> Iterator[Problem]:
    sources = (source for build in subject.builds for source in build.resolved.sources)
    for file in dict.fromkeys(patch.file for source in sources for patch in source.patches if not patch.inherited):
        with suppress(PatchError):  # `patch-missing` and `patch-broken` report that
            for message, line in (fault for change in read_diff(file).changes for fault in _faults(change)):
                yield Problem(message, Place(file, line), "correct the patch", "warning")
