"""Decides whether another version of a file holds a change at the very place for which it was made.

A diff cannot tell that where a file repeats itself: git and GNU patch both take one block for its look-alike. So a
place is known here by its landmarks: the nearest lines above and below it that each version has exactly once.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

from feedwright.patchfiles.diffs import Hunk, split_lines

_TOP, _BOTTOM = b"\ntop", b"\nbottom"  # no line of a file starts with a line end
_CONTEXT = 3


def merge_doubts(before: bytes, after: bytes, hunks: Sequence[Hunk], other: bytes, merged: bytes) -> list[str]:
    """Returns the reasons to doubt that `merged` is `other` with the hunks in their places, and nowhere else.

    The hunks lead from `before` to `after`, and have no context.
    """
    if doubts := list(_unproven(before, after, hunks, merged)):
        return [f"for the change that was at line {hunk.new_start}, {reason}" for hunk, reason in doubts]
    expected = Counter(split_lines(other))
    for hunk, _ in _unproven(before, after, hunks, other):
        expected.update(hunk.signed(b"+"))
        expected.subtract(hunk.signed(b"-"))
    return [] if expected == Counter(split_lines(merged)) else ["the merge has also changed a look-alike"]


def _unproven(before: bytes, after: bytes, hunks: Sequence[Hunk], other: bytes) -> Iterator[tuple[Hunk, str]]:
    """Yields each hunk that `other` cannot be shown to hold, with the reason."""
    old, ours, theirs = ([_TOP, *split_lines(text), _BOTTOM] for text in (before, after, other))
    landmarks = _single_lines(old) & _single_lines(ours) & _single_lines(theirs)
    landmarks -= {line for hunk in hunks for line in hunk.signed(b"+")}
    marks = [at for at, line in enumerate(ours) if line in landmarks]

    def between(above: int, below: int) -> list[bytes]:
        return theirs[theirs.index(ours[above]) : theirs.index(ours[below]) + 1]

    for hunk in hunks:
        added = hunk.signed(b"+")
        start = hunk.new_start + (not added)
        end, next_mark = start + len(added), bisect_left(marks, start)
        above, below = marks[next_mark - 1], marks[next_mark]
        stretch = between(above, below)
        # A line may be single by chance, and in another block now, so a lost look-alike is sought further out.
        top, bottom = marks[max(next_mark - _CONTEXT, 0)], marks[min(next_mark + _CONTEXT, len(marks)) - 1]
        had, has = Counter(ours[top : bottom + 1]), Counter(between(top, bottom))
        nearby = filter(_has_words, ours[max(above, start - _CONTEXT) : min(below, end + _CONTEXT)])
        repeated = [line for line in nearby if had[line] > 1]
        if not stretch or landmarks.intersection(stretch[1:-1]):
            yield hunk, "the lines around it are in another order now"
        elif sum(has[line] < had[line] for line in repeated) > len(repeated) / 2:
            yield hunk, "fewer places look like it than before"
        elif not _holds(stretch, ours[above:start], hunk, ours[end : below + 1]):
            yield hunk, "the lines that look like it may belong to another place"


def _has_words(*lines: bytes) -> bool:
    return any(re.search(rb"\w", line) for line in lines)


def _single_lines(lines: Sequence[bytes]) -> set[bytes]:
    return {line for line, count in Counter(lines).items() if count == 1 and _has_words(line)}


def _holds(stretch: list[bytes], above: list[bytes], hunk: Hunk, below: list[bytes]) -> bool:
    """Between two landmarks no look-alike may have come, and the same ones must be patched and unpatched."""
    removed, added = hunk.signed(b"-"), hunk.signed(b"+")
    wanted = above + added + below
    gained = Counter(stretch) - Counter(wanted)
    if gained.keys() & {*removed, *filter(_has_words, above[-_CONTEXT:] + below[:_CONTEXT])}:
        return False
    contexts = [(above[-size:], below[:size]) for size in (_CONTEXT, 1)]
    if _has_words(*added):  # then upstream may also have edited the lines on one side
        contexts += [(above[-_CONTEXT:], []), ([], below[:_CONTEXT])]
    for head, tail in contexts:
        forms = head + added + tail, head + removed + tail
        if _occurrences(stretch, forms) == _occurrences(wanted, forms) != _occurrences(above + removed + below, forms):
            return True
    return False


def _occurrences(lines: list[bytes], forms: Sequence[list[bytes]]) -> list[list[bytes]]:
    return [form for at in range(len(lines)) for form in forms if lines[at : at + len(form)] == form]
