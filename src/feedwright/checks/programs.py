"""Programs that a script starts where the platform or the environment does not have them."""

import re
from collections.abc import Iterator

from feedwright.checks.history import is_unmerged
from feedwright.checks.pieces import runs
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, error_if
from feedwright.project.followed import FollowedJob
from feedwright.resolved import ResolvedOutput
from feedwright.scripts.shell import Command
from feedwright.system.packages import spec_name

_ABSENT = {
    "osx": {
        **dict.fromkeys(("nproc", "stdbuf", "timeout", "tac", "md5sum"), "coreutils"),
        **dict.fromkeys(("ldd", "readelf", "ldconfig", "lscpu", "free"), ""),
    },
    "linux": dict.fromkeys(("otool", "install_name_tool", "xcrun", "xcodebuild", "sw_vers", "codesign"), "cctools"),
}
"""For each system, the programs that it lacks, each with the package that has it."""
_SYSTEMS = {"osx": "macOS", "linux": "Linux"}
_PACKAGES = {
    "cmake": "cmake",
    "ctest": "cmake",
    "ninja": "ninja",
    "meson": "meson",
    "bazel": "bazel",
    "pytest": "pytest",
    "pkg-config": "pkg-?conf",
    "patchelf": "patchelf",
    "swig": "swig",
    "cargo": "rust",
    "autoreconf": "autoconf|automake|autotools",
}
"""Tools that no machine has by itself and that libraries do not bring, each with a pattern for its package's name."""
_OF_VISUAL_STUDIO = ("cmake", "ctest", "ninja")
_OF_UNIX = re.compile(r"(rm|cp|mv|ls|ln|cat|chmod|touch|true)( |$)")
_COMPILERS = re.compile(r"_(linux|osx|win)-|compiler|clang|^g(cc|xx|fortran)")
_BRINGS_TOOLS = re.compile(r"scikit-build|meson|conda-build|.*_(linux|osx|win)-\w+ .*toolchain")


def programs_of(command: Command) -> Iterator[str]:
    """Yields the command's own program, a module that it runs with `-m`, and those in its `$(...)`."""
    if first := re.match(r"(?:call +)?([\w.+-]+?)(?:\.exe)?(?: |$)", command.text):
        yield first[1]
    if re.match(r"\S*python\S* -m pytest\b", command.text, re.IGNORECASE):
        yield "pytest"
    if re.match(r"cmake .*-G *\"?Ninja", command.text):
        yield "ninja"
    yield from re.findall(r"\$\(([\w-]+)[^|()]*\)", command.text)


def _installed(build: FollowedJob, part: ResolvedOutput, in_test: bool) -> set[str]:
    """Returns the names that an environment asks for, with what the siblings among them need."""
    paths = ("test.requires", "requirements.run") if in_test else ("requirements.build", "requirements.host")
    names, before = {spec_name(fact.value) for path in paths for fact in part.lists.get(path, ())}, set[str]()
    while names != before:
        before = set(names)
        siblings = {one.name: one for one in build.resolved.outputs if one.name in names}.values()
        names |= {spec_name(fact.value) for one in siblings for fact in one.lists.get("requirements.run", ())}
    return names | {part.name}


@recipe_rule("program-missing")
def program_missing(subject: Subject) -> Iterator[Problem]:
    for build, part, trace, in_test in runs(subject):
        system, jobs = build.job.build_platform.split("-")[0], (build.job.id,)
        absent, names = _ABSENT.get(system, {}), None
        for command in (one for one in trace.commands if one.vital):
            # Some Windows machines have these from git, so a line that CI has run is left alone.
            if system == "win" and not command.words and (tool := _OF_UNIX.match(command.text)):
                brought = any(
                    re.match(rf"m2-|posix|{tool[1]}$|.*coreutils", one) for one in _installed(build, part, in_test)
                )
                if not brought and (tool[1] == "true" or is_unmerged(subject, command.place)):
                    message, fix = f"Windows has no {tool[1]}", "write cmd's own command"
                    yield Problem(message, command.place, fix, "warning", jobs, cause="tools of Unix")
            for program in (one for one in programs_of(command) if one in absent or one in _PACKAGES):
                names = names or _installed(build, part, in_test)
                package = absent.get(program) or _PACKAGES.get(program)
                if package and any(re.match(package, name) for name in names):
                    continue
                if program in _OF_VISUAL_STUDIO and any(re.match(r"vs\d+_win-", name) for name in names):
                    continue
                if program in absent:
                    fix = "keep this to the systems that have it, or require a package that does"
                    certain = command.text.startswith(program)
                    yield Problem(f"{_SYSTEMS[system]} has no {program}", command.place, fix, error_if(certain), jobs)
                elif not any(map(_BRINGS_TOOLS.match, names)):
                    where = "tests" if in_test else "script"
                    message = f"{program} is run in the {where} of {part.name}, and no requirement there names it"
                    fix = f"add it to the {'test' if in_test else 'build'} requirements"
                    yield Problem(message, command.place, fix, "warning", jobs, cause=f"{program} {in_test}")


@recipe_rule("program-missing")
def compiler_missing(subject: Subject) -> Iterator[Problem]:
    """A compiler's package sets the variable that names it."""
    for build, part, trace, in_test in runs(subject):
        own = {name for name, _ in (*trace.assignments, *trace.certain)}
        for command in (one for one in trace.commands if one.vital):
            called = re.match(r'"?(?:\$\{|%)(CC|CXX|FC)[}%]', command.text)
            if called and called[1] not in own and not any(map(_COMPILERS.search, _installed(build, part, in_test))):
                message = f"{called[1]} is empty here, since {part.name} requires no compiler for this"
                yield Problem(message, command.place, "add the compiler", "warning", (build.job.id,), cause=message)
