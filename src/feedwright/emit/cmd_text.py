"""Text and conditions for cmd, with delayed expansion off, so that `!` is plain text."""

import re

from feedwright.emit import SCRIPT_VARIABLES
from feedwright.errors import ModelError, Place
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.names import cuda


def spelled(text: str, place: Place | None) -> str:
    """Returns the text as cmd must read it: a literal `%` stays text, and references expand."""

    def one(piece: str | t.Reference) -> str:
        match piece:
            case str() if not piece.isascii():
                hint = "cmd reads a script in the machine's code page; put this under when(unix, ...)"
                raise ModelError(f"{piece!r} is not ASCII, so it cannot go into bld.bat", place, hint=hint)
            case str():
                return piece.replace("%", "%%")
            case t.Variable(name) | t.KeyValue(name, False):
                return f"%{name}%"
            case t.KeyValue(name, True):
                return f"%{name}:.=%"
            case t.Known(name):
                return f"%{SCRIPT_VARIABLES[name]}%"
            case t.Bash():
                raise ModelError("bash() cannot run on Windows", place, hint="put it under when(unix, ...)")
        raise ModelError("a requirement or a choice cannot be used here", place)

    return "".join(map(one, t.pieces(text)))


def checked_value(value: str, place: Place | None) -> str:
    """A variable is expanded between double quotes, so its own quotes must pair up around harmless text."""
    if value.count('"') % 2 or re.search(r"[&|<>^]", "".join(value.split('"')[1::2])):
        hint = "pair up its double quotes and keep & | < > ^ out of them, or put it under when(unix, ...)"
        raise ModelError(f"cmd cannot keep {value!r} in a variable", place, hint=hint)
    return value


def assignment(name: str, value: str, place: Place | None) -> str:
    return f'set "{name}={spelled(checked_value(value, place), place)}"'


def argument(text: str, place: Place | None) -> str:
    """Returns the text as one word of a command line. A doubled quote suits both cmd and the C runtime."""
    if re.fullmatch(r"[\w./=*-]+", text, re.ASCII):
        return text
    return '"' + spelled(re.sub(r'(\\*)("|$)', r"\1\1\2\2", text), place) + '"'


def echoed(text: str, place: Place | None) -> str:
    return "echo " + spelled(re.sub(r'["&|<>^()]', r"^\g<0>", text), place)


def _on_platform(glob: str) -> str:
    text = glob.strip("*")
    part = f":~-{len(text)}" if glob.startswith("*") else f":~0,{len(text)}" if glob.endswith("*") else ""
    return f'if "%target_platform{part}%"=="{text}" '


class Switches:
    """Settles each condition into a variable at the top of the script, before anything can change a variant key."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._names: dict[c.Condition, str] = {}

    def guard(self, condition: c.Condition) -> str:
        """Returns what goes before a command, so that it runs only where the condition holds."""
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
            if label == "case" or name in self._names.values():
                name += f"_{len(self._names)}"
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
                return f"on_{name}", list(map(_on_platform, c.PLATFORMS[name]))
            case c.Equals(key, "True"):
                return f"{key}_is_true", [f'if "%{key}%"=="{word}" ' for word in ("True", "true")]
            case c.Equals(key, value):
                return "no_cuda" if condition == ~cuda else f"{key}_is_{value}", [f'if "%{key}%"=="{value}" ']
            case c.Cross():
                return "cross", ['if not "%build_platform%"=="%target_platform%" ']
            case c.Python(comparison, digits):
                word = "equ" if comparison == "==" else "geq"
                return f"py_{word}_{digits}", [f"if 1%CONDA_PY% {word} 1{digits} "]  # a number even if it is unset
        raise AssertionError(condition)
