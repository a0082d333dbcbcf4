"""The files in a recipe's folder, and those beside it that the recipe may read."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from feedwright.project import Project

SCRIPTS = (".sh", ".bat")
_CODE = (*SCRIPTS, ".bash", ".cmake", ".cmd", ".pl", ".ps1", ".py", ".yaml", "CMakeLists.txt", "Makefile")
_NAMED = re.compile(r"""(?:\.\.|RECIPE_DIR[}%"']*\))["']?[/\\]([\w.+-]+)""")
_OWN_DIGEST = re.compile(r"^\s*(- )?path:.*|\.\./patches\S*", re.MULTILINE)
_ANY_OUTSIDE = re.compile(
    r"RECIPE_DIR(.{0,12}\.\.|\W*parent|%/\*)|dirname.{0,24}RECIPE_DIR|load_\w+\(.*\.\./|"
    r"\b(cd|pushd)\b.{0,8}RECIPE_DIR[\s\S]*\.\.|__file__\W*(resolve\W*)?(parent\.parent|parents\[)|"
    r"""^\s*(-|(- )?(license_file|readme|url|git_url):)\s+["']?\.\.(?!/patches)""",
    re.MULTILINE,
)


def recipe_files(folder: Path, without: Collection[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(n for n in folders if n not in (".git", "__pycache__") and Path(parent, n) not in without)
        found |= {Path(parent, name).relative_to(folder).as_posix(): Path(parent, name) for name in sorted(names)}
    return {name: path for name, path in found.items() if path.is_file()}


def code_in(paths: Iterable[Path]) -> list[str]:
    return [path.read_text("latin-1") for path in paths if path.name.endswith(_CODE) and path.is_file()]


def named_outside(text: str) -> set[str]:
    """Each NAME that it has as `../NAME`."""
    return set(_NAMED.findall(text)) - {".", "..", ".git"}


def neighbours(project: Project, texts: Mapping[str, str], without: Collection[Path]) -> list[Path]:
    """Those that it names, or all if it goes up from its folder. Sources and patches have digests of their own."""
    beside = {path.name: path for path in sorted(project.recipe_dir.parent.iterdir()) if path != project.recipe_dir}
    beside.pop(".git", None)
    found: set[str] = set()
    unread = [*texts.values(), *code_in(recipe_files(project.recipe_dir, without).values())]
    while unread:
        text = unread.pop()
        if _ANY_OUTSIDE.search(text):
            return list(beside.values())
        named = (named_outside(_OWN_DIGEST.sub("", text)) & beside.keys()) - found
        found |= named
        unread += code_in(path for name in named for path in (beside[name], *beside[name].glob("*")))
    return [beside[name] for name in sorted(found)]
