"""Absorbs an edit: the model is edited and proved apart from the project, and only then written."""

import difflib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from feedwright.absorbing.into_document import BY_HAND, absorb_into_document
from feedwright.absorbing.into_recipe import RecipeSearch
from feedwright.comparison import Change, compare
from feedwright.comparison.renderings import prove, with_files
from feedwright.comparison.views import views_of
from feedwright.documents.kept import with_facts
from feedwright.documents.reading import read_document
from feedwright.documents.wording import meaning
from feedwright.documents.writing import text_of
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter, silent
from feedwright.generation import Generated, generate
from feedwright.generation.edits import on_disk
from feedwright.generation.fingerprints import fingerprint
from feedwright.generation.of_document import refuse_unfit
from feedwright.model.document import Document
from feedwright.project import Project
from feedwright.project.documented import model_meaning
from feedwright.project.generated import render
from feedwright.project.generation_record import read_lock
from feedwright.project.model_file import run_model
from feedwright.system.files import digest, read_text, write_files


@dataclass(frozen=True)
class Absorbed:
    generated: Generated
    diff: str = ""
    """This is what changed in the model, as a unified diff. It is empty if there was no edit to absorb."""
    jobs: tuple[str, ...] = ()
    """Those in which the new model was proved against the edited file."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Draft:
    contents: dict[Path, bytes]
    jobs: tuple[str, ...]
    differences: Sequence[Change]
    notes: Sequence[str] = ()


def absorb(project: Project, *, report: Reporter = silent) -> Absorbed:
    """Takes the hand edits of the generated recipe file into the model, and generates. It does all or nothing."""
    with suppress(EditsError):
        return Absorbed(generate(project, report=report))
    draft = _for_document(project, project.document, report) if project.document else _for_recipe(project, report)
    if draft.differences:
        details = [f"{one.where}: {one.scope}: {one.summary}" for one in draft.differences]
        message = "the edited model would not mean the same as this file"
        raise EditsError(message, Place(str(project.meta_file)), details=details, hint=BY_HAND)
    diff = "".join(_diff(path, content) for path, content in draft.contents.items())
    write_files({path: content for path, content in draft.contents.items() if content != path.read_bytes()})
    generated = generate(Project(project.root, project.recipe_dir, project.local), discard_edits=True, report=report)
    return Absorbed(generated, diff, draft.jobs, tuple(draft.notes))


def _diff(path: Path, content: bytes) -> str:
    old, new = read_text(path).splitlines(), content.decode("utf-8-sig").splitlines()
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, path.name, path.name, n=1, lineterm=""))


def _require_unchanged_model(project: Project, generates: str) -> None:
    """Only a digest of what was generated is kept, so an edit can be found only while the model still gives that."""
    known, place = read_lock(project.recipe_dir).generated.get(project.meta_file.name), Place(str(project.meta_file))
    if known is None:
        raise EditsError("this file was not generated from the model, so it has no edit to absorb", place, hint=BY_HAND)
    if known != generates:
        hint = "set the model's change aside, as with `git stash -- recipe/model.py`, absorb, and then bring it back"
        raise EditsError("both this file and the model have changed since it was generated", place, hint=hint)


def _for_document(project: Project, document: Document, report: Reporter) -> _Draft:
    refuse_unfit(project, document)
    _require_unchanged_model(project, digest(model_meaning(document)))
    model, text = project.recipe_dir / "model.py", read_text(project.meta_file)
    edited = read_document(text, str(project.meta_file))
    content, notes = absorb_into_document(model, edited)
    result = run_model(model, content.decode("utf-8-sig"))["recipe"]
    if model_meaning(result) != meaning(text, document.file):
        differing = difflib.unified_diff(model_meaning(result), meaning(text, document.file), n=0)
        details = ["- from the edited model, + on disk:", *[line for line in differing if line[0] != "@"][2:]]
        raise EditsError("the model cannot take all of this edit", Place(str(model)), details=details, hint=BY_HAND)
    return _Draft({model: content}, *prove(project.as_on_disk(), text_of(with_facts(result, edited)), report), notes)


def _for_recipe(project: Project, report: Reporter) -> _Draft:
    if project.format != "v0":
        raise InputError("for this kind of model, only an edit of meta.yaml is absorbed", Place(str(project.meta_file)))
    fresh, known = render(project), read_lock(project.recipe_dir).generated
    for name, text in on_disk(project, fresh).items():
        if name != "meta.yaml" and fingerprint(name, text) not in (
            known.get(name),
            fingerprint(name, fresh.get(name, "")),
        ):
            raise EditsError("an edit of a script is not absorbed", Place(str(project.recipe_dir / name)), hint=BY_HAND)
    _require_unchanged_model(project, fingerprint("meta.yaml", fresh["meta.yaml"]))
    files = {path.name: path for path in project.written_files if path.suffix == ".py"}
    texts = {name: read_text(path) for name, path in {**files, "meta.yaml": project.meta_file}.items()}
    with with_files(project, texts) as copy:
        contents = {name: path.read_bytes() for name, path in files.items()}
        search = RecipeSearch(copy, contents, Place(str(project.meta_file)))
        search.run()
    # The model decides the order of a list, so this is `diff`'s comparison, to which that means nothing.
    views = []
    for text in (search.text, texts["meta.yaml"]):
        with with_files(project, {"meta.yaml": text}) as by_hand:
            try:
                views.append(views_of(by_hand, project.candidate_jobs(), report))
            except InputError:
                project.as_on_disk().read(project.candidate_jobs(), report)  # it raises with the user's own file
                raise
    changes = [one for one in compare(*views).changes if one.aspect != "source"]  # a local one may hold the recipe
    contents_by_path = {files[name]: content for name, content in search.contents.items()}
    return _Draft(contents_by_path, tuple(view.job.id for view in views[0]), changes)
