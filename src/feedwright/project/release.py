"""The facts that a recipe file owns, since conda-forge's bots edit them there: version, build number and source."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.model.recipe import Release
from feedwright.project.recipe_editor import Node, RecipeEditor

_VARIABLES = {"version": "version", "sha256": "sha256"} | dict.fromkeys(
    ("build", "build_number", "build_num", "number"), "build"
)
_OWNED: dict[tuple[str, ...], str] = {
    ("package", "version"): "version",
    ("build", "number"): "build",
    ("source", "url"): "url",
    ("source", "sha256"): "sha256",
    ("source", "path"): "path",
    ("recipe", "version"): "version",
    ("extra", "recipe-maintainers"): "maintainers",
    ("context", "release_url"): "url",
    **{("context", name): fact for name, fact in _VARIABLES.items()},
}
SHAPES = {"version": r"\d[\w.+!]*(-rc\d+)?", "build": r"\d+", "sha256": r"[0-9a-fA-F]{64}"}


def owned_nodes(recipe: RecipeEditor) -> Iterator[tuple[Node, str]]:
    """Yields each line that states one of the facts, with the fact's name. A later source is another project's."""
    first_source = recipe.first_source()
    for node in recipe.nodes:
        fact = _OWNED.get(node.path, "") if node.path[:1] != ("source",) or node in first_source else ""
        is_stated = "release_url" not in node.written if fact == "url" else "{{" not in node.written
        if fact and is_stated and node.written and node.key != "if":
            yield node, fact


@lru_cache(maxsize=4)
def owned_lines(text: str) -> Sequence[tuple[int, str, str]]:
    """Returns the index, the fact and the value of each such line."""
    return [(node.index, fact, node.written) for node, fact in owned_nodes(RecipeEditor(text))]


def read_release(path: Path) -> Release:
    hint = f"{path.name} owns the version, the build number and the source; see docs/model.md for the smallest one"
    if not path.exists():
        raise InputError("no such file", Place(str(path)), hint=hint)
    recipe = RecipeEditor.read(path)
    found: dict[str, list[str]] = {}
    for node, fact in owned_nodes(recipe):
        for value in node.values(path):
            if fact in SHAPES and not re.fullmatch(SHAPES[fact], value):
                raise InputError(f"{value!r} is not a valid {fact}", Place(str(path), node.index + 1))
            found.setdefault(fact, []).append(value)
    if "version" not in found or not ("path" in found or {"url", "sha256"} <= found.keys()):
        raise InputError(
            "needs a version, and a source with a path or with a url and sha256", Place(str(path)), hint=hint
        )
    version = found["version"][0]
    # Where a release candidate has a branch of its own, that comes first.
    url, checksums = found.get("url", [""])[-1], found.get("sha256", [""])
    for constant in recipe.nodes:
        if constant.path[:1] == ("context",) and constant.key not in ("", "version") and "{" not in constant.written:
            literal = repr(constant.written).replace("\\", "\\\\")
            url = re.sub(rf"(?<=\{{\{{)\s*{constant.key}\b", f" {literal}", url)
    url = url.replace("${{", "{{")
    return Release(
        version=version,
        build=int(found.get("build", ["0"])[0]),
        url=url,
        sha256=checksums[0 if "rc" in version else -1],
        path=found.get("path", [""])[-1],
        maintainers=tuple(found.get("maintainers", ())),
    )


def rendered_url(url: str, version: str, place: Place) -> str:
    if "{" not in (plain := re.sub(r"\{\{\s*version\s*\}\}", version, url)):
        return plain
    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    try:
        return SandboxedEnvironment(undefined=StrictUndefined).from_string(url).render(version=version)
    except TemplateError as error:
        raise InputError(f"cannot render the source URL: {error}", place) from None
