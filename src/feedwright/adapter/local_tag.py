"""Puts a local tag into build strings, where the patterns that recipes write for their own outputs still match."""

import re
from typing import Any

_AFTER_THE_HASH = re.compile(r"h[0-9a-f]{7}(?=_|$)")
_BEFORE_THE_NUMBER = re.compile(r"(?<![^_])\d+$")


def tagged(build: str, tag: str) -> str:
    """Returns `cpu_h1234567_local_TAG_100` for `cpu_h1234567_100`, which `cpu_*` and `*_100` both match."""
    if found := _AFTER_THE_HASH.search(build):
        return f"{build[: found.end()]}_local_{tag}{build[found.end() :]}"
    if found := _BEFORE_THE_NUMBER.search(build):
        return f"{build[: found.start()]}local_{tag}_{found[0]}"
    return f"{build}_local_{tag}"


def untagged(build: str, tag: str) -> str:
    return f"_{build}_".replace(f"_local_{tag}_", "_")[1:-1]


def tagged_recipe(text: str, tag: str) -> str:
    """Returns a recipe.yaml with the tag in each build string that it states."""

    def edit(found: re.Match[str]) -> str:
        parent = re.findall(rf"(?m)^ {{0,{len(found[2]) - 1}}}(\w+):", text[: found.start()])
        if parent[-1:] != ["build"]:
            return found[0]
        value, masked = found[4], re.sub(r"\$\{\{.*?\}\}", lambda jinja: "x" * len(jinja[0]), found[4])
        hashed = re.search(r"\$\{\{\s*hash\s*\}\}", value)
        at = hashed.end() if hashed else masked.rfind("_") if "_" in masked else len(value)
        return f"{found[1]}{value[:at]}_local_{tag}{value[at:]}{found[5]}"

    return re.sub(r"""(?m)^(( +)string: +(["']?))([^|>\n].*?)(\3(?: +#.*)? *)$""", edit, text)


def apply_to_rattler_build(tag: str) -> None:
    """A build string that the recipe does not state gets the tag in front."""
    from rattler_build import RenderConfig
    from rattler_build._rattler_build import render

    def with_recipe_path(config: Any, path: Any) -> Any:
        platforms = {"target_platform": config.target_platform, "build_platform": config.build_platform}
        return render.RenderConfig(**platforms, experimental=True, recipe_path=path, build_string_prefix=f"local_{tag}")

    RenderConfig._with_recipe_path = with_recipe_path  # type: ignore[assignment]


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
