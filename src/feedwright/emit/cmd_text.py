"""Text and conditions for cmd, with delayed expansion on: only `!NAME!` is safe for every value."""

import re

from feedwright.errors import ModelError, Place
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.names import cuda

AWKWARD = {'"': "_quote", "!": "_bang", "^": "_caret"}
"""How to escape these depends on the rest of the line, so they come from variables."""
_KNOWN = {"version": "PKG_VERSION", "build_number": "PKG_BUILDNUM", "hash": "PKG_HASH", "python": "CONDA_PY"}


def quoted(text: str, place: Place | None) -> str:
    """Literal text stays text, and references expand."""

    def spelled(piece: str | t.Reference) -> str:
        match piece:
            case str() if not piece.isascii():
                hint = "cmd reads a script in the machine's code page; put this under when(unix, ...)"
                raise ModelError(f"{piece!r} is not ASCII, so it cannot go into bld.bat", place, hint=hint)
            case str():
                return re.sub(r'["!^]', lambda found: f"!{AWKWARD[found[0]]}!", piece.replace("%", "%%"))
            case t.Variable(name) | t.KeyValue(name, False):
                return f"!{name}!"
            case t.KeyValue(name, True):
                return f"!{name}:.=!"
            case t.Known(name):
                return f"!{_KNOWN[name]}!"
            case t.Bash():
                raise ModelError("bash() cannot run on Windows", place, hint="put it under when(unix, ...)")
        raise ModelError("a requirement or a choice cannot be used here", place)

    return f'"{"".join(map(spelled, t.pieces(text)))}"'


def assignment(name: str, value: str, place: Place | None) -> str:
    return f"set {quoted(f'{name}={value}', place)}"


def argument(text: str) -> str:
    """The text as one word of a Windows command line."""
    if re.fullmatch(r"[\w./=*-]+", text):
        return text
    return '"' + re.sub(r'(\\*)("|$)', lambda found: found[1] * 2 + ('\\"' if found[2] else ""), text) + '"'


def matches(variable: str, glob: str, place: Place | None) -> str:
    """The `if`s under which a variable matches a glob."""
    head, star, tail = glob.partition("*")
    if re.search(r"[*?\[]", head + tail):
        raise ModelError(f"on Windows a glob holds one * at most, and no ? or [, unlike {glob!r}", place)
    if not star:
        return f'if "!{variable}!"=={quoted(head, place)} '
    if len(t.pieces(glob)) > 1:
        raise ModelError("on Windows a glob with * holds plain text only", place)
    tests = [f'if "!{variable}:~0,{len(head)}!"=={quoted(head, place)} '] * bool(head)
    tests += [f'if "!{variable}:~-{len(tail)}!"=={quoted(tail, place)} '] * bool(tail)
    tests += [f'if not "!{variable}:~{len(head + tail) - 1},1!"=="" '] * bool(head and tail)
    return "".join(tests)


class Switches:
    """Settles each condition into a variable at the top of the script, before anything can change a variant key."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[c.Condition, str] = {}

    def guard(self, condition: c.Condition) -> str:
        """What to put before a command, so that it runs only where the condition holds."""
        match condition:
            case c.Constant(value):
                return "" if value else "if 0==1 "
            case c.All(terms):
                return "".join(map(self.guard, terms))
            case c.Not(c.AnyOf(terms)):
                return "".join(self.guard(~term) for term in terms)
            case c.Not(term):
                return f"if not defined {self._switch(term)} "
        return f"if defined {self._switch(condition)} "

    def _switch(self, condition: c.Condition) -> str:
        if condition not in self._names:
            label, guards = self._settled(condition)
            name = re.sub(r"\W+", "_", f"_{label}").lower()
            name += f"_{len(self._names)}" * (label == "case" or name in self._names.values())
            self._names[condition] = name
            self.lines += [f'set "{name}="', *(f'{guard}set "{name}=1"' for guard in guards)]
        return self._names[condition]

    def _settled(self, condition: c.Condition) -> tuple[str, list[str]]:
        match condition:
            case c.All():
                return "case", [self.guard(condition)]
            case c.AnyOf(terms):
                return "case", [self.guard(term) for term in terms]
            case c.Platform(name):
                return f"on_{name}", [matches("target_platform", glob, None) for glob in c.PLATFORMS[name]]
            case c.Equals(key, "True"):
                return f"{key}_is_true", [f'if "!{key}!"=="{word}" ' for word in ("True", "true")]
            case c.Equals(key, value):
                return "no_cuda" if condition == ~cuda else f"{key}_is_{value}", [f'if "!{key}!"=="{value}" ']
            case c.Cross():
                return "cross", ['if not "!build_platform!"=="!target_platform!" ']
            case c.Python(comparison, digits):
                word = "equ" if comparison == "==" else "geq"
                return f"py_{word}_{digits}", [f"if !CONDA_PY! {word} {digits} "]
        raise AssertionError(condition)
