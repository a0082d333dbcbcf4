"""pytest's `-k` expressions, which are otherwise first read after the build."""

import re
from collections.abc import Iterator
from functools import lru_cache

from feedwright.checks.rules import job_rule
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob

_SELECTION = re.compile(r"""\s-k[ =]\s*(["'])((?:(?!\1).)*)\1(?![^\s;&|)])""")
"""A shell joins what follows a closing quote to the same word, and that is not judged."""


@lru_cache(maxsize=256)
def fault_in(expression: str) -> str:
    """Returns why pytest would reject it, or nothing."""
    depth, after_term, last = 0, False, "the start"
    for token in re.findall(r"[()]|[^\s()]+", expression):
        if odd := re.search(r"[,;!&|<>*?@]", token):
            return f"`{odd[0]}` cannot stand in it"
        depth += (token == "(") - (token == ")")
        if depth < 0:
            return f"a bracket closes after {last}, where none is open"
        if after_term != (token in ("and", "or", ")")):
            return f"`{token}` cannot follow {last}"
        after_term, last = token not in ("and", "or", "not", "("), f"`{token}`"
    if depth:
        return "a bracket is never closed"
    return f"it ends with {last}" if expression.strip() and not after_term else ""


@job_rule("skips-invalid")
def skips_invalid(build: FollowedJob) -> Iterator[Problem]:
    for fact in {fact for output in build.resolved.outputs for fact in output.lists.get("test.commands", ())}:
        found = _SELECTION.search(fact.value) if "pytest" in fact.value or "py.test" in fact.value else None
        if found and not re.search("[$%]", found[2]) and (fault := fault_in(found[2])):
            pieces = ((line, "".join(re.findall(r'"([^"]*)"', line.code))) for line in build.project.lines)
            uneven = [
                str(one.number) for one, text in pieces if "{%" in one.code and text.count("(") != text.count(")")
            ]
            fix = f"the brackets are uneven on line {', '.join(uneven)}" if uneven else "correct the skips"
            yield Problem(f"pytest cannot read this -k expression: {fault}", fact.place, fix)


@job_rule("skip-unmatchable")
def skip_unmatchable(build: FollowedJob) -> Iterator[Problem]:
    for fact in {fact for output in build.resolved.outputs for fact in output.lists.get("test.skips", ())}:
        if "::" in fact.value:
            message = f"-k matches one name at a time, so {fact.value} skips nothing"
            yield Problem(message, fact.place, "write (Class and test), or use --deselect", "warning")


@job_rule("skip-twice")
def skip_twice(build: FollowedJob) -> Iterator[Problem]:
    for output in build.resolved.outputs:
        skips = output.lists.get("test.skips", ())
        if len({fact.value for fact in skips}) == len(skips):
            continue
        first = {fact.value: index for index, fact in reversed(list(enumerate(skips)))}
        for index, fact in enumerate(skips):
            if first[fact.value] != index:
                place = skips[first[fact.value]].place
                fix = f"remove it here or on line {place and place.line}"
                yield Problem(f"{fact.value} is skipped twice", fact.place, fix, "style")
