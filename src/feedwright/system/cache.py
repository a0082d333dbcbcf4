"""Where feedwright keeps what it can make again."""

import errno
import hashlib
import os
import re
import tempfile
from pathlib import Path

import platformdirs

from feedwright.errors import InputError

MARK = ".feedwright"
"""In each folder that we made, since the cache may be pointed at a place that holds other things."""
LIMIT_VARIABLE = "FEEDWRIGHT_CACHE_LIMIT_GB"
_DEFAULT_LIMIT_GB = 60
_JOB_PATH_LENGTH = 96
_SHORTEST_JOB_NAME = 16


def cache_dir(*parts: str) -> Path:
    """A folder of the cache, made if it is missing."""
    root = os.environ.get("FEEDWRIGHT_CACHE_DIR") or platformdirs.user_cache_dir("feedwright")
    folder = Path(root, *parts).absolute()
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        if parts:
            Path(root, parts[0], MARK).touch()
    return folder


def cache_limit() -> int:
    """In bytes."""
    try:
        return int(float(os.environ.get(LIMIT_VARIABLE, _DEFAULT_LIMIT_GB)) * 10**9)
    except (ValueError, OverflowError):
        raise InputError(f"{LIMIT_VARIABLE} must be a number of gigabytes") from None


def work_dir() -> Path:
    """Where builds run. Compilers and scripts break on spaces and the like, so such a cache path is not used.

    Nor is one that is too long for `job_dir`.
    """
    folder = cache_dir("work").resolve()
    if (
        re.fullmatch(r"[\w/\\:.+-]+", str(folder), re.ASCII)
        and len(str(folder)) < _JOB_PATH_LENGTH - _SHORTEST_JOB_NAME
    ):
        return folder
    private = Path(tempfile.gettempdir(), f"feedwright-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}").resolve()
    private.mkdir(mode=0o700, exist_ok=True)
    if hasattr(os, "getuid") and private.stat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "this folder belongs to another user", str(private))
    (private / "work").mkdir(exist_ok=True)
    return private / "work"


def job_dir(identity: str) -> Path:
    """A path of one length on every machine.

    conda-build pads the host prefix to 255 characters, so only then do relative paths, and so cached objects, agree.
    """
    length = 0 if os.name == "nt" else _JOB_PATH_LENGTH - 1 - len(str(work_dir()))
    return (
        work_dir()
        / hashlib.shake_128(os.fsencode(identity)).hexdigest(_JOB_PATH_LENGTH)[: max(_SHORTEST_JOB_NAME, length)]
    )
