"""What rules look at. It is read once, and only as far as they ask."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from feedwright.checks import script_lists
from feedwright.checks.build import Build
from feedwright.errors import InputError, ModelError
from feedwright.events import Reporter
from feedwright.project import Project
from feedwright.project.generation_record import read_lock
from feedwright.project.handwritten_text import Line, read_lines
from feedwright.resolved import Job
from feedwright.system.files import read_text


class Subject:
    def __init__(self, project: Project, globs: Sequence[str], report: Reporter) -> None:
        self.project, self.globs, self.report = project, globs, report
        self.not_run: set[str] = set()
        """Rules that could not run on this machine."""
        self.refusals: list[tuple[Job, ModelError]] = []
        """The jobs that a model refuses. Reading `builds` fills it."""
        self._failure: InputError | None = None

    @cached_property
    def builds(self) -> list[Build]:
        """Raises what the recipe raises, without rendering it again."""
        if self._failure is None:
            try:
                return list(self._modelled() if self.project.model_file else self._handwritten())
            except InputError as error:
                self._failure = error
        raise self._failure

    def _modelled(self) -> Iterator[Build]:
        for job in self.project.jobs(self.globs):
            try:
                yield Build(self, self.project.resolve_job(job), script_lists.of_model(self.project, job))
            except ModelError as error:
                self.refusals.append((job, error))

    def _handwritten(self) -> Iterator[Build]:
        jobs = self.project.resolve(self.globs, self.report)
        listed = script_lists.of_meta_yaml if self.has_selectors else script_lists.of_recipe_yaml
        return (Build(self, *both) for both in zip(jobs, listed(self.project, jobs), strict=True))

    @property
    def has_selectors(self) -> bool:
        """Whether this is a hand-written meta.yaml."""
        return self.project.format == "v0" and not self.project.model_file

    @cached_property
    def lines(self) -> list[Line]:
        """Those of a hand-written meta.yaml."""
        return read_lines(read_text(self.project.meta_file)) if self.has_selectors else []

    @cached_property
    def written_files(self) -> dict[Path, str]:
        """The text of each recipe file that people write, which leaves out generated files and patches."""
        project = self.project
        generated = read_lock(project.recipe_dir).generated if project.model_file else {}
        suffixes = (".sh", ".bat", ".yaml", *[".py"] * bool(project.model_file))
        found = (path for pattern in ("*", "*/*.sh", "*/*.bat") for path in sorted(project.recipe_dir.glob(pattern)))
        skipped = {project.recipe_dir / name for name in generated}
        paths = [path for path in found if path.suffix in suffixes and path.is_file() and path not in skipped]
        return {path: read_text(path) for path in (*paths, *project.variant_files)}

    def script_files(self, suffix: str) -> dict[Path, str]:
        return {path: text for path, text in self.written_files.items() if path.suffix == suffix}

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
        return {word for path in self.project.variant_files for word in re.findall(r"[\w.-]+", read_text(path))}

    @property
    def matrix_is_whole(self) -> bool:
        """If not, conda-forge's global pins may add keys."""
        return bool(self.project.model_file or self.project.ci_support_files)
