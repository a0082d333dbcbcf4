"""A test's own Python runs this. As it is about to load a stand-in, it looks at the imports that would have followed.

Only those count that are sure to run, and whose failure nothing would catch. It needs Python 3.8, and nothing of ours.
"""

from __future__ import annotations

import ast
import importlib
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from types import FrameType
from typing import Any, NamedTuple

_MAKES_MODULES = re.compile(r"sys\.path|sys\.modules|meta_path|__path__|addsitedir|syspath")
_MAY_LEAVE = re.compile(r"skip|exit|\bexec[lv]", re.IGNORECASE)
_IMPORT_SYSTEM = re.compile(r"<frozen (importlib|runpy)|/(importlib/\w+|runpy)\.py$")
_PYTEST = re.compile(r"/(_pytest|pluggy)/")
_IS_MAIN = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


class _Code(NamedTuple):
    file: str
    package: str
    is_main: bool
    statements: Sequence[ast.stmt]


class _Missing(Exception):
    """The arguments are the module's name, and the file and line that import it."""


class _Unknowable(Exception):
    """Only running the code would tell what it imports from here on."""


def _text(file: str) -> str:
    words = getattr(sys, "orig_argv", [])
    if file == "<string>" and "-c" in words:
        return str(words[words.index("-c") + 1])
    with open(file, encoding="utf-8-sig", errors="replace") as source:
        if _MAKES_MODULES.search(text := source.read()):
            raise _Unknowable
    return text


def _around(block: Sequence[ast.stmt], line: int) -> tuple[ast.stmt, list[ast.stmt]]:
    """Returns the running statement, which may be a whole `try` but never an `if`, and those that follow it."""
    at = next(at for at, one in enumerate(block) if (one.end_lineno or 0) >= line)
    running, rest = block[at], list(block[at + 1 :])
    if isinstance(running, ast.If) and line >= running.body[0].lineno:
        running, inner = _around(running.body if line <= (running.body[-1].end_lineno or 0) else running.orelse, line)
        return running, inner + rest
    return running, rest


def _unfinished(frame: FrameType | None) -> list[_Code]:
    """Returns what is left of each module that is being run, the innermost first."""
    found: list[_Code] = []
    is_in_pytest = False
    while frame:
        file, name = frame.f_code.co_filename, frame.f_code.co_name
        if name == "<module>":
            running, rest = _around(ast.parse(_text(file)).body, frame.f_lineno)
            ignores_pytest = is_in_pytest and not _MAY_LEAVE.search(ast.dump(running))
            if hasattr(running, "body") or ignores_pytest:
                found.clear()
            names = frame.f_globals
            found.append(_Code(file, names.get("__package__") or "", names.get("__name__") == "__main__", rest))
            is_in_pytest = False
        elif _PYTEST.search(file) and name != "importorskip":
            is_in_pytest = True
        elif not _IMPORT_SYSTEM.search(file):  # a function may catch the failure
            found.clear()
        frame = frame.f_back
    return found


def _imports(code: _Code) -> Iterator[tuple[str, bool, int]]:
    """Yields each name, whether it must be a module, and its line."""
    for one in code.statements:
        if isinstance(one, ast.Import):
            yield from ((alias.name, True, one.lineno) for alias in one.names)
        elif isinstance(one, ast.ImportFrom):
            name = resolve_name("." * one.level + (one.module or ""), code.package)
            yield name, True, one.lineno
            yield from ((f"{name}.{alias.name}", False, one.lineno) for alias in one.names if not one.module)
        elif isinstance(one, ast.If) and code.is_main and ast.dump(one.test) == _IS_MAIN:
            yield from _imports(code._replace(statements=one.body))
        elif not isinstance(one, (ast.FunctionDef, ast.ClassDef)) and _MAY_LEAVE.search(ast.dump(one)):
            raise _Unknowable


class _Follower:
    def __init__(self, own: Collection[str], files_are_all: bool) -> None:
        self._own, self._files_are_all = own, files_are_all
        self._specs = {name: getattr(module, "__spec__", None) for name, module in list(sys.modules.items())}
        for spec in filter(None, self._specs.values()):
            if self._is_ours(spec) and str(spec.origin).endswith(".py"):
                _text(str(spec.origin))

    def _is_ours(self, spec: ModuleSpec) -> bool:
        """The job's packages and the test's files are read, and all else is really imported."""
        file = os.path.realpath(spec.origin) if spec.has_location and spec.origin else ""
        return file in self._own or file.startswith(os.path.join(os.getcwd(), ""))

    def follow(self, code: _Code) -> None:
        for name, is_module, line in _imports(code):
            if missing := self._missing(name, is_module):
                raise _Missing(missing, code.file, line)

    def _missing(self, name: str, is_module: bool) -> str:
        parts = name.split(".")
        above: ModuleSpec | None = None
        for step in (".".join(parts[: end + 1]) for end in range(len(parts))):
            if above and not above.submodule_search_locations:
                break  # an extension may have modules within it
            if is_new := step not in self._specs:
                self._specs[step] = (
                    PathFinder.find_spec(step, above.submodule_search_locations) if above else find_spec(step)
                )
            if not (spec := self._specs[step]):
                return step if is_new and is_module and (self._files_are_all or not above) else ""
            if not self._is_ours(spec):
                return _missing_for(name)
            if is_new and (file := str(spec.origin)).endswith(".py"):
                self.follow(_Code(file, spec.parent or "", False, ast.parse(_text(file)).body))
            above = spec
        return ""


def _missing_for(name: str) -> str:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not error.name or "." in error.name:
            raise
        return error.name
    return ""


def look_ahead(frame: FrameType, facts: dict[str, Any]) -> None:
    """Notes the first module that is sure to be missing, in the form of `state.note`."""
    try:
        follower = _Follower(set(facts["own"]), facts["files_are_all"])
        for code in _unfinished(frame):
            follower.follow(code)
    except _Missing as missing:
        name, file, line = missing.args
        with open(facts["events"], "a", encoding="utf-8", errors="replace") as events:
            events.write(f"unimportable\t0\t{file}\t{line}\t{name}\n")
