"""What rules look at. It is read once, and only as far as they ask."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from feedwright.errors import InputError
from feedwright.events import Reporter
from feedwright.findings import Finding
from feedwright.model.flat import FlatRecipe
from feedwright.project import Project
from feedwright.project.followed import FollowedJob
from feedwright.resolved import Job
from feedwright.system.files import read_text


class Subject:
    def __init__(self, project: Project, globs: Sequence[str], report: Reporter, source: Path | None = None) -> None:
        self.project, self.globs, self.report = project, globs, report
        self.source = source
        """A folder or an archive that stands for each job's first source."""
        self.not_run: set[str] = set()
        """Rules that could not run on this machine."""
        self.refusals: list[tuple[Job, InputError]] = []
        """The jobs that a model refuses, or that the builder cannot render. Reading `builds` fills it."""
        self.unreadable: list[Finding] = []
        """What kept a rule from one of the jobs."""
        self.jobs: list[Job] = []
        """The jobs that are checked. Reading `builds` fills it."""
        self._failure: InputError | None = None

    @cached_property
    def builds(self) -> list[FollowedJob]:
        """Raises what the recipe raises, without rendering it again."""
        if self._failure is None:
            try:
                found = self.project.resolve(self.globs, self.report, refusals=self.refusals)
                self.jobs = [*(one.job for one in found), *(job for job, _ in self.refusals)]
                return [FollowedJob(self.project, one, self.report) for one in found]
            except InputError as error:
                self._failure = error
        raise self._failure

    @property
    def model(self) -> FlatRecipe | None:
        """This is for the rules on what only a model has: its conditions, and the files generated from it."""
        return self.project.flat if self.project.model_file else None

    def script_files(self, suffix: str) -> dict[Path, str]:
        return {path: text for path, text in self.project.written_files.items() if path.suffix == suffix}

    @cached_property
    def values(self) -> dict[str, set[str]]:
        """What each variant key is in any job, whether or not that job is checked or skipped."""
        found: dict[str, set[str]] = {}
        for job in self.project.matrices:
            for key, values in job.values.items():
                found.setdefault(key, set()).update(values)
        return found

    @cached_property
    def variant_words(self) -> set[str]:
        """Keys and values in the variant files, also those for platforms that have no job here."""
        return {word for path in self.project.variant_stack for word in re.findall(r"[\w.-]+", read_text(path))}

    @property
    def matrix_is_whole(self) -> bool:
        """If not, conda-forge's global pins may add keys."""
        return bool(self.project.ci_support_files or self.model)
