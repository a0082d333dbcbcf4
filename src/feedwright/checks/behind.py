"""What a line that stops the builder would hide. The recipe is checked again in a copy that lacks the line."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.checks.rules import UNREADABLE
from feedwright.errors import Place
from feedwright.findings import Finding
from feedwright.project import Project
from feedwright.system.files import read_text

MOST_LINES = 5
_STANDS_ALONE = re.compile(r"\s*(?:- +(?![\w-]+:(?: |$))|(?!name:|version:|- )[\w-]+: +)[^\s|>#].*")
"""A list item or a setting that is whole on its line, and without which a recipe can still be read."""


def findings_behind(
    found: Sequence[Finding], project: Project, run_rules: Callable[[Project], list[Finding]]
) -> list[Finding]:
    """Returns the findings that show only once the unreadable lines among `found` are out of the way."""
    file = str(project.meta_file)
    if project.model_file or not any(one.rule == UNREADABLE for one in found) or not _blamed(found, file):
        return []
    lines, removed = read_text(project.meta_file).split("\n"), set[str]()
    known, hidden = {(one.rule, one.place, one.message) for one in found}, []
    for _ in range(MOST_LINES):
        numbers = [n for n in _blamed(found, file) if _can_go(lines, n - 1)]
        if not numbers:
            break
        for number in numbers:
            removed.update(re.findall(r"[A-Za-z][\w-]{2,}", lines[number - 1].partition("#")[0]))
            lines[number - 1] = ""
        with TemporaryDirectory() as scratch:
            copy = _copy_with(project, "\n".join(lines), Path(scratch).resolve() / project.root.name)
            found = [_moved(one, copy.root, project.root) for one in run_rules(copy)]
        for one in found:
            # A finding that names something on a removed line may only be about its absence.
            invented = one.rule != UNREADABLE and not removed.isdisjoint(re.findall(r"[\w-]+", one.message))
            key = one.rule, one.place, one.message
            if key not in known and not invented and one.place and one.place.line:
                known.add(key)
                hidden.append(replace(one, edits=()))
    return hidden


def _can_go(lines: Sequence[str], index: int) -> bool:
    """Says whether the recipe keeps its shape without this line: it has nothing beneath it, and something beside it."""
    if index >= len(lines) or not _STANDS_ALONE.fullmatch(lines[index]):
        return False
    depths = {n: len(line) - len(line.lstrip()) for n, line in enumerate(lines) if re.match(r"\s*[^\s#{]", line)}
    above = next((depths[n] for n in reversed(depths) if n < index), 0)
    below = next((depths[n] for n in depths if n > index), 0)
    return below == depths[index] or below < depths[index] <= above


def _blamed(found: Iterable[Finding], file: str) -> set[int]:
    places = (one.place for one in found if one.rule == UNREADABLE and one.place)
    return {place.line for place in places if place.file == file and place.line}


def _copy_with(project: Project, text: str, root: Path) -> Project:
    """Makes a project of links to this one's files, in which the recipe has another text."""
    recipe_dir = root / project.recipe_dir.relative_to(project.root)
    recipe_dir.mkdir(parents=True)
    for folder in {project.root, project.recipe_dir}:
        for path in folder.iterdir():
            if path not in (project.recipe_dir, project.meta_file) and path.name != ".git":
                (root / path.relative_to(project.root)).symlink_to(path, path.is_dir())
    (recipe_dir / project.meta_file.name).write_text(text, encoding="utf-8")
    return Project(root, recipe_dir, project.local)


def _moved(finding: Finding, copy: Path, root: Path) -> Finding:
    place = finding.place and Place(finding.place.file.replace(str(copy), str(root)), finding.place.line)
    return replace(finding, place=place, message=finding.message.replace(str(copy), str(root)))
