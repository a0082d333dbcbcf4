"""Runs a model.py."""

import ast
import difflib
import sys
import threading
import traceback
from collections.abc import Callable
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, cast

import feedwright.model
from feedwright.errors import InputError, ModelError, Place
from feedwright.model.document import Document
from feedwright.model.recipe import Recipe
from feedwright.system.files import read_text

_IMPORTING = threading.Lock()


def load_model(path: Path) -> Recipe | Document:
    """Returns the `recipe` that the file defines."""
    recipe: Recipe | Document = run_model(path, read_text(path))["recipe"]
    return recipe


def run_model(path: Path, text: str) -> dict[str, Any]:
    """Runs this text as the model at `path`, and returns its variables."""
    names = run_files(path, text, ast.parse, {})
    if not isinstance(names.get("recipe"), Recipe | Document):
        raise ModelError("the model must define `recipe = Recipe(...)`", Place(str(path)))
    return names


def run_files(path: Path, text: str, parse: Callable[[str, Path], ast.Module], given: dict[str, Any]) -> dict[str, Any]:
    """The model's sibling modules are importable while it runs, and forgotten after. Each starts with `given`."""

    class SiblingLoader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            vars(module).update(given)
            file = Path(self.path)
            exec(_compiled(file, parse(read_text(file), file)), vars(module))

    names: dict[str, Any] = {"__name__": "model", "__file__": str(path), **given}
    with _IMPORTING:
        before, bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.path.insert(0, str(path.parent))
        sys.path_importer_cache[str(path.parent)] = FileFinder(str(path.parent), (SiblingLoader, [".py"]))
        sys.dont_write_bytecode = True
        try:
            exec(_compiled(path, parse(text, path)), names)
        except (Exception, SystemExit) as error:
            raise explained(error, path, names) from None
        finally:
            sys.path.remove(str(path.parent))
            sys.path_importer_cache.pop(str(path.parent), None)
            sys.dont_write_bytecode = bytecode
            for name in set(sys.modules) - before:
                if Path(getattr(sys.modules[name], "__file__", None) or "/").is_relative_to(path.parent):
                    del sys.modules[name]
    return names


class _GuardTexts(ast.NodeTransformer):
    """Python makes a plain str of an f-string, of `%`, `format` and `join`. This keeps a reference in one guarded."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FormattedValue):  # its format spec looks like an f-string, but cannot be wrapped
            node.value = cast(ast.expr, self.visit(node.value))
            return node
        match self.generic_visit(node):
            case ast.JoinedStr() | ast.BinOp(op=ast.Mod()) | ast.Call(ast.Attribute(attr="format" | "join")) as text:
                guard = ast.parse("__import__('feedwright.model.text').model.text.guarded", mode="eval").body
                call = ast.Call(guard, [text], [])
                for part in (call, *ast.walk(guard)):
                    ast.copy_location(part, text)
                return call
        return node


def _compiled(path: Path, module: ast.Module) -> CodeType:
    _GuardTexts().visit(module)
    return compile(module, path, "exec", dont_inherit=True)


def explained(error: BaseException, path: Path, names: dict[str, Any]) -> ModelError:
    if isinstance(error, SyntaxError):
        return ModelError(error.msg, Place(error.filename or str(path), error.lineno))
    frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).is_relative_to(path.parent)]
    place = Place(frames[-1].filename, frames[-1].lineno) if frames else Place(str(path))
    if isinstance(error, InputError):
        return ModelError(error.message, error.place or place, details=error.details, hint=error.hint)
    hint = ""
    if isinstance(error, NameError | ImportError | AttributeError):
        wrong = str(error).split("'")[1] if isinstance(error, ImportError) and "'" in str(error) else error.name
        known = dir(error.obj) if isinstance(error, AttributeError) else [*names, *feedwright.model.__all__]
        for near in difflib.get_close_matches(wrong or "", known, 1):
            hint = f"import {near} from feedwright.model" if near == wrong else f"did you mean {near}?"
    return ModelError(f"{type(error).__name__}: {str(error).split(' (/')[0]}", place, hint=hint)
