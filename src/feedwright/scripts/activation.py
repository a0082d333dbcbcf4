"""An activation script runs in its user's shell, which may have `set -u` and has none of the build's variables."""

import re
from collections.abc import Iterator

from feedwright.scripts.bash_syntax import names_read, parse

_WHILE_ACTIVE = {"CONDA_PREFIX", "PATH", "HOME", "PWD", "BASH_SOURCE", "OSTYPE", "IFS", "USER", "SHELL"}
_WHILE_BUILDING = {"PREFIX", "BUILD_PREFIX", "SRC_DIR", "PKG_NAME", "PKG_VERSION", "target_platform", "build_platform"}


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
