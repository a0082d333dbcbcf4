"""Requirements that stand in the wrong list or job, or that lack the one which goes with them."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from feedwright.checks.history import is_unmerged, merged_files
from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.model.conditions import holds, python_digits
from feedwright.model.selectors import parse_selector
from feedwright.project.followed import FollowedJob
from feedwright.project.handwritten_text import Line
from feedwright.resolved import Fact, ResolvedOutput
from feedwright.system.packages import spec_name

_COMPILER = re.compile(r"(gcc|gxx|gfortran|clang|clangxx|vs20\d\d|cuda-nvcc|nvcc)_(linux|osx|win)-")
_OF_CUDA = re.compile(
    r"(__cuda|cudnn|nccl|cudatoolkit|cuda-[a-z-]+-dev|libcu(blas|fft|rand|solver|sparse)(-dev)?)( |$)"
)
_SWITCHED_ON = re.compile(
    r"(?:WITH|USE|ENABLE)_([A-Za-z\d]{3,})(?::BOOL)?=(?:ON|1|TRUE|YES)\b|--with-(\w{3,})(?:=\$|=yes| |$)"
)
_ITEM = re.compile(r"( *)- ")


def _named(part: ResolvedOutput, section: str) -> dict[str, Fact]:
    return {spec_name(fact.value): fact for fact in part.lists.get(f"requirements.{section}", ())}


def _misplaced(part: ResolvedOutput, build: FollowedJob) -> Iterator[tuple[Fact, str, str]]:
    tools, host, run = (_named(part, section) for section in ("build", "host", "run"))
    constrained = _named(part, "run_constrained")
    for name, fact in host.items():
        if name == "__cuda" and name not in run and name not in constrained:
            yield (
                fact,
                "__cuda in host asks for a GPU on the machine that builds, and not on the user's",
                "put it in run",
            )
        elif name.startswith("cross-python") or (_COMPILER.match(name) and not any(map(_COMPILER.match, tools))):
            yield from (
                [(fact, f"{name} runs during the build, and is in host", "put it in build")] if part.script else ()
            )
    lines = build.project.lines
    for name, fact in (constrained | run).items() if lines else ():
        code = lines[fact.place.line - 1].code if fact.place and fact.place.line else ""
        if "pin_compatible" in code and name not in host | tools:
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
        elif section == "run" and re.match(
            rf""" *- (\{{\{{ *pin_subpackage\(["'])?{re.escape(name)}(["' ]|$)""", line.code
        ):
            place = Place(str(subject.project.meta_file), line.number)
            yield from (
                [Problem(f"{name} requires itself", place, "name the output that was meant", "warning")] if name else ()
            )


@job_rule("requirement-misplaced")
def requirement_misplaced(build: FollowedJob) -> Iterator[Problem]:
    for part in {one.name: one for one in build.resolved.parts}.values():
        for fact, message, fix in _misplaced(part, build):
            yield Problem(message, fact.place, fix, "warning", cause=message)


@job_rule("requirement-missing")
def requirement_missing(build: FollowedJob) -> Iterator[Problem]:
    for part, trace in build.traces:
        tools, host, run = (_named(part, section) for section in ("build", "host", "run"))
        for command in (one for one in trace.commands if one.vital):
            wanted = ""
            if "/share/gnuconfig" in command.text and "gnuconfig" not in tools | host:
                wanted = "gnuconfig in build"
            elif re.match(r"\W*PYTHON\W* ", command.text) and not (host or tools).keys() & {"python", "pip"}:
                wanted = "python in host" if not host.keys() & {one.name for one in build.resolved.outputs} else ""
            elif command.compiles and re.search(r"\bpip install\b.* \.( |$)", command.text) and "python" in host:
                is_package = part in build.resolved.outputs and not any("files" in path for path in part.options)
                wanted = "pip in host" if "pip" not in host | tools else ""
                wanted = wanted or ("python in run" if is_package and "python" not in run else "")
            if wanted:
                message = f"this command needs {wanted}, which {part.name} lacks"
                yield Problem(message, command.place, "add the requirement", "warning", cause=message)


@recipe_rule("requirement-missing")
def feature_unrequired(subject: Subject) -> Iterator[Problem]:
    """A script switches a library on in every job, and only some jobs require it."""
    hosts = [
        {name for part in build.resolved.parts for name in (*_named(part, "host"), *_named(part, "build"))}
        for build in subject.builds
    ]
    written = {
        line.code.split()[1]: line
        for line in subject.project.lines
        if line.selector and re.match(r" *- [\w-]+( |$)", line.code)
    }
    for build, host in zip(subject.builds, hosts, strict=True):
        commands = (one for trace in build.all_traces for one in trace.commands if one.compiles and one.vital)
        for command in commands:
            for feature in map("".join, _SWITCHED_ON.findall(re.sub(r"\$\(either .*\)", "", command.text))):
                word = feature.lower()
                line = written.get(word) or written.get(f"lib{word}")
                if not line or any(word in name for name in host):
                    continue
                place = Place(str(subject.project.meta_file), line.number)
                if (
                    is_unmerged(subject, place)
                    or not merged_files(subject)
                    or feature not in "".join(merged_files(subject).values())
                ):
                    message = f"the script switches {feature} on in jobs for which this line does not require it"
                    yield Problem(message, place, "give both one condition", "warning", (build.job.id,))


def _python_gaps(subject: Subject, lines: list[Line]) -> Iterator[Problem]:
    """Lines that share out the Pythons between the versions of a package leave one out."""
    pythons = sorted({python_digits(one) for one in subject.values.get("python", ())})
    for name, group in groupby(lines, lambda line: "".join(line.code.split()[1:2])):
        run = list(group)
        if len(run) > 1 and all(re.fullmatch(r"py *([<>]=?|==) *\d+", one.selector) for one in run):
            tests = [parse_selector(one.selector) for one in run]
            left = [one for one in pythons if not any(holds(test, {"python": f"{one[0]}.{one[1:]}"}) for test in tests)]
            if left and any("==" in one.selector for one in run):
                place = Place(str(subject.project.meta_file), run[-1].number)
                yield Problem(f"no line gives {name} to Python {left[0]}", place, "widen a selector", "warning")


@recipe_rule("selector-misfit")
def selector_misfit(subject: Subject) -> Iterator[Problem]:
    """The selectors of neighbouring lines in a meta.yaml do not fit together."""
    file, lines = str(subject.project.meta_file), [one for one in subject.project.lines if one.code]
    for above, line in pairwise(lines):
        specs = [re.fullmatch(r" *- ([\w.-]+)( +[\d<>=].*)?", one.code.rstrip()) for one in (above, line)]
        twins = specs[0] and specs[1] and specs[0][1] == specs[1][1] and above.conditions == line.conditions
        is_list = not re.search(r"\*|[<>!]", above.code + line.code) and above.code.strip() != line.code.strip()
        if twins and line.selector and is_list:
            message = "this requirement stands twice under one selector, with two versions"
            yield Problem(message, Place(file, line.number), "correct one of the selectors", "warning")
    raw = subject.project.written_files.get(subject.project.meta_file, "").split("\n")
    for line in (
        one for one in lines if one.selector and re.match(r" *- [^#]*[^#\s] +\[[^\]]*\] *$", raw[one.number - 1])
    ):
        message = "without # before this selector, conda-smithy and the bots cannot read the recipe"
        yield Problem(message, Place(file, line.number), "put # before it", "warning")
    yield from _python_gaps(subject, lines)
    for index, key in enumerate(lines):
        if not (key.selector and (opened := re.fullmatch(r"( *)[\w-]+: *", key.code))):
            continue
        following = lines[index + 1 :]
        rival = any(
            one.code.rstrip() == key.code.rstrip() for one in lines[max(index - 1, 0) : index + 2] if one != key
        )
        for line in () if rival else following:
            depth = len(line.code) - len(line.code.lstrip())
            if "{%" not in line.code and (
                depth < len(opened[1]) or (depth == len(opened[1]) and not _ITEM.match(line.code))
            ):
                break
            if not line.selector and not re.search(r"\{%|: *$", line.code) and line.conditions == key.conditions[:-1]:
                message = f"this line stays in the jobs that lose its key on line {key.number}"
                yield Problem(message, Place(file, line.number), "give both the same selector", "warning")
                break
