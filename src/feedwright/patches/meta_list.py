"""Reads and edits the `patches:` lists of a hand-written meta.yaml. Every other byte stays."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from feedwright.model.selectors import SELECTOR
from feedwright.patches.blocks import Block, TooDynamic, arranged, indent_of, is_reordered, line_end, with_comments
from feedwright.patches.numbering import Entry

_KEY = re.compile(rb"([ \t]*(?:- +)?)patches:[ \t]*(\[[ \t]*\])?[ \t]*(#.*)?\r?$")
_ITEM = re.compile(rb"""[ \t]*-[ \t]+["']?([^"'#\r\n]*[^"'#\s])""")
_OPENS, _CLOSES = re.compile(rb"\{%-?\s*(?:if|for)\b"), re.compile(rb"\{%-?\s*end(?:if|for)\b")


class PatchList(NamedTuple):
    key: int
    blocks: list[Block]

    @property
    def end(self) -> int:
        return self.blocks[-1].end if self.blocks else self.key + 1

    def holds_any(self, names: Sequence[str]) -> bool:
        return any(name in names for block in self.blocks for name in block.names)


def _name(line: bytes) -> str:
    return found[1].decode() if (found := _ITEM.match(line)) else ""


def _selector(line: bytes) -> str:
    return found["selector"] if (found := SELECTOR.match(line.decode().rstrip())) else ""


def _lists(lines: Sequence[bytes]) -> Iterator[PatchList]:
    """A Jinja block inside a list counts as one item."""
    for key, line in enumerate(lines):
        if not (found := _KEY.match(line)):
            continue
        blocks: list[Block] = []
        start = depth = 0
        for at in range(key + 1, len(lines)):
            text = lines[at].strip()
            if not text or text.startswith((b"#", b"{#")):
                continue
            is_item = bool(_name(text)) and len(indent_of(lines[at])) >= len(found[1])
            if not (is_item or _OPENS.match(text) or (depth and text.startswith(b"{%"))):
                break
            start = start if depth else with_comments(lines, at, key + 1)
            depth += len(_OPENS.findall(text)) - len(_CLOSES.findall(text))
            if not depth and (names := tuple(filter(None, map(_name, lines[start : at + 1])))):
                blocks.append(Block(start, at + 1, names))
        yield PatchList(key, blocks)


def read_list(text: bytes) -> Iterator[tuple[Entry, bool]]:
    """Each listed patch with its selector and the comment above it, and whether a Jinja block holds it."""
    lines = text.splitlines(keepends=True)
    for patches in _lists(lines):
        for block in patches.blocks:
            for at in (at for at in range(block.start, block.end) if _name(lines[at])):
                comments = lines[with_comments(lines, at, patches.key + 1) : at]
                why = " ".join(comment.strip().lstrip(b"# ").decode() for comment in comments)
                selectors = [found for line in (lines[patches.key], lines[at]) if (found := _selector(line))]
                condition = "({}) and ({})".format(*selectors) if len(selectors) > 1 else "".join(selectors)
                yield Entry(_name(lines[at]), condition=condition, why=why), not _name(lines[block.end - 1])


def item_lines(entry: Entry) -> list[str]:
    # In a comment, braces would still be Jinja and brackets a selector.
    why = " ".join(entry.why.split()).translate(str.maketrans("[]{}", "()()"))
    name = entry.name if re.fullmatch(r"[\w./+-]+", entry.name) else json.dumps(entry.name, ensure_ascii=False)
    return [*([f"# {why}"] if why else []), f"- {name}  # [{entry.condition}]" if entry.condition else f"- {name}"]


def edit_list(text: bytes, before: Sequence[str], entries: Sequence[Entry]) -> bytes:
    ending = line_end(text)
    lines = (text if text.endswith(b"\n") else text + ending).splitlines(keepends=True)
    lists = [patches for patches in _lists(lines) if patches.holds_any(before)]
    if missing := [name for name in before if not any(patches.holds_any([name]) for patches in lists)]:
        raise TooDynamic(f"{missing[0]} is not written out on a line of its own")
    if not before:
        lines = lines if any(_lists(lines)) else _with_key(lines, ending)
        lists = [next(_lists(lines))]
    for patches in reversed(lists):
        lines[patches.key : patches.end] = _edited(lines[patches.key : patches.end], before, entries, ending)
    return b"".join(lines) if text.endswith(b"\n") else b"".join(lines).removesuffix(ending)


def _edited(lines: list[bytes], before: Sequence[str], entries: Sequence[Entry], ending: bytes) -> list[bytes]:
    key = _KEY.match(lines[0])
    assert key
    indent = next((indent_of(line) for line in lines[1:] if _name(line)), b" " * (len(key[1]) + 2))
    if key[2]:
        lines[0] = re.sub(rb"[ \t]*\[[ \t]*\]", b"", lines[0], count=1)
    names = {entry.was: entry.name for entry in entries}
    for at in reversed(range(1, len(lines))):
        if _name(lines[at]) in before and _name(lines[at]) not in names:
            lines[with_comments(lines, at, 1) : at + 1] = [b""] * (at + 1 - with_comments(lines, at, 1))
    lines = list(filter(None, lines))

    def write(entry: Entry) -> bytes:
        return b"".join(indent + line.encode() + ending for line in item_lines(entry))

    blocks = next(_lists(lines)).blocks
    for at, line in enumerate(lines[1:], 1):
        if (name := _name(line)) and name in names:
            lines[at] = line.replace(name.encode(), names[name].encode(), 1)
    lines = arranged(lines, blocks, len(lines), entries, is_reordered(entries, before), write)
    return lines if len(lines) > 1 or b"-" in key[1] else []


def _with_key(lines: list[bytes], ending: bytes) -> list[bytes]:
    """Adds `patches:` at the end of the first source."""
    start = next((at for at, line in enumerate(lines) if re.match(rb"source:\s*(#.*)?$", line)), len(lines))
    indent, end = b"", 0
    for at in range(start + 1, len(lines)):
        if not (found := re.match(rb"([ -]*)[^\s#{-]", lines[at])):
            continue
        if indent and len(indent_of(lines[at])) < len(indent):
            break
        indent, end = indent or b" " * len(found[1]), at + 1
    if not indent:
        raise TooDynamic("there is no `source:` section to add the list to")
    while end < len(lines) and _CLOSES.search(lines[end]):
        end += 1
    return [*lines[:end], indent + b"patches:" + ending, *lines[end:]]
