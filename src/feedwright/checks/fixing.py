"""Making the safe edits that findings carry. Every other byte of a file stays as it is."""

import codecs
from collections.abc import Iterable
from pathlib import Path

from feedwright.errors import Place
from feedwright.findings import Edit, Finding
from feedwright.project import Project
from feedwright.system.files import write_files


def fix(project: Project, findings: Iterable[Finding]) -> list[Place]:
    """Makes the findings' edits in the files that people write, and returns the lines that it changed.

    An edit is left out if its line no longer holds the text to replace exactly once. Open the project again afterwards.
    """
    files: dict[Path, list[bytes]] = {}
    changed = []
    for edit in dict.fromkeys(edit for finding in findings for edit in finding.edits):
        if (path := Path(edit.place.file)) in project.written_files and edit.place.line:
            lines = files.setdefault(path, path.read_bytes().splitlines(keepends=True))
            if edit.place.line <= len(lines) and (new := _edited(lines[edit.place.line - 1], edit)) is not None:
                lines[edit.place.line - 1] = new
                changed.append(edit.place)
    write_files({path: b"".join(files[path]) for path in {Path(place.file) for place in changed}})
    return sorted(set(changed))


def _edited(line: bytes, edit: Edit) -> bytes | None:
    if line.count(edit.old.encode()) != 1:
        return None
    if edit.new is None:
        return codecs.BOM_UTF8 if line.startswith(codecs.BOM_UTF8) else b""
    ending = "\r\n" if line.endswith(b"\r\n") else "\n"
    return line.replace(edit.old.encode(), edit.new.replace("\n", ending).encode())
