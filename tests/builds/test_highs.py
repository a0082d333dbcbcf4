import shutil
import subprocess
import sys

import pytest
from building import build
from support import ROOT, feedwright


def test_the_example_is_current():
    feedwright("-C", ROOT / "examples/highs", "generate", "--check")


@pytest.mark.slow
def test_the_core_compiles_once_for_three_pythons(tmp_path):
    project = shutil.copytree(ROOT / "examples/highs", tmp_path / "highs")
    download = ["download", "--no-deps", "--no-binary", "highspy", "highspy==1.16.1", "-d", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    outputs = build(project, "--source", tmp_path / "highspy-1.16.1.tar.gz")["outputs"]
    assert [(one["core_objects"], one["core_objects_recompiled"], one["tests"]) for one in outputs] == [
        (236, 0, "passed")
    ] * 4
