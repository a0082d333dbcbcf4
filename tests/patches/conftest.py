import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from feedwright.system.tools import CONDA_BUILD

sys.path.append(str(Path(__file__).parent))

_SERVER = """
import json, sys, types
from conda_build.source import apply_one_patch
answers, sys.stdout = sys.stdout, sys.stderr
for request in sys.stdin:
    try:
        apply_one_patch(*json.loads(request), types.SimpleNamespace(verbose=False, build_prefix="none"))
        print("applied", file=answers, flush=True)
    except Exception:
        print("failed", file=answers, flush=True)
"""


@pytest.fixture(scope="session")
def conda_build(tmp_path_factory):
    """Applies a patch's bytes to a folder with the real conda-build, and says whether that succeeded."""
    python, recipe = CONDA_BUILD.program("python"), tmp_path_factory.mktemp("recipe")
    environment = os.environ | {"PATH": f"{CONDA_BUILD.program('patch').parent}{os.pathsep}{os.environ['PATH']}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, "-c", _SERVER], text=True, env=environment, **pipes) as server:

        def apply(folder, patch):
            (recipe / "one.patch").write_bytes(patch)
            print(json.dumps([str(folder), str(recipe), "one.patch"]), file=server.stdin, flush=True)
            return {"applied\n": True, "failed\n": False}[server.stdout.readline()]

        yield apply
