"""Puts a local tag into build strings, where the patterns that recipes write for their own outputs still match."""

import re
from typing import Any

_AFTER_THE_HASH = re.compile(r"h[0-9a-f]{7}(?=_|$)")
_BEFORE_THE_NUMBER = re.compile(r"(?<![^_])\d+$")


def tagged(build: str, tag: str) -> str:
    """Returns `cpu_h1234567_local.TAG_100` for `cpu_h1234567_100`, which `cpu_*` and `*_100` both match."""
    if found := _AFTER_THE_HASH.search(build):
        return f"{build[: found.end()]}_local.{tag}{build[found.end() :]}"
    if found := _BEFORE_THE_NUMBER.search(build):
        return f"{build[: found.start()]}local.{tag}_{found[0]}"
    return f"{build}_local.{tag}"


def untagged(build: str, tag: str) -> str:
    """It takes a requirement that holds a build string, too."""
    word = re.escape(f"local.{tag}")
    return re.sub(rf"_{word}(?![A-Za-z0-9.])|(?<![A-Za-z0-9.]){word}_", "", build)


def apply_to_conda_build(tag: str) -> None:
    """File names, exact pins and PKG_BUILD_STRING all come from this one method."""
    from conda_build.metadata import MetaData

    plain = MetaData.build_id

    def build_id(self: Any) -> str:
        # conda-build writes the string back into the recipe, and later adds the hash to that.
        section = self.meta.get("build") or {}
        if not (stated := section.get("string")):
            return tagged(plain(self), tag)
        section["string"] = untagged(str(stated), tag)
        try:
            return tagged(plain(self), tag)
        finally:
            section["string"] = stated

    MetaData.build_id = build_id
