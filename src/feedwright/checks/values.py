"""Values that the builder takes as they are, and that fail only later: requirements, checksums and the like."""

import re
from collections.abc import Iterator
from functools import lru_cache

from feedwright.checks.rules import job_rule
from feedwright.checks.specs import allows
from feedwright.errors import Place
from feedwright.findings import Problem, error_if, nearest
from feedwright.project.followed import FollowedJob
from feedwright.resolved import Fact
from feedwright.system.packages import spec_name

_REQUIREMENTS = ("requirements.", "test.requires", "build.run_exports")
_PLAIN_SPEC = re.compile(r"[\w.-]+( +((>=|<|==?)?\d+(\.\d+)*(\.\*|\*|a0)?|\*)( +[\w*.]+)?)?")
_LINUX_ONLY = r"__(glibc|linux)\b|[\w-]+-(cos\d|conda)-(x86_64|aarch64|ppc64le)\b"
_NOT_ON = {
    "linux": re.compile(r"__(osx|win)\b|m2(w64)?-"),
    "osx": re.compile(rf"{_LINUX_ONLY}|__(win|cuda)\b|m2(w64)?-|cud(a-|nn\b|atoolkit\b)"),
    "win": re.compile(rf"{_LINUX_ONLY}|__(osx|unix)\b"),
}
_RANGE = re.compile(r"[\w.-]+ *>=?(\d+(?:\.\d+)*),<(\d+(?:\.\d+)*)(?:a0)?")


@lru_cache(maxsize=4096)
def spec_fault(spec: str) -> str:
    """Returns why a requirement cannot be met, or nothing. Common forms are settled without the solver's parser."""
    if re.match(r"None_|\w+_(linux|osx|win)-\w+ None\b", spec):
        return "this job has no such compiler"
    if bounds := _RANGE.fullmatch(spec):
        lower, upper = ([int(part) for part in f"{one}.0.0.0".split(".")][:4] for one in bounds.groups())
        return "" if lower < upper else "no version lies between its bounds"
    if re.fullmatch(r"[\w.-]+ +[=<>]*None(\.\*)?( .*)?", spec):
        return "its version is a key that is None in this job"
    if re.fullmatch(r"[\w.-]+ *[ =]\S+[ =]([^\s*]*_|nompi|mpi_(openmpi|mpich))", spec):
        return "its build string lacks a *"
    if _PLAIN_SPEC.fullmatch(spec):
        return ""
    if re.search(r"[ =<>]\d[\w.*]* +[<>!]", spec):
        return "what follows a blank is a build string, so join bounds with a comma"
    if ";" in spec and "[" not in spec:
        return "conda has no markers"
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    try:
        MatchSpec(spec)
    except InvalidMatchSpecError as error:
        return str(error).splitlines()[0]
    return ""


@job_rule("requirement-invalid")
def requirement_invalid(build: FollowedJob) -> Iterator[Problem]:
    lists = (item for part in build.resolved.parts for item in part.lists.items())
    system = build.job.platform.split("-")[0]
    for fact in (fact for path, facts in lists if path.startswith(_REQUIREMENTS) for fact in facts):
        if fault := spec_fault(fact.value.partition("#")[0].strip()):
            yield Problem(f"`{fact.value}` cannot be met: {fault}", fact.place, "correct it, or give it a condition")
    for part in (one for one in build.resolved.parts if system in _NOT_ON and "build.noarch" not in one.options):
        for fact in (one for kind in ("build", "host", "run") for one in part.lists.get(f"requirements.{kind}", ())):
            if _NOT_ON[system].match(fact.value) and build.job.build_platform.startswith(system):
                yield Problem(
                    f"{spec_name(fact.value)} is not for {system}", fact.place, "give it a condition", "warning"
                )
    for part in build.resolved.parts:
        for path in ("requirements.host", "requirements.run"):
            yield from _contradictions(part.lists.get(path, ()))


def _contradictions(facts: tuple[Fact, ...]) -> Iterator[Problem]:
    names = {fact.value.partition(" ")[0] for fact in facts}
    if len(names) < len(facts):
        for fact in facts:
            exact = re.fullmatch(r"(\S+) +=*(\d[\d.]*\d)", fact.value)
            for other in facts if exact else ():
                name, version, *_ = [*other.value.split(), ""]
                if exact and name == exact[1] and version.startswith("<") and not allows(version, exact[2]):
                    yield Problem(f"`{fact.value}` contradicts `{other.value}`", other.place, "keep one of them")


@job_rule("pin-unbuilt")
def pin_unbuilt(build: FollowedJob) -> Iterator[Problem]:
    built, lines = {one.name for one in build.resolved.outputs}, build.project.lines
    for part in build.resolved.outputs if lines else ():
        for fact in (one for kind in ("host", "run") for one in part.lists.get(f"requirements.{kind}", ())):
            code = lines[fact.place.line - 1].code if fact.place and fact.place.line else ""
            if "pin_subpackage" in code and (name := spec_name(fact.value)) not in built:
                message = f"{part.name} is pinned to {name}, which this job skips"
                yield Problem(message, fact.place, "give the pin the same condition", error_if("exact=True" in code))


@job_rule("name-unmatched")
def name_unmatched(build: FollowedJob) -> Iterator[Problem]:
    """A package that ignore_run_exports_from names, and that looks like a slip for one of the requirements."""
    for part in {one.name: one for one in build.resolved.parts}.values():
        ignored = part.lists.get("build.ignore_run_exports_from", ())
        needs = (one for kind in ("build", "host") for one in part.lists.get(f"requirements.{kind}", ()) if ignored)
        names = {spec_name(one.value) for one in needs}
        for fact in (one for one in ignored if spec_name(one.value) not in names):
            name, unused = spec_name(fact.value), names - {spec_name(one.value) for one in ignored}
            if meant := next((one for one in sorted(unused) if one.startswith(f"{name}_")), nearest(name, unused, 0.9)):
                message = f"{part.name} does not require {name}, so no run export is ignored"
                yield Problem(message, fact.place, f"did you mean {meant}?", "warning")


@job_rule("value-invalid")
def value_invalid(build: FollowedJob) -> Iterator[Problem]:
    text = build.project.written_files.get(build.project.meta_file, "")
    other_checksum = any(f" {name}:" in text for name in ("md5", "sha1", "sha512"))
    for source in build.resolved.sources:
        if source.sha256 and not re.fullmatch(r"[0-9a-fA-F]{64}", source.sha256):
            yield Problem("a sha256 has 64 hexadecimal digits", source.place, "copy it again")
        elif not source.sha256 and not other_checksum and any(url.startswith("http") for url in source.urls):
            yield Problem("this download has no checksum", source.place, "add its sha256", "warning")
    for part in build.resolved.parts:
        for fact in part.lists.get("build.script_env", ()):
            if re.fullmatch(r"""\w+=(["']).*\1""", fact.value):
                yield Problem("these quotes become part of the value", fact.place, "remove them", "warning")
        for fact in (one for one in part.lists.get("test.imports", ()) if re.search(r"[-/ ]|\.py$", one.value)):
            yield Problem(
                f"{fact.value} is no name of a module", fact.place, "write it as Python imports it", "warning"
            )
        if "-" in part.version + part.build_string:
            place = Place(str(build.project.meta_file))
            yield Problem(f"a version or a build string of {part.name} has a -", place, "write . or _ in its place")
        for fact in (*part.options.get("build.entry_points", ()), *part.lists.get("build.entry_points", ())):
            if not re.fullmatch(r"[\w.+-]+ *= *[\w.]+:[\w.]+", fact.value):
                yield Problem("this is no entry point", fact.place, "write `command = module:function`")
