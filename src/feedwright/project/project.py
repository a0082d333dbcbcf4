"""The one entry to a project's files."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from feedwright import resolve
from feedwright.emit import RECIPE_FILES
from feedwright.errors import InputError, ModelError, Place
from feedwright.events import Reporter, silent
from feedwright.model import conditions as c
from feedwright.model.flat import FlatPatch, FlatRecipe, Inherited, flatten, keys_in
from feedwright.model.recipe import Inherit, Recipe, Release
from feedwright.model.selectors import parse_selector
from feedwright.model.text import Known
from feedwright.project import inherited, matrix
from feedwright.project.generation_record import InheritedSeries, read_lock
from feedwright.project.model_file import load_model
from feedwright.project.release import owned_lines, read_release, rendered_url
from feedwright.resolved import Job, ResolvedJob, ResolvedSource
from feedwright.system.files import read_text
from feedwright.system.machine import native_platform
from feedwright.system.yaml_text import parse_yaml

PATCH_FOLDERS = ("patches", "patches_submodules")
SCRIPT_SUFFIXES = (".yaml", ".sh", ".bat")


class Project:
    """Reads each file once, so open it again after an edit. Reading a model runs its code."""

    def __init__(self, root: Path, recipe_dir: Path) -> None:
        self.root, self.recipe_dir = root, recipe_dir
        self.format = next((name for name, file in RECIPE_FILES.items() if (recipe_dir / file).exists()), "v0")
        self.meta_file = recipe_dir / RECIPE_FILES[self.format]
        self.model_file = recipe_dir / "model.py" if (recipe_dir / "model.py").exists() else None
        self._inherited: dict[Inherit, InheritedSeries] = {}

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".") -> Self:
        """`path` holds a recipe/ folder, or is one."""
        folder = Path(path).resolve()
        for recipe_dir in (folder / "recipe", folder):
            if any((recipe_dir / name).exists() for name in ("model.py", *RECIPE_FILES.values())):
                return cls(recipe_dir.parent if recipe_dir.name == "recipe" else recipe_dir, recipe_dir)
        hint = "name the project with -C, or try `feedwright demo`"
        raise InputError(f"{folder} has no recipe/model.py, recipe/meta.yaml or recipe/recipe.yaml", hint=hint)

    @cached_property
    def patch_root(self) -> Path:
        """The folder that holds patches/ and patches_submodules/."""
        for folder in (self.recipe_dir, self.root):
            if any((folder / name).is_dir() for name in PATCH_FOLDERS):
                return folder
        return self.recipe_dir

    @property
    def variant_files(self) -> list[Path]:
        """Later ones override earlier ones. They are not used where there is a .ci_support."""
        names = ["conda_build_config.yaml", *["variants.yaml"] * (self.format == "v1" and not self.model_file)]
        found = (folder / name for folder in dict.fromkeys((self.root, self.recipe_dir)) for name in names)
        return [path for path in found if path.exists()]

    @property
    def ci_support_files(self) -> list[Path]:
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
        return load_model(self.model_file)

    @cached_property
    def release(self) -> Release:
        return read_release(self.meta_file)

    def at(self, release: Release) -> Self:
        """The same model for another release."""
        other = type(self)(self.root, self.recipe_dir)
        other.recipe, other.release, other._inherited = self.recipe, release, self._inherited
        return other

    @cached_property
    def flat(self) -> FlatRecipe:
        return self.flatten(self.recipe, self.release)

    def flatten(self, recipe: Recipe, release: Release) -> FlatRecipe:
        def series(source: Inherit) -> Inherited:
            found = self.inherited_series(source)
            patches = [(p.path, parse_selector(p.selector or "True", source.place)) for p in found.patches]
            return Inherited(patches, [file.path for file in found.licenses])

        platforms = [*(recipe.platforms or [native_platform()]), *(path.stem for path in self.ci_support_files)]
        offered = not recipe.platforms and any(self.recipe_dir.glob("steps/*.bat"))
        return flatten(recipe, release, series, offered or any(str(name).startswith("win") for name in platforms))

    def inherited_series(self, source: Inherit, report: Reporter = silent) -> InheritedSeries:
        """From the lock file, so that the package is needed only when the pin changes."""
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
        """Its name in a complete recipe folder, and its file."""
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

    def _key_usage(self) -> Callable[[str], bool]:
        """A key with several values makes several jobs only if the recipe uses it."""
        if self.model_file:
            entries = list(self.flat.entries())
            texts = [
                *(key for entry in entries for key in keys_in(entry)),
                *(e.value for e in entries if isinstance(e.value, str)),
            ]
            texts += [self.recipe.candidates.key] if self.recipe.candidates else []
            texts += [atom.key for atom in c.atoms(self.flat.skip) if isinstance(atom, c.Equals)]
            files = [path for path in self.recipe_dir.glob("steps/*") if path.suffix in SCRIPT_SUFFIXES]
        else:
            texts = []
            files = [
                p for p in self.recipe_dir.iterdir() if p.suffix in SCRIPT_SUFFIXES and p not in self.variant_files
            ]
        text = "\n".join([*texts, *map(read_text, filter(Path.is_file, files))])
        words = {word.replace("-", "_") for word in re.findall(r"[\w-]+", text)} | set(re.findall(r"\w+", text))
        for kind, language in re.findall(r"""(compiler|stdlib)\(\s*["'](\w+)""", text):
            words |= {f"{language}_{kind}", f"{language}_{kind}_version"}
        return words.__contains__

    @cached_property
    def candidate_jobs(self) -> list[Job]:
        """Every job of the variant files, with those that the recipe skips."""
        used = self._key_usage()
        found: list[Job] = []
        for path in self.ci_support_files:
            found += matrix.read_jobs([path], native_platform(), self.builders, used, path.stem)
        for platform in () if found else self.builders:
            found += matrix.read_jobs(self.variant_files, platform, self.builders, used)
        return matrix.with_ids(found)

    def jobs(self, globs: Sequence[str] = (), report: Reporter = silent) -> list[Job]:
        if self.model_file is None:
            return [resolved.job for resolved in self.resolve(globs, report)]
        wanted = [job for job in self.candidate_jobs if not resolve.is_skipped(self.flat, job)]
        return matrix.select(matrix.with_ids(wanted), globs)

    def resolve(self, globs: Sequence[str] = (), report: Reporter = silent) -> list[ResolvedJob]:
        if self.model_file:
            return [self.resolve_job(job) for job in self.jobs(globs)]
        if self.format == "v1":
            from feedwright.project.v1 import resolve_v1 as resolve_handwritten
        else:
            from feedwright.project.handwritten import resolve_handwritten

        # An id is final once no job that might be skipped shares its short form.
        final = all(job.id == matrix.short_id(job) for job in self.candidate_jobs)
        found = resolve_handwritten(self.recipe_dir, matrix.select(self.candidate_jobs, globs if final else ()), report)
        renamed = matrix.select(matrix.with_ids([one.job for one in found]), globs)
        return [replace(one, job=job) for job in renamed for one in found if replace(job, id=one.job.id) == one.job]

    def resolve_one(self, id: str, report: Reporter = silent) -> ResolvedJob:
        """`id` may be a glob that matches one job."""
        found = self.resolve([id], report)
        if len(found) > 1:
            details = [one.job.id for one in found]
            raise InputError(f"{id!r} matches {len(found)} jobs", details=details, hint="name one")
        return found[0]

    def resolve_job(self, job: Job, flat: FlatRecipe | None = None) -> ResolvedJob:
        """For models only."""
        return resolve.resolve(flat or self.flat, job, self.source, self.locate_patch)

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
