"""Finds the line of the recipe behind a command, since an engine runs a copy with lines of its own in front."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from feedwright.errors import Place
from feedwright.project import Project
from feedwright.rehearsing.events import Command
from feedwright.resolved import ResolvedJob, Script

_CONTEXT = 5
_LEAST_LIKENESS = 0.75


def lines_of(file: str | Path) -> list[str]:
    with suppress(OSError):
        return [line.strip() for line in Path(file).read_text(encoding="utf-8-sig", errors="replace").split("\n")]
    return []


class Places:
    def __init__(self, project: Project, resolved: ResolvedJob) -> None:
        self._project, self._resolved = project, resolved

    @cached_property
    def _texts(self) -> list[tuple[str, list[str]]]:
        """What people wrote comes before what is generated from it."""
        scripts = [one for part in self._resolved.parts for one in part.script if isinstance(one, Script)]
        inline = [(one.file, [line.strip() for line in one.text.split("\n")]) for one in scripts if one.text]
        others = (*sorted(self._project.recipe_dir.rglob("*.sh")), self._project.meta_file)
        files = dict.fromkeys([*(one.file for one in scripts if not one.text), *map(str, others)])
        return [*inline, *((file, lines_of(file)) for file in files)]

    def of_command(self, command: Command, output: str = "") -> Place | None:
        """The copy that ran must still be there. `output` names the package whose test it is."""
        ran, at = lines_of(command.file), command.line - 1
        if not 0 <= at < len(ran) or not ran[at]:
            return None
        parts = (part for part in self._resolved.outputs if part.name == output)
        tests = [fact for part in parts for fact in part.lists.get("test.commands", ()) if fact.place]
        if stated := next((fact for fact in tests if ran[at] in map(str.strip, fact.value.split("\n"))), None):
            return stated.place
        same = [
            (_agreement(ran, at, lines, number), Place(file, number + 1))
            for file, lines in self._texts
            for number, line in enumerate(lines)
            if line == ran[at]
        ]
        return max(same, key=lambda one: one[0])[1] if same else self._most_alike(ran[at])

    def _most_alike(self, text: str) -> Place | None:
        """A line inside meta.yaml may have had Jinja in it."""
        lines = lines_of(file := self._project.meta_file)
        likeness = [SequenceMatcher(None, text, re.sub(r"^(- |script: )|\s+#.*", "", one)).ratio() for one in lines]
        best = max(likeness, default=0)
        return Place(str(file), likeness.index(best) + 1) if best >= _LEAST_LIKENESS else None

    def of_message(self, lines: Sequence[str]) -> Place | None:
        """Returns where the recipe states the file, requirement or module that an error names."""
        for line in lines:
            named = [(len(word), place) for word, place in self._words() if re.search(_as_a_word(word), line)]
            if named:
                return max(named, key=lambda one: one[0])[1]
        return None

    def _words(self) -> Iterator[tuple[str, Place]]:
        own = {part.name for part in self._resolved.parts}
        for part in self._resolved.parts:
            for key, facts in (*part.about.items(), *part.options.items(), *part.lists.items()):
                if re.search("file|requir|imports", key):
                    stated = ((fact.value.partition(" ")[0], fact.place) for fact in facts)
                    yield from ((word, place) for word, place in stated if place and word and word not in own)


def _as_a_word(text: str) -> str:
    return rf"(?<![\w.-]){re.escape(text)}(?![\w/-]|\.\w)"


def _agreement(ran: Sequence[str], at: int, lines: Sequence[str], number: int) -> int:
    around = (step for step in range(-_CONTEXT, _CONTEXT + 1) if min(at, number) + step >= 0)
    return sum(ran[at + step : at + step + 1] == lines[number + step : number + step + 1] for step in around)
