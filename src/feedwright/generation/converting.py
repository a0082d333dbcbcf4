"""Converts an adopted meta.yaml to a recipe.yaml, with its model, if the two are proved to build the same."""

from feedwright.comparison.across_formats import conversion_differences
from feedwright.documents.converting import as_v1
from feedwright.documents.kept import with_facts
from feedwright.documents.model_code import model_code
from feedwright.documents.reading import read_document
from feedwright.documents.wording import reworded, with_notice
from feedwright.documents.writing import text_of
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Event, Reporter
from feedwright.generation.folder import Generated
from feedwright.generation.of_document import generate_document, lock_of
from feedwright.model.document import Document, Field, walk
from feedwright.project import Project
from feedwright.project.documented import document_from
from feedwright.project.generation_record import LOCK_NAME
from feedwright.system import stored
from feedwright.system.files import read_text, remove, write_files


def convert(project: Project, document: Document, check: bool, discard_edits: bool, report: Reporter) -> Generated:
    folder, here = project.recipe_dir, Place(str(project.meta_file))
    if document.file != "meta.yaml":
        raise InputError("an adopted recipe is converted only from meta.yaml to recipe.yaml", here)
    if generate_document(project, document, check=True, discard_edits=False).changed:
        raise EditsError("this and the model differ", here, hint="run `feedwright generate` first")
    original = read_document(read_text(project.meta_file), str(project.meta_file))
    if read_text(folder / "model.py") != model_code(original) and not discard_edits:
        message = "converting writes the model again, which keeps what it says but not how you have laid it out"
        raise EditsError(message, Place(str(folder / "model.py")), hint="to go on, add --discard-edits")
    draft = text_of(as_v1(original, [path.name for path in folder.iterdir()]))
    converted = read_document(draft, "recipe.yaml")
    code = model_code(converted)
    model = document_from(code)
    text = with_notice(reworded(with_facts(model, converted), draft))
    states_string = any(isinstance(part, Field) and part.name == "string" for part in walk(original.items))
    try:
        found = conversion_differences(project, text, states_string, report)
        details = [f"{one.where}: {one.scope}: {one.summary}" for one in found]
    except InputError as error:
        if not (error.place and error.place.file.endswith("recipe.yaml")):
            raise
        details = [error.message, *text.split("\n")[: error.place.line or 0][-1:]]
    if details:
        raise InputError("a recipe.yaml would not build the same", here, details=details, hint="nothing was written")
    contents = {"recipe.yaml": text.encode(), "model.py": code.encode(), LOCK_NAME: stored.encode(lock_of(model))}
    if not check:
        write_files({folder / name: content for name, content in contents.items()})
        remove(project.meta_file)
        if project.forge_settings and project.forge_settings.get("conda_build_tool") != "rattler-build":
            report(Event("warning", "set `conda_build_tool: rattler-build` in conda-forge.yml, and re-render"))
    return Generated(folder, tuple(contents), (*contents, project.meta_file.name))
