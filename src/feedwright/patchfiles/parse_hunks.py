"""Reads hunks by their lines, since the counts in a patch that was edited by hand are often wrong."""

import re

from feedwright.errors import PatchError, Place
from feedwright.patchfiles.diffs import Hunk

HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*)")
_CONTEXT = 3
_SIGNS = (b" ", b"+", b"-")
_LOST_SPACE = (b"\n", b"\r\n", b"\t")
_NEXT_PART = (b"@@ ", b"diff ", b"--- ", b"Index: ", b"From ", b"Only in ")


def read_hunks(lines: list[bytes], at: int, file: str, saved_with_crlf: bool) -> tuple[tuple[Hunk, ...], int]:
    """Returns one file's hunks, and the index of the line after them."""
    hunks = []
    while at < len(lines) and lines[at].startswith(b"@@ "):
        found = HUNK.match(lines[at].rstrip(b"\r\n"))
        if not found:
            raise PatchError("this hunk header is damaged", Place(file, at + 1))
        end, missing = _extent(lines, at + 1, int(found[2] or 1), int(found[4] or 1))
        body = _body(lines[at + 1 : end], saved_with_crlf)
        following = next((number for number in range(end, len(lines)) if lines[number].strip()), len(lines))
        if max(missing) > 0:
            body += _lost_context(body, missing, lines, following, file)
        if all(line.startswith(b" ") for line in body):
            raise PatchError("this hunk changes nothing", Place(file, at + 1))
        hunks.append(Hunk(int(found[1]), int(found[3]), tuple(body), found[5], at + 1))
        at = following
    if not hunks:
        raise PatchError("no hunk follows the file names", Place(file, min(at + 1, len(lines))))
    return tuple(hunks), at


def _is_signature(lines: list[bytes], at: int) -> bool:
    return lines[at].rstrip() == b"--" and bool(re.match(rb"\d+\.\d", b"".join(lines[at + 1 : at + 2])))


def _extent(lines: list[bytes], at: int, old: int, new: int) -> tuple[int, tuple[int, int]]:
    """Returns where a hunk's lines end, and how many old and new ones its header still promises."""
    end, missing = at, (old, new)
    while at < len(lines) and lines[at].startswith((*_SIGNS, *_LOST_SPACE, b"\\")):
        line, complete = lines[at], old <= 0 and new <= 0
        next_file = line.startswith(b"--- ") and [text[:3] for text in lines[at + 1 : at + 3]] == [b"+++", b"@@ "]
        if _is_signature(lines, at) or (next_file and (old, new) != (1, 1)):
            break
        if complete and (line.rstrip() in (b"--", b"---") or line.startswith(b"--- ")):
            break
        old -= not line.startswith((b"+", b"\\"))
        new -= not line.startswith((b"-", b"\\"))
        at += 1
        if line.strip() or min(old, new) >= 0:
            end, missing = at, (old, new)
    return end, missing


def _body(lines: list[bytes], saved_with_crlf: bool) -> list[bytes]:
    body: list[bytes] = []
    for line in lines:
        line = line.removesuffix(b"\n") + b"\n"
        if saved_with_crlf and line.endswith(b"\r\n"):
            line = line[:-2] + b"\n"
        if not line.startswith(b"\\"):
            body.append(line if line.startswith(_SIGNS) else b" " + line)
        elif body:
            body[-1] = body[-1].removesuffix(b"\n")
    return body


def _lost_context(body: list[bytes], missing: tuple[int, int], lines: list[bytes], at: int, file: str) -> list[bytes]:
    """Returns the blank last lines that an editor trimmed from a hunk that is too short. It refuses a cut hunk."""
    if at < len(lines):
        if lines[at].startswith(_NEXT_PART) or _is_signature(lines, at):
            return []
        raise PatchError("this line of a hunk starts with none of ' ', '+' and '-'", Place(file, at + 1))
    signs = b"".join(line[:1] for line in body)
    leading, trailing = len(signs) - len(signs.lstrip()), len(signs) - len(signs.rstrip())
    even = missing[0] == missing[1]
    if min(missing) > _CONTEXT or not (trailing or (even and lines[-1].endswith(b"\n"))) or not signs.strip():
        raise PatchError("the patch ends in the middle of a hunk", Place(file, len(lines)), hint="is it cut short?")
    blank = b" \r\n" if body[0].endswith(b"\r\n") else b" \n"
    return [blank] * (min(missing[0], leading - trailing) if even else 0)
