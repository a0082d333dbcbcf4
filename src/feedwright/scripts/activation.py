"""An activation script runs in its user's shell, which may have `set -u` and has none of the build's variables."""

import re
from collections.abc import Iterator

from feedwright.scripts.bash_syntax import Node, names_read, parse

_WHILE_ACTIVE = {"CONDA_PREFIX", "PATH", "HOME", "PWD", "BASH_SOURCE", "OSTYPE", "IFS", "USER", "SHELL"}
_WHILE_BUILDING = {"PREFIX", "BUILD_PREFIX", "SRC_DIR", "PKG_NAME", "PKG_VERSION", "target_platform", "build_platform"}


def lines_always_run(text: str) -> set[int]:
    """Returns the lines that stand in no branch and no function. The test of an `if` is among them."""

    def lines(node: Node) -> range:
        if node.kind == "function_definition":
            return range(0)
        has_body = node.kind.endswith("_statement") and node.kind != "redirected_statement"
        return range(node.line, node.line + 1 + (0 if has_body else node.text.count("\n")))

    return {line for node in parse(text).parts for line in lines(node)}


def unguarded_reads(text: str) -> Iterator[tuple[str, int]]:
    """Yields each variable that the script reads without setting it or giving it a default, with the line."""
    known = _WHILE_ACTIVE | set(re.findall(r"(?:\$\{(?=\w+:?[-+=])|-v )(\w+)", text))
    if "CONDA_BUILD" in known:  # it asks whether it runs in a build
        known |= _WHILE_BUILDING
    for node in parse(text).walk():
        if node.kind in ("variable_assignment", "for_statement"):
            value = node.parts[-1].text.partition("\n")[0]  # it may read the variable itself
            known |= {node.parts[0].text} - set(re.findall(r"\$\{?(\w+)", value))
        for name in names_read(node):
            if name not in known and not re.search(rf"\b(read|local)\b.* {name}\b", text):
                known.add(name)
                yield name, node.line
