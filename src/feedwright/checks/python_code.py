"""Python wherever it stands, read by Python's own compiler. None of it is run."""

import ast
import builtins
import importlib
import re
import symtable
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from feedwright.checks.pieces import at, pieces, runs
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, error_if, nearest
from feedwright.scripts.shell import Command

_ALWAYS = {*dir(builtins), "__file__", "__path__", "__builtins__", "__annotations__", "WindowsError", "exit", "quit"}
_MODULES = ("os", "os.path", "sys", "platform", "subprocess", "shutil", "sysconfig", "glob", "re", "json", "pathlib")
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
    faults = [(f"this Python never defines {name}", code.count("\n", 0, use.end()) + 1) for name, use in uses if use]
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    return (*faults, *_read_early(tree), *_misspelt_attributes(tree))


def _read_early(tree: ast.Module) -> Iterator[tuple[str, int]]:
    """Yields what a statement of the top level reads, and only a later one assigns."""

    def names(node: ast.AST) -> Iterator[ast.Name]:
        if isinstance(node, ast.Name):
            yield node
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef | ast.Try):
            for child in ast.iter_child_nodes(node):
                yield from names(child)

    shared = {name for one in ast.walk(tree) if isinstance(one, ast.Global) for name in one.names}
    seen, read = _ALWAYS | shared, dict[str, int]()
    for statement in tree.body:
        for node in ast.walk(statement):
            stored = node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else ""
            seen |= {stored, str(getattr(node, "asname", "") or getattr(node, "name", "")).partition(".")[0]}
        own = list(names(statement))
        for name in {one.id for one in own if isinstance(one.ctx, ast.Store)} & read.keys():
            yield f"this Python reads {name} before line {statement.lineno} sets it", read.pop(name)
        read |= {one.id: one.lineno for one in own if one.id not in seen and one.id not in read}


def _misspelt_attributes(tree: ast.Module) -> Iterator[tuple[str, int]]:
    """Another system or Python may have more names than ours, so only a near miss counts."""
    imported = {one.name for node in ast.walk(tree) if isinstance(node, ast.Import) for one in node.names}
    for node in (one for one in ast.walk(tree) if isinstance(one, ast.Attribute) and isinstance(one.ctx, ast.Load)):
        owner = ast.unparse(node.value) if isinstance(node.value, ast.Name | ast.Attribute) else ""
        if owner in _MODULES and owner.partition(".")[0] in imported:
            known = dir(importlib.import_module(owner))
            if node.attr not in known and (meant := nearest(node.attr, known, 0.85)) and not meant.startswith("_"):
                yield f"{owner} has no {node.attr}, but it has {meant}", node.lineno


def _drops_comparison(code: str) -> bool:
    """Says whether a statement of sound code compares, and does nothing with the answer."""
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        values = (one.value for one in ast.parse(code).body if isinstance(one, ast.Expr))
        firsts = (value for one in values for value in (one.elts[:1] if isinstance(one, ast.Tuple) else [one]))
        return any(isinstance(one, ast.Compare) for one in firsts)
    return False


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
            if code and _drops_comparison(code):
                message = "nothing uses the answer of this comparison, so it cannot fail"
                yield Problem(message, command.place, "put assert before it", "warning", (build.job.id,))
