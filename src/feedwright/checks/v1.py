"""What only a hand-written recipe.yaml can get wrong."""

import re
from collections.abc import Iterator

from feedwright.checks.build import Build
from feedwright.checks.rules import Problem, job_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.system.files import read_text

_JINJA_WORDS = ("and", "or", "not", "in", "is", "if", "else", "host_platform")


def _is_v1(subject: Subject) -> bool:
    return subject.project.format == "v1" and not subject.project.model_file


def names_in_conditions(subject: Subject) -> Iterator[tuple[str, Place]]:
    """The variables of each `if:` that the recipe's context does not define."""
    text = read_text(subject.project.meta_file) if _is_v1(subject) else ""
    defined = {*_JINJA_WORDS, *re.findall(r"^\s*(\w+):", text, re.MULTILINE)}
    for number, line in enumerate(text.split("\n"), 1):
        if test := re.match(r"\s*- if:([^#]*)", line):
            names = re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\()", re.sub(r"""(["']).*?\1|\|\s*\w+""", "", test[1]))
            yield from ((name, Place(str(subject.project.meta_file), number)) for name in names if name not in defined)


@job_rule("staging-variable")
def staging_variable(build: Build) -> Iterator[Problem]:
    """A staging output is no package, so rattler-build gives its script no PKG_ variables."""
    if not _is_v1(build.subject):
        return
    from feedwright.project.v1_text import Names, RecipeText

    project, job = build.subject.project, build.job
    text, names = RecipeText(project.meta_file), Names.of(job.platform, job.build_platform, **job.variant)
    for node, _ in text.find(text.root, "outputs", names):
        if not any(text.find(node, "staging", names)):
            continue
        parts = (one for key in ("", ".content", ".file") for _, one in text.find(node, f"build.script{key}", names))
        for part in parts:
            files = (path for path in build.subject.written_files if path.name in (part.value, f"{part.value}.sh"))
            script = "".join(build.subject.written_files[path] for path in files) or part.value
            for name in dict.fromkeys(re.findall(r"(?:\$\{?|%)(PKG_(?:NAME|VERSION|BUILDNUM|HASH))\b", script)):
                if not any(text.find(node, f"build.script.env.{name}", names)):
                    yield Problem(f"{name} is empty in a staging script", part.place, "pass it in build.script.env")
