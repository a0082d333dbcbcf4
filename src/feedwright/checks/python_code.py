"""Python wherever it stands, read by Python's own compiler. None of it is run."""

import builtins
import re
import symtable
import warnings
from collections.abc import Iterator
from functools import lru_cache

from feedwright.checks.pieces import at, pieces, runs
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, error_if
from feedwright.scripts.shell import Command

_ALWAYS = {*dir(builtins), "__file__", "__path__", "__builtins__", "__annotations__", "WindowsError", "exit", "quit"}
_FIX = "correct the Python"


def _scopes(table: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    yield table
    for child in table.get_children():
        yield from _scopes(child)


@lru_cache(maxsize=256)
def python_faults(code: str) -> tuple[tuple[str, int], ...]:
    """Returns its syntax error, or else the names that it reads and never binds, each with its line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(code, "<recipe>", "exec")
    except SyntaxError as error:
        return ((f"Python cannot read this: {error.msg}", error.lineno or 1),)
    except (ValueError, RecursionError, MemoryError):
        return ()
    if re.search(r"import \*|\b(exec|globals)\(", code):
        return ()
    outer = [one for scope in _scopes(top) for one in scope.get_symbols() if scope is top or one.is_global()]
    bound = {one.get_name() for one in outer if one.is_assigned() or one.is_imported() or one.is_namespace()}
    unbound = {one.get_name() for one in outer if one.is_referenced()} - bound - _ALWAYS
    uses = ((name, re.search(rf"(?m)^[^#\n]*?(?<![\w.]){name}\b", code)) for name in sorted(unbound))
    return tuple((f"this Python never defines {name}", code.count("\n", 0, use.end()) + 1) for name, use in uses if use)


def _code_of(command: Command) -> str | None:
    """Returns what `python -c` is given, where all of that is known."""
    if " -c " not in command.text or not re.match(r"\S*python[\w.}%\"]* ", command.text, re.IGNORECASE):
        return None
    if command.words:
        shown = [word.shown for word in command.words]
        return command.words[2].literal if shown[1] == "-c" and shown[2:] else None
    quoted = re.match(r'\S+ +-c +"([^"%!]*)"(\s*[>|]|\s*$)', command.text)
    return quoted[1] if quoted else None


@recipe_rule("python-invalid")
def python_invalid(subject: Subject) -> Iterator[Problem]:
    """A file gives only warnings, since it may be for a newer Python than ours, or have a branch that never runs."""
    for piece in pieces(subject, ".py"):
        for message, line in python_faults(piece.text):
            yield piece.located(Problem(message, at(line), _FIX, "warning"))
    for build, _, trace, _ in runs(subject):
        for command in trace.commands:
            for message, _line in python_faults(code) if (code := _code_of(command)) else ():
                yield Problem(message, command.place, _FIX, error_if(command.vital), (build.job.id,))
