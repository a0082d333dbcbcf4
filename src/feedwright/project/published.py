"""The recipe inside a published package."""

import shutil
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.system.cache import cache_dir
from feedwright.system.files import sha256_of
from feedwright.system.packages import extract_info
from feedwright.system.seals import made_once


def recipe_of(package: Path) -> Path:
    """A folder with the recipe as it was written, and the variant that the package was built with. Do not edit it."""
    return made_once(cache_dir("recipes") / sha256_of(package), lambda draft: _unpack(package, draft)) / "recipe"


def _unpack(package: Path, draft: Path) -> None:
    extract_info(package, draft)
    found = draft / "info/recipe"
    original = found / "parent" if (found / "parent").is_dir() else found
    if not original.is_dir():
        raise InputError("this package holds no recipe", Place(str(package)))
    if (original / "meta.yaml.template").exists():
        (original / "meta.yaml.template").replace(original / "meta.yaml")
    if original != found and (found / "conda_build_config.yaml").exists():
        (found / "conda_build_config.yaml").replace(original / "conda_build_config.yaml")
    original.rename(draft / "recipe")
    shutil.rmtree(draft / "info")
