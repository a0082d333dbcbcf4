"""Finds which files a patch means: its strip level, and the prefix that one made inside a submodule lacks."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from feedwright.patchfiles.diffs import Change, paths_of
from feedwright.patchfiles.trees import Tree, holds, is_inside, kind_of

Changes = tuple[Change, ...]
_MAX_LEVEL = 8


def has_prefixes(changes: Sequence[Change]) -> bool:
    """Says whether the paths start with such folders as `a/` and `b/`, or `x.orig/` and `x/`."""

    def prefixed(change: Change) -> bool:
        (old, slash, _), (new, other, _) = change.old.partition("/"), change.new.partition("/")
        moves = change.action in ("rename", "copy")
        return bool(slash and other) and old != new and (not moves or len(old) == len(new) == 1)

    return any(map(prefixed, changes))


def at_level(changes: Sequence[Change], level: int, tree: Tree | None = None, prefix: str = "") -> Changes:
    def stripped(name: str) -> str:
        return posixpath.normpath(posixpath.join(prefix, name.split("/", level)[-1]))

    def placed(change: Change) -> Change:
        old, new = stripped(change.old), stripped(change.new)
        if change.action not in ("rename", "copy"):
            # The two names are of one file, such as x.c.orig and x.c, or x.c and x.c.new.
            old_is_meant = tree and is_inside(new) and not holds(tree, new) and holds(tree, old)
            old = new = old if new.startswith(f"{old}.") or old_is_meant else new
        return replace(change, old=old, new=new)

    return tuple(map(placed, changes))


def as_written(changes: Sequence[Change]) -> Changes:
    """Returns the changes with their likeliest paths, where there is no tree to look at."""
    return at_level(changes, int(has_prefixes(changes)))


def every_reading(changes: Sequence[Change]) -> set[str]:
    """Returns all paths that `readings` may look at, without a submodule's prefix."""
    names = [name.split("/") for name in paths_of(changes)]
    return {"/".join(parts[level:]) for parts in names for level in range(len(parts))}


def readings(changes: Sequence[Change], tree: Tree, submodule_paths: Sequence[str]) -> list[Changes]:
    """Returns the ways to place a patch in a tree, the likeliest first."""
    natural = int(has_prefixes(changes))
    plain = at_level(changes, natural, tree)
    paths = paths_of(plain)
    if not changes or not all(map(is_inside, paths)):
        return [plain]
    if any(path.startswith(f"{place}/") for path in paths for place in submodule_paths):
        return [plain]
    likely = [*(at_level(changes, natural, tree, place) for place in submodule_paths), plain]
    if all(change.action == "create" for change in changes):
        if not natural and not kind_of(tree, paths[0].partition("/")[0]) and paths[0].count("/") > 1:
            likely.append(at_level(changes, 1))
        return [max(likely, key=lambda reading: _folders_found(reading, tree))]
    if found := [reading for reading in likely if _files_found(reading, tree)]:
        return found
    deepest = min(_MAX_LEVEL, *(change.new.count("/") for change in changes))
    others = [at_level(changes, level, tree) for level in range(deepest + 1)]
    others = sorted((other for other in others if _files_found(other, tree)), key=lambda r: -_files_found(r, tree))
    return [plain, *others] if natural else [*others, plain]


def _files_found(changes: Changes, tree: Tree) -> int:
    return sum(holds(tree, change.old) or holds(tree, change.new) for change in changes if change.action != "create")


def _folders_found(changes: Changes, tree: Tree) -> int:
    folders = (posixpath.dirname(change.new) for change in changes)
    return sum(kind_of(tree, folder) == "folder" for folder in folders if folder)
