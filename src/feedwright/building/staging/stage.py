"""The private copy of a recipe that an engine builds. Options change this copy, and never the project."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML

from feedwright import generation
from feedwright.building.environments.lock_file import lock_path
from feedwright.building.recipe_files import Neighbours
from feedwright.building.staging.cuda_archs import replace_archs
from feedwright.emit.scalars import scalar
from feedwright.model import archs
from feedwright.project import Project, matrix
from feedwright.resolved import ResolvedJob
from feedwright.system.files import copy_folder, read_text, remove

_LOCATION = re.compile(
    r"(\s*(?:-\s+)?)(url|path|git_url|git|fn|file_name|md5|sha\d+|git_(?:rev|tag|depth)|rev|tag|branch):"
)


def generated_texts(project: Project, format: str, source: Path | None) -> dict[str, str]:
    """A model's files, fresh, whether or not `generate` has run since it changed."""
    generation.refuse_edits(project, generation.render(project))
    flat = project.flat
    if source or flat.release.path:
        path = source or os.path.normpath(project.recipe_dir / flat.release.path)
        flat = replace(flat, release=replace(flat.release, path=str(path)))
    return generation.render(project, format, flat=flat, complete=True)


def stage(
    project: Project,
    resolved: ResolvedJob,
    folder: Path,
    texts: Mapping[str, str],
    patches: Mapping[str, bytes],
    cuda_archs: Sequence[archs.Arch],
    not_inputs: Sequence[Path],
    neighbours: Neighbours,
) -> None:
    """Makes `folder/recipe`. Beside it are links to its neighbours in the project, so that `../` still leads there."""
    remove(folder)
    recipe = folder / "recipe"
    if project.model_file:
        generation.write_recipe(project, recipe, texts)
    else:
        left_out = {*project.variant_files, *not_inputs, lock_path(project)}
        left_out |= {project.recipe_dir / name for name in ("variants.yaml", ".git")}
        copy_folder(project.recipe_dir, recipe, left_out.__contains__)
        meta = recipe / project.meta_file.name
        meta.write_text(_with_source_paths(read_text(project.meta_file), resolved, project), encoding="utf-8")
        for script in recipe.glob("*.sh"):  # bash takes a carriage return for part of a word
            script.write_text(read_text(script), encoding="utf-8", newline="\n")
    for patch in (patch for source in resolved.sources for patch in source.patches):
        staged = Path(os.path.normpath(recipe / patch.name))
        if staged.is_relative_to(folder):
            staged.parent.mkdir(parents=True, exist_ok=True)
            staged.write_bytes(patches[patch.file])
    linked = os.name != "nt" and (project.root != project.recipe_dir or any(neighbours))
    for neighbour in project.recipe_dir.parent.iterdir() if linked else ():
        # conda-build would copy the address of the repository, password and all, into each package.
        wanted = neighbour.name != ".git" or any(source.git_url for source in resolved.sources)
        if wanted and not (folder / neighbour.name).exists():
            (folder / neighbour.name).symlink_to(neighbour)
    if cuda_archs:
        replace_archs(recipe, cuda_archs)


def _with_source_paths(text: str, resolved: ResolvedJob, project: Project) -> str:
    """The recipe with its local sources named by their absolute paths, which `--source` may have changed."""
    lines, section, placed = text.split("\n"), "", False
    only = resolved.sources[0].path if len(resolved.sources) == 1 else ""
    for index, line in enumerate(lines):
        section = line.partition(":")[0] if line[:1].isalpha() else section
        found = _LOCATION.match(line) if section == "source" else None
        if found and only:
            # One `path` stands where each entry or branch had its first key; the others go, with their list items.
            new_entry = "-" in found[1] or found[2] in ("url", "path", "git_url", "git")
            selector = re.search(r"\s+#\s*\[.*\]\s*$", line)
            keep = new_entry and ("-" in found[1] or selector or not placed)
            lines[index] = f"{found[1]}path: {scalar(only, str)}{selector[0] if selector else ''}" if keep else ""
            placed, following = placed or bool(keep), index + 1
            while not line.partition(":")[2].strip() and re.match(r"\s*-\s+\S+://", "".join(lines[following:][:1])):
                lines[following], following = "", following + 1
        elif found and found[2] == "path" and "{" not in line:
            relative = line[found.end() :].partition(" #")[0].strip().strip("\"'")
            lines[index] = line.replace(relative, str((project.recipe_dir / relative).resolve()), 1)
        placed = placed and not re.match(r"\s*\{%-?\s*(if|el)", line)
    return "\n".join(lines)


def variant_text(resolved: ResolvedJob) -> str:
    """Block style and quoted, so that no line looks like a selector and 3.10 stays text."""
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.default_style, yaml.width = False, "'", 10_000  # type: ignore[assignment]
    yaml.dump(matrix.variant_file(resolved.job), stream)
    return stream.getvalue()
