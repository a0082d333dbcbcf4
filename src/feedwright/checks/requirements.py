"""Requirements that stand in the wrong list or job, or that lack the one which goes with them."""

import re
from collections.abc import Iterator

from feedwright.checks.history import is_unmerged, merged_files
from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob
from feedwright.resolved import Fact, ResolvedOutput
from feedwright.system.packages import spec_name

_COMPILER = re.compile(r"(gcc|gxx|gfortran|clang|clangxx|vs20\d\d|cuda-nvcc|nvcc)_(linux|osx|win)-")
_OF_CUDA = re.compile(
    r"(__cuda|cudnn|nccl|cudatoolkit|cuda-[a-z-]+-dev|libcu(blas|fft|rand|solver|sparse)(-dev)?)( |$)"
)
_FIRST_NAME = re.compile(r""" *- (?:\{\{ *pin_subpackage\(["'])?([\w.-]+)(?:["'] *[,)]| |$)""")
_SWITCHED_ON = re.compile(
    r"(?:WITH|USE|ENABLE)_([A-Za-z\d]{3,})(?::BOOL)?=(?:ON|1|TRUE|YES)\b|--with-(\w{3,})(?:=\$|=yes| |$)"
)


def _named(part: ResolvedOutput, section: str) -> dict[str, Fact]:
    return {spec_name(fact.value): fact for fact in part.lists.get(f"requirements.{section}", ())}


def _misplaced(part: ResolvedOutput, build: FollowedJob) -> Iterator[tuple[Fact, str, str]]:
    tools, host, run = (_named(part, section) for section in ("build", "host", "run"))
    constrained = _named(part, "run_constrained")
    if "__cuda" in host and "__cuda" not in run | constrained:
        yield host["__cuda"], "__cuda in host asks for a GPU on the machine that builds", "put it in run"
    for name, fact in host.items() if part.script else ():
        if name.startswith("cross-python") or (_COMPILER.match(name) and not any(map(_COMPILER.match, tools))):
            yield fact, f"{name} runs during the build, and is in host", "put it in build"
    for name in {"setuptools", "numpy"} & tools.keys() - host.keys() if "python" in host.keys() - tools.keys() else ():
        yield tools[name], f"{name} is in build, where the host's Python does not find it", "put it in host"
    lines = build.project.lines
    for name, fact in (constrained | run).items() if lines else ():
        code = lines[fact.place.line - 1].code if fact.place and fact.place.line else ""
        if "pin_compatible" in code and not any(name in one for one in host | tools):
            # It may come with another package, unless the recipe lists it for some jobs itself.
            listed = any(one.selector and one.code.split()[1:2] == [name] for one in lines)
            if listed or not host:
                yield fact, f"this job's host has no {name} for pin_compatible", "give both lines one condition"
        elif "exact=True" in code and name in host and re.search(r" >=.*,<", host[name].value):
            message = f"{part.name} runs with one build of {name}, and may be built against another"
            yield host[name], message, "pin it exactly in host too"
    if "cuda_compiler_version" in build.job.variant and not build.job.has_cuda:
        for fact in (one for named in (tools, host, run) for one in named.values() if _OF_CUDA.match(one.value)):
            yield fact, f"{spec_name(fact.value)} is required in a job without CUDA", "give it a condition"


@recipe_rule("requirement-misplaced")
def requires_itself(subject: Subject) -> Iterator[Problem]:
    """conda-build drops such a line, so only the text has it."""
    name = section = ""
    for line in subject.project.lines:
        if opened := re.match(r" *(?:- name: *(.*\S)|(\w+):)", line.code):
            name, section = opened[1] or name, opened[2]
        elif section == "run" and (item := _FIRST_NAME.match(line.code)) and item[1] == name:
            place = Place(str(subject.project.meta_file), line.number)
            yield Problem(f"{name} requires itself", place, "name the output that was meant", "warning")


@job_rule("requirement-misplaced")
def requirement_misplaced(build: FollowedJob) -> Iterator[Problem]:
    for part in {one.name: one for one in build.resolved.parts}.values():
        for fact, message, fix in _misplaced(part, build):
            yield Problem(message, fact.place, fix, "warning", cause=message)


@job_rule("requirement-missing")
def requirement_missing(build: FollowedJob) -> Iterator[Problem]:
    for part, trace in build.traces:
        tools, host = _named(part, "build"), _named(part, "host")
        for command in (one for one in trace.commands if one.vital):
            wanted = ""
            if "/share/gnuconfig" in command.text and "gnuconfig" not in tools | host:
                wanted = "gnuconfig in build"
            elif re.match(r"\W*PYTHON\W* ", command.text) and not (host or tools).keys() & {"python", "pip"}:
                wanted = "python in host" if not host.keys() & {one.name for one in build.resolved.outputs} else ""
            elif command.compiles and re.search(r"\bpip install\b.* \.( |$)", command.text) and "python" in host:
                wanted = "pip in host" if "pip" not in host | tools else ""
            if wanted:
                message = f"this command needs {wanted}, which {part.name} lacks"
                yield Problem(message, command.place, "add the requirement", "warning", cause=message)


@recipe_rule("requirement-missing")
def feature_unrequired(subject: Subject) -> Iterator[Problem]:
    """A script switches a library on in every job, and only some jobs require it."""
    selected = ((_FIRST_NAME.match(line.code), line.number) for line in subject.project.lines if line.selector)
    written = {item[1].removeprefix("lib"): number for item, number in selected if item}
    merged = "".join(merged_files(subject).values())
    for build in subject.builds if written else ():
        needs = [name for part in build.resolved.parts for kind in ("host", "build") for name in _named(part, kind)]
        said = " ".join(one.text for trace in build.all_traces for one in trace.commands if one.compiles and one.vital)
        for feature in map("".join, _SWITCHED_ON.findall(re.sub(r"\$\(either .*\)", "", said))):
            place = Place(str(subject.project.meta_file), written.get(feature.lower()))
            is_absent = place.line and not any(feature.lower() in name for name in needs)
            # A system may have the library itself, which shows once CI has built it so.
            if is_absent and (feature not in merged or is_unmerged(subject, place)):
                message = f"the script switches {feature} on in jobs for which this line does not require it"
                yield Problem(message, place, "give both one condition", "warning", (build.job.id,))
