"""Works out the requirements of a recipe.yaml's packages before any is built, by rattler-build's rules.

rattler-build does so only as it builds each, and then it is offered the same packages, and so agrees.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from rattler import RepoDataRecord, Version

from feedwright.building.engines.tuned.outputs import Finalized
from feedwright.building.engines.tuned.solver import Records, Solver
from feedwright.building.work import Work
from feedwright.errors import InputError, Place
from feedwright.system.channels import parse_spec, without_credentials
from feedwright.system.packages import spec_name
from feedwright.system.v1_tests import tests_of

_Exports = Mapping[str, Sequence[str]]
_LOOKED_FOR = re.compile(r"python|sysroot_.*")
"""rattler-build looks for these among the solved packages, even if the recipe does not name them."""


@dataclass
class _Part:
    """This is a package or a staging output."""

    specs: dict[str, list[str]] = field(default_factory=dict)
    solved: dict[str, Records] = field(default_factory=dict)
    exports: _Exports = field(default_factory=dict)
    exported_to_it: list[tuple[str, str]] = field(default_factory=list)
    """These are the run requirements that it gets from its environments, each after the package that gives it."""


def _bounded(pin: Mapping[str, Any], version: str, build: str) -> str:
    if pin.get("exact"):
        return f"{pin['name']} =={version} {build}"
    whole, bounds = Version(version), []
    for sign, bound in ((">=", pin.get("lower_bound")), ("<", pin.get("upper_bound"))):
        if bound and not bound.strip("x."):
            start = whole.with_segments(0, min(bound.count("x"), whole.segment_count))
            assert start
            bound = start if sign == ">=" else start.bump_segment(bound.count("x") - 1).with_alpha().remove_local()
        bounds += [f"{sign}{bound}"] if bound else []
    return " ".join(filter(None, [pin["name"], ",".join(bounds) or ("*" if "build" in pin else ""), pin.get("build")]))


def _key(name: str) -> str:
    return re.sub(r"[.-]", "_", name)


class Requirements:
    def __init__(self, work: Work, solver: Solver) -> None:
        self._work, self._solver = work, solver
        self._platforms = {"build": work.job.build_platform, "host": work.job.platform}
        self._parts: dict[str, _Part] = {}

    def finalize(self, one: Finalized, staging: Finalized, title: str) -> None:
        """Fills in the requirements. `staging` is what it inherits from, or else itself."""
        stated, part = one.definition["recipe"].get("requirements", {}), _Part()
        ignored = stated.get("ignore_run_exports", {})
        of_python = ["python"] if one.definition["version_independent"] else []
        by_name, by_origin = ([*ignored.get(key, ()), *of_python] for key in ("by_name", "from_package"))

        def specs(listed: Iterable[Any]) -> list[str]:
            return [self._spelled(entry, one, part) for entry in listed]

        def kept(exported: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
            return [
                (origin, spec)
                for origin, spec in exported
                if origin not in by_origin and spec_name(spec) not in by_name
            ]

        def exported(kind: str, *strengths: str) -> list[tuple[str, str]]:
            direct = (record for record in part.solved[kind] if record.name.normalized in named[kind])
            found = ((record.name.normalized, self._exports(record)) for record in direct)
            return kept((name, spec) for name, exports in found for key in strengths for spec in exports.get(key, ()))

        named: dict[str, set[str]] = {}
        for kind, platform in self._platforms.items():
            own = [_with_variant(spec, one) for spec in specs(stated.get(kind, ()))]
            if one.definition["merged"] and kind == "build":
                own = []
            named[kind] = set(map(spec_name, own))
            if kind == "host":
                own += (spec for _, spec in exported("build", "strong"))
            if one.definition["merged"] and kind == "host":
                own += (_with_variant(spec, one) for spec in specs(stated.get("build", ())))
            part.specs[kind] = own
            part.solved[kind] = self._solver.solve(own, platform, f"the {kind} environment of {title}", pip=False)
        constraints = []
        if one.definition["noarch"]:
            part.exported_to_it = exported("host", "noarch")
        else:
            part.exported_to_it = exported("build", "strong") + exported("host", "strong", "weak")
            constraints = exported("build", "strong_constrains") + exported(
                "host", "strong_constrains", "weak_constrains"
            )
        inherits = (one.definition["recipe"].get("inherits_from") or {}).get("inherit_run_exports", True)
        inherited = kept(self._parts[staging.file].exported_to_it) if staging.file != one.file and inherits else []
        exports = stated.get("run_exports", {})
        part.exports = {key.replace("constraints", "constrains"): specs(listed) for key, listed in exports.items()}
        depends = [*specs(stated.get("run", ())), *(spec for _, spec in inherited + part.exported_to_it)]
        constrains = [*specs(stated.get("run_constraints", ())), *(spec for _, spec in constraints)]
        one.index = replace(
            one.index, depends=tuple(dict.fromkeys(depends)), constrains=tuple(dict.fromkeys(constrains))
        )
        one.build, one.host = part.specs["build"], part.specs["host"]
        one.test_environments = dict(self._test_environments(one))
        self._parts[one.file] = part

    def _spelled(self, entry: Any, one: Finalized, part: _Part) -> str:
        if isinstance(entry, str):
            return entry
        ((kind, pin),) = entry.items()
        solved = (record for records in part.solved.values() for record in records)
        known = {record.name.normalized: (str(record.version), str(record.build)) for record in solved}
        found = (one.definition["pins"] if kind == "pin_subpackage" else known).get(pin["name"])
        if not found:
            lack = "the recipe makes no such package" if kind == "pin_subpackage" else "no environment has that package"
            place = Place(str(self._work.run.project.recipe_file))
            raise InputError(f"{one.index.name} has {kind}({pin['name']!r}), but {lack}", place)
        return _bounded(pin, *found)

    def _test_environments(self, one: Finalized) -> Iterator[tuple[str, list[str]]]:
        def spelled(entry: Any) -> str:
            if isinstance(entry, str):
                return entry
            ((kind, pin),) = entry.items()
            found = one.definition["pins"].get(pin["name"]) if kind == "pin_subpackage" else None
            return _bounded(pin, *found) if found else str(pin["name"])

        listed = [
            test | {"requirements": {kind: list(map(spelled, specs)) for kind, specs in test["requirements"].items()}}
            if "requirements" in test
            else test
            for test in one.test["listed"]
        ]
        yield "test", [one.index.exact_spec]
        for number, test in enumerate(tests_of(listed, one.index.exact_spec), 1):
            yield "test" if number == 1 else f"test {number}", list(test.specs)
            if test.tool_specs:
                yield f"test {number} build", list(test.tool_specs)

    def _exports(self, record: RepoDataRecord) -> _Exports:
        if self._solver.is_sibling(record):
            return self._parts[record.file_name].exports
        found = json.loads((self._solver.metadata_folder(record.url) / "info/run_exports.json").read_bytes())
        return found if isinstance(found, dict) else {"weak": found}

    def environments(self, file: str) -> dict[str, Any]:
        """Returns what the worker needs of a part's environments, with the `stand_ins` that rattler-build solves for.

        Its two solves share one channel, so that holds only what they ask for by name.
        """
        part, answer = self._parts[file], dict[str, Any]()
        solved = {kind: self._solver.current(records) for kind, records in part.solved.items()}
        named = {kind: set(map(spec_name, specs)) for kind, specs in part.specs.items()}
        offered: dict[str, tuple[RepoDataRecord, dict[str, Any]]] = {}
        for kind, other in (("host", "build"), ("build", "host")):
            looked_for = [r for r in solved[kind] if _LOOKED_FOR.fullmatch(r.name.normalized)]
            carriers = named[kind] - named[other] - {record.name.normalized for record in looked_for}
            unnamed = [r for r in looked_for if r.name.normalized not in (*named[kind], *offered)]
            unnamed = unnamed if any(record.name.normalized in carriers for record in solved[kind]) else []
            stand_ins = []
            for record in (r for r in solved[kind] if r.name.normalized in named[kind] or r in unnamed):
                name = record.name.normalized
                needs = [f"{r.name.normalized} =={r.version} {r.build}" for r in unnamed if name in carriers]
                stand_in = _described(record) | {"depends": needs, "constrains": [], "track_features": []}
                stand_in["run_exports"] = self._exports(record) if name in named[kind] else {}
                of_host, its_stand_in = offered.setdefault(name, (record, stand_in))
                if all(parse_spec(spec).matches(of_host) for spec in part.specs[kind] if spec_name(spec) == name):
                    stand_ins.append(its_stand_in)
                else:  # the solver takes this one only where the host's does not fit
                    stand_ins.append(stand_in | {"track_features": "build"})
            answer[kind] = {
                "platform": self._platforms[kind],
                "urls": [record.url for record in solved[kind]],
                "records": list(map(_described, solved[kind])),
                "stand_ins": stand_ins,
            }
        return answer


def _with_variant(spec: str, one: Finalized) -> str:
    """A bare name takes the version that the variant gives it."""
    values = {_key(key): value for key, value in one.definition["variant"].items()}
    value = values.get(_key(spec.rpartition("::")[2]))
    return spec if value is None else f"{spec} {value}{'.*' if str(value).replace('.', '').isalnum() else ''}"


def _described(record: RepoDataRecord) -> dict[str, Any]:
    found: dict[str, Any] = json.loads(record.to_json())
    return found | {key: without_credentials(found[key]) for key in ("url", "channel") if found.get(key)}
