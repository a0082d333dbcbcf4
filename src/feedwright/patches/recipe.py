"""Gathers the patches that a project lists, from all of its jobs."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from feedwright.errors import InputError, Place
from feedwright.events import Reporter, silent
from feedwright.patches.series import Series, main_series, merged
from feedwright.patches.submodules import MAIN_FOLDER, SUBMODULE_FOLDER, submodule_of
from feedwright.project import Project
from feedwright.project.matrix import select
from feedwright.resolved import ResolvedJob, ResolvedPatch, ResolvedSource


@dataclass(frozen=True)
class Listed:
    """This holds a project's jobs with their patches. Of several sources, it is about the first that has any."""

    project: Project
    jobs: Sequence[ResolvedJob]

    @classmethod
    def read(cls, project: Project, report: Reporter = silent, globs: Sequence[str] = ()) -> Self:
        project.fetch_inherited(report)
        return cls(project, project.resolve(globs, report))

    @cached_property
    def series(self) -> list[Series]:
        return main_series(self.jobs)

    def series_of(self, globs: Sequence[str]) -> list[Series]:
        chosen = {job.id for job in select([job.job for job in self.jobs], globs)}
        return [one for one in self.series if chosen.intersection(one.jobs)]

    @cached_property
    def own(self) -> list[ResolvedPatch]:
        return [patch for patch in merged(self.series) if not patch.inherited]

    @property
    def source(self) -> ResolvedSource:
        sources = [one.source for one in self.series] or [source for job in self.jobs for source in job.sources[:1]]
        if not sources:
            raise InputError("the recipe has no source", Place(str(self.project.meta_file)), hint="pass --source")
        return sources[0]

    @cached_property
    def _root(self) -> Path:
        """The names in the list start at this folder."""
        from feedwright.patches.list_file import list_file

        root = list_file(self.project).names_start_at
        in_place = all(Path(patch.file).resolve() == (root / patch.name).resolve() for patch in self.own)
        return root if in_place else self.project.patch_root

    def file_of(self, name: str) -> Path:
        return Path(os.path.normpath(self._root / name))

    def folder_for(self, submodule: str) -> str:
        """Returns the folder for a new patch, as the list spells it: that of the last patch of its kind."""
        if alike := [patch.name for patch in self.own if submodule_of(patch.name) == submodule]:
            return posixpath.dirname(alike[-1])
        folder = self.project.patch_root / (f"{SUBMODULE_FOLDER}/{submodule}" if submodule else MAIN_FOLDER)
        return Path(os.path.relpath(folder, self._root)).as_posix()
