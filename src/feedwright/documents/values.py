"""The values and conditions of a Document as a recipe file spells them, and back.

A reader gives a model's own word for something only where writing that word again says the same. All else is passed
through.
"""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from feedwright.emit.common import jinja_expression
from feedwright.emit.scalars import check_storable
from feedwright.emit.v1_text import as_jinja
from feedwright.errors import InputError, ModelError
from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.model import text as t
from feedwright.model.document import Expression, Jinja, Verbatim, jinja
from feedwright.model.selectors import as_selector, parse_selector

_NEEDS_QUOTES = re.compile(
    r"""^[\s\[\]{}#&*!|>'"%@`,]|^[-?:](\s|$)|:(\s|$)|\s\#|\s$|^$|[\x00-\x1f\x7f-\x9f\u2028\u2029]
    |^(?i:yes|no|true|false|on|off|null|~|=|<<|[-+]?\.(inf|nan))$
    |^[-+]?(0[xob]\w+|(?=\.?\d)[\d_:]*\.?[\d_]*([eE][-+]?\d+)?)$|^\d{4}-\d\d?-\d""",
    re.VERBOSE,
)
_PLATFORMS: dict[str, c.Condition] = {
    name: getattr(names, name) for name in ("linux", "osx", "win", "unix", "x86_64", "aarch64", "arm64", "ppc64le")
}
_PLATFORMS |= {"linux64": names.linux & names.x86_64, "win64": names.win & names.x86_64}


class Spelling:
    """This knows one format. In a meta.yaml Jinja runs before YAML is read, and in a recipe.yaml after."""

    def __init__(self, file: str) -> None:
        self.v1 = file == "recipe.yaml"
        self._opening = "${{" if self.v1 else "{{"
        self._field = re.compile(rf"{re.escape(self._opening)}(?![-+])(.+?)(?<!-)\}}\}}")
        self._bounds = ("lower_bound", "upper_bound") if self.v1 else ("min_pin", "max_pin")
        self._hash = "hash" if self.v1 else "PKG_HASH"
        self._known = {"version": "version", "python": "python | version_to_buildstring" if self.v1 else "CONDA_PY"}
        self._known["build_number"] = "build_number" if self.v1 else "PKG_BUILDNUM"

    def code(self, reference: t.Reference) -> str:
        """Returns the reference as a Jinja expression."""
        match reference:
            case Jinja(code):
                return code
            case t.Known("hash"):
                return f"'h' ~ {self._hash}"
            case t.Variable() | t.Bash():
                raise ModelError("a Document has no var() or bash()", hint="write $NAME or %NAME% in the command")
        return jinja_expression(reference, self._known, self._bounds, None)

    def _written(self, piece: str | t.Reference) -> str:
        if isinstance(piece, str):
            return piece
        if piece == t.Known("hash"):
            return f"h{self._opening} {self._hash} }}}}"
        return f"{self._opening} {self.code(piece)} }}}}"

    def scalar(self, value: Any) -> str:
        """Returns the value as YAML. Any lines after the first are indented as if its key began the line."""
        if isinstance(value, Verbatim):
            return value.text
        if isinstance(value, bool | int):
            return str(value).lower()
        if not isinstance(value, str):
            raise ModelError(f"{value!r} is not a value", hint="give text, a whole number, True or False")
        parts = t.pieces(value)
        sample = "".join(part if isinstance(part, str) else "value" for part in parts)
        if not self.v1:
            for line in sample.split("\n"):
                check_storable(line)
        elif found := re.search(r"\$\{\{|\{[%#]", sample):
            raise ModelError(f"{found[0]} in {sample!r} would be taken for Jinja", hint="use jinja() or Verbatim()")
        whole = "".join(map(self._written, parts))
        if re.fullmatch(r"\S.*\n(.*\n)*(?<!\n\n)", whole) and whole.replace("\n", "").isprintable():
            return "\n".join(["|", *(line and f"  {line}" for line in whole.splitlines())])
        read_as_yaml = whole if self.v1 else sample
        if not _NEEDS_QUOTES.search(read_as_yaml):
            return whole
        if "'" not in read_as_yaml and read_as_yaml.isprintable():
            return f"'{whole}'"
        if self.v1:
            return json.dumps(whole, ensure_ascii=False)
        escaped = (json.dumps(p, ensure_ascii=False)[1:-1] if isinstance(p, str) else self._written(p) for p in parts)
        return f'"{"".join(escaped)}"'

    def value(self, written: str) -> Any:
        """Returns what `scalar` turns into YAML of the same meaning as this."""
        if re.fullmatch(r"[Tt]rue|[Ff]alse", written):
            return written.lower() == "true"
        if re.fullmatch(r"0|[1-9][0-9]*", written):
            return int(written)
        with suppress(ModelError):
            if (text := self.text(written)) is not None:
                again, quotes = self.scalar(text), ("'", '"')
                if "{{" not in written and written.startswith(quotes) and "\n" not in written:
                    return text
                if self._field.sub("", again) == self._field.sub("", written):
                    return text
        return Verbatim(written)

    def text(self, written: str) -> str | None:
        """Returns the text that this YAML gives, with references in place of Jinja, or None if it gives no text."""
        if "\ue000" in written or re.search(r"\{[%#]", written):
            return None
        marked = written if self.v1 else self._with_references(written)
        if "\n" in marked or _NEEDS_QUOTES.search(marked):
            try:
                marked = YAML(typ="base", pure=True).load(f"key: {marked}\n")["key"]
            except YAMLError:
                return None
        if not isinstance(marked, str):
            return None
        return self._with_references(marked) if self.v1 else marked

    def _with_references(self, text: str) -> str:
        marked = self._field.sub(lambda found: self.reference(found[1].strip()), text)
        return marked.replace(f"h{jinja(self._hash)}", names.HASH)

    def reference(self, code: str) -> str:
        """Returns the model's word for a Jinja expression."""
        if code == self._known["python"]:
            return names.PY
        if code == "version":
            return names.VERSION
        with suppress(ValueError, TypeError, ModelError):
            match _parsed(code):
                case ast.Name(names.CUDA_KEY.name):
                    return names.cuda.toolkit
                case ast.BinOp(ast.Name(key), ast.BitOr(), digits) if ast.unparse(digits) == "replace('.', '')":
                    return names.key(key).digits
                case ast.Call(ast.Name("compiler" | "stdlib" as kind), [ast.Constant(str(language))], []):
                    return names.compiler(language) if kind == "compiler" else names.stdlib(language)
                case ast.Call(ast.Name("pin_subpackage" | "pin_compatible" as kind), [ast.Constant(str(name))], given):
                    words: dict[Any, str] = {self._bounds[0]: "min_pin", self._bounds[1]: "max_pin", "exact": "exact"}
                    options = {words.get(one.arg, ""): ast.literal_eval(one.value) for one in given}
                    if all(options.values()) and options.keys() in ({"exact"}, {"max_pin"}, {"min_pin", "max_pin"}):
                        return (names.pin if kind == "pin_subpackage" else names.pin_compatible)(name, **options)
        return jinja(code)

    def test(self, condition: c.Condition) -> str:
        """Returns the condition as a selector, or as what follows `if`."""

        def atom(one: c.Condition, negated: bool) -> str:
            match one:
                case Expression(code):
                    loose = isinstance(_parsed(code), ast.BoolOp | ast.IfExp | None) and one != condition
                    return ("not " if negated else "") + (f"({code})" if loose else code)
                case c.Since():
                    raise ModelError("a Document has no since()", hint="use expression() with a test of the version")
                case c.Python() | c.Constant() if self.v1:
                    return as_jinja(~one if negated else one)
            return as_selector(~one if negated else one)

        return c.spell(condition, atom)

    def condition(self, code: str) -> c.Condition:
        """Returns the condition that a selector or an `if` states."""
        code = code.strip()

        def read(node: ast.expr) -> c.Condition:
            match node:
                case ast.BoolOp(joiner, terms):
                    return (c.all_of if isinstance(joiner, ast.And) else c.any_of)(*map(read, terms))
                case ast.UnaryOp(ast.Not(), operand):
                    return ~read(operand)
                case ast.Name(name) if name in _PLATFORMS:
                    return _PLATFORMS[name]
            own = ast.get_source_segment(code, node) or code
            with suppress(InputError):
                # Whether a variant value equals a number or True depends on the tool, so those are passed through.
                if isinstance(node, ast.Compare) and not re.search(r"^(?!py\b).*[=\s][0-9]+$|\bTrue\b", own):
                    known = parse_selector(own)
                    if ast.dump(ast.parse(self.test(known), mode="eval").body) == ast.dump(node):
                        return known
            return Expression(own)

        found = read(tree) if (tree := _parsed(code)) else c.NEVER
        # What always or never holds is how people switch a line off, so its words are worth keeping.
        return Expression(code) if isinstance(found, c.Constant) else found


def _parsed(code: str) -> ast.expr | None:
    try:
        return ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return None
