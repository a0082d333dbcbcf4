"""`python launch.py MODULE ARGS...` runs a module of this folder, with nothing else of feedwright on the path."""

import importlib
import sys
import types
from pathlib import Path

if __name__ == "__main__":
    package = sys.modules["feedwright_adapter"] = types.ModuleType("feedwright_adapter")
    package.__path__ = [str(Path(__file__).parent)]
    importlib.import_module(f"feedwright_adapter.{sys.argv.pop(1)}").main()
