"""Where feedwright keeps what it can make again."""

import os
from pathlib import Path

import platformdirs


def cache_dir(*parts: str) -> Path:
    """A folder of the cache, made if it is missing."""
    root = os.environ.get("FEEDWRIGHT_CACHE_DIR") or platformdirs.user_cache_dir("feedwright")
    folder = Path(root, *parts).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
