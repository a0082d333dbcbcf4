"""Holds a patch as plain values, and writes those back as bytes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

FILE, PROGRAM, LINK, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o160000
NO_NEWLINE = b"\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    lines: tuple[bytes, ...]
    """Each line starts with its sign. One that ends its file without a line end has none here."""
    heading: bytes = b""
    line: int = 0

    def side(self, sign: bytes) -> list[bytes]:
        """Returns the text before (`-`) or after (`+`) the change."""
        return [line[1:] for line in self.lines if line[:1] in (b" ", sign)]

    def signed(self, sign: bytes) -> list[bytes]:
        return [line[1:] for line in self.lines if line[:1] == sign]

    def __bytes__(self) -> bytes:
        ranges = self.old_start, len(self.side(b"-")), self.new_start, len(self.side(b"+"))
        body = b"".join(line if line.endswith(b"\n") else line + NO_NEWLINE for line in self.lines)
        return b"@@ -%d,%d +%d,%d @@" % ranges + self.heading + b"\n" + body


@dataclass(frozen=True)
class Change:
    """A change is what a patch does to one file."""

    old: str
    new: str
    hunks: tuple[Hunk, ...] = ()
    action: str = "edit"
    """It is one of `edit`, `create`, `delete`, `rename` and `copy`."""
    old_mode: int = 0
    new_mode: int = 0
    binary: bytes = b""
    """For a binary file, this holds git's `index` line and encoded data."""
    mail: int = 0
    line: int = 0

    @property
    def moves_submodule(self) -> bool:
        return SUBMODULE in (self.old_mode, self.new_mode)


@dataclass(frozen=True)
class Diff:
    header: bytes
    """The header is all that comes before the first change."""
    changes: tuple[Change, ...]

    @property
    def fingerprint(self) -> tuple[tuple[object, ...], ...]:
        """This is equal for patches that differ only in message, ids, offsets, context or line ends."""
        return tuple(
            (
                change.new.removeprefix("b/").removeprefix("./"),
                change.action,
                change.old_mode != change.new_mode == PROGRAM,
                change.binary,
                tuple(line.rstrip(b"\r\n") for hunk in change.hunks for line in hunk.lines if line[:1] != b" "),
            )
            for change in self.changes
        )


def paths_of(changes: Iterable[Change]) -> list[str]:
    return list(dict.fromkeys(path for change in changes for path in (change.old, change.new)))


def split_lines(data: bytes) -> list[bytes]:
    """Splits at LF only, unlike `bytes.splitlines`, and keeps the line ends."""
    *lines, last = data.split(b"\n")
    return [line + b"\n" for line in lines] + ([last] if last else [])


def to_text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def to_bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def shown(text: str | bytes) -> str:
    """Returns text that is safe to print, whatever the bytes."""
    decoded = (to_bytes(text) if isinstance(text, str) else text).decode(errors="backslashreplace")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", lambda found: repr(found[0])[1:-1], decoded)


def quoted(path: str) -> bytes:
    """Returns a path in git's notation."""
    name = to_bytes(path)
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], name)
    return b'"%s"' % escaped if escaped != name or b" " in name else name


def render(changes: Iterable[Change], old_prefix: str = "a/", new_prefix: str = "b/") -> bytes:
    """Writes the changes in git's format, which GNU patch reads too."""
    return b"".join(part for change in changes for part in _render(change, old_prefix, new_prefix))


def _render(change: Change, old_prefix: str, new_prefix: str) -> Iterator[bytes]:
    old, new = quoted(old_prefix + change.old), quoted(new_prefix + change.new)
    yield b"diff --git %s %s\n" % (old, new)
    if change.action == "create":
        yield b"new file mode %o\n" % (change.new_mode or FILE)
    elif change.action == "delete":
        yield b"deleted file mode %o\n" % (change.old_mode or FILE)
    elif change.old_mode != change.new_mode or (change.action == "edit" and not change.hunks and not change.binary):
        yield b"old mode %o\nnew mode %o\n" % (change.old_mode or FILE, change.new_mode or FILE)
    if change.action in ("rename", "copy"):
        verb = change.action.encode()
        yield b"%s from %s\n%s to %s\n" % (verb, quoted(change.old), verb, quoted(change.new))
    if change.action == "delete" and not change.hunks and not change.binary:
        yield b"index e69de29..0000000\n"  # GNU patch knows an empty file by this id
    elif change.old_mode == change.new_mode and change.new_mode in (LINK, SUBMODULE):
        yield b"index 1111111..2222222 %o\n" % change.new_mode  # the only place for a mode that stays
    yield change.binary
    if change.hunks:
        yield b"--- %s\n" % (b"/dev/null" if change.action == "create" else old)
        yield b"+++ %s\n" % (b"/dev/null" if change.action == "delete" else new)
        yield from map(bytes, change.hunks)
