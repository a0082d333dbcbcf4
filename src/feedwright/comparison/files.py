"""The files of a job's manifest as facts, less those whose meaning is compared elsewhere."""

import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from feedwright.errors import FeedwrightError
from feedwright.inputs.folders import is_in_repository
from feedwright.inputs.forge_settings import ForgeSettings, read_forge_settings
from feedwright.inputs.manifest import Inputs
from feedwright.patchfiles.parse import parse, read_patch
from feedwright.project import Project
from feedwright.project.generation_record import LOCK_NAME, read_lock
from feedwright.resolved import Fact, ResolvedJob, ResolvedSource
from feedwright.system.files import digest, read_text, sha256_of
from feedwright.system.trees import Tree

BESIDE = "project files"
"""This is the aspect of the files beside the recipe's folder."""


class Files:
    def __init__(self, project: Project, generated: Mapping[str, str]) -> None:
        self._inputs, self.patch_digest = Inputs(project, generated), cache(_patch_digest)
        text = generated.get("meta.yaml") or read_text(project.meta_file)
        recipe = self._inputs.recipe
        # The jobs that apply such a patch, or run such a script, compare it by its meaning.
        listed = re.findall(
            r"""(?m)^\s*(?:-|(?:- )?(?:script|file|then):)\s*["']?([^"'#\n]+\.(?:patch|diff|sh|bat))""", text
        )
        self._of_some_jobs = {"build.sh", "bld.bat", "build.bat", *listed}
        self._compared = {project.meta_file.name, LOCK_NAME, *generated}
        # A project that is read as it is on disk has no model, but the model's files are no inputs of it either.
        if not project.document and (project.recipe_dir / "model.py").is_file():
            own = _imported(project.recipe_dir, ["model"])
            own -= _imported(project.recipe_dir, {name[:-3] for name in recipe if name.endswith(".py")} - own)
            self._of_some_jobs |= {name for name in recipe if name.partition("/")[0].removesuffix(".py") in own}
            self._compared |= {"model.py", *read_lock(project.recipe_dir).generated}
            self._compared |= {name for name in recipe if name.startswith("inherited/")}
            self._of_some_jobs |= {name for name in recipe if name[0] == "."}
            self._of_some_jobs |= {name for name in recipe if re.fullmatch(r"steps/.*\.(sh|bat)", name)}
            self._of_some_jobs |= {entry.value.path for entry in project.flat.patches} if project.model_file else set()
        forge = read_forge_settings(project)
        stated = [forge.conda_build, forge.channel_priority]
        self._settings = [Fact(f"../conda-forge.yml\0{digest(stated)}")] if stated != _USUAL_SETTINGS else []

    def digest(self, path: Path) -> str:
        """Returns a digest of a local source."""
        if not path.exists():
            return "missing"
        inside, outside = self._inputs.source(path, ResolvedSource())
        return digest([fact.value for fact in _facts(inside | outside)])

    def used(
        self, job: ResolvedJob, aspects: Mapping[Any, Sequence[Fact]], followed: Iterable[Path]
    ) -> dict[str, list[Fact]]:
        """Returns the files in the recipe's folder, and those beside it. The `followed` scripts are in `aspects`."""
        recipe = self._inputs.recipe
        said = "\n".join(f.value for aspect, facts in aspects.items() if aspect.name != "patches" for f in facts)
        elsewhere = {name for name in self._of_some_jobs if not _may_name(said, name)}
        elsewhere |= self._compared | {self._inputs.name_of(path) for path in followed}
        return {
            "files": _facts({name: entry for name, entry in recipe.items() if name not in elsewhere}),
            BESIDE: [*_facts(self._inputs.neighbours(job.sources).files), *self._settings],
        }


_USUAL_SETTINGS = [ForgeSettings().conda_build, ForgeSettings().channel_priority]


def _imported(folder: Path, modules: Iterable[str]) -> set[str]:
    """Returns these modules of the folder, and those that they import, directly or not."""
    found = list(modules)
    for module in found:
        code = "\n".join(map(read_text, [*folder.glob(f"{module}.py"), *folder.glob(f"{module}/**/*.py")]))
        found += set(re.findall(r"(?m)^\s*(?:from|import) (\w+)", code)) - set(found)
    return set(found)


def _may_name(text: str, name: str) -> bool:
    """Says whether the text has the file's name or its folder's, or a glob that may take it."""
    folder, _, file = name.rpartition("/")
    return (
        file in text
        or f"*{Path(file).suffix}" in text
        or bool(folder and re.search(rf"RECIPE_DIR\W+{re.escape(folder)}\b", text))
    )


def _facts(files: Tree) -> list[Fact]:
    """Of a mode, git keeps only the execute bit, and it keeps no empty folder."""
    return [
        Fact(f"{name}\0{entry.content}{'x' if entry.mode & stat.S_IXUSR else ''}")
        for name, entry in sorted(files.items())
        if not (entry.is_folder or is_in_repository(name))
    ]


def _patch_digest(file: str) -> str:
    """The same for patches that differ only in their message, ids or offsets. Context counts: it places a hunk."""
    with suppress(FeedwrightError):
        diff = parse(read_patch(Path(file)), file)
        return digest(diff.fingerprint, [hunk.lines for change in diff.changes for hunk in change.hunks])
    return sha256_of(Path(file)) if Path(file).is_file() else "missing"
