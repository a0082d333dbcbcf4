"""Writes a Document as the Python of a model.py, with one line for each line of the recipe."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import feedwright.model
from feedwright.documents.kept import without_facts
from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.model import text as t
from feedwright.model.document import (
    Comment,
    Document,
    Each,
    Field,
    If,
    Item,
    Jinja,
    Let,
    Section,
    Verbatim,
    parts_of,
    walk,
)
from feedwright.model.items import When
from feedwright.model.spelling import condition, quoted

_WIDTH = 120
_FEWEST_SHARED = 4
"""A run of fewer lines is easier to read where it stands than under a name."""
_KNOWN = {"version": "VERSION", "build_number": "BUILD_NUMBER", "hash": "HASH", "python": "PY"}


@dataclass
class _Group:
    """This is a call whose last arguments are parts."""

    opening: str
    parts: "list[str | _Group]"
    closing: str
    section: str = ""
    """It has the name of the list that it makes, if outputs may share that."""


def model_code(document: Document) -> str:
    """Each output gets a variable, and so does each run of lines that several lists have in common."""
    writer = _Writer()
    left_over = f", left_over=[{', '.join(map(quoted, document.left_over))}]" if document.left_over else ""
    root = _Group(f"Document({quoted(document.file)}, [", writer.codes(without_facts(document).items), f"]{left_over})")
    outputs = dict(writer.variables)
    shared = dict(writer.share([*outputs.values(), root]))
    blocks = [f"{name} = {_laid_out(code, 0)}" for name, code in (shared | outputs | {"recipe": root}).items()]
    head = f'"""`feedwright generate` writes {document.file} from this. What is KEPT is edited in that file."""'
    return "\n\n".join([head, "from feedwright.model import *", *blocks]) + "\n"


def codes_of(parts: Any) -> list[str]:
    """Returns the Python of these parts, as items of a list that starts at the margin."""
    return [_laid_out(code, 0) for code in _Writer(names_outputs=False).codes(parts)]


class _Writer:
    def __init__(self, names_outputs: bool = True) -> None:
        self._names_outputs = names_outputs
        self.variables: dict[str, _Group] = {}

    def _define(self, name: str, code: _Group) -> str:
        stem = re.sub(r"^(?=\d)", "_", re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")) or "output"
        taken = {*self.variables, *feedwright.model.__all__, *keyword.kwlist, "recipe"}
        name = next(one for one in (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)
        self.variables[name] = code
        return name

    def codes(self, items: Any, section: str = "") -> list[str | _Group]:
        codes: list[str | _Group] = []
        for is_comment, run in groupby(parts_of(items), key=lambda one: isinstance(one, Comment) and not one.beside):
            if is_comment:
                codes.append(_call_of_lines("Comment", "\n".join(one.text for one in run) + "\n"))
            else:
                codes += (code for part in run for code in self._codes(part, section))
        return codes

    def _codes(self, part: Any, section: str) -> Iterator[str | _Group]:
        match part:
            case When(c.ALWAYS, items):
                yield from self.codes(items, section)
            case When(holds, items):
                yield _Group(f"when({condition(holds)}, ", self.codes(items, section), ")")
            case If(holds, items, otherwise):
                branches = (self.codes(one, section) for one in (items, otherwise) if one is items or parts_of(one))
                yield _Group(f"If({condition(holds)}, ", [_Group("[", one, "]") for one in branches], ")")
            case Each(name, values, items):
                yield _Group(f"Each({quoted(name)}, {_value(values)}, [", self.codes(items, section), "])")
            case Section(name, items):
                heading = "" if part.heading == c.ALWAYS else f", heading={condition(part.heading)}"
                yield _Group(f"Section({quoted(name)}, [", self.codes(items, name), f"]{heading})", name)
            case Item(items):
                code = _Group("Item([", self.codes(items), "])")
                yield self._define(_name_of(part), code) if section == "outputs" and self._names_outputs else code
            case Field(name, value) | Let(name, value):
                start = f"{type(part).__name__}({quoted(name)}, "
                if isinstance(value, Verbatim):
                    yield _Group(start, [_call_of_lines("Verbatim", value.text)], ")")
                elif isinstance(value, list):
                    yield _Group(f"{start}[", [*map(_value, value)], "])")
                elif isinstance(value, str) and "\n" in value:
                    yield _Group(start, [_text_of_lines(value)], ")")
                else:
                    yield f"{start}{_value(value)})"
            case Comment(text):
                yield f"Comment({quoted(text)}, beside=True)"
            case Verbatim(text):
                yield _call_of_lines("Verbatim", text)
            case _:
                yield _text_of_lines(part) if isinstance(part, str) else repr(part)

    def share(self, roots: Sequence[_Group]) -> Iterator[tuple[str, _Group]]:
        """Takes out the longest run that lists of one name repeat, until none is left."""
        lists = [group for root in roots for group in _groups(root) if group.section not in ("", "outputs")]
        lists = [one for one in lists if not any(inner.section for inner in list(_groups(one))[1:])]
        while runs := _repeated_runs(lists):
            run = max(runs, key=lambda one: sum(code.count("\n") + 1 for code in one))
            code = _Group("[", runs[run][0][0].parts[runs[run][0][1] :][: len(run)], "]")
            name = self._define(f"shared_{runs[run][0][0].section}", code)
            for group, start in runs[run]:
                group.parts[start : start + len(run)] = [name]
            yield name, code


def _groups(code: str | _Group) -> Iterator[_Group]:
    if isinstance(code, _Group):
        yield code
        for part in code.parts:
            yield from _groups(part)


def _repeated_runs(lists: Sequence[_Group]) -> dict[tuple[str, ...], list[tuple[_Group, int]]]:
    """Returns each run of parts that several lists have, with those lists and where it starts in each."""
    texts = {id(group): [_laid_out(part, 0) for part in group.parts] for group in lists}
    starts = defaultdict(list)
    for group in lists:
        for text in dict.fromkeys(texts[id(group)]):
            starts[group.section, text].append((group, texts[id(group)].index(text)))
    runs = {}
    for places in starts.values():
        length = 1
        while len(places) > 1:
            same = defaultdict(list)
            for group, start in places:
                if len(run := tuple(texts[id(group)][start : start + length])) == length:
                    same[run].append((group, start))
            run, places = max(same.items(), key=lambda one: len(one[1]), default=((), []))
            is_long = sum(code.count("\n") + 1 for code in run) >= _FEWEST_SHARED
            if len(places) > 1 and is_long and not run[-1].startswith("Comment("):  # a comment stays by its subject
                runs[run] = places
            length += 1
    return runs


def _name_of(output: Item) -> str:
    name = next((one.value for one in walk(output) if isinstance(one, Field) and one.name == "name"), "")
    return "".join(piece for piece in t.pieces(name) if isinstance(piece, str)) if isinstance(name, str) else ""


def _laid_out(code: str | _Group, depth: int) -> str:
    """A list has a line for each part, so that a change to the recipe is as small a change to the model."""
    margin = "    " * depth
    if isinstance(code, str):
        return code.replace("\n", f"\n{margin}")
    if len(code.parts) < 2:
        only = "".join(_laid_out(part, depth) for part in code.parts)
        hugs = only.startswith("[") or ("\n" not in only and len(margin + code.opening + only) < _WIDTH)
        if not only or (hugs and not code.section):
            return f"{code.opening}{only}{code.closing}"
    rows = "".join(f"{margin}    {_laid_out(part, depth + 1)},\n" for part in code.parts)
    return f"{code.opening.rstrip()}\n{rows}{margin}{code.closing}"


def _text_of_lines(text: str) -> str:
    """Returns adjacent literals, one for each line of the text."""
    lines = [_text(line) for line in re.findall(r".*\n|.+", text)] or ['""']
    return "\n".join(lines) if all(re.fullmatch(r"""[rf]?(["']).*\1""", one) for one in lines) else "\n+ ".join(lines)


def _call_of_lines(function: str, text: str) -> str | _Group:
    if function == "Comment" and not text.endswith("\n\n"):  # an empty last line needs its line break
        text = text.removesuffix("\n")
    return _Group(f"{function}(", [_text_of_lines(text)], ")") if "\n" in text else f"{function}({quoted(text)})"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _text(value) if isinstance(value, str) else repr(value)


def _reference(reference: t.Reference) -> str:
    match reference:
        case t.Known(name):
            return _KNOWN[name]
        case t.KeyValue(names.CUDA_KEY.name, digits):
            return "cuda.digits" if digits else "cuda.toolkit"
        case t.KeyValue(key, True):
            return f'key("{key}").digits'
        case t.Toolchain(kind, language):
            return f'{kind}("{language}")'
        case t.Pin(package, sibling, exact, max_pin, min_pin):
            options = {"exact": exact, "min_pin": min_pin, "max_pin": max_pin != "x" and max_pin}
            stated = "".join(f", {name}={_value(value)}" for name, value in options.items() if value)
            return f"{'pin' if sibling else 'pin_compatible'}({quoted(package)}{stated})"
    assert isinstance(reference, Jinja)
    return f"jinja({quoted(reference.code)})"


def _text(marked: str) -> str:
    parts = t.pieces(marked)
    references = {part: _reference(part) for part in parts if not isinstance(part, str)}
    if not references:
        return quoted(marked)
    # Before Python 3.12, an f-string's fields can hold neither a backslash, a hash nor its own kind of quote.
    if len(parts) == 1 or any(re.search(r"['\\#]", code) for code in references.values()):
        return " + ".join(quoted(part) if isinstance(part, str) else references[part] for part in parts)
    fields = (
        repr(f"'\"{part}")[4:-1].replace("\\'", "'").replace('"', '\\"').replace("{", "{{").replace("}", "}}")
        if isinstance(part, str)
        else "{" + references[part].replace('"', "'") + "}"
        for part in parts
    )
    return f'f"{"".join(fields)}"'
