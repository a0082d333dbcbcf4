"""A model, resolved to the same plain values as a hand-written recipe."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from feedwright.model import conditions as c
from feedwright.model.flat import FlatOutput, FlatPatch, FlatPytest, FlatRecipe, keys_in
from feedwright.model.items import Entry
from feedwright.model.script import Env, Flags, Step
from feedwright.project.model_scope import Scope, Shared, fact, readable, undivided
from feedwright.resolve import combinations
from feedwright.resolved import PROFILE_KEY, Fact, Job, ResolvedJob, ResolvedOutput, ResolvedPatch, ResolvedSource
from feedwright.system.files import read_text


def seen_in_script(key: str, text: str, suffix: str) -> bool:
    """Says whether conda-build counts the script as a use of the key."""
    if suffix == ".bat":
        return f"%{key}%" in text
    return key in text and bool(re.search(rf"^[^$\n]*\$\{{?\s*{re.escape(key)}\s*[\s|}}]", text, re.MULTILINE))


def _names_in(*lists: Iterable[Entry[Any]]) -> set[str]:
    """Returns the keys that the entries read and the packages that they name, whose pins they take."""
    entries = list(chain(*lists))
    entries += [one for e in entries if isinstance(e.value, FlatPytest) for one in (*e.value.files, *e.value.skips)]
    packages = (entry.value for entry in entries if isinstance(entry.value, str))
    return set(map(undivided, chain(packages, *map(keys_in, entries))))


class ModelReader:
    def __init__(self, flat: FlatRecipe, recipe_dir: Path) -> None:
        self._flat, self._recipe_dir = flat, recipe_dir
        self._steps_text, self._names_of = cache(self._read_steps), cache(self._read_names)
        self._shared, self._skip = Shared(recipe_dir), flat.skip
        if candidates := flat.recipe.candidates:
            marked = c.Equals(candidates.key, "True")
            self._skip |= ~marked if flat.release.is_candidate else marked

    def _scopes(self, job: Job) -> Iterator[Scope]:
        for inner in combinations(job.axes):
            scopes = (Scope(self._flat, self._shared, job, python, inner) for python in job.pythons or [{}])
            yield from (scope for scope in scopes if not scope.holds(self._skip))

    def is_skipped(self, job: Job) -> bool:
        return not any(self._scopes(job))

    def _read_steps(self, suffix: str) -> str:
        entries = chain(self._flat.setup, *(output.steps for output in self._flat.outputs))
        files = (self._recipe_dir / "steps" / f"{e.value.name}{suffix}" for e in entries if isinstance(e.value, Step))
        return "\n".join(read_text(file) for file in dict.fromkeys(files) if file.is_file())

    def _read_names(self, index: int) -> set[str]:
        output = self._flat.outputs[index]
        return _names_in(output.strings, *output.lists.values())

    @cached_property
    def _shared_names(self) -> set[str]:
        """Every output's steps count as the top level's, because one script holds them all."""
        flat = self._flat
        own = (entries for one in flat.outputs for entries in ([one.declared], one.names, one.steps))
        skips = {undivided(atom.key) for atom in c.atoms(self._skip) if isinstance(atom, c.Equals)}
        return skips | _names_in(flat.patches, flat.build_offsets, flat.setup, flat.expect, flat.license_files, *own)

    def _keys_used(self, job: Job, indexes: Iterable[int]) -> set[str]:
        names, steps = self._shared_names.union(*map(self._names_of, indexes)), self._steps_text(job.script_suffix)
        return {key for key in job.values if undivided(key) in names or seen_in_script(key, steps, job.script_suffix)}

    def top_level_keys(self, job: Job) -> set[str]:
        per_python = any(scope.per_python(self._flat.outputs[0]) for scope in self._scopes(job))
        # rattler-build passes on any key that a step reads. For conda-build, `check` reports a spelling that it misses.
        keys = self._keys_used(job, [0]).union(re.findall(r"(?:\$\{?|[%!])(\w+)", self._steps_text(job.script_suffix)))
        return keys | {"python"} if per_python else keys - {"python"}

    def _outputs(self, index: int, output: FlatOutput, scopes: Sequence[Scope]) -> Iterator[ResolvedOutput]:
        """Yields the output for each value of the keys that it uses."""
        used, seen = self._keys_used(scopes[0].job, [index]), []
        for scope in scopes:
            variant = {key: value for key, value in scope.inner.items() if key in used}
            build = (variant, scope.python if scope.per_python(output) else {})
            if build not in seen and scope.holds(output.declared.condition):
                seen.append(build)
                yield scope.output(output, variant)

    def job(self, job: Job, source: ResolvedSource, locate: Callable[[FlatPatch], tuple[str, str]]) -> ResolvedJob:
        """`source` has no patches yet, and `locate` gives the name and the path of one. The job must not be skipped."""
        flat, scopes = self._flat, list(self._scopes(job))
        outputs = [one for index, output in enumerate(flat.outputs) for one in self._outputs(index, output, scopes)]
        patches = (
            ResolvedPatch(*locate(one.value), bool(one.value.inherited), one.place, one.selector, one.why)
            for one in scopes[0].taken(flat.patches)
        )
        passed = {one.value for output in outputs for one in output.lists.get("build.script_env", ())}
        return ResolvedJob(
            job,
            (replace(source, patches=tuple(patches)),),
            tuple(outputs),
            scopes[0].environment(),
            tuple(sorted(name for name in passed if "=" not in name)),
            used_keys=frozenset(self._keys_used(job, range(len(flat.outputs)))),
            profile=Fact(flat.recipe.extra[PROFILE_KEY], flat.recipe.place)
            if PROFILE_KEY in flat.recipe.extra
            else None,
        )

    def statements(self) -> Iterator[Fact]:
        """Yields all that the model says, for any job."""
        for entry in self._flat.entries():
            match part := entry.value:
                case Flags(name):
                    text = f"{name}= {' '.join(word for edit in part.edits for word in edit)} {part.add}"
                case Env(name, value):
                    text = f"{name}={value}"
                case FlatPatch(text) | str(text):
                    pass
                case _:
                    continue
            yield fact(readable(text), entry)
