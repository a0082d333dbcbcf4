"""A comparison as Markdown, for a pull request."""

import re
from collections.abc import Iterator
from itertools import groupby

from feedwright.comparison.changes import Change, Comparison

MAX_CHARACTERS = 60_000
"""GitHub takes comments of up to 65,536."""


def _code(text: str) -> str:
    text = " ".join(text.split())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def _item(change: Change) -> str:
    what = f"{_code(change.before)} → {_code(change.after)}" if change.before or change.after else change.action
    return " ".join(filter(None, [f"- **{change.scope}**:", change.subject and _code(change.subject), what]))


def _lines(found: Comparison) -> Iterator[str]:
    yield f"### Recipe changes: {len(found.changed)} of {len(found.changed) + len(found.unchanged)} jobs\n"
    yield from (f"> [!WARNING]\n> {warning}\n" for warning in found.warnings)
    for title, ids in (("No rebuild needed", found.unchanged), ("Only tests differ", found.tests_only)):
        yield from [f"**{title}:** {', '.join(map(_code, ids))}\n"] if ids else []
    for where, changes in groupby(found.changes, key=lambda change: change.where):
        yield from (f"#### {where}\n", *map(_item, changes), "")


def as_markdown(found: Comparison) -> str:
    text = "\n".join(_lines(found))
    if len(text) > MAX_CHARACTERS:
        text = text[:MAX_CHARACTERS].rpartition("\n")[0] + "\n\nCut here. `feedwright diff` prints the rest.\n"
    return text
