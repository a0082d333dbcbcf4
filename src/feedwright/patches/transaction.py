"""Changes several files, or none."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feedwright.patchfiles.diffs import LINK
from feedwright.patchfiles.trees import Blob


@contextmanager
def changing(files: Mapping[Path, Blob | None]) -> Iterator[None]:
    """Writes and removes files. If that fails, or the block does, all are put back as they were."""
    originals = []
    with ExitStack() as undo:
        for path, blob in sorted(files.items(), key=lambda item: item[1] is not None):
            original = path.with_name(f".{os.urandom(6).hex()}.original")
            if os.path.lexists(path):
                path.rename(original)
                undo.callback(original.replace, path)
                originals.append(original)
            if blob is None:
                continue
            for folder in reversed([folder for folder in path.parents if not folder.is_dir()]):
                folder.mkdir()
                undo.callback(folder.rmdir)
            undo.callback(path.unlink, missing_ok=True)
            blob.write(path)
            if blob.mode != LINK and original.is_file() and not original.is_symlink():
                shutil.copymode(original, path)
                blob.set_mode(path)
        yield
        undo.pop_all()
    for original in originals:
        original.unlink()
