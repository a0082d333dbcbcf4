"""The generated files in the project's own recipe folder."""

import os
from pathlib import Path

from feedwright.events import Reporter, silent
from feedwright.generation.edits import on_disk, refuse_edits
from feedwright.generation.fingerprints import fingerprint, same_but_for_spacing
from feedwright.generation.folder import Generated, encoded, generate_folder
from feedwright.project import Project
from feedwright.project.generated import render
from feedwright.project.generation_record import LOCK_NAME, Lock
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
    project.resolve()
    if out and out.resolve() != project.recipe_dir:
        return generate_folder(project, out.absolute(), format, check, discard_edits, report)
    texts = render(project, format)
    if not check and not discard_edits:
        refuse_edits(project, texts, report)
    lock = Lock(
        {name: fingerprint(name, text) for name, text in texts.items()},
        [project.inherited_series(source, report) for source in project.inherits],
    )
    texts[LOCK_NAME] = stored.encode(lock).decode()
    present = on_disk(project, texts)
    obsolete = [name for name in present if name not in texts]
    sound = {name: text for name, text in present.items() if not _unfit_for_bash(project.recipe_dir / name)}
    if check:
        same = {name for name, text in sound.items() if same_but_for_spacing(name, text, texts.get(name, ""))}
    else:
        same = {name for name, text in sound.items() if text == texts.get(name)}
        write_files({project.recipe_dir / name: encoded(name, texts[name]) for name in texts if name not in same})
        for name in obsolete:
            remove(project.recipe_dir / name)
    return Generated(project.recipe_dir, tuple(texts), (*(name for name in texts if name not in same), *obsolete))


def _unfit_for_bash(path: Path) -> bool:
    """It has CRLF or a byte order mark. On Windows, git checks files out that way, and bash does not run them."""
    return path.suffix == ".sh" and os.name != "nt" and path.read_bytes() != read_text(path).encode()
