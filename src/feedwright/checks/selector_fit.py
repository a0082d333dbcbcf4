"""Selectors of a meta.yaml that do not fit their own line, or those of its neighbours."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.model.conditions import holds, python_digits
from feedwright.model.selectors import parse_selector
from feedwright.project.handwritten_text import Line

Misfit = tuple[Line, str, str]
_PLAIN_SPEC = re.compile(r" *- ([\w.-]+)( +=*\d[\w.]*)? *")
_WITHOUT = {
    "MPI": (r"mpi *== *.nompi.", r"(?<!no)(?<![a-z])mpi(?![a-z]|_prefix| *\}\}_)|mpiexec|mpirun|mpi4py"),
    "CUDA": (r"cuda_compiler_version *== *.None.", r"compiler\(.cuda|nvcc|string: *\W?cuda|CUDA\w*=(1|ON)"),
}
"""For each feature, the selector of the jobs without it, and the code that needs it."""


def _depth(line: Line) -> float:
    """An item is deeper than its key, also where it is not indented."""
    return len(line.code) - len(line.code.lstrip()) + line.code.lstrip().startswith("- ") / 2


def _below(key: Line, following: Sequence[Line]) -> Iterator[Line]:
    return takewhile(lambda one: _depth(one) > _depth(key), following)


def _twice(lines: Sequence[Line]) -> Iterator[Misfit]:
    for above, line in pairwise(lines):
        one, other = _PLAIN_SPEC.fullmatch(above.code), _PLAIN_SPEC.fullmatch(line.code)
        differ = one and other and one[1] == other[1] and one[2] != other[2]
        if differ and line.selector and above.conditions == line.conditions:
            yield line, "this requirement stands twice under one selector", "correct a selector"


def _orphans(lines: Sequence[Line]) -> Iterator[Misfit]:
    data = [one for one in lines if "{%" not in one.code]
    for index, key in enumerate(data):
        if not (key.selector and re.fullmatch(r" *[\w-]+: *", key.code)):
            continue
        # The same key may stand right beside it, for the other jobs.
        if sum(one.code.strip() == key.code.strip() for one in data[max(index - 1, 0) : index + 2]) == 1:
            below = _below(key, data[index + 1 :])
            kept = (one for one in below if one.conditions == key.conditions[:-1] and one.code.strip()[-1] != ":")
            if line := next(kept, None):
                yield (
                    line,
                    f"this line stays in the jobs that lose its key on line {key.number}",
                    "give both a selector",
                )


def _python_gaps(lines: Sequence[Line], pythons: Sequence[str]) -> Iterator[Misfit]:
    """Lines that share out the Pythons between the versions of a package leave one out."""
    for name, group in groupby(lines, lambda line: "".join(line.code.split()[1:2])):
        run = list(group)
        if len(run) > 1 and all(re.fullmatch(r"py *([<>]=?|==) *\d+", one.selector) for one in run):
            tests = [parse_selector(one.selector) for one in run]
            left = [one for one in pythons if not any(holds(test, {"python": f"{one[0]}.{one[1:]}"}) for test in tests)]
            if left and any("==" in one.selector for one in run):
                yield run[-1], f"no line gives {name} to Python {left[0]}", "widen a selector"


def _on_own_line(lines: Sequence[Line], written: Sequence[str]) -> Iterator[Misfit]:
    for line in (one for one in lines if one.selector):
        if re.match(r" *- [^#]*[^#\s] +\[[^\]]*\] *$", written[line.number - 1]):
            yield line, "without # before this selector, conda-smithy cannot read the recipe", "put # before it"
        for name, (without, code) in _WITHOUT.items() if not re.search(r"\b(or|not)\b", line.selector) else ():
            if (
                re.search(without, line.selector)
                and re.search(code, line.code)
                and not re.search(r"!| not ", line.code)
            ):
                yield line, f"this line is for {name}, and only jobs without that get it", "turn the selector round"


@recipe_rule("selector-misfit")
def selector_misfit(subject: Subject) -> Iterator[Problem]:
    file, lines = subject.project.meta_file, [one for one in subject.project.lines if one.code.strip()]
    written = subject.project.written_files[file].splitlines() if lines else []
    pythons = sorted({python_digits(one) for one in subject.values.get("python", ())}) if lines else []
    misfits = (*_twice(lines), *_orphans(lines), *_python_gaps(lines, pythons), *_on_own_line(lines, written))
    yield from (Problem(message, Place(str(file), line.number), fix, "warning") for line, message, fix in misfits)
