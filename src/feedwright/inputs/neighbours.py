"""Which files beside a recipe's folder are staged, and so counted.

No text shows all that a build reads, since the source's own scripts may go up from RECIPE_DIR. So every neighbour of
ordinary size is taken. The text only adds to those: a neighbour that is not taken is absent, and never stale.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from feedwright.inputs.folders import joined, scan_through
from feedwright.project import Project
from feedwright.system.own_files import OwnFiles
from feedwright.system.trees import LeftOut, TooLarge, Tree

MOST_ENTRIES, MOST_BYTES = 2_000, 50 * 10**6
"""A neighbour that the recipe does not name is left out above either size. All of those may have four times that."""
_HOUSEKEEPING = re.compile(
    r"\..*|.*\.(md|log)|nohup\.out|LICENSE\.txt|conda-forge\.yml|azure-pipelines\.yml|build-locally\.py|pixi\.(toml|lock)"
    r"|build_artifacts|miniforge3|patches(_submodules)?|environments\.lock|conda_build_config\.yaml|variants\.yaml"
)
_CODE = ("", ".sh", ".bash", ".bat", ".cmd", ".cmake", ".pl", ".ps1", ".py", ".yaml")
_NAME = r"(?P<name>[\w+-][\w.+-]*|\.\w[\w.+-]*)(?![\w.+$%{*?\[-])"
_SEPARATOR = r"""["']?(?:[/\\]+|, ?)["']?"""
_UP = r"\.\.(?![\w.])"
_WAYS_UP = (
    re.compile(rf"""RECIPE_DIR(?: *\}}\}}|[}}%"'\]])*(?P<up>(?:{_SEPARATOR}{_UP})+)(?:{_SEPARATOR}{_NAME})?"""),
    re.compile(rf"""(?P<up>(?:dirname\W+(?:os\.\w+\W+)?)+)RECIPE_DIR[}}"'\]]*\)[)"]*(?:{_SEPARATOR}{_NAME})?"""),
    re.compile(rf"""RECIPE_DIR(?P<up>\W*parent|%/\*)[}}"]*(?:{_SEPARATOR}{_NAME})?"""),
)
_AS_VALUE = re.compile(rf"""(?m)(?:^\s*-|[:(=])\s*["']?(?P<up>{_UP}(?:/{_UP})*)(?:/{_NAME})?""")
"""In the recipe file, a value such as `license_file: ../LICENSE` is a path from its folder."""
_ANYWHERE = re.compile(rf"(?<![\w.])\.\.{_SEPARATOR}{_NAME}")
_LISTED_APART = re.compile(r"(?m)^\s*(- )?(path|git_url|git):.*|\.\./patches\S*")


class Neighbours(NamedTuple):
    files: Tree
    """The names are paths from the recipe's folder."""
    named: list[str]
    """These are the neighbours that the recipe's text names."""
    open_ended: bool
    """The recipe goes up from its folder to no fixed name."""
    too_large: list[str]
    """These lie in such a folder, and are not taken."""


def code_in(files: Tree) -> Iterator[str]:
    found = (one for name, one in files.items() if one.is_file and os.path.splitext(name)[1] in _CODE)
    return (Path(one.path).read_text("latin-1") for one in found if one.path and one.size < 2**20)


def neighbours(
    project: Project, recipe_text: str, scripts: Iterable[str], sources: Collection[Path], left_out: LeftOut
) -> Neighbours:
    recipe, files, named = project.recipe_dir, Tree(), list[str]()
    entered: set[str] = set()
    mentioned: set[str] = set()

    def take(name: str, most: float = float("inf")) -> Tree:
        path = Path(os.path.normpath(recipe / name))
        unwanted = path.name in left_out(str(path.parent), [path.name]) or path in sources
        if unwanted or recipe.is_relative_to(path) or not os.access(path, os.R_OK):
            return {}
        inside, outside = scan_through(path, left_out, most)
        if len(inside) == 1 and inside[""].is_folder and os.listdir(path):  # it holds only our own files
            return {}
        return {joined(name, inner): entry for inner, entry in (inside | outside).items()}

    unread = [(_LISTED_APART.sub("", recipe_text), (*_WAYS_UP, _AS_VALUE)), *((text, _WAYS_UP) for text in scripts)]
    for text, patterns in unread:
        mentioned.update(f"../{name}" for name in _ANYWHERE.findall(text))
        for way in (found for pattern in patterns for found in pattern.finditer(text)):
            up = "/".join([".."] * (way["up"].count("..") + way["up"].count("dirname") or 1))
            if not way["name"]:
                entered.add(up)
            elif (name := f"{up}/{way['name']}") not in named and (found := take(name)):
                named.append(name)
                files |= found
                unread += [(text, _WAYS_UP) for text in code_in(found)]
    reachable = {f"{up}/{name}" for up in entered for name in _not_output(recipe / up)}
    usual = _not_output(recipe.parent) if project.root != recipe else []
    listed, too_large = reachable | {f"../{name}" for name in usual if not _HOUSEKEEPING.fullmatch(name)}, []
    entries_left, bytes_left = 4 * MOST_ENTRIES, 4 * MOST_BYTES
    for name in [*sorted(mentioned - files.keys()), *sorted(listed - mentioned - files.keys())]:
        try:
            found = take(name, min(MOST_ENTRIES, entries_left))
        except TooLarge:
            too_large.append(name)
            continue
        except OSError:
            continue
        if (size := sum(entry.size for entry in found.values())) > min(MOST_BYTES, bytes_left):
            too_large.append(name)
        elif found:
            files |= {name: one for name, one in found.items() if not one.is_file or os.access(one.path, os.R_OK)}
            entries_left, bytes_left = entries_left - len(found), bytes_left - size
            named += [name] if name in mentioned else []
    return Neighbours(files, named, bool(entered), [name for name in too_large if name in reachable])


def _not_output(folder: Path) -> list[str]:
    names = os.listdir(folder)
    return sorted(set(names) - OwnFiles(())(str(folder), names))
