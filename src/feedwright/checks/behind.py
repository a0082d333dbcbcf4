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
_STANDS_ALONE = re.compile(r"\s*(?:- +(?![\w-]+:(?: |$))|(?!name:|version:|- )[\w-]+:? +)[^\s|>#].*")
"""A list item or a setting that is whole on its line, and without which a recipe can still be read."""
_MAY_BE_ABSENT = re.compile(r"\s*(?!package|source|outputs|script|then|else)[\w-]+:\s*(#.*)?")


def findings_behind(
    found: Sequence[Finding], project: Project, run_rules: Callable[[Project], list[Finding]]
) -> list[Finding]:
    """Returns the findings that show only once the unreadable lines among `found` are out of the way."""
    file = str(project.meta_file)
    if project.model_file or not any(one.rule == UNREADABLE for one in found) or not _blamed(found, file):
        return []
    lines, removed = read_text(project.meta_file).split("\n"), set[str]()
    known, hidden = {(one.rule, one.place, one.message) for one in found}, []
    faulty = {one.place for one in found if one.severity == "error"}
    for _ in range(MOST_LINES):
        numbers = [n for blamed in _blamed(found, file) for n in _to_remove(lines, blamed)]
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
            if key not in known and not invented and one.place not in faulty and one.place and one.place.line:
                known.add(key)
                hidden.append(replace(one, edits=()))
    return hidden


def _to_remove(lines: Sequence[str], number: int) -> list[int]:
    """Returns the line with the keys that hold nothing else, or none if the recipe would lose its shape."""
    if number > len(lines) or not _STANDS_ALONE.fullmatch(lines[number - 1]):
        return []
    depths = {n: len(line) - len(line.lstrip()) for n, line in enumerate(lines, 1) if re.match(r"\s*[^\s#{]", line)}
    going, below = [number], next((depths[n] for n in depths if n > number), 0)
    for above in (n for n in reversed(depths) if n < number):
        if below >= depths[going[-1]] or depths[above] >= depths[going[-1]]:
            break
        if not _MAY_BE_ABSENT.fullmatch(lines[above - 1]):
            return []
        going.append(above)
    return going if below <= depths[number] else []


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
