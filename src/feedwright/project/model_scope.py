"""A model under one variant, resolved to plain values as conda-build would before solving."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property, lru_cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from feedwright.emit import bash, cmd_text
from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.flat import FlatOutput, FlatPytest, FlatRecipe
from feedwright.model.items import Entry
from feedwright.model.recipe import ABOUT_FIELDS
from feedwright.model.script import Conflict, Env, Flags, Step
from feedwright.resolve import DEFAULT_PYTHON, bounds, bracketed, compatible_pin, python_label, with_wildcard
from feedwright.resolved import (
    HASH_PLACEHOLDER,
    Export,
    Fact,
    Facts,
    Job,
    Operation,
    ResolvedOutput,
    Script,
    edited_words,
)

Part = Script | Export | Operation
_DEFAULT_COMPILERS = {
    "linux": {"c": "gcc", "cxx": "gxx", "fortran": "gfortran"},
    "osx": {"c": "clang", "cxx": "clangxx", "fortran": "gfortran"},
    "win": {"c": "vs2017", "cxx": "vs2017", "fortran": "gfortran"},
}


class Refusal(ModelError):
    """The model cannot be built in one job. `reason` does not name the job, so that it can stand for several."""

    def __init__(self, job: Job, reason: str, entry: Entry[Any], hint: str = "") -> None:
        super().__init__(f"{job.id}: {reason}", entry.place, hint=hint)
        self.reason = fact(reason, entry)


_shared_fact = lru_cache(maxsize=8192)(Fact)
"""Most facts are the same in every job and Python."""


def fact(value: str, entry: Entry[Any]) -> Fact:
    return _shared_fact(value, entry.place, entry.selector, why := entry.why, bool(why))


@lru_cache(maxsize=4096)
def undivided(name: str) -> str:
    return name.replace("-", "").replace("_", "")


class Shared:
    """What no job changes, made once. It knows parts by their identity, so the flat recipe must keep them alive."""

    def __init__(self, recipe_dir: Path) -> None:
        self._recipe_dir = recipe_dir
        self._written: dict[tuple[int, str], Part] = {}
        self._skips: dict[int, list[tuple[Entry[str], Facts]]] = {}

    def skips(self, run: FlatPytest) -> list[tuple[Entry[str], Facts]]:
        """Returns each stretch of skips that have one condition, with its first entry."""
        if id(run) not in self._skips:
            stretches = (list(group) for _, group in groupby(run.skips, lambda entry: id(entry.path)))
            self._skips[id(run)] = [(one[0], tuple(fact(e.value, e) for e in one)) for one in stretches]
        return self._skips[id(run)]

    def part(self, entry: Entry[Any], suffix: str) -> Part:
        if (key := (id(entry), suffix)) not in self._written:
            self._written[key] = self._write(entry, suffix)
        return self._written[key]

    def _write(self, entry: Entry[Any], suffix: str) -> Part:
        def quoted(text: str) -> str:
            return cmd_text.spelled(text, entry.place) if suffix == ".bat" else bash.quoted(text, entry)[1:-1]

        origin: dict[str, Any] = {"place": entry.place, "condition": entry.selector, "why": entry.why}
        match part := entry.value:
            case Step(name):
                return Script(str(self._recipe_dir / "steps" / f"{name}{suffix}"), suffix, **origin)
            case Env(name, str(value)):
                return Export(name, quoted(value), **origin)
            case Flags(name):
                edits = tuple((action, quoted(glob), quoted(text)) for action, glob, text in part.edits)
                return Export(name, quoted(f"{t.Variable(name)} {part.add}") if part.add else None, edits, **origin)
        return Operation(_described(part), **origin)


class Scope:
    """One job, with one value for each key that varies inside it."""

    def __init__(
        self, flat: FlatRecipe, shared: Shared, job: Job, python: Mapping[str, str], inner: Mapping[str, str]
    ) -> None:
        self.flat, self.job, self.python, self.inner = flat, job, python, inner
        self._shared = shared
        platforms = {"target_platform": job.platform, "build_platform": job.build_platform}
        self.variant = {**DEFAULT_PYTHON, **job.variant, **python, **inner, **platforms}
        self._pins = {undivided(key): value for key, value in self.variant.items()}
        self._truth: dict[int, bool] = {}
        self.number = flat.release.build + sum(entry.value for entry in self.taken(flat.build_offsets))

    def holds(self, condition: c.Condition) -> bool:
        return c.holds(condition, self.variant)

    def taken(self, entries: Sequence[Entry[Any]]) -> list[Entry[Any]]:
        return [entry for entry in entries if not entry.path or self._takes(entry)]

    def _takes(self, entry: Entry[Any]) -> bool:
        """Entries share their paths, which `flat` keeps alive, so each is judged once by its identity."""
        if (truth := self._truth.get(id(entry.path))) is None:
            truth = self._truth[id(entry.path)] = self.holds(entry.condition)
        return truth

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
                return " ".join([package, version, *map(self.build_string, islice(named, 1))])
            case t.Pin(package, True, _, max_pin, min_pin):
                return f"{package} {bounds(version, max_pin, min_pin)}"
            case t.Pin(package, _, exact, max_pin, min_pin):
                return compatible_pin(package, exact, max_pin, min_pin)
        raise ModelError("choose() cannot be used here", entry.place)

    def per_python(self, output: FlatOutput) -> bool:
        """Says whether conda-build builds it for each Python, as it does for a bare `python` requirement."""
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

    def _skips(self, run: FlatPytest) -> list[Fact]:
        return [skip for first, skips in self._shared.skips(run) if self._takes(first) for skip in skips]

    def facts(self, path: str, entries: Sequence[Entry[Any]]) -> Iterator[Fact]:
        takes_pins = path in ("requirements.build", "requirements.host")
        for entry in self.taken(entries):
            if isinstance(entry.value, FlatPytest):
                files = [one.value for one in self.taken(entry.value.files)]
                skips = [one.value for one in self._skips(entry.value)]
                chosen = f'-k "not ({" or ".join(map(bracketed, skips))})"' if skips else ""
                value = " ".join(filter(None, ["pytest", *files, chosen, self.text(entry.value.options, entry)]))
            else:
                value = self.text(entry.value, entry)
            if takes_pins and (pin := self._pins.get(undivided(value))):
                value = with_wildcard(f"{value} {pin}")
            yield fact(value, entry)

    @cached_property
    def _about(self) -> dict[str, Facts]:
        about = self.flat.recipe.about
        stated = {name: [Entry(text, place=about.place)] for name in ABOUT_FIELDS if (text := getattr(about, name))}
        found = {
            name: tuple(self.facts(name, one))
            for name, one in (stated | {"license_file": self.flat.license_files}).items()
        }
        return {name: facts for name, facts in found.items() if facts}

    def output(self, output: FlatOutput, variant: Mapping[str, str]) -> ResolvedOutput:
        lists = {path: tuple(self.facts(path, entries)) for path, entries in output.lists.items()}
        runs = [e.value for e in self.taken(output.lists.get("test.commands", [])) if isinstance(e.value, FlatPytest)]
        lists["test.skips"] = tuple(skip for run in runs for skip in self._skips(run))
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
            self._about,
            tuple(self._script(output)) if output.has_script else (),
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

    @cached_property
    def _setup(self) -> list[Part]:
        strict = [Script("", ".sh", "set -eo pipefail")] if self.job.script_suffix == ".sh" else []
        return [*strict, *self._statements(self.flat.setup)]

    def _script(self, output: FlatOutput) -> Iterator[Part]:
        """Yields the statements that hold, in the order in which the generated script has them."""
        flat = self.flat
        yield from self._setup
        if flat.backend and output.role != "plain" and (self.job.script_suffix == ".sh" or flat.backend_on_windows):
            yield from self._statements(flat.expect if output.role == "core" else [])
            yield Operation(_described(flat.backend), compiles=True, place=flat.backend.place)
        yield from self._statements(output.steps)

    def _statements(self, entries: Sequence[Entry[Any]]) -> Iterator[Part]:
        for entry in (entry for entry in entries if not isinstance(entry.value, Conflict)):
            # A key in upper case that the job lacks, such as CI, is a variable of the machine that builds.
            truths = {self._takes(entry)}
            for atom in (atom for atom in entry.comparisons if atom.key.isupper()):
                truths.add(c.holds(entry.condition, {atom.key: atom.value} | self.variant))
            if True in truths:
                part = self._shared.part(entry, self.job.script_suffix)
                yield replace(part, certain=False) if False in truths else part


def _described(part: Any) -> str:
    """Returns such a text as `Expect(name=USE_CUDA, value=1)`."""

    def shown(value: object) -> str:
        return " ".join(map(shown, value)) if isinstance(value, list | tuple) else readable(str(value))

    stated = (
        f"{one.name}={shown(value)}"
        for one in fields(part)
        if one.compare and (value := getattr(part, one.name)) != one.default
    )
    return f"{type(part).__name__}({', '.join(stated)})"


def readable(text: str) -> str:
    """Returns the text with each reference in angle brackets."""
    return "".join(
        piece if isinstance(piece, str) else f"<{' '.join(str(one) for one in vars(piece).values() if one)}>"
        for piece in t.pieces(text)
    )
