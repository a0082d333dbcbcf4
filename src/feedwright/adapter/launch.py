"""`python launch.py [--path=FOLDER] MODULE ARGS...` runs a module of this folder, and nothing else of feedwright."""

import importlib
import sys
import types
from pathlib import Path

if __name__ == "__main__":
    if sys.argv[1].startswith("--path="):
        sys.path.append(sys.argv.pop(1).removeprefix("--path="))
    package = sys.modules["feedwright_adapter"] = types.ModuleType("feedwright_adapter")
    package.__path__ = [str(Path(__file__).parent)]
    importlib.import_module(f"feedwright_adapter.{sys.argv.pop(1)}").main()
