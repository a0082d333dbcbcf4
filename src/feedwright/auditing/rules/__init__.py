"""The rules: one function and one stable id each."""

from dataclasses import replace

from feedwright.auditing.rules import blas, cmake, files, gpu, libraries, loading, metadata, python
from feedwright.auditing.rules.case import Case, Findings, Rule, finding

RULES = tuple(
    value
    for module in (libraries, loading, blas, gpu, files, python, cmake, metadata)
    for value in vars(module).values()
    if isinstance(value, Rule)
)


def judge(case: Case) -> Findings:
    unknown = case.environment.unknown
    for rule in RULES:
        if not (unknown and rule.needs_dependencies):
            yield from (replace(found, rule=rule.id) for found in rule.check(case))
    if unknown:
        skipped = ", ".join(rule.id for rule in RULES if rule.needs_dependencies)
        message = f"the run dependencies are unknown, so these rules were skipped: {skipped}; {unknown}"
        fix = "give its sibling packages as well, or name the channel that has them"
        yield replace(finding("warning", message, fix=fix), rule="dependencies-unknown")
