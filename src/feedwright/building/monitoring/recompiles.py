"""Counts recompiled core objects for a recipe that has no hand-over helper, from ninja's own log."""

import os
from pathlib import Path

from feedwright.building.monitoring.logs import Handover
from feedwright.runtime import handover


class RecompileCounter:
    def __init__(self, work_dir: Path) -> None:
        self._work_dir = work_dir
        self._core: set[str] | None = None
        self._log: dict[str, list[str]] = {}

    def after_script(self) -> Handover | None:
        """The first script that leaves a ninja tree is the core's."""
        manifests = (path for depth in range(3) for path in self._work_dir.glob("*/" * depth + ".ninja_log"))
        try:
            trees = [handover.Tree(path.parent) for path in manifests if (path.parent / "CMakeCache.txt").exists()]
            log = {
                path: row
                for tree in trees
                for path, row in handover.ninja_log(tree.folder).items()
                if path in tree.objects
            }
            bindings = {path for tree in trees for path in _bindings(tree, [p for p in log if p in tree.objects])}
        except (handover.Stop, OSError):
            return None
        if not log:
            return None
        compiled = {path for path, row in log.items() if row != self._log.get(path)}
        stage, self._log = "core" if self._core is None else "python", log
        self._core = set(log) - bindings if self._core is None else self._core
        # In a new build folder the paths differ, so go by what follows CMakeFiles.
        core = {_within_tree(path) for path in self._core}
        again = [path for path in compiled - bindings if _within_tree(path) in core]
        return Handover(stage, "", "", len(self._core), len(again), len(compiled & bindings))


def _within_tree(path: str) -> str:
    return path.rpartition("CMakeFiles")[2]


def _bindings(tree: handover.Tree, objects: list[str]) -> list[str]:
    users = tree.users({path for path in tree.inputs(objects) if os.path.basename(path) == "Python.h"}, objects)
    targets = {handover.target_of(path) for paths in users.values() for path in paths}
    return [path for path in objects if handover.target_of(path) in targets]
