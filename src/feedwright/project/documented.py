"""A project whose model is a Document. Its recipe file is what every verb reads, so the two must agree."""

from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.documents.kept import with_facts, without_facts
from feedwright.documents.reading import read_document
from feedwright.documents.wording import meaning, reworded, with_notice
from feedwright.documents.writing import text_of
from feedwright.errors import Place, StaleError
from feedwright.model.document import Document
from feedwright.project.generation_record import read_lock
from feedwright.project.model_file import load_model
from feedwright.system.files import digest, read_text


def document_from(code: str) -> Document:
    """Runs the text of a model.py that feedwright has written, as it will be run from its file."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "model.py")
        path.write_text(code, encoding="utf-8")
        document = load_model(path)
    assert isinstance(document, Document)
    return document


def present_text(document: Document, recipe_dir: Path) -> str:
    path = recipe_dir / document.file
    return read_text(path) if path.exists() else ""


def generated_text(document: Document, recipe_dir: Path) -> str:
    """Returns what `generate` writes. It keeps the facts and the wording of the file that is there."""
    present = present_text(document, recipe_dir)
    return with_notice(reworded(with_facts(document, read_document(present, document.file)), present))


def model_meaning(document: Document) -> list[str]:
    return meaning(text_of(without_facts(document, 0)), document.file)


def is_edited(document: Document, recipe_dir: Path) -> bool:
    """Says whether the file says something that was not generated, and that the model does not say either."""
    said = meaning(present_text(document, recipe_dir), document.file)
    known = read_lock(recipe_dir).generated.get(document.file)
    return bool(said) and digest(said) != known and said != model_meaning(document)


def refuse_stale(document: Document, recipe_dir: Path) -> None:
    """Raises if the model says something that the file does not yet. An edit of the file is no reason to."""
    said = model_meaning(document)
    if document.left_over or digest(said) == read_lock(recipe_dir).generated.get(document.file):
        return
    if said != meaning(present_text(document, recipe_dir), document.file):
        place = Place(str(recipe_dir / document.file))
        raise StaleError("model.py has changed since this was generated", place, hint="run `feedwright generate`")
