"""The model is drafted, run and proved apart from the project. Only then is it written."""

from dataclasses import dataclass, replace
from pathlib import Path

from feedwright.adoption.first_step.apply import adopt_handover
from feedwright.comparison import Change
from feedwright.comparison.renderings import prove
from feedwright.documents.kept import with_facts
from feedwright.documents.model_code import model_code
from feedwright.documents.reading import read_document
from feedwright.documents.writing import text_of
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter, silent
from feedwright.generation.of_document import lock_of
from feedwright.project import Project
from feedwright.project.documented import document_from
from feedwright.project.generation_record import LOCK_NAME
from feedwright.system import stored
from feedwright.system.files import read_text, write_files


@dataclass(frozen=True)
class Adopted:
    files: tuple[Path, ...]
    """These were written. There are none if something is left over, unless `force` was given."""
    jobs: tuple[str, ...]
    """Those in which the model was compared with the recipe."""
    handover: bool
    left_over: tuple[Change, ...]
    """From the recipe to the model."""
    notes: tuple[str, ...]


def adopt(project: Project, *, handover: bool = True, force: bool = False, report: Reporter = silent) -> Adopted:
    """Adds model.py to the recipe folder if it generates a recipe of exactly the same meaning in every job.

    With `handover`, scripts that edit CMake's cache get the checked hand-over. No other file is changed.
    """
    _refuse_unsuitable(project)
    original = read_document(read_text(project.meta_file), str(project.meta_file))
    model = document_from(model_code(original))
    # `generate` keeps the wording of the file that it replaces. The proof is of what the model says without that help.
    jobs, left_over = prove(project, text_of(with_facts(model, original)), report)
    if not jobs:
        raise InputError("the recipe skips every job, so a model could not be proved", Place(str(project.meta_file)))
    if left_over and not force:
        return Adopted((), jobs, False, left_over, ())
    listed = [f"{one.where}: {one.scope}: {one.summary}" for one in left_over]
    contents = {project.recipe_dir / "model.py": model_code(replace(original, left_over=listed)).encode()}
    if not left_over:
        contents[project.recipe_dir / LOCK_NAME] = stored.encode(lock_of(model))
    scripts: tuple[Path, ...] = ()
    has_handover, notes = False, []
    if handover and not left_over:
        try:
            done = adopt_handover(project, report=report)
            scripts = (*(script.file for script in done.scripts), *([done.helper] if done.helper_written else []))
            has_handover = True
        except (InputError, EditsError) as error:
            notes.append(f"the scripts stay as they are, with no checked hand-over: {error.message}")
    write_files(contents)
    return Adopted((*contents, *scripts), jobs, has_handover, left_over, tuple(notes))


def _refuse_unsuitable(project: Project) -> None:
    model = project.recipe_dir / "model.py"
    if model.exists() or model.is_symlink():
        raise EditsError("this project has a model already", Place(str(model)))
    if any(line.code == "  final: true" for line in project.lines):  # conda-build puts this under `extra`
        hint = "the recipe as it was written is meta.yaml.template; rename that to meta.yaml"
        raise InputError(
            "this is a recipe as conda-build rendered it for one job", Place(str(project.meta_file)), hint=hint
        )
