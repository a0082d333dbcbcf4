"""Edits the `patches:` lists of a hand-written meta.yaml or recipe.yaml. Every other byte stays."""

import json
import re
from collections.abc import Sequence

from feedwright.patches.blocks import Block, TooDynamic, arranged, is_reordered
from feedwright.patches.numbering import Entry
from feedwright.project.recipe_editor import Node, RecipeEditor


def item_lines(entry: Entry, has_selectors: bool) -> list[str]:
    # In a comment, braces would still be Jinja and brackets a selector.
    why = " ".join(entry.why.split()).translate(str.maketrans("[]{}", "()()"))
    lines = [f"# {why}"] if why else []
    if not entry.condition:
        return [*lines, f"- {_scalar(entry.name)}"]
    if has_selectors:
        return [*lines, f"- {_scalar(entry.name)}  # [{entry.condition}]"]
    return [*lines, f"- if: {entry.condition}", f"  then: {_scalar(entry.name)}"]


def _scalar(name: str) -> str:
    return name if re.fullmatch(r"[\w./+-]+", name) else json.dumps(name, ensure_ascii=False)


def edit_list(text: bytes, before: Sequence[str], entries: Sequence[Entry], has_selectors: bool = True) -> bytes:
    recipe = RecipeEditor(text.decode()) if before else _with_key(RecipeEditor(text.decode()))
    listed = [node for node in recipe.find("source", "patches") if node.written in before]
    if missing := [name for name in before if all(node.written != name for node in listed)]:
        raise TooDynamic(f"{missing[0]} is not written out on a line of its own")
    keys = [key for key in recipe.find("source", "patches") if key.key == "patches"]
    keys = [key for key in keys if set(key.walk()) & set(listed)] or keys[:1]
    names = {entry.was: entry.name for entry in entries}
    for node in listed:
        if node.written in names:
            recipe.set_value(node, node.parts["value"].replace(node.written, names[node.written], 1))
    for key in reversed(keys):
        key_line, blocks = recipe.lines[key.index], _blocks(recipe, key)
        for node in (node for node in key.walk() if node in listed and node.written not in names):
            recipe.remove(node)
        indent = " " * (key.children[0].parts["lead"].find("-") if key.children else key.column + 2)
        added = {
            entry: "".join(indent + line + recipe.ending for line in item_lines(entry, has_selectors))
            for entry in entries
            if not entry.was
        }
        if added:
            recipe.lines[key.index] = key_line
        end = blocks[-1].end if blocks else key.end
        recipe.lines = arranged(recipe.lines, blocks, end, entries, is_reordered(entries, before), added)
    return str(recipe).encode()


def _blocks(recipe: RecipeEditor, key: Node) -> list[Block]:
    """Returns the list's items. A Jinja block inside the list counts as one."""
    names: dict[tuple[int, int], list[str]] = {}
    for item in key.children:
        start = min((top for top in item.jinja if top > key.index), default=item.index)
        span = recipe.comment_start(start), max(recipe.jinja_ends.get(start, 0), item.end)
        names.setdefault(span, []).extend(node.written for node in item.walk())
    return [Block(start, end, tuple(held)) for (start, end), held in names.items()]


def _with_key(recipe: RecipeEditor) -> RecipeEditor:
    """Returns the recipe with a `patches:` key in its first source, ready for items on the lines below."""
    source = recipe.first_source()
    if not source:
        raise TooDynamic("there is no `source:` section to add the list to")
    if key := next((node for node in source if node.key == "patches"), None):
        recipe.lines[key.index] = re.sub(r"[ \t]*\[[ \t]*\]", "", recipe.lines[key.index], count=1)
    else:
        end = max([source[-1].index + 1, *(recipe.jinja_ends.get(top, 0) for top in source[-1].jinja)])
        recipe.lines.insert(end, " " * source[0].column + "patches:" + recipe.ending)
    return RecipeEditor(str(recipe))
