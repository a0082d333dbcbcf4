"""Tries one file's hunks with GNU patch, forwards and, to find what is upstream already, in reverse."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp
from typing import NamedTuple

from feedwright.patchfiles.diffs import Change, Hunk, render, split_lines
from feedwright.system.git_and_patch import Git, gnu_patch

_REPORT = re.compile(
    rb"^Hunk #(\d+) (?:(FAILED)|succeeded at \d+(?: with fuzz (\d+))?(?: \(offset (-?\d+) lines?\))?)", re.MULTILINE
)


class Fit(NamedTuple):
    """A fit says how well a hunk matched. The better of two fits compares as less."""

    failed: bool = False
    fuzz: int = 0
    distance: int = 0


class Fits(NamedTuple):
    forward: Fit
    backward: Fit | None = None
    """This is the fit of the reversed hunk, where that suggests that the file has the change already."""

    @property
    def is_ambiguous(self) -> bool:
        """Says whether the file seems to have the change, while the hunk has as good a claim to other lines."""
        if self.backward is None or self.forward.failed:
            return False
        return not self.forward.fuzz or self.forward.distance < self.backward.distance


def with_line_ends_of(data: bytes, hunks: Sequence[Hunk]) -> tuple[Hunk, ...]:
    """Hunks whose line ends were all made the same, by an editor or by git, take those of the file."""
    ends = {line.endswith(b"\r\n") for hunk in hunks for line in hunk.lines if line.endswith(b"\n")}
    if len(ends) != 1 or (ends == {False} and b"\r\n" not in data):
        return tuple(hunks)
    present = set(split_lines(data))
    old_end, new_end = (b"\r\n", b"\n") if ends == {True} else (b"\n", b"\r\n")

    def flipped(line: bytes) -> bytes:
        return line.removesuffix(old_end) + new_end if line.endswith(old_end) else line

    def fitted(hunk: Hunk) -> Hunk:
        known = [text for text in hunk.side(b"-") if text in present or flipped(text) in present]
        flip = known[0] not in present if known else False
        lines = []
        for line in hunk.lines:
            if line.endswith(b"\n") and line[:1] != b"+" and (line[1:] in present) != (flipped(line[1:]) in present):
                flip = line[1:] not in present
            lines.append(flipped(line) if flip else line)
        return replace(hunk, lines=tuple(lines))

    return tuple(hunk if present.issuperset(hunk.side(b"-")) else fitted(hunk) for hunk in hunks)


def try_hunks(data: bytes, hunks: Sequence[Hunk]) -> tuple[bytes, list[Fits]]:
    """Returns the text with every hunk that fits, and how each fitted. Nothing is ever applied in reverse."""
    if not data and len(hunks) == 1 and not hunks[0].side(b"-"):  # a patch may add thousands of files
        return b"".join(hunks[0].side(b"+")), [Fits(Fit())]
    patched, forwards = _run(data, hunks)
    exact = not any(fit.failed or fit.fuzz for fit in forwards)
    if exact and not any(b"".join(hunk.side(b"+")) in data for hunk in hunks):
        return patched, [Fits(forward) for forward in forwards]
    fits = [
        Fits(forward, backward if _seems_applied(hunk, forward, backward) else None)
        for hunk, forward, backward in zip(hunks, forwards, _run(data, hunks, "--reverse")[1], strict=True)
    ]
    left = [hunk for hunk, fit in zip(hunks, fits, strict=True) if not fit.backward or fit.is_ambiguous]
    if len(left) < len(hunks):
        patched = _run(data, left)[0] if left else data
    return patched, fits


def _seems_applied(hunk: Hunk, forward: Fit, backward: Fit) -> bool:
    added = b"".join(hunk.signed(b"+"))
    # With little or no context, the reverse of a removal fits anywhere.
    if backward.failed or not hunk.side(b"+") or (backward.fuzz and not re.search(rb"\w", added)):
        return False
    return backward < forward or (backward == forward and bool(added) and not hunk.signed(b"-"))


def _run(data: bytes, hunks: Sequence[Hunk], *args: str) -> tuple[bytes, list[Fit]]:
    handle, name = mkstemp()  # not a folder, which takes far longer to remove
    file = Path(name)
    try:
        with open(handle, "wb") as stream:
            stream.write(data)
        patch = b"--- file\n+++ file\n" + b"".join(map(bytes, hunks))
        done = gnu_patch(file.parent, patch, "--force", "--reject-file=-", *args, file.name)
        reports = _REPORT.findall(done.stdout)
        if done.returncode > 1 or (done.returncode and not reports):
            return data, [Fit(failed=True)] * len(hunks)
        fits = [Fit()] * len(hunks)
        for number, failed, fuzz, offset in reports:
            fits[int(number) - 1] = Fit(bool(failed), int(fuzz or 0), abs(int(offset or 0)))
        return file.read_bytes(), fits
    finally:
        file.unlink(missing_ok=True)


def try_binary(data: bytes | None, change: Change, *args: str) -> bytes | None:
    """Applies a change in git's binary notation, which GNU patch cannot read. Returns None if it does not fit."""
    action = change.action if change.action in ("create", "delete") else "edit"
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "file")
        if data is not None:
            file.write_bytes(data)
        patch = render([Change("file", "file", action=action, binary=change.binary)])
        if Git(Path(scratch)).attempt("apply", *args, data=patch).returncode:
            return None
        return file.read_bytes() if file.exists() else b""
