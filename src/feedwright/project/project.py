"""The one entry to a project's files."""

import copy
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from feedwright.emit import RECIPE_FILES
from feedwright.errors import InputError, ModelError, Place
from feedwright.events import Reporter, silent
from feedwright.model import conditions as c
from feedwright.model.document import Document
from feedwright.model.flat import FlatPatch, FlatRecipe, Inherited, flatten
from feedwright.model.recipe import Inherit, Recipe, Release
from feedwright.model.selectors import parse_selector
from feedwright.model.text import Known
from feedwright.model.toolkits import Toolkit
from feedwright.project import inherited, matrix
from feedwright.project.generation_record import InheritedSeries, read_lock
from feedwright.project.handwritten_text import Line, read_lines
from feedwright.project.local_variants import LocalVariants
from feedwright.project.model_file import load_model
from feedwright.project.release import owned_lines, read_release, rendered_url
from feedwright.resolved import Fact, Job, ResolvedJob, ResolvedSource
from feedwright.system.files import read_text
from feedwright.system.machine import native_platform
from feedwright.system.yaml_text import parse_yaml

if TYPE_CHECKING:
    from feedwright.project.memory import Memory
    from feedwright.project.modelled import ModelReader

_T = TypeVar("_T")
PATCH_FOLDERS = ("patches", "patches_submodules")
SCRIPT_SUFFIXES = (".yaml", ".sh", ".bat")


class Project:
    """Reads each file once, so open it again after an edit. Reading a model runs its code."""

    def __init__(self, root: Path, recipe_dir: Path, local: LocalVariants | None = None) -> None:
        self.root, self.recipe_dir, self.local = root, recipe_dir, local or LocalVariants()
        self.format = next((name for name, file in RECIPE_FILES.items() if (recipe_dir / file).exists()), "v0")
        self.meta_file = recipe_dir / RECIPE_FILES[self.format]
        self._inherited: dict[Inherit, InheritedSeries] = {}
        self._candidates: list[Job] | None = None
        self._run_setup_py = False
        self.faults: list[ModelError] | None = None
        """If this is a list, a part of the model that is not valid is left out, and its fault is added here."""
        self._opened = time.time_ns()

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".", local: LocalVariants | None = None) -> Self:
        """`path` holds a recipe/ folder, or is one. `local` is laid over its matrix."""
        folder = Path(path).resolve()
        for recipe_dir in (folder / "recipe", folder):
            if any((recipe_dir / name).exists() for name in ("model.py", *RECIPE_FILES.values())):
                return cls(recipe_dir.parent if recipe_dir.name == "recipe" else recipe_dir, recipe_dir, local)
        hint = "name the project with -C, or try `feedwright demo`"
        raise InputError(f"{folder} has no recipe/model.py, recipe/meta.yaml or recipe/recipe.yaml", hint=hint)

    @cached_property
    def document(self) -> Document | None:
        """The model, if it is a Document. Every verb but `generate` then reads the recipe file, as if hand-written."""
        path = self.recipe_dir / "model.py"
        model = load_model(path) if path.is_file() and b"Document" in path.read_bytes() else None
        return model if isinstance(model, Document) else None

    @cached_property
    def model_file(self) -> Path | None:
        """The file of a model that is a Recipe, which feedwright resolves by itself."""
        path = self.recipe_dir / "model.py"
        return path if path.exists() and not self.document else None

    @cached_property
    def patch_root(self) -> Path:
        """The folder that holds patches/ and patches_submodules/."""
        for folder in (self.recipe_dir, self.root):
            if any((folder / name).is_dir() for name in PATCH_FOLDERS):
                return folder
        return self.recipe_dir

    @property
    def variant_files(self) -> list[Path]:
        """Later ones override earlier ones. Beside a .ci_support only the recipe's own is read."""
        names = ["conda_build_config.yaml", *["variants.yaml"] * self._is_v1]
        found = (folder / name for folder in dict.fromkeys((self.root, self.recipe_dir)) for name in names)
        return [path for path in found if path.exists()]

    @property
    def variant_stack(self) -> list[Path]:
        """The project's variant files, among those that the caller gave."""
        return [*self.local.pinnings, *self.variant_files, *self.local.overlays]

    @property
    def ci_support_files(self) -> list[Path]:
        return self.local.job_files or ([] if self.local.pinnings else self._own_ci_support_files)

    @property
    def _own_ci_support_files(self) -> list[Path]:
        return sorted(self.root.glob(".ci_support/*.yaml"))

    @property
    def script_files(self) -> list[Path]:
        """Those at the top of the recipe's folder."""
        return [path for path in sorted(self.recipe_dir.iterdir()) if path.suffix in (".sh", ".bat") and path.is_file()]

    @cached_property
    def recipe(self) -> Recipe:
        if self.model_file is None:
            raise InputError(
                "this project has no model.py", Place(str(self.meta_file)), hint="`feedwright adopt` writes one"
            )
        recipe = load_model(self.model_file)
        if not isinstance(recipe, Recipe):
            raise ModelError("a Document must be made in model.py itself", recipe.place)
        return recipe

    @property
    def recipe_file(self) -> Path:
        """The file that people edit: the model, or else the hand-written recipe."""
        return self.model_file or self.meta_file

    @property
    def formats(self) -> Sequence[str]:
        """The formats in which an engine can be given the recipe."""
        return list(RECIPE_FILES) if self.model_file else [self.format]

    @property
    def toolkits(self) -> Sequence[Toolkit]:
        """The CUDA toolkits that the recipe describes itself."""
        return self.recipe.toolkits if self.model_file else ()

    @property
    def submodules(self) -> Mapping[str, str]:
        """From a folder of patches_submodules/ to its path in the source, where the recipe states that."""
        return self.recipe.submodules if self.model_file else {}

    def for_building(self) -> Self:
        """Returns the project for a verb that runs the source's code anyway, so that rendering may run setup.py."""
        other = self if self.model_file else copy.copy(self)
        other._run_setup_py = True
        return other

    def reopened(self) -> Self:
        """Returns the project as its files are now."""
        return type(self)(self.root, self.recipe_dir, self.local)

    def as_on_disk(self) -> Self:
        """Returns the project as an engine reads it, which knows nothing of a model."""
        other = self.reopened()
        other.model_file = other.document = None
        return other

    @cached_property
    def release(self) -> Release:
        return read_release(self.meta_file)

    def at(self, release: Release) -> Self:
        """Returns the same model for another release."""
        other = self.reopened()
        other.recipe, other.release, other._inherited = self.recipe, release, self._inherited
        return other

    @cached_property
    def flat(self) -> FlatRecipe:
        recipe, release = self.recipe, self.release

        def series(source: Inherit) -> Inherited:
            found = self.inherited_series(source)
            patches = [(p.path, parse_selector(p.selector or "True", source.place)) for p in found.patches]
            return Inherited(patches, [file.path for file in found.licenses])

        platforms = [*(recipe.platforms or [native_platform()]), *(path.stem for path in self._own_ci_support_files)]
        offered = not recipe.platforms and any(self.recipe_dir.glob("steps/*.bat"))
        windows = offered or any(str(name).startswith("win") for name in platforms)
        return flatten(recipe, release, series, windows, self.faults)

    def inherited_series(self, source: Inherit, report: Reporter = silent) -> InheritedSeries:
        """Takes it from the lock file, so that the package is needed only when the pin changes."""
        if source not in self._inherited:
            locked = (one for one in read_lock(self.recipe_dir).inherited if one.sha256 == source.sha256)
            self._inherited[source] = next(locked, None) or inherited.read_series(source, report)
        return self._inherited[source]

    @property
    def inherits(self) -> list[Inherit]:
        sources = (entry.value.inherited for entry in self.flat.patches) if self.model_file else ()
        return [source for source in dict.fromkeys(sources) if source]

    def fetch_inherited(self, report: Reporter = silent) -> None:
        for source in self.inherits:
            inherited.unpack(source, self.inherited_series(source, report), self.recipe_dir, report)

    def locate_patch(self, patch: FlatPatch) -> tuple[str, str]:
        """Returns the patch's name in a complete recipe folder, and its file."""
        if patch.inherited:
            name = f"{patch.inherited.folder}/{patch.path}"
            return name, str(self.recipe_dir / name)
        return patch.path, str(self.patch_root / patch.path)

    @cached_property
    def forge_settings(self) -> dict[str, Any]:
        """What conda-forge.yml holds, if there is one."""
        path = self.root / "conda-forge.yml"
        settings = parse_yaml(read_text(path), path) if path.exists() else None
        return settings if isinstance(settings, dict) else {}

    @cached_property
    def builders(self) -> Mapping[str, str]:
        """From each target platform to the one that builds it."""
        if self.model_file and (stated := self.recipe.platforms):
            builders = dict(stated) if isinstance(stated, Mapping) else {name: name for name in stated}
            for name in (*builders, *builders.values()):
                if str(name) not in c.SUBDIRS:
                    raise ModelError(f"{name!r} is not a platform such as linux-64", self.recipe.place)
            return builders
        crossed = self.forge_settings.get("build_platform")
        pairs = crossed.items() if isinstance(crossed, dict) else ()
        return {native_platform(): native_platform()} | {
            k.replace("_", "-"): str(v).replace("_", "-") for k, v in pairs
        }

    @cached_property
    def matrices(self) -> list[Job]:
        """What the variant files say: a job for each file of .ci_support, or else one for each platform."""
        read = partial(matrix.read_jobs, builders=self.builders, v1=self._is_v1)
        # rattler-build reads conda_build_config.yaml only where there is no variants.yaml.
        own = [path for path in self.variant_files if path.parent == self.recipe_dir][-1:]
        found: list[Job] = []
        for path in self.ci_support_files:
            for target in dict.fromkeys(job.platform for job in read([path], matrix.platform_named(path.stem))):
                stack = [*self.local.pinnings, *own, path, *self.local.overlays]
                found += (job for job in read(stack, target, config=path.stem) if job.platform == target)
        for platform in () if found else self.builders:
            found += (job for job in read(self.variant_stack, platform) if job not in found)
        return matrix.with_ids(self.local.applied(found, lambda: "\n".join(self.written_files.values())))

    @property
    def _is_v1(self) -> bool:
        return self.format == "v1" and not self.model_file

    def candidate_jobs(self, report: Reporter = silent) -> list[Job]:
        """Returns every job, with those that the recipe skips.

        Without a .ci_support they are split as conda-smithy would.
        """
        if self._candidates is None:
            self._refuse_stale()
            wide = [job for job in self.matrices if self._may_split(job)]
            jobs = [job for job in self.matrices if job not in wide]
            for job, keys in zip(wide, self._top_level_keys(wide, report), strict=True):
                parts = list(matrix.split(job, {*keys, "channel_targets", "channel_sources"}))
                # A job has one set of sources. conda-smithy sees to that, unless the feedstock needs re-rendering.
                sources = {one.sources for one in self.read(parts, report)} if job.config and parts[1:] else set()
                jobs += [job] if job.config and len(sources) < 2 else parts
            self._candidates = matrix.with_ids(jobs)
        return self._candidates

    def _refuse_stale(self) -> None:
        if self.document:
            from feedwright.project.documented import refuse_stale

            refuse_stale(self.document, self.recipe_dir)

    def _may_split(self, job: Job) -> bool:
        if job.config:  # each package of a recipe.yaml may have its own sources
            return bool(job.axes) and not self._is_v1
        return bool(job.axes or job.pythons[1:])

    def _top_level_keys(self, jobs: Sequence[Job], report: Reporter) -> list[set[str]]:
        if self.model_file:
            return [self._model_reader.top_level_keys(job) for job in jobs]
        if self.format == "v1":
            from feedwright.project.v1_render import top_level_keys

            return top_level_keys(self.recipe_dir, jobs, report)
        from feedwright.project.handwritten_render import Renderer

        return Renderer(self.recipe_dir, report, self._run_setup_py).top_level_keys(jobs) if jobs else []

    def jobs(self, globs: Sequence[str] = (), report: Reporter = silent) -> list[Job]:
        if self.model_file is None:
            return [resolved.job for resolved in self.resolve(globs, report)]
        wanted = [job for job in self.candidate_jobs() if not self._model_reader.is_skipped(job)]
        return matrix.select(matrix.with_ids(wanted), globs)

    def resolve(
        self,
        globs: Sequence[str] = (),
        report: Reporter = silent,
        *,
        refusals: list[tuple[Job, InputError]] | None = None,
    ) -> list[ResolvedJob]:
        """With `refusals`, a job that cannot be resolved is added to that list, and the others still are."""
        if self.model_file:
            found = []
            for job in self.jobs(globs):
                try:
                    found += self.read([job])
                except ModelError as error:
                    if refusals is None:
                        raise
                    refusals.append((job, error))
            return found

        def work_out() -> tuple[list[ResolvedJob], list[ResolvedJob] | None]:
            found = self._resolve_written(globs, report, refusals)
            return found, None if refusals else found

        return self.recalled(("resolve", globs, self._run_setup_py), work_out)

    def recalled(self, question: object, work_out: Callable[[], tuple[_T, Sequence[ResolvedJob] | None]]) -> _T:
        """Gives the last answer if the recipe is as it was; see `Memory`. A model may read anything, and has none."""
        if (self.recipe_dir / "model.py").exists():
            return work_out()[0]
        return self._memory.recalled((question, self.root, self.local, native_platform()), work_out)

    @cached_property
    def _memory(self) -> "Memory":
        from feedwright.project.memory import Memory

        return Memory(self.recipe_dir, self._files_beside, self._opened)

    def _files_beside(self) -> list[Path]:
        names = (".ci_support", "conda-forge.yml", *PATCH_FOLDERS)
        return [*(self.root / name for name in names), *self.variant_files, *self.local.files]

    def _resolve_written(
        self, globs: Sequence[str], report: Reporter, refusals: list[tuple[Job, InputError]] | None
    ) -> list[ResolvedJob]:
        # An id is final once no job that might be skipped shares its short form. conda-smithy leaves those out.
        candidates = self.candidate_jobs(report)
        final = all(job.config or job.id == matrix.short_id(job) for job in candidates)
        wanted = matrix.select(candidates, globs if final else ())
        while True:
            try:
                found = self.read(wanted, report)
                break
            except matrix.RenderError as error:
                if refusals is None or not (wanted := [job for job in wanted if job not in error.jobs]):
                    raise
                refusals += ((job, error) for job in error.jobs)
        jobs = [one.job for one in found]
        refused = [job for job, _ in refusals or ()]
        renamed = matrix.select([*jobs, *refused] if final else matrix.with_ids([*jobs, *refused]), globs)
        return [replace(one, job=job) for job in renamed for one in found if replace(job, id=one.job.id) == one.job]

    def read(self, jobs: Sequence[Job], report: Reporter = silent) -> list[ResolvedJob]:
        """Returns the recipe in those of these jobs that it does not skip. They may be another project's."""
        if self.model_file:
            reader = self._model_reader
            return [reader.job(job, self.source, self.locate_patch) for job in jobs if not reader.is_skipped(job)]
        if self.format == "v1":
            from feedwright.project.v1 import resolve_v1

            return resolve_v1(self.recipe_dir, jobs, report)
        from feedwright.project.handwritten import resolve_handwritten

        return resolve_handwritten(self.recipe_dir, jobs, report, run_setup_py=self._run_setup_py)

    def resolve_one(self, id: str, report: Reporter = silent) -> ResolvedJob:
        """`id` may be a glob that matches one job."""
        found = self.resolve([id], report)
        if len(found) > 1:
            details = [one.job.id for one in found]
            raise InputError(f"{id!r} matches {len(found)} jobs", details=details, hint="name one")
        return found[0]

    @cached_property
    def _model_reader(self) -> "ModelReader":
        from feedwright.project.modelled import ModelReader

        return ModelReader(self.flat, self.recipe_dir)

    @cached_property
    def lines(self) -> list[Line]:
        """The lines of a hand-written meta.yaml. Other recipes have none."""
        return read_lines(read_text(self.meta_file)) if self.format == "v0" and not self.model_file else []

    def condition_names(self) -> Iterator[tuple[str, Place]]:
        """Yields the variables that the `if:` lines of a hand-written recipe.yaml read, but for its context's."""
        if self._is_v1:
            from feedwright.project.v1_text import RecipeText

            yield from RecipeText(self.meta_file).condition_names()

    def statements(self) -> Iterable[Fact]:
        """Returns what the recipe says for any job, each with its condition."""
        if self.model_file:
            return self._model_reader.statements()
        file, lines = str(self.meta_file), read_lines(read_text(self.meta_file))
        return (Fact(one.code.strip(" -"), Place(file, one.number), one.condition, one.why) for one in lines)

    @cached_property
    def written_files(self) -> dict[Path, str]:
        """The text of each recipe file that people write, which leaves out generated files and patches."""
        generated = read_lock(self.recipe_dir).generated if self.model_file else {}
        suffixes = (*SCRIPT_SUFFIXES, ".py") if self.model_file else SCRIPT_SUFFIXES
        found = (path for pattern in ("*", "*/*.sh", "*/*.bat") for path in sorted(self.recipe_dir.glob(pattern)))
        skipped = {self.recipe_dir / name for name in generated}
        paths = [path for path in found if path.suffix in suffixes and path.is_file() and path not in skipped]
        return {path: read_text(path) for path in (*paths, *self.variant_files)}

    @cached_property
    def source(self) -> ResolvedSource:
        release, candidates = self.release, self.recipe.candidates
        lines = [index for index, name, _ in owned_lines(read_text(self.meta_file)) if name in ("sha256", "path")]
        place = Place(str(self.meta_file), lines[-1] + 1)
        if release.path:
            return ResolvedSource(path=os.path.normpath(self.recipe_dir / release.path), place=place)
        if release.is_candidate and candidates:
            url = candidates.url.replace(str(Known("version")), release.version)
        else:
            url = rendered_url(release.url, release.version, place)
        return ResolvedSource((url,), release.sha256, place=place)
