"""Reads and edits the file that lists a project's patches. Only here does a model differ from a hand-written recipe."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter
from feedwright.generation import generate
from feedwright.patches import meta_list, model_list
from feedwright.patches.numbering import Entry
from feedwright.patches.series import main_series, merged
from feedwright.patchfiles.parse import read_patch
from feedwright.project import Project
from feedwright.project.recipe_editor import RecipeEditor


class ModelFile:
    def __init__(self, project: Project, path: Path) -> None:
        self.project, self.path, self.names_start_at = project, path, project.patch_root

    def entries(self, report: Reporter) -> Iterator[Entry]:
        self.project.fetch_inherited(report)
        for patch in merged(main_series(self.project.resolve())):
            yield Entry(patch.name, read_patch(patch.file), condition=patch.condition, why=patch.why)

    def edited(self, before: Sequence[str], entries: Sequence[Entry]) -> bytes:
        return model_list.edit_list(self.path.read_bytes(), before, entries)

    def lines_for(self, name: str, condition: str) -> list[str]:
        return [model_list.item_line(Entry(name)) + (f"  # when {condition}" if condition else "")]

    def finish_edit(self) -> None:
        generate(self.project)


class HandwrittenFile:
    def __init__(self, project: Project) -> None:
        self.project, self.path, self.names_start_at = project, project.meta_file, project.recipe_dir

    def entries(self, report: Reporter) -> Iterator[Entry]:
        """Reads the text, since a package's recipe has one variant only, which would hide other platforms' patches."""
        recipe, project = RecipeEditor.read(self.path), self.project
        for node, name in recipe.listed("patches", self.path):
            if node.jinja:
                report(Event("warning", "a Jinja block holds it there; give it its condition here", name))
            file = next((path for root in (project.recipe_dir, project.root) if (path := root / name).exists()), None)
            if not file or not file.resolve().is_relative_to(project.root):
                raise InputError(f"lists {name}, which is not in that feedstock", Place(str(self.path), node.index + 1))
            yield Entry(name, read_patch(file), condition=node.condition, why=recipe.comment_above(node))

    def edited(self, before: Sequence[str], entries: Sequence[Entry]) -> bytes:
        return meta_list.edit_list(self.path.read_bytes(), before, entries, self.project.format == "v0")

    def lines_for(self, name: str, condition: str) -> list[str]:
        return meta_list.item_lines(Entry(name, condition=condition), self.project.format == "v0")

    def finish_edit(self) -> None:
        """Nothing is generated from a hand-written recipe."""


def list_file(project: Project) -> ModelFile | HandwrittenFile:
    return ModelFile(project, project.model_file) if project.model_file else HandwrittenFile(project)
