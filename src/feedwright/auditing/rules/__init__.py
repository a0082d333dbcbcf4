"""The rules: one function and one stable id each."""

from dataclasses import replace

from feedwright.auditing.rules import blas, cmake, files, gpu, libraries, loading, metadata, python, siblings
from feedwright.auditing.rules.case import Case, Findings, Rule, finding

RULES = tuple(
    value
    for module in (libraries, loading, blas, gpu, files, python, cmake, metadata, siblings)
    for value in vars(module).values()
    if isinstance(value, Rule)
)

_PYTORCH = ("libtorch", "pytorch")
# These judge by what a good build is thought to look like, and a good PyTorch package was seen only on linux-64.
_FROM_EXPERIENCE = {
    *("missing-library", "unreachable-library", "absolute-run-path", "bundled-openmp", "driver-needed-on-import"),
    *("blas-tied", "blas-flavour", "gpu-code", "dangling-link", "python-library-link", "shared-file"),
    "cmake-build-path",
}


def judge(case: Case) -> Findings:
    unknown, index = case.environment.unknown, case.package.index
    unproven = _FROM_EXPERIENCE if index.name.partition("-")[0] in _PYTORCH and index.subdir != "linux-64" else ()
    for rule in RULES:
        if not (unknown and rule.needs_dependencies):
            for found in rule.check(case):
                yield replace(found, rule=rule.id, severity="warning" if rule.id in unproven else found.severity)
    if unknown:
        skipped = ", ".join(rule.id for rule in RULES if rule.needs_dependencies)
        message = f"the run dependencies are unknown, so these rules were skipped: {skipped}; {unknown}"
        fix = "give its sibling packages as well, or name the channel that has them"
        yield replace(finding("warning", message, fix=fix), rule="dependencies-unknown")
