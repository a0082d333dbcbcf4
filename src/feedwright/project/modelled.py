"""A model, resolved to the same plain values as a hand-written recipe."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from feedwright import resolve
from feedwright.emit import bash, cmd_text
from feedwright.model import conditions as c
from feedwright.model.flat import FlatOutput, FlatPatch, FlatRecipe
from feedwright.model.items import Entry
from feedwright.model.script import Conflict, Env, Flags, Step
from feedwright.model.text import Variable, pieces
from feedwright.resolved import PROFILE_KEY, Export, Fact, Job, Operation, ResolvedJob, ResolvedSource, Script
from feedwright.system.files import read_text

Part = Script | Export | Operation


def seen_in_script(key: str, text: str, suffix: str) -> bool:
    """Says whether conda-build counts the script as a use of the key."""
    if suffix == ".bat":
        return f"%{key}%" in text
    return key in text and bool(re.search(rf"^[^$\n]*\$\{{?\s*{re.escape(key)}\s*[\s|}}]", text, re.MULTILINE))


class ModelReader:
    def __init__(self, flat: FlatRecipe, recipe_dir: Path) -> None:
        self._flat, self._steps = flat, recipe_dir / "steps"
        self._parts: dict[tuple[int, str], Part] = {}
        self._used: dict[frozenset[str], set[str]] = {}
        self.step_text = cache(self._step_text)

    def _step_text(self, name: str) -> str:
        return read_text(self._steps / name) if (self._steps / name).is_file() else ""

    @cached_property
    def _entries(self) -> list[Entry[Any]]:
        return list(self._flat.entries())

    def job(self, job: Job, source: ResolvedSource, locate: resolve.PatchLocator) -> ResolvedJob:
        found = resolve.resolve(self._flat, job, source, locate, self._script)
        if (keys := frozenset(job.values)) not in self._used:
            self._used[keys] = resolve.keys_used(self._entries, job) | resolve.keys_of_skips(self._flat)
        steps = {entry.value.name for entry in self._entries if isinstance(entry.value, Step)}
        text = "\n".join(self.step_text(name + job.script_suffix) for name in steps)
        used = self._used[keys] | {key for key in keys if seen_in_script(key, text, job.script_suffix)}
        recipe = self._flat.recipe
        profile = Fact(recipe.extra[PROFILE_KEY], recipe.place) if PROFILE_KEY in recipe.extra else None
        return replace(found, used_keys=frozenset(used), profile=profile)

    def _script(self, output: FlatOutput, job: Job, variant: Mapping[str, str]) -> tuple[Part, ...]:
        """Returns the statements that hold, in the order in which the generated script has them."""
        if not output.has_script:
            return ()
        flat, suffix = self._flat, job.script_suffix

        def taken(entries: list[Entry[Any]]) -> Iterator[Part]:
            for entry in (entry for entry in entries if not isinstance(entry.value, Conflict)):
                truths = {c.holds(entry.condition, one) for one in _machines(entry, variant)} if entry.path else {True}
                if True in truths:
                    if (key := (id(entry), suffix)) not in self._parts:  # `flat` keeps the entry alive
                        self._parts[key] = self._part(entry, suffix)
                    yield replace(self._parts[key], certain=False) if False in truths else self._parts[key]

        parts: list[Part] = [Script("", suffix, "set -eo pipefail")] if suffix == ".sh" else []
        parts += taken(flat.setup)
        if flat.backend and output.role != "plain" and (suffix == ".sh" or flat.backend_on_windows):
            parts += taken(flat.expect if output.role == "core" else [])
            parts.append(Operation(_described(flat.backend), compiles=True, place=flat.backend.place))
        return (*parts, *taken(output.steps))

    def _part(self, entry: Entry[Any], suffix: str) -> Part:
        def quoted(text: str) -> str:
            return cmd_text.spelled(text, entry.place) if suffix == ".bat" else bash.quoted(text, entry)[1:-1]

        origin: dict[str, Any] = {"place": entry.place, "condition": entry.selector, "why": entry.why}
        match part := entry.value:
            case Step(name):
                return Script(str(self._steps / f"{name}{suffix}"), suffix, **origin)
            case Env(name, str(value)):
                return Export(name, quoted(value), **origin)
            case Flags(name):
                edits = tuple((action, quoted(glob), quoted(text)) for action, glob, text in part.edits)
                return Export(name, quoted(f"{Variable(name)} {part.add}") if part.add else None, edits, **origin)
        return Operation(_described(part), **origin)

    def statements(self) -> Iterator[Fact]:
        """Yields all that the model says, for any job."""
        for entry in self._entries:
            match part := entry.value:
                case Flags(name):
                    text = f"{name}= {' '.join(word for edit in part.edits for word in edit)} {part.add}"
                case Env(name, value):
                    text = f"{name}={value}"
                case FlatPatch(text) | str(text):
                    pass
                case _:
                    continue
            yield resolve.fact(_readable(text), entry)


def _machines(entry: Entry[Any], variant: Mapping[str, str]) -> Iterator[Mapping[str, str]]:
    """Yields the variant, and then the same with each value that the condition asks of a variable such as CI."""
    yield variant
    for atom in c.atoms(entry.condition):
        if isinstance(atom, c.Equals) and atom.key.isupper() and atom.key not in variant:
            yield {**variant, atom.key: atom.value}


def _described(part: Any) -> str:
    """Returns such a text as `Expect(name=USE_CUDA, value=1)`."""

    def shown(value: object) -> str:
        return " ".join(map(shown, value)) if isinstance(value, list | tuple) else _readable(str(value))

    stated = (
        f"{one.name}={shown(value)}"
        for one in fields(part)
        if one.compare and (value := getattr(part, one.name)) != one.default
    )
    return f"{type(part).__name__}({', '.join(stated)})"


def _readable(text: str) -> str:
    """Returns the text with each reference in angle brackets."""
    return "".join(
        piece if isinstance(piece, str) else f"<{' '.join(str(one) for one in vars(piece).values() if one)}>"
        for piece in pieces(text)
    )
