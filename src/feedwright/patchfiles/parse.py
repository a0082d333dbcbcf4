"""Reads patches as people really save them: from git, quilt or diff, and edited by hand."""

import codecs
import re
from dataclasses import replace
from pathlib import Path

from feedwright.errors import PatchError, Place
from feedwright.patchfiles.diffs import Change, Diff, split_lines, to_bytes, to_text
from feedwright.patchfiles.parse_hunks import HUNK, read_hunks

MAX_PATCH_BYTES = 16 * 2**20

_MAIL = re.compile(rb"From [0-9a-f]{40}")
_EXTENDED = re.compile(
    rb"(old mode|new mode|(?:new|deleted) file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index|index) (.+)"
)
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*)"')
_STAMP = re.compile(rb"\t| (?=\d{4}-\d\d-\d\d \d|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \w{3} +\d)")
_EPOCH = re.compile(rb"\s(?:1970-01-01|1969-12-31) \d\d:[034][05]:00")
_DIFFSTAT = re.compile(rb"^ \d+ files? changed", re.MULTILINE)


def read_patch(file: str | Path) -> bytes:
    path = Path(file)
    if not path.is_file():
        raise PatchError("no such patch file", Place(str(path)))
    if path.stat().st_size > MAX_PATCH_BYTES:
        raise PatchError(f"larger than the limit of {MAX_PATCH_BYTES // 2**20} MiB", Place(str(path)))
    if not (data := path.read_bytes()).strip():  # what a failed export leaves; to go on would drop a fix unnoticed
        raise PatchError("the file is empty", Place(str(path), 1), hint="restore it, or remove it from the recipe")
    return data


def read_diff(file: str) -> Diff:
    return parse(read_patch(file), file)


def parse(data: bytes, file: str = "patch") -> Diff:
    """Raises PatchError, with the line, for what is not a whole unified diff."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise PatchError("saved as UTF-16", Place(file, 1), hint="write it with `git diff --output=FILE`")
    lines = split_lines(data)
    changes: list[Change] = []
    at = mail = 0
    while at < len(lines):
        line = lines[at]
        if line.startswith(b"diff --git ") or _names_follow(lines, at):
            change, at = _read_change(lines, at, file)
            if any(len(path) > 1024 or re.search(rb"[^/]{256}", to_bytes(path)) for path in (change.old, change.new)):
                raise PatchError("a path is over 1,024 characters, or a name in it over 255", Place(file, change.line))
            changes.append(replace(change, mail=mail))
            continue
        if line.startswith(b"Binary files ") and line.rstrip().endswith(b" differ"):
            raise PatchError("names a binary file but holds no data", Place(file, at + 1), hint="use `git diff --text`")
        if line.rstrip() == b"*" * 15 and lines[at - 1].startswith(b"--- "):
            raise PatchError("a context diff", Place(file, at + 1), hint="write it as a unified one, with `diff -u`")
        if line.startswith(b"diff --cc "):
            raise PatchError("the diff of a merge", Place(file, at + 1), hint="compare with one parent")
        if changes and HUNK.match(line):
            raise PatchError("this hunk follows stray text, and so belongs to no file", Place(file, at + 1))
        mail += bool(_MAIL.match(line))
        at += 1
    header = b"".join(lines[: changes[0].line - 1] if changes else lines)
    if not changes and not _is_empty(header):
        raise PatchError("holds no diff", Place(file, len(lines)), hint="is it cut short, or not a patch?")
    return Diff(header, tuple(changes))


def _is_empty(text: bytes) -> bool:
    """Says whether the text is blank, all comments, or the mail of an empty commit."""
    if re.search(rb"^Subject: ", text, re.MULTILINE):
        return not _DIFFSTAT.search(text) and not re.search(rb"^(@@|---|\+\+\+) ", text, re.MULTILINE)
    return all(line.startswith(b"#") or not line.strip() for line in text.splitlines())


def _names_follow(lines: list[bytes], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == [b"--- ", b"+++ "]


def _read_change(lines: list[bytes], start: int, file: str) -> tuple[Change, int]:
    from_git = lines[start].startswith(b"diff --git ")
    change, at = _read_git_header(lines, start, file) if from_git else (Change("", "", line=start + 1), start)
    if _names_follow(lines, at):
        hunks, end = read_hunks(lines, at + 2, file, saved_with_crlf=lines[at + 1].endswith(b"\r\n"))
        return _with_names(replace(change, hunks=hunks), lines[at], lines[at + 1]), end
    following = lines[at] if at < len(lines) else b""
    if following.startswith(b"GIT binary patch"):
        end = at + 1
        while end < len(lines) and re.fullmatch(rb"(?:literal|delta) \d+|[A-Za-z][!-~]+|", lines[end].rstrip()):
            end += 1
        kept = [line for line in lines[start:at] if line.startswith(b"index ")] + lines[at:end]
        return replace(change, binary=b"".join(kept).replace(b"\r", b"").rstrip() + b"\n\n"), end
    does_nothing = change.action == "edit" and not any(line.startswith(b"new mode") for line in lines[start:at])
    if (does_nothing and not following.startswith(b"Binary files ")) or following.startswith((b"--- ", b"@@ ")):
        raise PatchError("the header of this file's diff is incomplete", Place(file, min(at + 1, len(lines))))
    return change, at


def _read_git_header(lines: list[bytes], start: int, file: str) -> tuple[Change, int]:
    fields: dict[bytes, bytes] = {}
    at = start + 1
    while at < len(lines) and (found := _EXTENDED.match(lines[at].rstrip(b"\r\n"))):
        fields[found[1]] = found[2]
        at += 1
    actions = {b"new file mode": "create", b"deleted file mode": "delete", b"rename to": "rename", b"copy to": "copy"}
    action = next((action for key, action in actions.items() if key in fields), "edit")
    kept_mode = fields.get(b"index", b"").partition(b" ")[2] or b"0"
    try:
        old_mode = int(fields.get(b"old mode") or fields.get(b"deleted file mode") or kept_mode, 8)
        new_mode = int(fields.get(b"new mode") or fields.get(b"new file mode") or kept_mode, 8)
    except ValueError:
        raise PatchError("a file mode here is not a number", Place(file, start + 1)) from None
    names = lines[start].removeprefix(b"diff --git ").rstrip(b"\r\n")
    # Names may hold spaces. They are of one length, unless the header says what the first ends with.
    moved = fields.get(b"rename from") or fields.get(b"copy from")
    if first := _QUOTED.match(names):
        cut = first.end()
    elif moved:
        cut = names.find(moved + b" ") + len(moved)
    else:
        cut = names.find(b" ") if names.count(b" ") == 1 else len(names) // 2
    old, new = _name(names[:cut]), _name(names[cut + 1 :])
    return Change(old, new, (), action, old_mode, new_mode, line=start + 1), at


def _name(text: bytes) -> str:
    if found := _QUOTED.match(text):
        return to_text(found[1].decode("unicode_escape").encode("latin-1"))
    return to_text(_STAMP.split(text.rstrip(b"\r\n"))[0].rstrip(b" "))


def _with_names(change: Change, minus: bytes, plus: bytes) -> Change:
    old, new, action, first = _name(minus[4:]), _name(plus[4:]), change.action, change.hunks[0]
    if old == "/dev/null":
        old, action = change.old or re.sub("^b/", "a/", new), "create"
    elif new == "/dev/null":
        new, action = change.new or re.sub("^a/", "b/", old), "delete"
    elif _EPOCH.search(minus) and not first.old_start:
        action = "create"
    elif _EPOCH.search(plus) and not first.new_start:
        action = "delete"
    return replace(change, old=old, new=new, action=action)
