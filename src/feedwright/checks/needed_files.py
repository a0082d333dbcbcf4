"""Files of the recipe that a script or a test reads, and will not find."""

import re
from collections.abc import Iterator
from itertools import chain

from feedwright.checks.pieces import at, pieces, runs
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem

_IN_RECIPE = re.compile(r"""RECIPE_DIR[}%]?"?[/\\]+([\w./\\+-]*\w)(?=["'\s]|$)""")
_NO_READ = re.compile(r"(?i)^\s*@?(#|rem\b|::|if\b|rm\b|mkdir\b)|>")


@recipe_rule("test-file-unlisted")
def test_file_unlisted(subject: Subject) -> Iterator[Problem]:
    """Tests run in an empty folder, into which only the files that they list are copied."""
    for build, output, trace, in_test in runs(subject):
        listed = [one.value for path in ("test.files", "test.source_files") for one in output.lists.get(path, ())]
        if not in_test or any(re.search(r"[*?]|^\.?/?$", one) for one in listed):
            continue
        for command in trace.commands:
            if re.match(r"(cd|pushd|cp|copy|git|tar|curl)\b", command.text):
                break
            named = re.match(
                r"(?:(?:\S*python\S*|bash|sh|call|pytest) +(?:-\w+ +)*|(?=\./))(?:\./)?([\w.-]+\.\w+)", command.text
            )
            if not named or named[1].startswith("run_test.") or any(named[1] in one for one in listed):
                continue
            if (build.project.recipe_dir / named[1]).is_file():
                message = f"the tests of {output.name} run {named[1]}, but do not list it among their files"
                yield Problem(message, command.place, "add it to the test's files", jobs=(build.job.id,))


@recipe_rule("recipe-file-missing")
def recipe_file_missing(subject: Subject) -> Iterator[Problem]:
    """A model's recipe folder gets more files when it is generated."""
    folder = subject.project.recipe_dir
    for piece in () if subject.project.model_file else chain(pieces(subject, ".sh"), pieces(subject, ".bat")):
        for number, line in enumerate(piece.text.split("\n"), 1) if "RECIPE_DIR" in piece.text else ():
            for found in () if _NO_READ.search(line) else _IN_RECIPE.finditer(line):
                name = re.sub(r"\\+", "/", found[1]).removeprefix("parent/")
                if not (folder / name).exists() and piece.text.count(found[1]) == 1 and ".." not in name:
                    message = f"there is no {name} in the recipe's folder"
                    yield piece.located(Problem(message, at(number), "add the file, or correct the name", "warning"))
