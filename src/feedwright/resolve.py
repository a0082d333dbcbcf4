"""A model and a job, resolved to plain values as conda-build would before solving."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Any

from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.flat import FlatOutput, FlatPatch, FlatPytest, FlatRecipe, keys_in
from feedwright.model.items import Entry
from feedwright.model.recipe import ABOUT_FIELDS
from feedwright.model.script import Conflict, Env, Flags, Step
from feedwright.resolved import (
    HASH_PLACEHOLDER,
    Axis,
    Export,
    Fact,
    Job,
    Operation,
    ResolvedJob,
    ResolvedOutput,
    ResolvedPatch,
    ResolvedSource,
    Script,
    edited_words,
)

DEFAULT_PYTHON = {"python": "3.12"}
"""conda-build takes its own Python where the variant file names none."""
NO_TEST = "no_test_has_this_name"
"""Keeps a `-k` expression valid in a job that skips nothing."""
_DEFAULT_COMPILERS = {
    "linux": {"c": "gcc", "cxx": "gxx", "fortran": "gfortran"},
    "osx": {"c": "clang", "cxx": "clangxx", "fortran": "gfortran"},
    "win": {"c": "vs2017", "cxx": "vs2017", "fortran": "gfortran"},
}

PatchLocator = Callable[[FlatPatch], tuple[str, str]]
"""Gives a patch's name in the recipe and its absolute path."""
ScriptReader = Callable[[FlatOutput, Job, Mapping[str, str]], tuple[Script | Export | Operation, ...]]
"""Gives an output's script in a job, for one variant."""


class Refusal(ModelError):
    """The model cannot be built in one job. `reason` does not name the job, so that it can stand for several."""

    def __init__(self, job: Job, reason: str, entry: Entry[Any], hint: str = "") -> None:
        super().__init__(f"{job.id}: {reason}", entry.place, hint=hint)
        self.reason = fact(reason, entry)


def python_label(variant: Mapping[str, str]) -> str:
    """Such as 3.13 or 3.14t."""
    spec = variant.get("python", DEFAULT_PYTHON["python"])
    threaded = re.search(r"cp\d+t\b", spec) or variant.get("is_freethreading", "").lower() == "true"
    return ".".join(map(str, c.version_numbers(spec)[:2])) + ("t" if threaded else "")


def combinations(axes: Iterable[Axis]) -> Iterator[dict[str, str]]:
    return ({key: value for row in rows for key, value in row.items()} for rows in product(*axes))


def variant_of(job: Job, inner: Mapping[str, str]) -> dict[str, str]:
    """What a condition is read against. Keys that vary inside the job have their value in `inner`, or their first."""
    platforms = {"target_platform": job.platform, "build_platform": job.build_platform}
    return {**DEFAULT_PYTHON, **job.variant, **next(combinations(job.axes)), **inner, **platforms}


def first_variant(job: Job) -> dict[str, str]:
    return variant_of(job, job.pythons[0] if job.pythons else {})


def bounds(version: str, max_pin: str, min_pin: str = "") -> str:
    """conda-build's pin expression: ">=2.13.0,<2.14.0a0" for 2.13.0 and x.x."""
    parts = version.split(".")
    lower = ".".join(parts[: min_pin.count("x") or None]) if "x" in (min_pin or "x") else min_pin
    if "x" not in max_pin:  # a v1 recipe may give a version, or no bound
        return f">={lower}{f',<{max_pin}' * bool(max_pin)}"
    upper = parts[: max_pin.count("x")]
    upper[-1] = str((c.version_numbers(upper[-1]) or (0,))[0] + 1)
    return f">={lower},<{'.'.join(upper)}.0a0"


def with_wildcard(spec: str) -> str:
    """`fmt 12.1` means `fmt 12.1.*`."""
    return f"{spec}.*" if re.fullmatch(r"\S+ [\w.]+", spec) else spec


def _undivided(name: str) -> str:
    return name.replace("-", "").replace("_", "")


class _Scope:
    """One job, with one value for each key that varies inside it."""

    def __init__(self, flat: FlatRecipe, job: Job, python: Mapping[str, str], inner: Mapping[str, str]) -> None:
        self.flat, self.job, self.python, self.inner = flat, job, python, inner
        self.variant = variant_of(job, {**python, **inner})
        self._pins = {_undivided(key): value for key, value in self.variant.items()}
        self._truth: dict[int, bool] = {}
        self.number = flat.release.build + sum(entry.value for entry in self.taken(flat.build_offsets))

    def holds(self, condition: c.Condition) -> bool:
        return c.holds(condition, self.variant)

    def taken(self, entries: Sequence[Entry[Any]]) -> list[Entry[Any]]:
        """Entries share their paths, which `flat` keeps alive, so each is judged once by its identity."""
        truth = self._truth
        for entry in entries:
            if id(entry.path) not in truth:
                truth[id(entry.path)] = self.holds(entry.condition)
        return [entry for entry in entries if truth[id(entry.path)]]

    def text(self, text: str, entry: Entry[Any]) -> str:
        if text.isascii():  # so it holds no reference
            return text
        return "".join(piece if isinstance(piece, str) else self._reference(piece, entry) for piece in t.pieces(text))

    def _key(self, key: str, entry: Entry[Any]) -> str:
        if key not in self.variant:
            raise Refusal(self.job, f"the job has no variant key {key}", entry, "give it a value")
        return self.variant[key]

    def _reference(self, reference: t.Reference, entry: Entry[Any]) -> str:
        version = self.flat.release.package_version
        match reference:
            case t.Variable() | t.Bash():
                return t.in_shell(str(reference), self.job.platform.startswith("win-"))
            case t.KeyValue(key, digits):
                return self._key(key, entry).replace(".", "") if digits else self._key(key, entry)
            case t.Known(name):
                python = c.python_digits(self.variant["python"])
                known = {"version": version, "build_number": self.number, "hash": HASH_PLACEHOLDER, "python": python}
                return str(known[name])
            case t.Toolchain(kind, language):
                defaults = _DEFAULT_COMPILERS.get(self.job.platform.split("-")[0], {}) if kind == "compiler" else {}
                key = f"{language}_{kind}"
                name = self.variant.get(key) or defaults.get(language) or self._key(key, entry)
                pinned = self.variant.get(f"{key}_version", "")
                return with_wildcard(f"{name}_{self.job.platform} {pinned}".strip())
            case t.Pin(package, True, True):
                named = (out for out in self.flat.outputs if package in (name.value for name in out.names))
                return f"{package} {version} {self.build_string(next(named))}"
            case t.Pin(package, True, _, max_pin, min_pin):
                return f"{package} {bounds(version, max_pin, min_pin)}"
            case t.Pin(package, _, exact, max_pin, min_pin):
                return compatible_pin(package, exact, max_pin, min_pin)
        raise ModelError("choose() cannot be used here", entry.place)

    def per_python(self, output: FlatOutput) -> bool:
        """Whether conda-build builds it for each Python, which it does for a bare `python` in its requirements."""
        lists = (output.lists.get(f"requirements.{name}", []) for name in ("build", "host", "run"))
        bare = any(entry.value == "python" for entries in lists for entry in self.taken(entries))
        return bare and "noarch" not in output.declared.value.options

    def build_string(self, output: FlatOutput) -> str:
        for entry in self.taken(output.strings):
            string = self.text(entry.value, entry)
            if not re.fullmatch(r"[\w.+]+", string, re.ASCII):
                raise ModelError(f"{string!r} is not a valid build string", entry.place, hint="use letters, digits, _")
            return string
        python = f"py{c.python_digits(self.variant['python'])}" if self.per_python(output) else ""
        return f"{python}{HASH_PLACEHOLDER}_{self.number}"

    def facts(self, path: str, entries: Sequence[Entry[Any]]) -> Iterator[Fact]:
        for entry in self.taken(entries):
            if isinstance(entry.value, FlatPytest):
                files, skips = ([e.value for e in self.taken(one)] for one in (entry.value.files, entry.value.skips))
                chosen = f'-k "not ({" or ".join(map(bracketed, skips))})"' if skips else ""
                value = " ".join(filter(None, ["pytest", *files, chosen, self.text(entry.value.options, entry)]))
            else:
                value = self.text(entry.value, entry)
            pin = self._pins.get(_undivided(value))
            if pin and path in ("requirements.build", "requirements.host"):
                value = with_wildcard(f"{value} {pin}")
            yield fact(value, entry)

    def about(self) -> dict[str, tuple[Fact, ...]]:
        about = self.flat.recipe.about
        stated = {name: [Entry(text, place=about.place)] for name in ABOUT_FIELDS if (text := getattr(about, name))}
        found = {
            name: tuple(self.facts(name, one))
            for name, one in (stated | {"license_file": self.flat.license_files}).items()
        }
        return {name: facts for name, facts in found.items() if facts}

    def output(self, output: FlatOutput, variant: Mapping[str, str], script_of: ScriptReader) -> ResolvedOutput:
        lists = {path: tuple(self.facts(path, entries)) for path, entries in output.lists.items()}
        runs = [e.value for e in self.taken(output.lists.get("test.commands", [])) if isinstance(e.value, FlatPytest)]
        lists["test.skips"] = tuple(fact(e.value, e) for run in runs for e in self.taken(run.skips))
        declared = output.declared
        options = {
            f"build.{key}": (
                fact(str(one).lower() if isinstance(one, bool) else self.text(str(one), declared), declared),
            )
            for key, one in declared.value.options.items()
        }
        return ResolvedOutput(
            self.taken(output.names)[0].value,
            self.flat.release.package_version,
            self.number,
            self.build_string(output),
            python_label(self.variant) if self.per_python(output) else "",
            {path: facts for path, facts in lists.items() if facts},
            variant,
            output.role,
            options,
            self.about(),
            script_of(output, self.job, self.variant),
        )

    def environment(self) -> dict[str, Fact]:
        exported: dict[str, Fact] = {}
        steps = [entry for output in self.flat.outputs for entry in output.steps if isinstance(entry.value, Conflict)]
        for entry in self.taken([*self.flat.setup, *steps]):
            match part := entry.value:
                case Conflict(message):
                    raise Refusal(self.job, self.text(message, entry), entry)
                case Env(name, str(value)):
                    exported[name] = fact(self.text(value, entry), entry)
                case Flags(name):
                    value = exported[name].value if name in exported else self.text(f"{t.Variable(name)}", entry)
                    for action, pattern, text in part.edits:
                        value = edited_words(value, action, pattern, self.text(text, entry))
                    exported[name] = fact(" ".join([*value.split(), self.text(part.add, entry)]).strip(), entry)
        return exported


def compatible_pin(package: str, exact: bool, max_pin: str, min_pin: str = "") -> str:
    """How a pin_compatible stands in a resolved job: its bounds are known only after solving."""
    return f"{package} # pin_compatible {'exact' if exact else f'{min_pin} {max_pin}'.strip()}"


def bracketed(skip: str) -> str:
    return f"({skip})" if " " in skip else skip


def fact(value: str, entry: Entry[Any]) -> Fact:
    return Fact(value, entry.place, entry.selector, entry.why)


def _scopes(flat: FlatRecipe, job: Job) -> list[_Scope]:
    skip = flat.skip
    if candidates := flat.recipe.candidates:
        marked = c.Equals(candidates.key, "True")
        skip |= ~marked if flat.release.is_candidate else marked
    scopes = (_Scope(flat, job, python, inner) for inner in combinations(job.axes) for python in job.pythons or [{}])
    return [scope for scope in scopes if not scope.holds(skip)]


def keys_used(entries: Iterable[Entry[Any]], job: Job) -> set[str]:
    """The keys that these entries name, or whose pin they take by naming its package."""
    entries, pinned = list(entries), {_undivided(key): key for key in job.values}
    entries += [one for e in entries if isinstance(e.value, FlatPytest) for one in (*e.value.files, *e.value.skips)]
    packages = (_undivided(entry.value) for entry in entries if isinstance(entry.value, str))
    return {key for entry in entries for key in keys_in(entry)} | {pinned[name] for name in packages if name in pinned}


def keys_of_skips(flat: FlatRecipe) -> set[str]:
    keys = {atom.key for atom in c.atoms(flat.skip) if isinstance(atom, c.Equals)}
    return keys | {flat.recipe.candidates.key} if flat.recipe.candidates else keys


def top_level_keys(flat: FlatRecipe, job: Job, step_text: Callable[[str], str]) -> set[str]:
    """The keys that the core uses. Every output's steps count, because one script holds them all."""
    core = flat.outputs[0]
    shared = [entry for one in flat.outputs for entry in chain[Entry[Any]]([one.declared], one.names, one.steps)]
    entries = [*shared, *flat.patches, *flat.build_offsets, *flat.setup, *flat.expect, *flat.license_files]
    keys = keys_used(chain(entries, core.strings, *core.lists.values()), job) - {"python"}
    keys |= keys_of_skips(flat)
    steps = "\n".join(step_text(e.value.name + job.script_suffix) for e in entries if isinstance(e.value, Step))
    keys.update(re.findall(r"(?:\$\{?|[%!])(\w+)", steps))
    if any(scope.per_python(core) for scope in _scopes(flat, job)):
        keys.add("python")
    return keys


def _outputs(output: FlatOutput, scopes: Sequence[_Scope], script_of: ScriptReader) -> Iterator[ResolvedOutput]:
    """The output for each value of the keys that it uses."""
    flat, job = scopes[0].flat, scopes[0].job
    used = set()
    if job.axes:
        own = chain[Entry[Any]]([output.declared], output.names, output.strings, output.steps, *output.lists.values())
        used = keys_used(chain(own, flat.build_offsets, flat.setup if output.has_script else ()), job)
    seen = []
    for scope in scopes:
        variant = {key: value for key, value in scope.inner.items() if key in used}
        build = (variant, scope.python if scope.per_python(output) else {})
        if build not in seen and scope.holds(output.declared.condition):
            seen.append(build)
            yield scope.output(output, variant, script_of)


def is_skipped(flat: FlatRecipe, job: Job) -> bool:
    return not _scopes(flat, job)


def resolve(
    flat: FlatRecipe, job: Job, source: ResolvedSource, locate: PatchLocator, script_of: ScriptReader
) -> ResolvedJob:
    """`source` has no patches yet. The job must not be skipped."""
    scopes = _scopes(flat, job)
    first = scopes[0]
    outputs = [one for output in flat.outputs for one in _outputs(output, scopes, script_of)]
    patches = []
    for entry in first.taken(flat.patches):
        told = fact("", entry)
        inherited = entry.value.inherited is not None
        patches.append(ResolvedPatch(*locate(entry.value), inherited, told.place, told.condition, told.why))
    passed = (
        one.value for output in outputs for one in output.lists.get("build.script_env", ()) if "=" not in one.value
    )
    sources = (replace(source, patches=tuple(patches)),)
    return ResolvedJob(job, sources, tuple(outputs), first.environment(), tuple(sorted(set(passed))))
