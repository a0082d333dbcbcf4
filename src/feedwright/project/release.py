"""The facts that meta.yaml or recipe.yaml owns, read from the text: meta.yaml is not YAML until it is rendered."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.model.recipe import Release
from feedwright.system.files import read_text
from feedwright.system.yaml_text import parse_yaml

_SET = re.compile(r"""^\s*\{%-?\s*set\s+(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([\d.]+))\s*-?%\}""")
_ENTRY = re.compile(r"^\s*(?:-\s+)?([\w-]+)\s*:(?:\s+(.*?))?(?:\s+#.*)?\s*$")
_VARIABLES = {"version": "version", "sha256": "sha256"} | dict.fromkeys(
    ("build", "build_number", "build_num", "number"), "build"
)
_OWNED = {
    ("package", "version"): "version",
    ("build", "number"): "build",
    ("source", "url"): "url",
    ("source", "sha256"): "sha256",
    ("source", "path"): "path",
    ("recipe", "version"): "version",
    ("context", "release_url"): "url",
    **{("context", name): fact for name, fact in _VARIABLES.items()},
}
SHAPES = {"version": r"\d[\w.+!]*(-rc\d+)?", "build": r"\d+", "sha256": r"[0-9a-fA-F]{64}"}


def owned_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """(index, fact, value) for each line that states one of the facts."""
    section = key = ""
    for index, line in enumerate(text.split("\n")):
        if found := _SET.match(line):
            if name := _VARIABLES.get(found[1]):
                yield index, name, found[2] or found[3] or found[4] or ""
        elif found := _ENTRY.match(line):
            section, key = (found[1] if line[0].isalpha() else section), found[1]
            name = _OWNED.get((section, key), "")
            if name and found[2] and ("release_url" not in found[2] if name == "url" else "{{" not in found[2]):
                yield index, name, found[2]
        elif key == "recipe-maintainers" and (found := re.match(r"\s*-\s+(\S+)", line)):
            yield index, "maintainers", found[1]


def read_release(path: Path) -> Release:
    hint = f"{path.name} owns the version, the build number and the source; see docs/model.md for the smallest one"
    if not path.exists():
        raise InputError("no such file", Place(str(path)), hint=hint)
    text = read_text(path)
    found: dict[str, list[str]] = {}
    for index, name, value in owned_lines(text):
        value = str(parse_yaml(value, path)) if value.startswith(("'", '"')) else value
        if name in SHAPES and not re.fullmatch(SHAPES[name], value):
            raise InputError(f"{value!r} is not a valid {name}", Place(str(path), index + 1))
        found.setdefault(name, []).append(value)
    if "version" not in found or not ("path" in found or {"url", "sha256"} <= found.keys()):
        raise InputError(
            "needs a version, and a source with a path or with a url and sha256", Place(str(path)), hint=hint
        )
    version = found["version"][0]
    # Where a release candidate has a branch of its own, that comes first.
    url, checksums = found.get("url", [""])[-1], found.get("sha256", [""])
    for line in text.split("\n"):
        if (constant := _SET.match(line)) and constant[1] != "version":
            literal = repr(constant[2] or constant[3] or constant[4])
            url = re.sub(rf"(?<=\{{\{{)\s*{constant[1]}\b", " " + literal.replace("\\", "\\\\"), url)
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
