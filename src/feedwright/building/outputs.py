"""A job's outputs as conda-build has finalized them: solved, and keyed by all that decides them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from feedwright.building.inputs import recipe_files, shared_inputs
from feedwright.building.journal import Keys
from feedwright.building.solver import Records, Solver
from feedwright.building.stage import SCRIPTS
from feedwright.building.work import Work
from feedwright.resolve import python_label
from feedwright.world.files import digest, sha256_of
from feedwright.world.packages import Index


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


@dataclass(frozen=True)
class Output:
    finalized: Finalized
    title: str
    python: str
    environments: Mapping[str, Records]
    """build, host, run and test."""
    keys: Keys


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _test_files(output: Finalized, files: Mapping[str, Path]) -> Iterator[str]:
    patterns = [*_listed(output.test.get("files")), *_listed(output.test.get("script")), "run_test.*"]
    patterns = [pattern.rstrip("/") for pattern in patterns]
    return (name for name in files if any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}/*") for p in patterns))


def solve_outputs(work: Work, groups: Sequence[Sequence[Finalized]], solver: Solver, store: Path) -> dict[str, Output]:
    """By file name. Each group is the outputs of one run of the top-level script, in the order of building."""
    every = [output for group in groups for output in group]
    for output in every:
        solver.expect(store / output.file, output.index)
    files = recipe_files(work.recipe, [])
    hashes = {name: sha256_of(path) for name, path in files.items()}
    hashes["meta.yaml"] = digest(work.portable(files["meta.yaml"].read_text("utf-8")))
    patches = {patch.name for source in work.resolved.sources for patch in source.patches}
    # A file is for tests only if no script that builds so much as names it.
    for_tests = {name for output in every for name in _test_files(output, files)}
    building = [
        path.read_text("latin-1") for name, path in files.items() if path.suffix in SCRIPTS and name not in for_tests
    ]
    scripts = "\n".join([*building, *(str(output.definition["recipe"].get("build")) for output in every)])
    for_tests = {name for name in for_tests if name.partition("/")[0] not in scripts}
    unused = {
        name for name in files if name.endswith((".patch", ".md")) and name not in patches and name not in scripts
    }
    common = digest(
        shared_inputs(work),
        work.passed_variables,
        {n: h for n, h in hashes.items() if n not in {"meta.yaml", *for_tests, *unused}},
    )
    outputs: dict[str, Output] = {}
    for group in groups:
        earlier: dict[str, Any] = {}
        for one in group:
            python = python_label({"python": one.python}) if one.python else ""
            title = f"{one.index.name} for Python {python}" if python else one.index.name
            specs = {"build": one.build, "host": one.host, "run": [one.index.exact_spec]}
            specs["test"] = [*specs["run"], *one.test["requires"], *["python"] * bool(one.test.get("imports"))]
            solved = {
                kind: solver.solve(
                    wanted,
                    work.job.build_platform if kind == "build" else work.job.platform,
                    f"the {'test' if kind == 'run' else kind} environment of {title}",
                    one.pip and kind != "run",
                )
                for kind, wanted in specs.items()
            }
            work.result.environments |= {
                f"{title}: {kind}": solver.pinned(solved[kind]) for kind in solved if solved[kind]
            }
            # An output sees the work folder as the top level left it, and the siblings in its environments.
            named = [sorted(_listed(one.test.get("source_files")))]
            own = [one.definition, named, *(solver.pinned(solved[kind]) for kind in ("build", "host"))]
            earlier[one.file] = own
            outputs[one.file] = Output(one, title, python, solved, Keys("", "", ""))
        top = next((one.file for one in group if one.index.name == work.resolved.outputs[0].name), group[0].file)

        def siblings(file: str, *kinds: str) -> list[str]:
            records = (record for kind in kinds for record in outputs[file].environments[kind])
            return sorted({record.file_name for record in records if solver.is_sibling(record)})

        known = {file: digest(common, own) for file, own in earlier.items()}
        built = {
            file: digest(known[file], known[top], [known.get(name, name) for name in siblings(file, "build", "host")])
            for file in known
        }
        for one in group:
            tested = digest(
                one.test,
                sorted(work.run.options.accept),
                {name: hashes[name] for name in _test_files(one, files)},
                solver.pinned(outputs[one.file].environments["test"]),
                [built.get(name, name) for name in siblings(one.file, "test")],
            )
            outputs[one.file] = replace(outputs[one.file], keys=Keys(built[one.file], tested, digest(hashes)))
    return outputs
