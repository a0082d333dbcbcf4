"""How the outputs of one job fit together: their lists, and their pins on each other."""

import re
from collections.abc import Iterator

from feedwright.checks.rules import job_rule
from feedwright.checks.specs import agree, allows, sibling_pins
from feedwright.findings import Problem, error_if
from feedwright.profiles import pytorch
from feedwright.project.followed import FollowedJob
from feedwright.resolve import bounds, with_wildcard
from feedwright.resolved import HASH_PLACEHOLDER, Fact, ResolvedOutput
from feedwright.system.packages import spec_name

_PER_PYTHON = re.compile(r"python|numpy|cross-python_.*")
_UTILITIES = re.compile(r"(m2-)?(grep|sed|rsync|git|patch|findutils|coreutils|tar|unzip|wheel)")
"""Scripts call these, but the build system does not record them."""
_BROUGHT_BY = {"libblas": {"libcblas", "liblapack"}}
_MOST_SLIPS = 5
_NEEDS = ("requirements.build", "requirements.host", "requirements.run")


def _listed(output: ResolvedOutput, path: str) -> dict[str, Fact]:
    return {with_wildcard(" ".join(fact.value.split())): fact for fact in output.lists.get(path, ())}


def _names(output: ResolvedOutput, *paths: str) -> set[str]:
    return {spec_name(fact.value) for path in paths for fact in output.lists.get(path, ())}


@job_rule("outputs-differ")
def outputs_differ(build: FollowedJob) -> Iterator[Problem]:
    """Any tool or header that comes or goes between outputs makes CMake and ninja compile the core again."""
    siblings = {one.name for one in build.resolved.outputs}
    declare = 'say why with because(...), or in a comment that has the word "only"'
    for reuser in build.reusers:
        core = next((one for one in build.resolved.parts if one.role == "core" and agree(one, reuser)), build.core)
        for having, lacking in ((core, reuser), (reuser, core)):
            found = []
            for section in ("build", "host"):
                theirs = _listed(lacking, f"requirements.{section}")
                for spec, fact in _listed(having, f"requirements.{section}").items():
                    name = spec_name(spec)
                    if spec in theirs or name in siblings or _PER_PYTHON.fullmatch(name):
                        continue
                    if fact.why_is_stated or re.search(r"\bonly\b", fact.why, re.IGNORECASE):
                        continue
                    shown = spec if name in map(spec_name, theirs) else name
                    host = _names(lacking, "requirements.host")
                    spare = _UTILITIES.fullmatch(name) or name in host if section == "build" else False
                    found.append(
                        Problem(
                            f"{shown} is in the {section} list of {having.name}, but not of {lacking.name}",
                            fact.place,
                            f"they share a build tree: list it alike in both, or {declare}",
                            "style" if spare or host & _BROUGHT_BY.get(name, set()) else "error",
                            cause=name,
                        )
                    )
            # That many were not forgotten one by one: a list was not copied.
            wholesale = sum(one.severity == "error" for one in found) > _MOST_SLIPS
            yield from (one._replace(cause=f"the lists of {lacking.name}") if wholesale else one for one in found)


@job_rule("sibling-unmatched")
def sibling_unmatched(build: FollowedJob) -> Iterator[Problem]:
    pins = list(sibling_pins(build.resolved.outputs))
    met = {pin.candidates[0].name for pin in pins if pin.string and pin.matching}
    for pin in pins:
        # A constraint that no version meets is how one package excludes another.
        excludes = pin.path.endswith("constrained") and re.match(r"<0|=*9999", pin.version)
        if not excludes and not pin.matching:
            built = pin.candidates[0]
            yield Problem(
                f"{pin.output.name} asks for {built.name} in a way that matches no build of it",
                pin.fact.place,
                f"`{_general(pin.fact.value)}` must match `{_general(f'{built.version} {built.build_string}')}`",
                # If no pattern at all matches the sibling, its own build string is the likelier cause.
                cause=f"{built.name} {pin.fact.place}" if built.name in met else built.name,
            )


def _general(text: str) -> str:
    """Leaves out the Python, so that a finding is the same for all of them."""
    return re.sub(r"py3\d+", "py3XX", text)


@job_rule("pin-one-python")
def pin_one_python(build: FollowedJob) -> Iterator[Problem]:
    for pin in sibling_pins(build.resolved.outputs):
        # Where CI has a job for each Python, the output is built in each of them.
        several = len({one.python for one in pin.candidates}) > 1
        some = 0 < len({one.python for one in pin.matching}) < len({one.python for one in pin.candidates})
        only = HASH_PLACEHOLDER in pin.string and build.reusers
        builds = sum(one.name == pin.output.name and agree(one, pin.output) for one in build.resolved.outputs)
        if several and builds == 1 and not pin.output.python and (some or only):
            yield Problem(
                f"{pin.output.name} is built once, but pinned to the {pin.candidates[0].name} of one Python",
                pin.fact.place,
                "pin the version and a build pattern that every Python matches",
                error_if(pin.path != "test.requires"),  # the packages are sound, but the other Pythons go untested
                cause=str(pin.fact.place),
            )


@job_rule("pin-too-early")
def pin_too_early(build: FollowedJob) -> Iterator[Problem]:
    needs = {one.name: _names(one, *_NEEDS) for one in {one.name: one for one in build.resolved.outputs}.values()}
    for pin in (pin for pin in sibling_pins(build.resolved.outputs) if HASH_PLACEHOLDER in pin.string):
        target = pin.candidates[0].name
        reached, before = {target}, set[str]()
        while reached != before:
            before, reached = reached, reached.union(*(needs.get(name, ()) for name in reached))
        if pin.output.name in reached:
            yield Problem(
                f"{pin.output.name} pins {target} exactly, but is built first, when that hash is not final",
                pin.fact.place,
                "pin the version and a build pattern, with * in place of the hash",
            )


@job_rule("run-exports")
def run_exports(build: FollowedJob) -> Iterator[Problem]:
    """What links the bindings links the core too, and neither keeps its ABI from one minor version to the next."""
    core, is_pytorch = build.resolved.outputs[0], pytorch.version(build.resolved)
    for output in (core, *build.reusers) if build.reusers else ():
        exports = {spec_name(fact.value): fact for fact in output.lists.get("build.run_exports", ())}
        place = next((f.place for facts in (exports.values(), *output.lists.values()) for f in facts), None)
        for name in dict.fromkeys((output.name, core.name)) if exports or is_pytorch else ():
            fix = f"export a pin on {name} with max_pin x.x"
            if name not in exports:
                yield Problem(f"{output.name} exports no pin on {name}", place, fix, error_if(is_pytorch))
            elif is_pytorch and not _holds_minor(exports[name].value, output.version):
                yield Problem(f"{output.name} lets users take a later minor {name}", exports[name].place, fix)


def _holds_minor(spec: str, version: str) -> bool:
    wanted = "".join(spec.split()[1:2])
    next_minor = bounds(version, "x.x").rpartition("<")[2].removesuffix("a0")
    return wanted == bounds(version, "x.x") or not allows(wanted, next_minor)
