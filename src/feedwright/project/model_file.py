"""Runs a model.py."""

import difflib
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import feedwright.model
from feedwright.errors import InputError, ModelError, Place
from feedwright.model.recipe import Recipe
from feedwright.system.files import read_text

_IMPORTING = threading.Lock()


def load_model(path: Path) -> Recipe:
    """The `recipe` that the file defines. Its sibling modules are importable while it runs, and forgotten after."""
    names: dict[str, Any] = {"__name__": "model", "__file__": str(path)}
    text = read_text(path)
    with _IMPORTING:
        before, bytecode = set(sys.modules), sys.dont_write_bytecode
        sys.path.insert(0, str(path.parent))
        sys.dont_write_bytecode = True
        try:
            exec(compile(text, path, "exec", dont_inherit=True), names)
        except (Exception, SystemExit) as error:
            raise _explained(error, path, names) from None
        finally:
            sys.path.remove(str(path.parent))
            sys.path_importer_cache.pop(str(path.parent), None)
            sys.dont_write_bytecode = bytecode
            for name in set(sys.modules) - before:
                if Path(getattr(sys.modules[name], "__file__", None) or "/").is_relative_to(path.parent):
                    del sys.modules[name]
    recipe = names.get("recipe")
    if not isinstance(recipe, Recipe):
        raise ModelError("the model must define `recipe = Recipe(...)`", Place(str(path)))
    return recipe


def _explained(error: BaseException, path: Path, names: dict[str, Any]) -> ModelError:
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
