"""The files in a recipe's folder, and those beside it that its text reaches for."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from feedwright.project import Project

SCRIPTS = (".sh", ".bat")
_CODE = ("", *SCRIPTS, ".bash", ".cmake", ".cmd", ".pl", ".ps1", ".py")
_OWN_DIGEST = re.compile(r"^\s*(- )?path:.*|\.\./patches\S*", re.MULTILINE)
_NAME = r"""["']?[/\\]["']?([\w+-][\w.+-]*|\.\w[\w.+-]*)(?![\w.+$%{*?\[-])"""
_NAMED = re.compile(rf"""(?:\.\.|RECIPE_DIR[}}%"']*\)){_NAME}""")
_UP = rf"(?<![\w.])\.\.(?![\w.]|{_NAME})"
"""To the folder above, or to a name there that is not written out."""
_GOES_UP = re.compile(
    rf"""RECIPE_DIR[}}%"']*[/\\]+{_UP}|dirname.{{0,24}}RECIPE_DIR(?![}}%"']*(\){_NAME}|[/\\]))|RECIPE_DIR(\W*parent|%/\*)|"""
    rf"""^\s*(-|(- )?(license_file|readme|url|git_url):)\s+["']?{_UP}""",
    re.MULTILINE,
)
_HANDED_ON = re.compile(r"""RECIPE_DIR(?![}%"']*[/\\])""")


class Neighbours(NamedTuple):
    named: list[Path]
    any_other: bool
    """The recipe goes up from its folder in a way that could reach anything there."""


def recipe_files(folder: Path, without: Collection[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(n for n in folders if n not in (".git", "__pycache__") and Path(parent, n) not in without)
        found |= {Path(parent, name).relative_to(folder).as_posix(): Path(parent, name) for name in sorted(names)}
    return {name: path for name, path in found.items() if path.is_file() and path not in without}


def code_in(paths: Iterable[Path]) -> list[str]:
    return [path.read_text("latin-1") for path in paths if path.suffix in _CODE]


def neighbours(project: Project, generated: Mapping[str, str], without: Collection[Path]) -> Neighbours:
    """From the recipe, through each script that it names. Sources and patches have digests of their own."""
    files = {path for name, path in recipe_files(project.recipe_dir, without).items() if name not in generated}
    first = [project.meta_file, *(project.recipe_dir / name for name in ("build.sh", "bld.bat", "build.bat"))]
    unread = [text for name, text in generated.items() if not name.endswith(".py")]
    unread += [path.read_text("latin-1") for path in first if path in files and not generated]
    files -= {*first, project.model_file}
    named: set[Path] = set()
    any_other = False
    for text in unread:
        any_other |= bool(_GOES_UP.search(text) or (_HANDED_ON.search(text) and re.search(_UP, text)))
        paths = {project.recipe_dir.parent / name for name in _NAMED.findall(_OWN_DIGEST.sub("", text))} - named
        for path in paths - {*without, project.recipe_dir, project.recipe_dir.with_name(".git")}:
            if path.exists():
                named.add(path)
                files |= {path} if path.is_file() else set(recipe_files(path, without).values())
        words = set(re.findall(r"[\w.+-]+", text))
        mentioned = {path for path in files if path.name in words}
        files -= mentioned
        unread += code_in(mentioned)
    return Neighbours(sorted(named), any_other)
