"""Converts a Document to the other format, if the two recipes are proved to build the same."""

from feedwright.comparison.across_formats import conversion_differences
from feedwright.documents.converting.to_v0 import as_v0
from feedwright.documents.converting.to_v1 import as_v1
from feedwright.documents.kept import with_facts
from feedwright.documents.model_code import model_code
from feedwright.documents.reading import read_document
from feedwright.documents.wording import reworded, with_notice
from feedwright.documents.writing import text_of
from feedwright.errors import EditsError, InputError, ModelError, Place
from feedwright.events import Reporter
from feedwright.model.document import Document, Field, walk
from feedwright.project import Project
from feedwright.project.documented import document_from, is_edited, refuse_stale
from feedwright.system.files import read_text


def converted(project: Project, document: Document, file: str, report: Reporter) -> dict[str, str]:
    """Returns the text of `file` and of the model.py that generates it."""
    here = Place(str(project.meta_file))
    refuse_stale(document, project.recipe_dir)
    if is_edited(document, project.recipe_dir):
        raise EditsError("this has an edit that the model lacks", here, hint="run `feedwright generate --absorb` first")
    original = read_document(read_text(project.meta_file), str(project.meta_file))
    names = [path.name for path in project.recipe_dir.iterdir()]
    try:
        draft = text_of((as_v1 if file == "recipe.yaml" else as_v0)(original, names))
    except ModelError as error:  # the other format cannot spell a value
        raise InputError(error.message, error.place or here, hint=error.hint) from None
    drafted = read_document(draft, file)
    code = model_code(drafted)
    text = with_notice(reworded(with_facts(document_from(code), drafted), draft))
    states_string = any(isinstance(part, Field) and part.name == "string" for part in walk(original.items))
    try:
        found = conversion_differences(project, file, text, states_string, report)
        details = [f"{one.where}: {one.scope}: {one.summary}" for one in found]
    except InputError as error:
        if not (error.place and error.place.file.endswith(file)):
            raise
        details = [error.message, *text.split("\n")[: error.place.line or 0][-1:]]
    if details:
        raise InputError(f"a {file} would not build the same", here, details=details, hint="nothing was written")
    return {file: text, "model.py": code}
