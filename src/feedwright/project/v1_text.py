"""What rattler-build's rendering does not tell: the line of each value, and the text of scripts.

Its Jinja is close enough to Jinja2 for that. Which values a job has is never decided here, but for variants.yaml.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from jinja2 import Template, TemplateError, Undefined
from jinja2.sandbox import SandboxedEnvironment
from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from feedwright.errors import InputError, Place
from feedwright.model.conditions import PLATFORMS, on_platform, python_digits
from feedwright.resolve import combinations
from feedwright.resolved import Fact, Job
from feedwright.system.files import read_text
from feedwright.system.yaml_text import parse_yaml


def _match(value: object, spec: str) -> bool:
    from rattler import Version, VersionSpec

    return not value or VersionSpec(spec).matches(Version(str(value).split()[0].rstrip(".*")))


class _Variable(Undefined):
    """A name that is not known here stays in a script as the variable that it is in the build, such as PYTHON."""

    def __str__(self) -> str:
        name = self._undefined_name or ""
        return f"${{{name}}}" if name.isupper() else ""


class _Environment:
    """This is Jinja's `env`, which notes the names that it is asked for."""

    def __init__(self) -> None:
        self.asked: set[str] = set()

    def get(self, name: str, default: str = "") -> str:
        return os.environ[name] if self.exists(name) else default

    def exists(self, name: str) -> bool:
        self.asked.add(name)
        return name in os.environ


_JINJA = SandboxedEnvironment(variable_start_string="${{", undefined=_Variable)
_JINJA.filters |= {"version_to_buildstring": python_digits, "split": str.split, "bool": bool}
_JINJA.globals |= {"match": _match, "env": _Environment()}
_READS_VARIABLE = re.compile(r"""\benv\.(?:get|exists)\(\s*(?:["']([^"']*)["']\s*[,)])?""")
_READS_MORE = re.compile(r"\bload_from_file\(|\bgit\.\w+\(")
_JINJA_WORDS = ("and", "or", "not", "in", "is", "if", "else", "host_platform")
_PROBLEMS = (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError)


@cache
def _compiled(text: str) -> Template:
    return _JINJA.from_string(text)


class Names(dict[str, Any]):
    """What Jinja sees in one job."""

    @classmethod
    def of(cls, platform: str, build_platform: str, /, **more: Any) -> "Names":
        platforms = {"target_platform": platform, "host_platform": platform, "build_platform": build_platform}
        return cls({name: on_platform(name, platform) for name in PLATFORMS} | more | platforms)

    def render(self, text: str, place: Place | None = None) -> str:
        """With a place, a failure is an error. Without, the text stays as it is."""
        try:
            return _compiled(text).render(self) if "{" in text else text
        except _PROBLEMS as error:
            if place:
                raise InputError(f"cannot read {text!r}: {error}", place) from None
            return text

    def for_cmd(self, text: str) -> str:
        """Spells each variable of the build, such as `${{ PYTHON }}`, as a batch file would."""
        return re.sub(r"\$\{\{ *([A-Z][A-Z_\d]*) *\}\}", lambda one: one[0] if one[1] in self else f"%{one[1]}%", text)

    def holds(self, condition: str, place: Place | None = None) -> bool:
        return self.render(f"${{{{ 'yes' if ({condition}) else 'no' }}}}", place) != "no"

    def chosen(self, data: Any, place: Place | None = None) -> Any:
        """Returns the data with each `if` settled."""
        if isinstance(data, dict):
            return {key: self.chosen(value, place) for key, value in data.items()}
        if not isinstance(data, list):
            return self.render(data, place) if isinstance(data, str) else data
        items = []
        for item in data:
            if isinstance(item, dict) and "if" in item:
                taken = item.get("then" if self.holds(item["if"], place) else "else", [])
                items += self.chosen(taken if isinstance(taken, list) else [taken], place)
            else:
                items.append(self.chosen(item, place))
        return items


class RecipeText:
    def __init__(self, path: Path) -> None:
        text = read_text(path)
        self._file, self._lines = str(path), text.split("\n")
        self._why = cache(self._reason)
        self._code = re.sub(r"(?m)^\s*#.*", "", text)

    @cached_property
    def root(self) -> Node:
        root: Node = YAML(typ="base", pure=True).compose("\n".join(self._lines))
        return root

    @property
    def is_volatile(self) -> bool:
        """Whether it reads a file, a repository, or a variable whose name is computed and so might be missed."""
        return bool(_READS_MORE.search(self._code)) or "" in _READS_VARIABLE.findall(self._code)

    def variables_read(self, job: Job) -> set[str]:
        """Returns the names that the recipe asks `env` for. To learn a computed one, its expressions are evaluated."""
        written, environment = set(_READS_VARIABLE.findall(self._code)), _Environment()
        data = parse_yaml("\n".join(self._lines), Path(self._file)) if "" in written else None
        for inner in combinations([job.pythons or ({},), *job.axes]) if isinstance(data, dict) else ():
            names = Names.of(job.platform, job.build_platform, **typed({**job.variant, **inner}, job), env=environment)
            for key, value in (data or {}).get("context", {}).items():
                names[key] = names.chosen(value)
            names.chosen(data)
        return (written | environment.asked) - {""}

    def find(self, node: Node, path: str, names: Names, within: tuple[str, ...] = ()) -> Iterator[tuple[Node, Fact]]:
        """Yields the nodes that a job has at a dotted path, looking through lists and `if`."""
        fields = {key.value: value for key, value in node.value} if isinstance(node, MappingNode) else {}
        if isinstance(node, SequenceNode):
            for item in node.value:
                yield from self.find(item, path, names, within)
        elif "if" in fields:
            test = fields["if"].value
            branch, said = ("then", test) if names.holds(test) else ("else", f"not ({test})")
            if branch in fields:
                yield from self.find(fields[branch], path, names, (*within, said))
        elif path:
            key, _, rest = path.partition(".")
            yield from self.find(fields[key], rest, names, within) if key in fields else ()
        else:
            line = node.start_mark.line
            condition = " and ".join(f"({one})" if " or " in one and within[1:] else one for one in within)
            yield node, Fact("" if fields else node.value, Place(self._file, line + 1), condition, self._why(line))

    def condition_names(self) -> Iterator[tuple[str, Place]]:
        defined = {*_JINJA_WORDS, *re.findall(r"(?m)^\s*(\w+):", self._code)}
        for number, line in enumerate(self._lines, 1):
            if test := re.match(r"\s*- if:([^#]*)", line):
                bare = re.sub(r"""(["']).*?\1|\|\s*\w+""", "", test[1])
                names = re.findall(r"(?<![\w.])[A-Za-z_]\w*\b(?!\()", bare)
                yield from ((name, Place(self._file, number)) for name in names if name not in defined)

    def _reason(self, index: int) -> str:
        """Returns the comment beside the line, or above it and the `if` that leads to it."""
        if beside := re.search(r"\s#\s*(.+)", self._lines[index]):
            return beside[1]
        while index and re.match(r"\s*(- if:|then:|else:)", self._lines[index - 1]):
            index -= 1
        comment: list[str] = []
        while index and self._lines[index - 1].lstrip().startswith("#"):
            index -= 1
            comment.insert(0, self._lines[index].strip("# "))
        return " ".join(comment)


def typed(variant: Mapping[str, str], job: Job) -> dict[str, str | bool | int]:
    """Returns each value with the type that rattler-build gives it, which is part of a package's hash."""

    def value_of(key: str, text: str) -> str | bool | int:
        if (key, text) in job.retyped:
            return text if text.isalpha() else int(text)
        return {"true": True, "false": False}.get(text.lower(), text)

    return {key: value_of(key, text) for key, text in variant.items()}
