"""Keeps conda-build quick on a package of thousands of files, such as libtorch with its 9,000 headers."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from conda_build import utils


def apply() -> None:
    copy_into = utils.copy_into

    def copy(source: str, target: str, *arguments: Any, **options: Any) -> None:
        """It copies each file of the core into every output's prefix, and would take a file lock for each."""
        plain = options.get("symlinks") and os.path.isfile(source) and not os.path.islink(source)
        if not plain or os.path.isdir(target):
            copy_into(source, target, *arguments, **options)
            return
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.lexists(target):  # the installed core package, which is linked to the package cache
            os.unlink(target)
        shutil.copy2(source, target)

    utils.copy_into = copy


@contextmanager
def choosing(output: dict[str, Any]) -> Iterator[None]:
    """For an output's `files`, it compares each file that stays behind with each that is taken.

    So it is told that none is taken, and then that the prefix holds just those that stay, which gives the same set.
    """
    expand, list_files = utils.expand_globs, utils.prefix_files

    def expand_globs(patterns: Any, prefix: str) -> Any:
        found = expand(patterns, prefix)
        if patterns is not output.get("files"):
            return found
        taken = set(map(os.path.normpath, found))
        taken |= {
            str(parent) for folder in set(map(os.path.dirname, taken)) for parent in PurePath(folder, "x").parents
        }

        def staying(prefix: str) -> Any:
            utils.prefix_files = list_files
            return list_files(prefix) - taken

        utils.prefix_files = staying
        return []

    utils.expand_globs = expand_globs
    try:
        yield
    finally:
        utils.expand_globs, utils.prefix_files = expand, list_files
