"""Reading users' files, and writing ours whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feedwright.errors import InputError, Place

MAX_TEXT_BYTES = 4 * 2**20


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file that a user edits, with LF line ends and no byte order mark."""
    if not path.is_file():
        raise InputError("no such file", Place(str(path)))
    if path.stat().st_size > limit:
        raise InputError(f"larger than the limit of {limit // 2**20} MiB", Place(str(path)))
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 text", Place(str(path), line), hint="save it as UTF-8") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a free path beside `path`. The file or folder made there takes its place if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        remove(draft)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Writes every file before it replaces any, so that a full disk changes nothing."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            draft = drafts.enter_context(replacing(path.resolve() if path.is_symlink() else path))
            draft.write_bytes(content)
            if path.exists():
                shutil.copymode(path, draft)


def copy_folder(source: Path, target: Path, left_out: Callable[[Path], bool]) -> None:
    """Links are followed. One that leads nowhere, such as an editor's lock, is left out too."""

    def ignored(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if left_out(Path(parent, name)) or not Path(parent, name).exists()]

    shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)


def remove(path: Path) -> None:
    """Removes a file, link or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        try:
            shutil.rmtree(path)
        except PermissionError:  # build tools leave read-only folders behind
            path.chmod(0o700)
            for parent, folders, _ in os.walk(path):
                for folder in (Path(parent, name) for name in folders):
                    if not folder.is_symlink():
                        folder.chmod(0o700)
            shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def tail(log: Path, start: int = 0) -> str:
    """The last 8 KiB of a log, but nothing before `start`."""
    with log.open("rb") as file:
        file.seek(max(start, os.fstat(file.fileno()).st_size - 2**13))
        return file.read(2**13).decode(errors="replace")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: object) -> str:
    """A stable digest of JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()
