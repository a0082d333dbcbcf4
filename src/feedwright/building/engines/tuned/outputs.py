"""A job's outputs as its worker has finalized them: solved, and keyed by all that decides them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from feedwright.building.engines.tuned.solver import Records, Solver
from feedwright.building.reuse.journal import Keys
from feedwright.building.reuse.keys import common_key
from feedwright.building.work import Work
from feedwright.errors import SolveError
from feedwright.events import Event
from feedwright.inputs.manifest import counted
from feedwright.resolve import python_label
from feedwright.system.files import digest
from feedwright.system.packages import Index, spec_name


class Finalized(msgspec.Struct):
    """What the worker says of an output."""

    index: Index
    file: str
    host: list[str]
    build: list[str]
    pip: bool
    python: str
    test: dict[str, Any]
    definition: dict[str, Any]
    test_environments: dict[str, list[str]] = {}
    """A recipe.yaml has one or two for each test. They are named `test`, `test 2`, `test 2 build` and so on."""

    @property
    def python_label(self) -> str:
        return python_label({"python": self.python}) if self.python else ""

    @property
    def stated_variables(self) -> dict[str, str]:
        entries = _listed((self.definition["recipe"].get("build") or {}).get("script_env"))
        return dict(entry.split("=", 1) for entry in entries if "=" in entry)


Group = tuple[Finalized, list[Finalized]]
"""One run of the top-level script, and its outputs in the order of building.

In a recipe.yaml each package is a group, which starts with the staging output that it inherits from, if there is one.
It may need packages of earlier groups, and groups whose first parts have the same `file` share one run of that.
"""


@dataclass(frozen=True)
class Output:
    finalized: Finalized
    title: str
    python: str
    environments: Mapping[str, Records]
    """build, host, run, test, and any further ones of `test_environments`."""
    keys: Keys
    builds_on: Sequence[str]
    """Earlier outputs, but for another Python's, whose scripts may have left this one something in the work folder."""

    @property
    def in_tests(self) -> Records:
        return _in_tests(self.environments)


def _in_tests(environments: Mapping[str, Records]) -> Records:
    return [record for kind, records in environments.items() if kind.startswith("test") for record in records]


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _title(work: Work, one: Finalized) -> str:
    """Returns a name that tells this output from the job's other builds of it."""
    keys = {key for output in work.resolved.outputs if output.name == one.index.name for key in output.variant}
    variant = [f"{key}={one.definition['variant'].get(key)}" for key in sorted(keys)]
    return " ".join([f"{one.index.name} for Python {one.python_label}" if one.python else one.index.name, *variant])


def _has_script(one: Finalized) -> bool:
    return bool(one.definition["output"]["script"] or (one.definition["recipe"].get("build") or {}).get("script"))


def _solve(
    work: Work, solver: Solver, title: str, one: Finalized, specs: Mapping[str, list[str]]
) -> dict[str, Records]:
    solved = {}
    for kind, wanted in specs.items():
        platform = work.job.build_platform if kind.endswith("build") else work.job.platform
        what = f"the {'test' if kind == 'run' else kind} environment of {title}"
        solved[kind] = solver.solve(wanted, platform, what, pip=one.pip and kind != "run")
        named = set(map(spec_name, wanted)) if kind == "run" or kind.startswith("test") else set()
        if strangers := [r.file_name for r in solver.strangers(solved[kind]) if r.name.normalized in named]:
            hint = "a pattern for a sibling must match the build string of this job's package"
            raise SolveError(f"{work.job.id}: {what} would take {strangers[0]} from the channel", hint=hint)
        if solved[kind]:
            work.result.environments[f"{title}: {kind}"] = solver.pinned(solved[kind])
    return solved


def _solve_tests(work: Work, solver: Solver, one: Finalized, specs: Mapping[str, list[str]]) -> dict[str, Records]:
    """Under --no-test, the tests may well need what only another machine can install."""
    try:
        return _solve(work, solver, _title(work, one), one, specs)
    except SolveError as error:
        if not work.run.options.no_test:
            raise
        found = _solve(work, solver, _title(work, one), one, {"run": specs["run"]})
        work.run.report(Event("warning", f"{error.message}, so its tests could not run here"))
        return found | {"test": found["run"]}


def solve_outputs(
    work: Work,
    groups: Sequence[Group],
    solver: Solver,
    store: Path,
    finalize: Callable[[Finalized, Finalized, str], None],
) -> dict[str, Output]:
    """Returns those that are wanted, by file name."""
    narrowed = ((top, [one for one in group if work.is_wanted(one.index.name)]) for top, group in groups)
    groups = [(top, group) for top, group in narrowed if group]
    common, recipe_key = common_key(work), counted(work.manifest.recipe)

    def own_key(one: Finalized, solved: Mapping[str, Records]) -> str:
        taken = sorted(_listed(one.test.get("source_files")))
        return digest(common, one.definition, taken, [solver.pinned(solved[kind]) for kind in ("build", "host")])

    def siblings(keys: Mapping[str, str], *environments: Records) -> list[str]:
        names = {record.file_name for records in environments for record in records if solver.is_sibling(record)}
        return [keys.get(name, name) for name in sorted(names)]

    solved: dict[str, dict[str, Records]] = {}
    built: dict[str, str] = {}
    builds_on: dict[str, list[str]] = {}
    for top, group in groups:
        finalize(top, top, _title(work, top))
        start = own_key(top, _solve(work, solver, top.index.name, top, {"build": top.build, "host": top.host}))
        earlier: list[Finalized] = []
        for one in group:
            finalize(one, top, _title(work, one))
            # Only earlier outputs exist by now: a tool may well need the channel's copy of this very package.
            found = solved[one.file] = _solve(
                work, solver, _title(work, one), one, {"build": one.build, "host": one.host}
            )
            solver.expect(store / one.file, one.index)
            alike = (other.file for other in earlier if not (one.python and other.python) or one.python == other.python)
            builds_on[one.file] = list(alike) if _has_script(one) else []
            before = [start, *(built[file] for file in builds_on[one.file])]
            built[one.file] = digest(before, own_key(one, found), siblings(built, *found.values()))
            earlier += [one] * (_has_script(one) and one != top)
    outputs: dict[str, Output] = {}
    for top, group in groups:
        for one in group:
            scripts = [*_listed(one.test.get("script")), *(["run_test.py"] if one == top else [])]
            in_python = one.test.get("imports") or any(
                name.endswith(".py") and name in work.manifest.recipe for name in scripts
            )
            itself = [one.index.exact_spec]
            specs = {"run": itself, "test": [*itself, *one.test.get("requires", ()), *["python"] * bool(in_python)]}
            specs |= one.test_environments
            found = solved[one.file] | _solve_tests(work, solver, one, specs)
            tests = [one.test, sorted(work.run.options.accept), work.can_test, solver.pinned(_in_tests(found))]
            keys = Keys(built[one.file], digest(tests, siblings(built, _in_tests(found))), recipe_key)
            outputs[one.file] = Output(one, _title(work, one), one.python_label, found, keys, builds_on[one.file])
    return outputs
