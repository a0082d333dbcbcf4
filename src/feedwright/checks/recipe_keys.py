"""Keys that the builder passes over without a word."""

import re
from collections.abc import Iterator
from functools import cache

from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem, Severity, error_if, nearest
from feedwright.project.followed import FollowedJob
from feedwright.resolved import Unread

_ONLY_DESCRIBES = ("about", "app")
_OF_NAMES = ("host", "run", "run_constrained", "run_constraints", "requires", "imports", "patches", "script_env")


def _unread(build: FollowedJob, *kinds: str) -> Iterator[tuple[Unread, Place]]:
    file = str(build.project.meta_file)
    return ((one, Place(file, one.line)) for one in build.resolved.unread if one.kind in kinds)


@job_rule("key-repeated")
def key_repeated(build: FollowedJob) -> Iterator[Problem]:
    for one, place in _unread(build, "repeated", "replaced"):
        # A value under a selector is often meant to replace the one before it.
        if one.kind == "repeated" or not build.project.lines[one.line - 1].conditions:
            message = f"{one.key} stands here a second time, so what line {one.earlier} gives it is lost"
            harmless = one.section in _ONLY_DESCRIBES and one.key != "license_file"
            yield Problem(message, place, "join the two", "style" if harmless else "error")


@job_rule("key-unknown")
def key_unknown(build: FollowedJob) -> Iterator[Problem]:
    for one, place in _unread(build, "unknown"):
        meant = nearest(one.key, one.known, 0.7)
        homes = " or ".join(home or "the top level" for home in one.homes)
        fix = f"did you mean {meant}?" if meant else f"move it to {homes}" if homes else "remove it"
        # What a test loses this way cannot spoil the package.
        severity: Severity = error_if((homes or meant) and one.section != "test" and one.key not in ("about", "extra"))
        if one.section in _ONLY_DESCRIBES and "license_file" not in (meant, one.key) and not homes:
            severity = "style"
        yield Problem(f"conda-build does not read {one.key} in {one.section or 'the top level'}", place, fix, severity)
    for one, place in _unread(build, "mapping"):
        fix = "write a selector, as meta.yaml has no `if:`" if one.key == "if" else "put the whole item in quotes"
        yield Problem(f"YAML reads this item of {one.section} as a mapping, and not as text", place, fix)


@recipe_rule("item-joined")
def item_joined(subject: Subject) -> Iterator[Problem]:
    """YAML joins a line to the plain text above it, unless it starts an item at the depth of its list."""
    project = subject.project
    text = "" if project.model_file else project.written_files[project.meta_file]
    key, depth, above = "", 0, 0
    for number, line in enumerate(text.split("\n"), 1):
        code = re.sub(r"(^|\s)#.*|\{%.*", "", line).rstrip()
        indent, item = len(code) - len(code.lstrip()), code.lstrip()
        if opened := re.match(r"[ -]*([\w-]+):( |$)", code):
            key, depth, above = "" if opened[2] else opened[1], indent, 0
        elif item and indent >= depth and key in (*_OF_NAMES, "commands") and not item.startswith(("{", "$", "[")):
            is_item = item.split()[0] == "-"
            if (is_item and 0 < above < indent) or (not is_item and key in _OF_NAMES and indent > depth):
                message = f"YAML does not read this line as an item of {key}"
                yield Problem(message, Place(str(project.meta_file), number), "start it with `- `, like its neighbours")
            above = indent if is_item else above
            # A block, or Jinja that goes on, may hold any text.
            key = "" if re.match(r"- [|>\"']", item) or item.count("{{") > item.count("}}") else key


@recipe_rule("test-unused")
def test_unused(subject: Subject) -> Iterator[Problem]:
    """conda-build runs a run_test file for the top level only, and rattler-build never does."""
    project = subject.project
    if project.model_file:
        return
    named = re.sub(r"(?m)^\s*#.*", "", "\n".join(project.written_files.values()))
    outputs = [one for build in subject.builds for one in build.resolved.outputs]
    top_level_is_built = project.format == "v0" and not all(build.resolved.staging for build in subject.builds)
    for path in () if top_level_is_built else sorted(project.recipe_dir.glob("run_test.*")):
        if path.name not in named and not re.search(r"run_test\b(?!\.)", named):
            yield Problem(f"nothing runs {path.name}", Place(str(path)), "name it in an output's tests", "warning")
    for fact in {fact for one in outputs if project.format == "v0" for fact in one.options.get("test.script", ())}:
        if not (project.recipe_dir / fact.value).is_file():
            yield Problem(f"there is no {fact.value}, so this test is passed over", fact.place, "add the file")


@job_rule("licence-invalid")
def licence_invalid(build: FollowedJob) -> Iterator[Problem]:
    """conda-forge's linter asks for an SPDX expression, in its proper case."""
    for fact in {fact for one in build.resolved.outputs for fact in one.about.get("license", ())}:
        if fault := _spdx_fault(fact.value):
            yield Problem(f"{fact.value} is no SPDX expression", fact.place, fault, "style")


@cache
def _spdx_fault(text: str) -> str:
    from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

    try:
        proper = canonicalize_license_expression(text)
    except InvalidLicenseExpression:
        return "write an identifier such as BSD-3-Clause, or LicenseRef-NAME"
    return "" if proper.split() == text.split() else f"write {proper}"
