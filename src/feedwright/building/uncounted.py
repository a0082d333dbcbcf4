"""Notices a script reading a file that no digest covers, which the recipe's text alone cannot rule out."""

import os
from collections.abc import Iterable
from pathlib import Path

from feedwright.building.work import Work


class Uncounted:
    """Goes by access times, which following a link sets too. A disk that keeps none shows no read."""

    def __init__(self, work: Work, idle: Iterable[Path]) -> None:
        self._work, beside = work, work.run.neighbours
        counted = [*beside.named, *(Path(source.path) for source in work.resolved.sources if source.path)]
        links = (path for path in work.recipe.parent.iterdir() if path.is_symlink() and not beside.any_other)
        paths = [*idle, *(link for link in links if not any(map(link.readlink().is_relative_to, counted)))]
        self._paths = paths if os.utime in os.supports_follow_symlinks else []

    def before_script(self) -> None:
        for path in self._paths:
            os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)

    def after_script(self) -> None:
        for name in (os.path.relpath(path, self._work.recipe) for path in self._paths if path.lstat().st_atime_ns):
            self._work.distrust(f"a script read {name}, and no script of the recipe names it as $RECIPE_DIR/{name}")
