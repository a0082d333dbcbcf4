"""What an output that compiles needs beside its compilers."""

import re
from collections.abc import Iterator
from operator import ne

from feedwright.checks.history import is_unmerged, merged_files
from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob
from feedwright.resolved import HASH_PLACEHOLDER, Export, Fact, ResolvedOutput
from feedwright.system.packages import spec_name

_CONFIGURES = re.compile(r"cmake (?!.*(--build|--install|--workflow|-P)\b).*-[DG]|meson setup |\S*/configure( |$)")
_IDLE = re.compile(r"(cd|popd|echo)\b")


def _compilers(part: ResolvedOutput, build: FollowedJob) -> list[Fact]:
    values = build.job.values
    names = tuple(f"{one}_" for language in ("c", "cxx", "fortran") for one in values.get(f"{language}_compiler", ()))
    return [fact for fact in part.lists.get("requirements.build", ()) if fact.value.startswith(names)]


def _has_unnamed_script(subject: Subject) -> bool:
    """rattler-build once ran build.sh for an output that names no script, and no longer does."""
    project = subject.project
    if project.format != "v1" or project.model_file or not (project.recipe_dir / "build.sh").is_file():
        return False
    text = project.written_files[project.meta_file]
    return bool(re.search(r"(?m)^outputs:", text)) and not re.search(r"(?m)\bbuild\.|: *['\"]?build['\"]? *$", text)


@recipe_rule("script-missing")
def script_missing(subject: Subject) -> Iterator[Problem]:
    """An output may have compilers only for their run exports, so this needs a second sign.

    Where another variant of the platform has the script, this one is empty on purpose.
    """
    unnamed = _has_unnamed_script(subject)
    everywhere = ((part, build.job.platform) for build in subject.builds for part in build.resolved.parts)
    served = {(one.name, on) for one, on in everywhere if not all(isinstance(item, Export) for item in one.script)}
    scripted = {name for name, _ in served}
    for build in subject.builds:
        parts = build.resolved.parts
        idle = (one for one in parts if (one.name, build.job.platform) not in served)
        for part in (one for one in idle if not any("files" in path for path in one.options)):
            lone = not any(one.script for one in parts)
            tested = any(re.search(r"test -f|not exist", one.value) for one in part.lists.get("test.commands", ()))
            if (lone or unnamed or (tested and part.name in scripted)) and (compilers := _compilers(part, build)):
                message = f"{part.name} has compilers but no script in this job, so it builds nothing"
                fix = "add the script for this platform, or skip the output"
                if unnamed:
                    fix = "write `script: build`, since an output of a recipe.yaml does not look for build.sh"
                yield Problem(message, compilers[0].place, fix, "warning", (build.job.id,))


@job_rule("script-missing")
def build_missing(build: FollowedJob) -> Iterator[Problem]:
    """The first of several scripts may configure for the others, so that one is left alone."""
    for part, trace in build.traces[1:] if build.traces[1:] and build.core.script else build.traces:
        acts = [one for one in trace.commands if not _IDLE.match(one.text)]
        if acts and [one for one in acts if one.compiles] == acts[-1:] and _CONFIGURES.match(acts[-1].text):
            message = f"the script of {part.name} ends once it has configured, so it builds nothing"
            yield Problem(message, acts[-1].place, "add the commands that build and install", "warning")


@job_rule("stdlib-missing")
def stdlib_missing(build: FollowedJob) -> Iterator[Problem]:
    """Without it, a package does not say which glibc or macOS it needs."""
    on_conda_forge = build.job.config and "conda-forge" in build.job.channels
    for part in build.resolved.parts if on_conda_forge and not build.job.platform.startswith("win") else ():
        needs = part.lists.get("requirements.build", ())
        stated = any(re.match(r"sysroot_|macosx_deployment_target_|c_(linux|osx)-", fact.value) for fact in needs)
        if part.script and not stated and (compilers := _compilers(part, build)):
            fix = "add stdlib('c') beside the compilers, and re-render"
            yield Problem(
                f"{part.name} has compilers but no stdlib", compilers[0].place, fix, "warning", cause="stdlib"
            )


@job_rule("cross-python-missing")
def cross_python_missing(build: FollowedJob) -> Iterator[Problem]:
    """Without it, the script starts the host's Python, which is for another processor."""
    for part, trace in build.traces if build.job.platform != build.job.build_platform else ():
        names = [spec_name(fact.value) for fact in part.lists.get("requirements.build", ())]
        installs = [one for one in trace.commands if one.compiles and re.search(r"\bpip3? |setup\.py", one.text)]
        if installs and _compilers(part, build) and not any(name.startswith("cross-python") for name in names):
            fix = "add python and cross-python to its build requirements, for these jobs"
            message = f"{part.name} is cross-compiled with pip or setup.py, but has no cross-python"
            yield Problem(message, installs[0].place, fix, "warning")


@job_rule("exports-unused")
def exports_unused(build: FollowedJob) -> Iterator[Problem]:
    """An output with a `build` section of its own takes nothing from that of the top level."""
    if not any(one.lists.get("build.run_exports") for one in build.resolved.outputs):
        for fact in (fact for one in build.resolved.staging for fact in one.lists.get("build.run_exports", ())):
            message = "the top level is no package, and no output has these run exports"
            yield Problem(message, fact.place, "move them into an output", "warning")


@recipe_rule("build-collides")
def build_collides(subject: Subject) -> Iterator[Problem]:
    """Two builds have one file name though their requirements differ, so a channel keeps only one of them."""
    first: dict[tuple[str, ...], ResolvedOutput] = {}
    for build in subject.builds:
        for one in (one for one in build.resolved.outputs if one.script and "build.noarch" not in one.options):
            other = first.setdefault((build.job.platform, one.name, one.version, one.build_string), one)
            hosts = (output.lists.get("requirements.host", ()) for output in (one, other))
            if (
                HASH_PLACEHOLDER not in one.build_string
                and not re.search(r"h[0-9a-f]{7}", one.build_string)
                and ne(*hosts)
            ):
                message = f"builds of {one.name} with different requirements all have the string {one.build_string}"
                place = next((fact.place for fact in one.lists.get("requirements.host", ())), None)
                yield Problem(
                    message, place, "put the hash into the string", "warning", (build.job.id,), cause=one.name
                )


@recipe_rule("cross-flags-missing")
def cross_flags_missing(subject: Subject) -> Iterator[Problem]:
    """The compilers' activation tells CMake and Meson of the other processor. Some projects build well without that."""
    crossed = (one for one in subject.builds if one.job.platform != one.job.build_platform)
    for build, part, trace in ((one, *traced) for one in crossed for traced in one.traces):
        for tool, name in (("cmake", "CMAKE_ARGS"), ("meson", "MESON_ARGS")):
            configures = [one for one in trace.commands if re.match(rf"{tool} (setup |.*-D)(?!.*-P )", one.text)]
            told = re.compile(rf"(?i){name}|cross.file|toolchain|system_name|\$\(one of")
            if not configures or any(told.search(one.text) for one in configures) or not _compilers(part, build):
                continue
            command = configures[-1]
            if not merged_files(subject) or is_unmerged(subject, command.place):
                message = f"{tool} is not given {name}, so it does not know that this is a cross build"
                yield Problem(message, command.place, f"pass ${{{name}}}", "warning", (build.job.id,))
