"""Follows each line of meta.yaml through conda-build's selectors, Jinja and YAML.

Each line gets a marker before Jinja sees it. The markers are taken out again before conda-build reads the result.
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import yaml
from conda_build import jinja_context, metadata

_MARKER = re.compile("\uf8f0(\\d+)\uf8f1")
_TAG_OR_LINE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|(?P<indent>^[ \t]*)(?=\S)(?!\{[{%#]-)", re.M | re.S)


class Latest:
    """What conda-build was last reading, for the line of an error."""

    template_lines: tuple[int, ...] = ()
    marked = ""


class Trace(NamedTuple):
    root: Any
    """The YAML node of the recipe."""
    origins: list[int]
    """For each line of that YAML, its line in meta.yaml."""
    reached: list[int]


def install() -> None:
    contents = metadata.MetaData._get_contents
    get_source = jinja_context.FilteredLoader.get_source

    def marked_source(self: Any, environment: Any, name: str) -> Any:
        if name != "meta.yaml":
            return get_source(self, environment, name)
        text, file, current = self._unfiltered_loader.get_source(environment, name)
        lines, Latest.template_lines = _selected(text.removeprefix("\ufeff"), self.config)
        return _marked(lines, Latest.template_lines), file, current

    def unmarked_contents(self: Any, *args: Any, **options: Any) -> str:
        text = contents(self, *args, **options)
        if not options.get("template_string"):
            self.marked = Latest.marked = text
        return _unmarked(text)

    jinja_context.FilteredLoader.get_source = marked_source
    metadata.MetaData._get_contents = unmarked_contents


def _selected(text: str, config: Any) -> tuple[str, tuple[int, ...]]:
    """Returns what the selectors leave, and the numbers of those lines."""
    names = metadata.get_selectors(config)
    kept = metadata.select_lines(text, names, variants_in_place=True)
    selectors = [selector for selector, _ in metadata._split_line_selector(text)]
    truth = {selector: not selector or metadata.eval_selector(selector, names, True) for selector in set(selectors)}
    return kept, tuple(number for number, selector in enumerate(selectors, 1) if truth[selector])


@lru_cache(64)
def _marked(text: str, numbers: tuple[int, ...]) -> str:
    index = position = 0

    def mark(found: re.Match[str]) -> str:
        nonlocal index, position
        index, position = index + text.count("\n", position, found.start()), found.start()
        return found[0] if found["indent"] is None else f"{found[0]}\uf8f0{numbers[index]}\uf8f1"

    return _TAG_OR_LINE.sub(mark, text)


@lru_cache(64)
def _unmarked(text: str) -> str:
    return _MARKER.sub("", text)


def origins(marked: str) -> list[int]:
    """Returns the line in meta.yaml of each rendered line."""
    found = [1]
    for line in marked.splitlines():
        found.append(int(numbers[-1]) if (numbers := _MARKER.findall(line)) else found[-1])
    return found[1:]


def trace(meta: Any) -> Trace:
    # conda-build applies selectors once more, to what Jinja made.
    return _traced(meta.marked, *_selected(_unmarked(meta.marked), meta.config))


def latest() -> Trace:
    lines = tuple(range(1, len(Latest.marked.splitlines()) + 1))
    return _traced(Latest.marked, _unmarked(Latest.marked), lines)


@lru_cache(64)
def _traced(marked: str, text: str, numbers: tuple[int, ...]) -> Trace:
    rendered = origins(marked)
    reached = sorted(set(map(int, _MARKER.findall(marked))))
    return Trace(yaml.compose(text, Loader=yaml.CSafeLoader), [rendered[number - 1] for number in numbers], reached)


def declared(meta: Any) -> dict[str, Any]:
    """Returns the whole recipe as it was last rendered. An output's own metadata has lost the rest of it."""
    return metadata.yamlize(_selected(_unmarked(meta.marked), meta.config)[0]) or {}


def declared_outputs(meta: Any) -> list[dict[str, Any]]:
    return declared(meta).get("outputs") or []


def child(node: Any, *keys: str | int) -> Any:
    """Returns the node under these keys, or None. Of two equal keys the last counts."""
    for key in keys:
        if isinstance(node, yaml.MappingNode):
            node = next((value for name, value in reversed(node.value) if name.value == key), None)
        else:
            listed = isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value)
            node = node.value[key] if listed else None
    return node


def children(node: Any) -> list[Any]:
    """Returns the items of a list. Anything else stands for a list of one."""
    return node.value if isinstance(node, yaml.SequenceNode) else [] if node is None else [node]
