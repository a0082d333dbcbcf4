"""One spelling for values that mean the same, and that stay the same when the version or build number moves."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

from feedwright.project import skips
from feedwright.resolve import bounds
from feedwright.resolved import HASH_PLACEHOLDER, Fact, ResolvedJob, ResolvedOutput

VERSION, NUMBER, PYTHON = "<version>", "<build>", "<py>"
_TEST_FILE = re.compile(r"(?<=\s)[\w./-]+\.py(?=\s|$)")


def lists(output: ResolvedOutput, resolved: ResolvedJob, first: ResolvedOutput) -> Iterator[tuple[str, list[Fact]]]:
    """Yields the output's lists, with a pytest command taken apart into its files, its skips and the rest."""
    family = tuple({one.name.split("-")[0] for one in resolved.outputs})
    own = (first.version, first.build_number, output.python)
    yield "build.string", [Fact(_generic(output.build_string, *own))]
    if (output.version, output.build_number) != (first.version, first.build_number):
        yield "package", [Fact(f"version={output.version}"), Fact(f"number={output.build_number}")]
    for path, facts in output.lists.items():
        if path == "test.skips":
            yield path, [Fact(one, fact.place) for fact in facts for one in _alternatives(fact.value)]
        elif path == "test.commands":
            parts = [(fact.place, *_command(fact.value)) for fact in facts]
            yield path, [Fact(rest, place) for place, rest, _ in parts]
            yield "test.pytest_files", [Fact(file, place) for place, _, files in parts for file in files]
        else:
            yield path, [Fact(_generic(f.value, *own), f.place) if _may_vary(f.value, family) else f for f in facts]


def _may_vary(value: str, family: tuple[str, ...]) -> bool:
    return value.startswith(family) or "  " in value


@lru_cache(4096)
def _generic(text: str, version: str, number: int, python: str) -> str:
    text = " ".join(text.split())
    for depth in range(1, version.count(".") + 2):
        text = text.replace(bounds(version, pattern := ".".join("x" * depth)), f"{VERSION} (max_pin {pattern})")
    text = re.sub(rf"(?<![\w.]){re.escape(version)}(?!\w|\.\d)", VERSION, text)
    text = re.sub(rf"(?<=[_*]){number}$", NUMBER, text).replace(HASH_PLACEHOLDER, "<hash>")
    return text.replace(f"py{python.replace('.', '').rstrip('t')}", f"py{PYTHON}") if python else text


@lru_cache(100_000)
def _alternatives(skip: str) -> list[str]:
    return [" and ".join(sorted(one.split(" and "))) for one in skips.alternatives(skip)]


@lru_cache(4096)
def _command(command: str) -> tuple[str, list[str]]:
    command = without_braces(command)
    if not re.search(r"(^|\s)pytest\s", command):
        return command, []
    rest = skips.DESELECTION.sub("", command)
    return " ".join(_TEST_FILE.sub("", rest).split()), _TEST_FILE.findall(rest)


def bumped(text: str, old: str, new: str) -> str:
    """Returns the text with the new version for the old, in spellings such as 1.90.0, 1_90_0, 1.90 and 190."""
    pattern, spellings = _spellings(old, new)
    return pattern.sub(lambda found: spellings[found[0]], text)


@lru_cache(16)
def _spellings(old: str, new: str) -> tuple[re.Pattern[str], dict[str, str]]:
    ours, theirs = old.split("."), new.split(".")
    spellings = {old: new}
    for depth, separator in product(range(len(ours), 0, -1), (".", "_", "-", "")):
        spellings.setdefault(separator.join(ours[:depth]), separator.join(theirs[:depth]))
    return re.compile(rf"(?<!\d)(?<!\d\.)(?:{'|'.join(map(re.escape, spellings))})(?!\.?\d)"), spellings


def without_braces(text: str) -> str:
    return re.sub(r"\$\{(\w+)\}(?!\w)", r"$\1", text)


def about(fact: Fact) -> Fact:
    return replace(fact, value=re.sub(r"^inherited/[^/]+/", "", fact.value.strip()))


def environment(value: str) -> str:
    return " ".join(without_braces(value).split())


def setting(value: object) -> str:
    return json.dumps(value, sort_keys=True) if value else ""
