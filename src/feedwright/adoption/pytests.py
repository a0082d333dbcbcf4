"""A pytest command that Jinja put together, as a model's Pytest."""

import re

from feedwright.adoption import code
from feedwright.adoption.template import Template
from feedwright.adoption.values import Piece, spread
from feedwright.model import conditions as c
from feedwright.project import skips

_FILE = re.compile(r"[\w./-]+\.py")


def read_pytest(command: Piece, template: Template) -> tuple[list[code.Item], list[code.Item], str] | None:
    """Returns the command's files, skips and options, or None if it is no such pytest command."""
    found = skips.DESELECTION.search(command.value)
    if not command.value.startswith("pytest ") or not found:
        return None
    files, options = [], []
    for word in skips.DESELECTION.sub("", command.value).split()[1:]:
        named = [part._replace(value=name) for part in spread(word, c.ALWAYS, 0) for name in part.value.split()]
        if all(_FILE.fullmatch(one.value) for one in named):
            files += [code.Item(code.quoted(one.value), one.condition, template.why(one.line)) for one in named]
        else:
            options.append(word)
    listed = _skips(found["skips"], template)
    return (files, listed, " ".join(options)) if files and listed else None


def _skips(expression: str, template: Template) -> list[code.Item]:
    """With every piece there at once, each alternative holds where all of its words do."""
    parts = list(spread(expression, c.ALWAYS, 0))
    tagged = "".join(
        re.sub(r"(?<![^\s()])(?!(?:and|or)(?![^\s()]))[^\s()]+", rf"\g<0>@{index}", part.value)
        for index, part in enumerate(parts)
    )
    items: dict[tuple[str, c.Condition], code.Item] = {}
    for alternative in skips.alternatives(tagged):
        words = [re.fullmatch(r"([\w./:+-]+)@(\d+)", word) for word in alternative.split(" and ")]
        if not all(words):
            return []
        origins = [parts[int(word[2])] for word in words if word]
        skip = " and ".join(word[1] for word in words if word)
        holds = c.all_of(*(origin.condition for origin in origins))
        items.setdefault((skip, holds), code.Item(code.quoted(skip), holds, template.why(origins[-1].line)))
    return [item for item in items.values() if item.condition != c.NEVER]
