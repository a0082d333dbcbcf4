"""A model for one release, as flat lists of entries. Every emitter, and `resolve`, starts from this."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, NamedTuple

from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model.archs import CudaArchs, format_archs, parse_archs
from feedwright.model.items import Entry, Flattener, first_match, when
from feedwright.model.names import cuda, unix, win
from feedwright.model.recipe import ABOUT_FIELDS, Inherit, Output, Patch, Pytest, Recipe, Release
from feedwright.model.script import Backend, Conflict, Env, Expect, Flags, OnActivate, Setting, Step
from feedwright.model.text import KeyValue, Pin, Toolchain, pieces

ALLOWLISTS = {"missing_dso_whitelist": "missing_dso_allowlist", "runpath_whitelist": "runpath_allowlist"}
"""conda-build reads the new keys from 26.5, and the old ones until 27.3. Our lists are filed under the old ones."""
LISTS = {
    "build": ("script_env", *ALLOWLISTS, "run_exports", "ignore_run_exports", "ignore_run_exports_from"),
    "requirements": ("build", "host", "run", "run_constrained"),
    "test": ("requires", "imports", "files", "source_files", "commands"),
}
"""The lists of an output, by their section in meta.yaml."""

Action = Setting | Flags | Step | Conflict
"""An action is a part of a script. Here the value of a Setting is always text."""


@dataclass(frozen=True)
class FlatPytest:
    options: str
    files: list[Entry[str]]
    skips: list[Entry[str]]


@dataclass(frozen=True)
class FlatPatch:
    path: str
    """It starts at the folder that holds patches/, or at the recipe in the package that it is inherited from."""
    inherited: Inherit | None = None


@dataclass(frozen=True)
class FlatOutput:
    declared: Entry[Output]
    role: Literal["core", "python", "plain"]
    """An output compiles the core, reuses the core's build tree, or compiles nothing."""
    names: list[Entry[str]]
    strings: list[Entry[str]]
    lists: Mapping[str, list[Entry[Any]]]
    """The keys are paths such as `requirements.host`. All lists hold text; `test.commands` may hold FlatPytest too."""
    steps: list[Entry[Action]]

    @property
    def has_script(self) -> bool:
        return self.role != "plain" or bool(self.steps)


@dataclass(frozen=True)
class FlatRecipe:
    recipe: Recipe
    release: Release
    backend: Backend | None
    outputs: list[FlatOutput]
    patches: list[Entry[FlatPatch]]
    build_offsets: list[Entry[int]]
    setup: list[Entry[Action]]
    """Every script runs these before it compiles."""
    expect: list[Entry[Action]]
    license_files: list[Entry[str]]
    skip: c.Condition
    windows: bool
    """A job may be for Windows. If this is false, there is no bld.bat, and the recipe skips Windows."""
    backend_on_windows: bool
    """bld.bat compiles through the backend. If this is false, its steps compile by themselves."""

    def entries(self) -> Iterator[Entry[Any]]:
        yield from chain[Entry[Any]](self.patches, self.build_offsets, self.setup, self.expect, self.license_files)
        for output in self.outputs:
            yield from chain[Entry[Any]]([output.declared], output.names, output.strings, output.steps)
            for entries in output.lists.values():
                for entry in entries:
                    yield entry
                    if isinstance(entry.value, FlatPytest):
                        yield from (*entry.value.files, *entry.value.skips)


def keys_in(entry: Entry[Any]) -> Iterator[str]:
    """Yields the variant keys that an entry's condition and text name."""
    yield from (atom.key for step in entry.path for atom in c.atoms(step) if isinstance(atom, c.Equals))
    match entry.value:
        case str(text) | Setting(value=str(text)) | Conflict(text):
            texts = [text]
        case Flags() as flags:
            texts = [flags.add, *(text for _, _, text in flags.edits)]
        case _:
            texts = []
    for piece in (piece for text in texts for piece in pieces(text)):
        if isinstance(piece, KeyValue):
            yield piece.key
        elif isinstance(piece, Toolchain):
            yield from (f"{piece.language}_{piece.kind}", f"{piece.language}_{piece.kind}_version")


def keys_of(entries: Iterable[Entry[Any]]) -> list[str]:
    """Returns the variant keys that the entries name, but for target_platform, which every job has."""
    return sorted({key for entry in entries for key in keys_in(entry)} - {"target_platform"})


class Inherited(NamedTuple):
    patches: Sequence[tuple[str, c.Condition]]
    licenses: Sequence[str]


InheritedSeries = Callable[[Inherit], Inherited]


def flatten(
    recipe: Recipe,
    release: Release,
    inherited: InheritedSeries,
    windows: bool = True,
    faults: list[ModelError] | None = None,
) -> FlatRecipe:
    """With `faults`, a part that is not valid is left out where that is possible, and its fault is added to them."""
    flat, top = Flattener(release.version, faults), Entry(None, place=recipe.place)
    declared = flat(recipe.outputs, Output, "outputs", top)
    if not declared or declared[0].path:
        raise ModelError("the first output is the core, and must exist in every job", recipe.place)
    backends = flat(recipe.backend, Backend, "backend", top)
    if len(backends) > 1 or any(entry.condition not in (c.ALWAYS, unix) for entry in backends):
        raise ModelError(
            "a release has one backend", backends[-1].place, hint="choose it with since(...) and unix alone"
        )
    outputs = [_output(flat, entry, declared[0].value, recipe) for entry in declared]
    if not backends and any(output.role == "python" for output in outputs):
        raise ModelError("an output reuses the core's build tree, so the recipe needs a backend", recipe.place)
    setup = flat([recipe.env, recipe.prepare], Env | Flags | CudaArchs | Conflict | Step, "env or prepare", top)
    patches = flat(recipe.patches, Patch | Inherit, "patches", top)
    licenses = flat(recipe.about.license_file, str, "license_file", top)
    for entry in (entry for entry in patches if isinstance(entry.value, Inherit)):
        paths = [f"{entry.value.folder}/{path}" for path in inherited(entry.value).licenses]
        licenses += [Entry(path, entry.path, ("for code in the inherited patches",), entry.place) for path in paths]
    skip = c.any_of(*(entry.condition for entry in flat(when(recipe.skip, 0), int, "skip", top)))
    skips_windows = c.substitute(skip, c.on_windows(True)) == c.ALWAYS
    result = FlatRecipe(
        recipe,
        release,
        backends[0].value if backends else None,
        outputs,
        _patches(flat, patches, inherited),
        flat(recipe.build_offsets, int, "build_offsets", top),
        _actions(flat, setup),
        _actions(flat, flat(recipe.expect, Expect, "expect", top)),
        licenses,
        skip if windows or skips_windows else skip | win,
        windows and not skips_windows,
        not any(entry.path for entry in backends),
    )
    _check_siblings(result, flat)
    for text in (*(getattr(recipe.about, name) for name in ABOUT_FIELDS), *recipe.extra, *recipe.extra.values()):
        if not isinstance(text, str):
            raise ModelError(f"About() and extra hold text, not {text!r}", recipe.about.place)
    return result


def _output(flat: Flattener, declared: Entry[Output], core: Output, recipe: Recipe) -> FlatOutput:
    output, here = declared.value, Entry(None, place=declared.place)
    if output.reuses is not None and output.reuses is not core:
        raise ModelError(f"only the core output, {core.name}, can be reused", output.place)
    lists = {}
    for section, fields in LISTS.items():
        owner = output.test if section == "test" else output
        for name in fields if owner else ():
            kinds = str | Pytest if name == "commands" else str
            items = [getattr(owner, spelling, ()) for spelling in (name, ALLOWLISTS.get(name)) if spelling]
            entries = flat(items, kinds, ALLOWLISTS.get(name, name), Entry(None, place=(owner or output).place))
            lists[f"{section}.{name}"] = _commands(flat, entries) if name == "commands" else _distinct(entries)
    if output is core and recipe.anchor_python:
        _anchor(lists, recipe)
    steps = flat(output.steps, Step | OnActivate | Env | Flags | Conflict, "steps", here)
    return FlatOutput(
        declared,
        "core" if output is core else "python" if output.reuses else "plain",
        flat(output.name, str, "a name", here),
        flat(output.string or (), str, "a build string", here),
        {path: entries for path, entries in lists.items() if entries},
        _actions(flat, steps),
    )


def _distinct(entries: list[Entry[str]]) -> list[Entry[str]]:
    """Drops each entry that repeats an unconditional one, or an earlier one with the same condition."""
    always = {entry.value for entry in entries if not entry.path}
    needed = [entry for entry in entries if not (entry.path and entry.value in always)]
    first = {(entry.value, entry.condition): entry for entry in reversed(needed)}
    return [entry for entry in needed if first[entry.value, entry.condition] is entry]


def _anchor(lists: dict[str, list[Entry[Any]]], recipe: Recipe) -> None:
    """Pins the core's `python` and `numpy`. Left bare, they would make conda-build compile it for each Python."""
    if not (isinstance(recipe.anchor_python, str) and re.fullmatch(r"3\.\d+", recipe.anchor_python)):
        raise ModelError(f'anchor_python must be a version such as "3.12", not {recipe.anchor_python!r}', recipe.place)
    anchored = {"python": f"python {recipe.anchor_python}", "numpy": "numpy *"}
    present = {entry.value for path in ("requirements.build", "requirements.host") for entry in lists[path]}
    for path in ("requirements.build", "requirements.host"):
        lists[path] = [entry.holding(anchored.get(entry.value, entry.value)) for entry in lists[path]]
    reason = ("the core is built under one Python, and serves them all",)
    ignored = [Entry(f"{name} *", (), reason, recipe.place) for name in anchored if name in present]
    crossing = [entry for entry in lists["requirements.build"] if entry.value.startswith("cross-python")]
    for path, added in (("build.ignore_run_exports", []), ("build.ignore_run_exports_from", crossing)):
        lists[path] = _distinct([*ignored, *(replace(entry, reasons=reason) for entry in added), *lists[path]])


def _commands(flat: Flattener, entries: list[Entry[Any]]) -> list[Entry[Any]]:
    commands = []
    for entry in entries:
        if isinstance(entry.value, Pytest):
            here = Entry(None, place=entry.place)
            files, skips = flat(entry.value.files, str, "files", here), flat(entry.value.skip, str, "skip", here)
            files, skips = _pytest_words(flat, files), _pytest_words(flat, skips)
            options = flat.texts(entry.value.options, entry)
            commands += [one.holding(FlatPytest(one.value, files, skips)) for one in options]
        else:
            commands.append(entry)
    return commands


def _pytest_words(flat: Flattener, entries: list[Entry[str]]) -> list[Entry[str]]:
    valid = []
    for entry in entries:
        with flat.attempt():
            _check_pytest_word(entry)
            valid.append(entry)
    return valid


def _check_pytest_word(entry: Entry[str]) -> None:
    depths = [entry.value[:end].count("(") - entry.value[:end].count(")") for end in range(len(entry.value) + 1)]
    if min(depths) < 0 or depths[-1]:
        raise ModelError(f"the brackets of {entry.value!r} are unbalanced", entry.place)
    if not re.fullmatch(r"[\w ()./:+-]+", entry.value, re.ASCII):
        raise ModelError(f"{entry.value!r} is not a test file or a -k expression of plain words", entry.place)


def _actions(flat: Flattener, entries: list[Entry[Any]]) -> list[Entry[Action]]:
    actions: list[Entry[Action]] = []
    for entry in entries:
        match part := entry.value:
            case CudaArchs(lists, variable):
                missing = Conflict(f"no architecture list is given for CUDA {cuda.toolkit}", place=entry.place)
                for one in flat(when(cuda, first_match(*lists, missing)), str | Conflict, "CudaArchs", entry):
                    with flat.attempt():
                        if isinstance(one.value, str):
                            one = one.holding(Env(variable, format_archs(parse_archs(one.value, one.place), variable)))
                        actions.append(one)
            case Setting(value=c.Condition() as condition):
                either = flat(first_match(when(condition, "1"), "0"), str, part.name, entry)
                actions += [replace(one, value=replace(part, value=one.value), place=entry.place) for one in either]
            case Setting(value=str() | int() as value):
                texts = flat.texts(value if isinstance(value, str) else str(int(value)), entry)
                actions += [one.holding(replace(part, value=one.value)) for one in texts]
            case Flags():
                actions += [one.holding(replace(part, add=one.value)) for one in flat.texts(part.add, entry)]
            case _:
                actions.append(entry)
    return actions


def _patches(flat: Flattener, entries: list[Entry[Any]], inherited: InheritedSeries) -> list[Entry[FlatPatch]]:
    patches = []
    for entry in entries:
        if isinstance(entry.value, Patch):
            with flat.attempt():
                if not isinstance(entry.value.path, str) or re.search(r"^/|\\|(^|/)\.\.(/|$)", entry.value.path):
                    raise ModelError(f"{entry.value.path!r} is not a path such as patches/0001-x.patch", entry.place)
                patches.append(entry.holding(FlatPatch(entry.value.path)))
            continue
        for path, condition in inherited(entry.value).patches:
            conditions = entry.path if condition == c.ALWAYS else (*entry.path, condition)
            patches.append(Entry(FlatPatch(path, entry.value), conditions, entry.reasons, entry.place))
    return sorted(patches, key=lambda entry: entry.value.path.startswith("patches_submodules/"))


def _check_siblings(flat: FlatRecipe, flattener: Flattener) -> None:
    names = {entry.value for output in flat.outputs for entry in output.names}
    for output in flat.outputs:
        for entry in output.names:
            if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*", entry.value):
                with flattener.attempt():
                    raise ModelError(f"{entry.value!r} is not a package name", entry.place)
    for entry in flat.entries():
        for piece in pieces(entry.value) if isinstance(entry.value, str) else ():
            if isinstance(piece, Pin) and piece.sibling and piece.package not in names:
                known = ", ".join(sorted(names))
                with flattener.attempt():
                    raise ModelError(f"pin({piece.package!r}) names no output", entry.place, hint=f"there are {known}")
