"""What is different in a conda-forge feedstock, whose CI builds the committed files without feedwright."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from feedwright.emit import RECIPE_FILES
from feedwright.events import Event, Reporter
from feedwright.model.recipe import Inherit, Release
from feedwright.project import Project
from feedwright.project.generation_record import Lock
from feedwright.project.inherited import is_feedstock, outdated
from feedwright.project.release import owned_lines
from feedwright.system.files import read_text, remove


def keep_inherited(project: Project, before: Lock, check: bool, report: Reporter) -> list[str]:
    """Unpacks the series that the model inherits, removes those that it no longer does, and returns their folders.

    Elsewhere than in a feedstock it does nothing, and the first verb that needs a series unpacks it.
    """
    recipe_dir = project.recipe_dir
    if not is_feedstock(recipe_dir):
        return []
    stale = [one.folder for one in project.inherits if outdated(one, project.inherited_series(one), recipe_dir)]
    dropped = []
    for series in before.inherited:
        old = Inherit(series.name, series.version, series.build, sha256=series.sha256)
        if all(old.folder != one.folder for one in project.inherits) and (recipe_dir / old.folder).is_dir():
            outdated(old, series, recipe_dir)  # raises, so that an edit does not go with the folder
            dropped.append(old.folder)
    if not check:
        project.fetch_inherited(report)
        for name in dropped:
            remove(recipe_dir / name)
    return [*stale, *dropped]


def keeping_feedstock_facts(release: Release, recipe_dir: Path) -> Release:
    """Keeps a feedstock's maintainers, who are its team on GitHub, and never lowers the build number of a version."""
    files = [recipe_dir / name for name in RECIPE_FILES.values() if (recipe_dir / name).is_file()]
    if not files or not is_feedstock(recipe_dir):
        return release
    stated: dict[str, list[str]] = {}
    for _, fact, value in owned_lines(read_text(files[0])):
        stated.setdefault(fact, []).append(value.strip("\"'"))
    if release.version in stated.get("version", ()):
        release = replace(release, build=max([release.build, *map(int, filter(str.isdigit, stated.get("build", ())))]))
    return replace(release, maintainers=tuple(stated.get("maintainers", release.maintainers)))


def warn_of_ignored(recipe_dir: Path, files: Iterable[str], report: Reporter) -> None:
    """Warns if `git add -A` would pass over one of these files, as it does over all outside a feedstock's recipe/."""
    if not is_feedstock(recipe_dir) or not (git := shutil.which("git")):
        return
    asked = b"".join(os.fsencode(os.path.relpath(recipe_dir / file, recipe_dir.parent)) + b"\0" for file in files)
    command = [git, "check-ignore", "-z", "--stdin"]
    answer = subprocess.run(command, input=asked, cwd=recipe_dir.parent, capture_output=True, check=False).stdout
    if ignored := os.fsdecode(answer).split("\0")[:-1]:
        more = f" and {len(ignored) - 1} more" if ignored[1:] else ""
        advice = "keep the patch folders inside recipe/, and let no .gitignore cover them"
        report(Event("warning", f"git ignores {ignored[0]}{more}, which the feedstock's CI needs; {advice}"))
