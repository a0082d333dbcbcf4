"""The generated files in the project's own recipe folder."""

import os
from pathlib import Path

from feedwright.events import Reporter, silent
from feedwright.generation.edits import on_disk, refuse_edits
from feedwright.generation.feedstock import keep_inherited, warn_of_ignored
from feedwright.generation.fingerprints import lock_for, same_but_for_spacing
from feedwright.generation.folder import Generated, generate_folder
from feedwright.project import Project
from feedwright.project.generated import encoded, render
from feedwright.project.generation_record import LOCK_NAME, read_lock
from feedwright.system import stored
from feedwright.system.files import read_text, remove, write_files


def generate(
    project: Project,
    *,
    check: bool = False,
    out: Path | None = None,
    format: str | None = None,
    discard_edits: bool = False,
    report: Reporter = silent,
) -> Generated:
    """Writes the recipe files in place, or a complete recipe folder to `out`. With `check`, writes nothing."""
    if project.document:
        from feedwright.generation.of_document import generate_document

        return generate_document(
            project, project.document, check=check, out=out, format=format, discard_edits=discard_edits, report=report
        )
    project.resolve()
    if out and out.resolve() != project.recipe_dir:
        return generate_folder(project, out.resolve(), format, check, discard_edits, report)
    texts = render(project, format)
    if not check and not discard_edits:
        refuse_edits(project, texts, report)
    folder, lock, before = project.recipe_dir, lock_for(project, texts, report), read_lock(project.recipe_dir)
    present = on_disk(project, texts)
    obsolete = [name for name in present if name not in texts]
    sound = {name: text for name, text in present.items() if not _unfit_for_bash(folder / name)}
    if check:
        same = {name for name, text in sound.items() if same_but_for_spacing(name, text, texts.get(name, ""))}
    else:
        same = {name for name, text in sound.items() if text == texts.get(name)}
    if (before.generated, before.inherited) == (lock.generated, lock.inherited):
        same.add(LOCK_NAME)
    texts[LOCK_NAME] = stored.encode(lock).decode()
    inherited = keep_inherited(project, before, check, report)
    if not check:
        write_files({folder / name: encoded(name, texts[name]) for name in texts if name not in same})
        for name in obsolete:
            remove(folder / name)
        patches = (project.locate_patch(entry.value)[1] for entry in project.flat.patches)
        warn_of_ignored(folder, [*texts, *patches], report)
    files = (*texts, *(name for name in inherited if (folder / name).exists()))
    return Generated(folder, files, (*(name for name in texts if name not in same), *obsolete, *inherited))


def _unfit_for_bash(path: Path) -> bool:
    """Says whether a script has CRLF or a byte order mark. On Windows, git checks files out so, and no bash runs."""
    return path.suffix == ".sh" and os.name != "nt" and path.read_bytes() != read_text(path).encode()
