"""What the text of a meta.yaml says around each line: its condition, and the comment that explains it."""

import re
from dataclasses import dataclass

from feedwright.model.selectors import SELECTOR

_BLOCK = re.compile(r"\{%-?\s*(if|elif|else|endif|for|endfor)\b\s*(.*?)\s*-?%\}")


@dataclass(frozen=True)
class Line:
    number: int
    code: str
    """Without its selector."""
    conditions: tuple[str, ...] = ()
    """The tests of the Jinja blocks around it, then its selector."""
    why: str = ""
    selector: str = ""

    @property
    def condition(self) -> str:
        if len(self.conditions) == 1:
            return self.conditions[0]
        return " and ".join(f"({one})" if " or " in one else one for one in self.conditions)


def read_lines(text: str) -> list[Line]:
    """Returns the lines, from number 1 at index 0."""
    lines = []
    blocks: list[list[str]] = []
    comment: list[str] = []
    covered: Line | None = None
    for number, raw in enumerate(text.splitlines(), 1):
        if not raw.strip() or raw.lstrip().startswith("#"):
            comment = [*([] if covered else comment), raw.strip().lstrip("#").strip()] if raw.strip() else []
            covered = None
            lines.append(Line(number, ""))
            continue
        found = SELECTOR.match(raw.rstrip()) if "]" in raw else None
        code, selector = (found["line"], found["selector"].strip()) if found else (raw.rstrip(), "")
        conditions = (*(test for tests in blocks for test in tests), *filter(None, [selector]))
        line = Line(number, code, conditions, "", selector)
        for keyword, test in _BLOCK.findall(code):
            _follow(blocks, keyword, test)
        if _BLOCK.fullmatch(code.strip()):
            lines.append(line)
            continue
        if covered and not _continues(covered, line):
            comment = []
        covered = line
        lines.append(Line(number, code, conditions, " ".join(filter(None, comment)), selector))
    return lines


def _follow(blocks: list[list[str]], keyword: str, test: str) -> None:
    if keyword in ("if", "for"):
        blocks.append([test] * (keyword == "if"))
    elif keyword.startswith("end"):
        del blocks[-1:]
    elif blocks and blocks[-1]:
        blocks[-1][-1:] = [f"not ({blocks[-1][-1]})", *filter(None, [test])]


def _continues(above: Line, line: Line) -> bool:
    """Says whether a comment that covers one line covers the next. Each patch has a reason of its own."""
    if "{%" in above.code and "{%" in line.code:
        return bool(line.conditions) == bool(above.conditions)
    items = [re.match(r"\s*- ", one.code) for one in (above, line)]
    siblings = items[0] and items[1] and items[0][0] == items[1][0]
    return bool(siblings) and above.conditions == line.conditions and not re.search(r"\.(patch|diff)\b", line.code)
