"""Finds what conda-build passes over in a rendered meta.yaml, going by its own list of fields."""

from collections.abc import Collection, Iterator
from typing import Any

import yaml
from conda_build import metadata

from .tracing import Trace, child, children

_UNLISTED = {
    "build": "activate_in_script ignore_verify_codes no_move_top_level_workdir_loops runpath_whitelist"
    " missing_dso_allowlist runpath_allowlist",
    "outputs": "noarch noarch_python python_version_independent",
    "test": "script",
}
"""conda-build reads these keys, though its list lacks them."""
_KEYS = {name: {*keys, *_UNLISTED.get(name, "").split()} for name, keys in metadata.FIELDS.items() if keys}
_KEYS["run_exports"] = {"weak", "strong", "noarch", "weak_constrains", "strong_constrains"}
_KEYS["files"] = {"include", "exclude"}
_KEYS[""] = set(metadata.FIELDS)
_OF_BARE_OUTPUT = ("string", "track_features", "features")
"""conda-build reads these directly under an output, but a `build` section there replaces them."""
_TEXT_LISTS = {"commands", "requires", "script", "script_env", "patches", "entry_points", "run_exports"}
_NO_BLANKS = {
    "": (),
    "outputs": ("files",),
    "source": ("patches",),
    "build": ("script_env", "entry_points", "run_exports", "track_features"),
    "requirements": ("build", "host", "run", "run_constrained"),
    "test": ("commands", "imports", "files", "source_files"),
    "about": ("license_file",),
    "run_exports": _KEYS["run_exports"],
}
"""An empty item in one of these lists breaks a build or a package."""


def _is_null(node: Any) -> bool:
    return bool(node is not None and node.tag.endswith(":null"))


def empty(trace: Trace, built: Collection[str] | None) -> list[dict[str, Any]]:
    """Returns the empty keys and items that conda-build stumbles on, but for those of outputs that are not built."""

    def entry(kind: str, section: str, key: str, node: Any) -> dict[str, Any]:
        return {"kind": kind, "section": section, "key": key, "line": trace.origins[node.start_mark.line]}

    def blanks(node: Any, section: str) -> Iterator[dict[str, Any]]:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value in _NO_BLANKS[section] and isinstance(value, yaml.SequenceNode):
                yield from (entry("blank", section, key.value, one) for one in value.value if _is_null(one))
            elif isinstance(key.value, str) and key.value in _NO_BLANKS and key.value != "outputs":
                yield from (found for one in children(value) for found in blanks(one, key.value))

    found = list(blanks(trace.root, ""))
    for output in children(child(trace.root, "outputs")):
        name = getattr(child(output, "name"), "value", None)
        if built is None or name in built:
            found += blanks(output, "outputs")
            # The output that has the top level's name takes the top level's files.
            is_top = name == getattr(child(trace.root, "package", "name"), "value", None) and not child(
                output, "script"
            )
            paths = [("script",), ("test",), ("files", "include"), *([] if is_top else [("files",)])]
            found += (
                entry("bare", "outputs", one[-1], child(output, *one)) for one in paths if _is_null(child(output, *one))
            )
    return found


def unread(trace: Trace) -> list[dict[str, Any]]:
    """Returns each key that is repeated or unknown, and each mapping that stands in a list of text."""

    def entry(kind: str, section: str, key: Any, **more: Any) -> dict[str, Any]:
        return {"kind": kind, "section": section, "key": key.value, "line": trace.origins[key.start_mark.line], **more}

    def inside(node: Any, section: str) -> Iterator[dict[str, Any]]:
        seen: dict[str, tuple[Any, Any]] = {}
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
                continue
            earlier, lost = seen.get(key.value, (None, None))
            if earlier and lost.value and yaml.serialize(lost) != yaml.serialize(value):
                kind = "replaced" if isinstance(lost, yaml.ScalarNode) else "repeated"
                yield entry(kind, section, key, earlier=trace.origins[earlier.start_mark.line])
            seen[key.value] = key, value
            if section == "outputs" and key.value in _OF_BARE_OUTPUT and child(node, "build") is None:
                continue
            if key.value not in _KEYS[section]:
                homes = [name for name, keys in _KEYS.items() if key.value in keys]
                if value.value:
                    yield entry("unknown", section, key, homes=homes, known=sorted(_KEYS[section]))
            elif section == "requirements" or (key.value in _TEXT_LISTS and isinstance(value, yaml.SequenceNode)):
                mappings = (one for one in children(value) if isinstance(one, yaml.MappingNode) and one.value)
                yield from (entry("mapping", key.value, one.value[0][0]) for one in mappings)
            elif key.value in _KEYS:
                for one in children(value):
                    yield from inside(one, key.value)

    return [one for one in inside(trace.root, "") if isinstance(one["key"], str)]
