"""What the recipe inside a package allows and lists, whether conda-build or rattler-build wrote it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from feedwright.errors import InputError
from feedwright.resolved import PROFILE_KEY

RECIPE_FILES = ("info/recipe/rendered_recipe.yaml", "info/recipe/meta.yaml")


class Recipe:
    """Parsing takes longer than auditing a small package, so rules ask only once they have found something."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._text = next((texts[name] for name in RECIPE_FILES if name in texts), "")

    def allows_missing(self, library: str, user: str) -> bool:
        patterns = self._list("build", "missing_dso_allowlist") or self._list("build", "missing_dso_whitelist")
        patterns += self._list("recipe", "build", "dynamic_linking", "missing_dso_allowlist")
        name = library.rpartition("/")[2].lower()
        # conda-build matches against a place such as $RPATH/NAME, so the last part of a pattern is what counts.
        for pattern in map(str.lower, patterns):
            if fnmatchcase(library.lower(), pattern) or fnmatchcase(f"$rpath/{name}", pattern):
                return True
            if (last := pattern.rpartition("/")[2]).strip("*") and fnmatchcase(name, last):
                return True
        return any(fnmatchcase(user, pattern) for pattern in self._list("build", "overlinking_ignore_patterns"))

    def allows_run_path(self, folder: str) -> bool:
        patterns = self._list("build", "runpath_allowlist") or self._list("build", "runpath_whitelist")
        patterns += self._list("recipe", "build", "dynamic_linking", "rpath_allowlist")
        return any(fnmatchcase(folder, pattern) or folder == pattern.rstrip("/*") for pattern in patterns)

    def requirements(self, section: str) -> list[list[str]]:
        """The words of each: the name, then the version and build where the recipe was rendered with them."""
        listed = self._list("requirements", section) + self._list("recipe", "requirements", section)
        return [spec.split() for spec in listed if spec.strip()]

    @property
    def asks_for_pytorch_profile(self) -> bool:
        return "pytorch" in self._list("extra", PROFILE_KEY) + self._list("recipe", "extra", PROFILE_KEY)

    def _list(self, *keys: str) -> list[str]:
        if keys[-1] not in self._text:
            return []
        value = self._document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]

    @cached_property
    def _document(self) -> Any:
        from feedwright.system.files import MAX_TEXT_BYTES
        from feedwright.system.yaml_text import parse_yaml

        # rattler-build appends the whole record of every dependency.
        text = self._text.partition("\nfinalized_dependencies:")[0]
        try:
            return parse_yaml(text, Path("meta.yaml")) if len(text) <= MAX_TEXT_BYTES else None
        except InputError:
            return None  # old packages carry the recipe unrendered
