"""Where feedwright keeps what it can make again."""

import errno
import hashlib
import os
import re
import tempfile
from pathlib import Path

import platformdirs

MARK = ".feedwright"
"""In each folder that we made, since the cache may be pointed at a place that holds other things."""
_LONGEST_WORK_PATH = 180
"""conda-build pads a prefix to 255 characters, and cannot shorten one."""


def cache_dir(*parts: str) -> Path:
    """A folder of the cache, made if it is missing."""
    root = os.environ.get("FEEDWRIGHT_CACHE_DIR") or platformdirs.user_cache_dir("feedwright")
    folder = Path(root, *parts).absolute()
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        if parts:
            Path(root, parts[0], MARK).touch()
    return folder


def work_dir() -> Path:
    """Where builds run. Compilers and scripts break on spaces and the like, so such a cache path is not used."""
    folder = cache_dir("work").resolve()
    if re.fullmatch(r"[\w/\\:.+-]+", str(folder), re.ASCII) and len(str(folder)) < _LONGEST_WORK_PATH:
        return folder
    private = Path(tempfile.gettempdir(), f"feedwright-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}").resolve()
    private.mkdir(mode=0o700, exist_ok=True)
    if hasattr(os, "getuid") and private.stat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "this folder belongs to another user", str(private))
    (private / "work").mkdir(exist_ok=True)
    return private / "work"
