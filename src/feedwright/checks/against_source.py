"""The recipe against its source: the one that is named, a folder, or a download that is in the cache already."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from feedwright.checks.rules import recipe_rule
from feedwright.checks.specs import allows
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem, error_if, nearest
from feedwright.project.followed import FollowedJob
from feedwright.resolved import Fact, ResolvedOutput
from feedwright.system.cache import cache_dir
from feedwright.system.downloads import already_downloaded
from feedwright.system.files import digest, write_files
from feedwright.system.packages import spec_name

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from feedwright.checks.upstream import Upstream

_RULE_IDS = ("source-file-missing", "upstream-differs", "patch-stale", "skip-stale")
_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "osx": ("darwin", "Darwin", "posix"),
    "win": ("win32", "Windows", "nt"),
}


class _Opened(NamedTuple):
    build: FollowedJob
    path: Path
    upstream: "Upstream"
    is_whole: bool
    """Whether all of it was read. A folder that the recipe names is only looked into."""


@lru_cache(maxsize=1)
def _opened(subject: Subject) -> list[_Opened]:
    """Returns the first source of each job, where that is at hand."""
    found: list[_Opened] = []
    known: dict[Path, Upstream] = {}
    for build in (one for one in subject.builds if one.resolved.sources):
        first = build.resolved.sources[0]
        path = subject.source or (Path(first.path) if first.path else already_downloaded(first.urls, first.sha256))
        if path and path.exists():
            from feedwright.checks.upstream import stated_in, survey

            is_whole = bool(subject.source) or path.is_file()
            if path not in known:
                known[path] = survey(path) if is_whole else stated_in(path)
            found.append(_Opened(build, path, known[path], is_whole))
    return found


def idle_rules(subject: Subject) -> tuple[str, ...]:
    """Returns the rules that have not seen the whole source, so that what they would find is unknown."""
    return () if any(one.is_whole for one in _opened(subject)) else _RULE_IDS


def reads_folder(subject: Subject) -> bool:
    """Says whether the findings depend on a source folder, which may change at any time."""
    return any(source.path for build in subject.builds for source in build.resolved.sources[:1])


def _has(source: _Opened, pattern: str) -> bool:
    if source.path.is_dir():
        return (source.path / pattern).exists() or any(source.path.glob(pattern))
    return _listed(source.upstream.paths, pattern)


@lru_cache(maxsize=256)
def _listed(paths: str, pattern: str) -> bool:
    glob = re.sub(r"(\\\*){2}/?|\\[*?]", ".*", re.escape(pattern))
    return bool(re.search(rf"(?m)^{glob}(/|$)", paths))


@recipe_rule("source-file-missing")
def source_file_missing(subject: Subject) -> Iterator[Problem]:
    """The builders look for licence and test files only after the build, which may itself have written them."""
    folder = subject.project.recipe_dir
    for source in _opened(subject):
        first, *others = source.build.resolved.sources
        traces = source.build.all_traces
        written = " ".join(command.text for trace in traces for command in trace.commands)
        redirected = " ".join(re.findall(r">.*", "\n".join(subject.project.written_files.values())))
        for output in {one.name: one for one in source.build.resolved.outputs}.values():
            licences = output.about.get("license_file", ())
            for fact in (*licences, *output.lists.get("test.source_files", ())):
                name = fact.value.replace("\\", "/").removeprefix("./").rstrip("/")
                inside = f"{first.folder.strip('/')}/".lstrip("/")
                if not name.startswith(inside) or re.search(r"[$%\[]|^/|^\.*$|\.\.|:", name):
                    continue
                if _has(source, name.removeprefix(inside)) or (fact in licences and any(folder.glob(name))):
                    continue
                base = name.rpartition("/")[2]
                if base in written or base in redirected or any(name.startswith(one.folder) for one in others):
                    continue
                listed = (
                    source.upstream.paths.split("\n") if source.is_whole else [p.name for p in source.path.iterdir()]
                )
                meant = nearest(name, (one for one in listed if one.count("/") == name.count("/")))
                certain = fact in licences and "/" not in name and not first.patches
                fix = f"did you mean {meant}?" if meant else "correct the name"
                yield Problem(f"the source has no {name}", fact.place, fix, error_if(certain), (source.build.job.id,))


def _plain(name: str) -> str:
    """Returns what a package's names on PyPI and on conda-forge usually share."""
    return re.sub(r"^(python-?|py-?)|-(base|core|python|py)$", "", re.sub(r"[_.]", "-", name.lower())).replace("-", "")


@lru_cache(maxsize=512)
def _wanted(text: str, python: str, platform: str) -> "Requirement | None":
    """Returns the requirement if it holds for this Python and platform, with no extra."""
    from packaging.requirements import Requirement

    system, _, arch = platform.partition("-")
    markers = dict(zip(("sys_platform", "platform_system", "os_name"), _SYSTEMS.get(system, ("",) * 3), strict=True))
    markers["platform_machine"] = {"64": "AMD64" if system == "win" else "x86_64"}.get(arch, arch)
    markers |= {"python_version": python, "python_full_version": f"{python}.0", "extra": ""}
    with suppress(ValueError):
        wanted = Requirement(text)
        return wanted if not wanted.marker or wanted.marker.evaluate(markers) else None
    return None


def _disagrees(fact: Fact, wanted: "Requirement") -> bool:
    """Says whether the recipe excludes upstream's very version, or lets in a lower one than upstream does."""
    version = [*fact.value.partition("#")[0][len(spec_name(fact.value)) :].split(), ""][0]
    exact = [one.version for one in wanted.specifier if one.operator == "==" and re.fullmatch(r"[\d.]+", one.version)]
    if exact:
        return not allows(version, exact[0])
    lowest = re.match(r"(>=|==)(\d+(?:\.\d+)*)(,|$)", version)
    return bool(lowest) and not wanted.specifier.contains(lowest[2] if lowest else "", prereleases=True)


def _differences(output: ResolvedOutput, source: _Opened) -> Iterator[tuple[str, Place | None, str]]:
    upstream, python, platform = source.upstream, output.python.removesuffix("t"), source.build.job.platform
    run, host = (output.lists.get(f"requirements.{kind}", ()) for kind in ("run", "host"))
    supported = _wanted(f"python{upstream.requires_python}", python, platform)
    if supported and not supported.specifier.contains(f"{python}.99"):
        yield f"the source needs Python {upstream.requires_python}", host[0].place, "skip the other Pythons"
    siblings = [one for one in source.build.resolved.outputs if one.name in map(spec_name, (f.value for f in run))]
    through = [fact for one in siblings for fact in one.lists.get("requirements.run", ())]
    for texts, facts in ((upstream.requires, (*run, *through)), (upstream.build_requires, host)):
        named = {_plain(spec_name(fact.value)): fact for fact in facts}
        for wanted in filter(None, (_wanted(text, python, platform) for text in texts)):
            fact = named.get(name := _plain(wanted.name))
            if fact and _disagrees(fact, wanted):
                yield f"the source asks for {wanted.name}{wanted.specifier}", fact.place, "follow it"
            # What the host has may come back as a run export, as numpy does.
            elif not fact and texts is upstream.requires and run and name != "numpy":
                yield f"the source needs {wanted.name} at run time", run[0].place, "add it, under conda-forge's name"
    for fact in run:
        path, version = upstream.pins.get(spec_name(fact.value), ("", ""))
        if (exact := re.fullmatch(r"\S+ +=*(\d[\d.]*\d)(\.?\*)?", fact.value)) and version[:1].isdigit():
            yield from () if allows(exact[1], version) else [(f"{path} says {version}", fact.place, "follow it")]


@recipe_rule("upstream-differs")
def upstream_differs(subject: Subject) -> Iterator[Problem]:
    """These are warnings, since a patch or a script may change what upstream asks for."""
    for source in _opened(subject):
        outputs = [one for one in source.build.resolved.outputs if one.python and one.lists.get("requirements.host")]
        named = [one for one in outputs if _plain(one.name) == _plain(source.upstream.name)]
        for output in named or (outputs if len({one.name for one in outputs}) == 1 else ()):
            for message, place, fix in _differences(output, source):
                yield Problem(message, place, fix, "warning", (source.build.job.id,))


@recipe_rule("skip-stale")
def skip_stale(subject: Subject) -> Iterator[Problem]:
    """A test that was renamed runs again, and fails as it did before."""
    for source in (one for one in _opened(subject) if "\ntest_" in one.upstream.tests):
        for fact in {fact for one in source.build.resolved.outputs for fact in one.lists.get("test.skips", ())}:
            for word in re.findall(r"\b(?:test_|Test)\w+", fact.value):
                if not _may_match(source.upstream.tests, word):
                    message = f"no test of the source is named like {word}"
                    yield Problem(message, fact.place, "correct or remove the skip", "warning", (source.build.job.id,))


@lru_cache(maxsize=1024)
def _may_match(names: str, word: str) -> bool:
    """Suites make tests by adding a device or a type to a name, so a name that starts the word counts too."""
    starts = (word[: cut.start()] for cut in re.finditer(r"(?<=\w{6})(_|[A-Z])", word))
    return word in names or any(f"\n{start}\n" in names for start in starts) or word.lower() in names.lower()


class _Failure(msgspec.Struct):
    file: str
    message: str
    jobs: tuple[str, ...]


def _failures(sources: list[_Opened], subject: Subject) -> list[_Failure]:
    from feedwright.patches.check import check

    subject.project.fetch_inherited(subject.report)
    jobs = [replace(one.build.resolved, sources=one.build.resolved.sources[:1]) for one in sources]
    results = check(jobs, sources[0].path, subject.report, submodules=subject.project.submodules)
    return [
        _Failure(one.patch.file, f"{one.patch.name} does not apply: {one.status}", one.jobs)
        for one in results
        if not one.applies and one.status != "broken"
    ]


@recipe_rule("patch-stale")
def patch_stale(subject: Subject) -> Iterator[Problem]:
    whole = [one for one in _opened(subject) if one.is_whole and one.build.resolved.sources[0].patches]
    for path in dict.fromkeys(one.path for one in whole):
        sources = [one for one in whole if one.path == path]
        series = {one.build.job.id: one.build.resolved.sources[0].patches for one in sources}
        patches = {patch.file: patch for listed in series.values() for patch in listed}
        contents = [Path(file).read_bytes() for file in patches if Path(file).is_file()]
        order = {job: [patch.file for patch in listed] for job, listed in series.items()}
        kept = cache_dir("upstream") / f"{digest(str(path), path.stat().st_mtime_ns, order, contents)}.json"
        try:
            failures = msgspec.json.decode(kept.read_bytes(), type=list[_Failure])
        except (FileNotFoundError, msgspec.DecodeError):
            failures = _failures(sources, subject)
            write_files({kept: msgspec.json.encode(failures)} if path.is_file() else {})
        for one in failures:
            fix = "`feedwright patches check` shows the hunks, and `patches rebase` mends them"
            yield Problem(one.message, patches[one.file].place, fix, jobs=one.jobs)
