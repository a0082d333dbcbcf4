"""Recognises a script's own way of compiling twice in one build tree, so that the checked hand-over can replace it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from feedwright.adoption.statements import Part
from feedwright.scripts.bash_syntax import Node

PYTHON_TARGETS = ("torch_python", "_C", "_nccl_ep", "nnapi_backend", "functorch")
"""PyTorch's CMake targets that depend on Python. A release that lacks one is not affected by it."""
_PYTHON = re.compile(r""""?(\$\{?PYTHON\}?|(\$\{?PREFIX\}?"?/bin/)?python)"?""")
_IDLE_OPTION = re.compile(
    r"""-v+|-q|--no-(deps|build-isolation|clean|cache-dir)|--config-settings=--global-option=-q|-Cbuild\.verbose=true
    |"-Ccmake\.args=\$\{CMAKE_ARGS//\ /;\}" """,
    re.VERBOSE,
)
"""These change only the log, or are what the helper's own call does anyway."""
_UNPACKS_WHEEL = re.compile(r"python -m zipfile -e \*\.whl (\S+)")
_CORE_CALLS = {("setup.py", "build"): "SetupPy", ("-m", "pip", "wheel", "."): "ScikitBuildCore"}


class HandOver(NamedTuple):
    backend: str
    replaced: list[Node]
    scripts: list[list[Part]]
    """The set-up, the core's steps and the Python output's steps that are left."""


def recognise(setup: list[Part], core: list[Part], python: list[Part], scikit_build: bool) -> HandOver | str:
    """Returns the hand-over, or why there is none. Anything unfamiliar is a reason to leave the script as it is."""
    if not (core and python and not core[0].path and not python[0].path):
        return "the two outputs do not each begin with a compile call"
    arrays = {
        part.node.children[0].text: part.node
        for part in setup
        if part.node.kind == "variable_assignment" and part.node.children[-1].kind == "array"
    }
    core_calls, python_calls = (set(_calls(parts[0].node, arrays)) for parts in (core, python))
    backend = _CORE_CALLS.get(core_calls.pop()) if len(core_calls) == 1 else None
    if python_calls != {("-m", "pip", "install", ".")} or backend != ("ScikitBuildCore" if scikit_build else "SetupPy"):
        return "its compile calls have a form or options that the hand-over does not cover"
    replaced = [core[0].node, python[0].node]
    rest = [setup, core[1:], python[1:]]
    others = [part.node for parts in rest for part in parts]
    replaced += [node for name, node in arrays.items() if sum(name in other.text for other in others) == 1]
    replaced += [node for node in others if "CMakeCache" in node.text and _only_edits_cache(node)]
    left = [[_with_core_tree(part, replaced) for part in parts if part.node not in replaced] for parts in rest]
    for node in (part.node for parts in left for part in parts):
        code = re.sub(r"(?m)^\s*(#|echo |rm -r?f ).*", "", node.text)
        if unknown := re.search(r"CMakeCache|\.whl|PKG_NAME|PY_VER|CONDA_PY|setup\.py +\w|pip +(install|wheel)", code):
            return f"line {node.line} uses {unknown[0].split()[0]} in a way that the hand-over does not cover"
    return HandOver(backend, replaced, left)


def _calls(node: Node, arrays: dict[str, Node]) -> Iterator[tuple[str, ...]]:
    """Yields the arguments that matter of each command, but for filters on its output."""
    if node.kind == "command" and node.parts:  # a script that cannot be parsed has none
        words = []
        for word in node.parts[1:]:
            found = re.fullmatch(r'"\$\{(\w+)\[@\]\}"', word.text)
            words += arrays[found[1]].children[-1].parts if found and found[1] in arrays else [word]
        kept = tuple(word.text for word in words if not _IDLE_OPTION.fullmatch(word.text))
        yield kept if _PYTHON.fullmatch(node.parts[0].text) else (node.text,)
    elif node.kind == "pipeline" and all(re.match(r"(stdbuf -oL )?(sed|grep) ", one.text) for one in node.parts[1:]):
        yield from _calls(node.parts[0], arrays)
    elif node.kind == "else_clause" or (node.kind == "if_statement" and node.parts[-1].kind == "else_clause"):
        yield from (call for part in node.parts if part.kind != "test_command" for call in _calls(part, arrays))
    else:
        yield (node.text,)


def _only_edits_cache(node: Node) -> bool:
    """Says whether it only copies the cache, or substitutes the Python version in it."""
    if node.kind == "if_statement":
        return all(_only_edits_cache(part) for part in node.parts if part.kind != "test_command")
    return bool(re.fullmatch(r"(cp \S*CMakeCache\S*|sed .*PY_VER.*) +\S*build/CMakeCache\.txt(\.orig)?", node.text))


def _with_core_tree(part: Part, replaced: list[Node]) -> Part:
    if not (found := _UNPACKS_WHEEL.fullmatch(part.node.text)):
        return part
    replaced.append(part.node)
    return part._replace(node=part.node._replace(text=f'cp -a "${{CORE_TREE:?}}"/. {found[1]}'))


def lines_of(nodes: Sequence[Node]) -> list[range]:
    return sorted({range(node.line, node.line + node.text.count("\n") + 1) for node in nodes}, key=lambda r: r.start)
