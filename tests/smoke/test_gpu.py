"""What can be known of the GPU checks on a machine with no GPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from audit.building import package
from support import NVCC, feedwright

from feedwright import run_suite, smoke, smoke_tests

PROBE = Path(smoke_tests.__file__).with_name("probe.py")
DRIVER = "int cuInit(int flags) { return STATUS; }\nint cuDeviceGetCount(int *count) { *count = GPUS; return 0; }\n"
ON_THE_CPU = f"""\
import runpy, torch
probe = runpy.run_path({str(PROBE)!r})
for name in ("torch_kernels", "torch_products", "torch_solve", "torch_fft", "torch_convolution"):
    probe[name]("cpu")
answers = iter([torch.ones(3), torch.tensor([1, 1, float("nan")])])
try:
    probe["_as_on_the_cpu"]("a wrong answer", "cpu", lambda *_: next(answers))
except AssertionError:
    pass
else:
    raise SystemExit("a wrong answer passed")
"""


@pytest.mark.parametrize(("status", "gpus", "problem"), [(0, 1, ""), (0, 0, "finds no GPU"), (100, 1, "status 100")])
def test_the_driver_is_asked_for_a_gpu(tmp_path, status, gpus, problem):
    """This driver has only the two functions that are called."""
    flags = ["-shared", "-fPIC", f"-DSTATUS={status}", f"-DGPUS={gpus}", "-o", tmp_path / "libcuda.so.1", "-xc", "-"]
    subprocess.run([NVCC.program("gcc"), *flags], input=DRIVER, text=True, check=True)
    (tmp_path / "steps").write_text('[["find_gpu"]]')
    variables = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    subprocess.run([sys.executable, PROBE, "steps", "answers"], cwd=tmp_path, env=variables, check=True)
    said = json.loads((tmp_path / "answers").read_text())[1]
    assert problem in said and bool(said) == bool(problem)


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has a GPU")
def test_without_a_gpu_the_checks_are_skipped_or_fail_but_never_pass(tmp_path):
    files = {"site-packages/toytorch/__init__.py": "", "site-packages/toytorch/cuda.py": "axpy = lambda *_: [0, 0, 36]"}
    python = {"subdir": "noarch", "noarch": "python", "files": files}
    cuda = package(tmp_path / "cuda", "toytorch", depends=["python 3.12.*", "__cuda"], **python)
    for gpu, expected in ((False, ["skipped", "skipped"]), (True, ["failed", "skipped"])):
        assert [one.status for one in smoke([cuda], gpu=gpu) if "GPU" in one.check] == expected
    cpu = package(tmp_path / "cpu", "toytorch", depends=["python 3.12.*"], **python)
    assert "none of these packages is a CUDA build" in feedwright("smoke", "--gpu", cpu, expect=2).stderr


@pytest.mark.slow
def test_the_computations_are_right_in_real_pytorch_on_the_cpu(tmp_path):
    user = package(
        tmp_path, "user", {"info/test/run_test.py": ON_THE_CPU}, depends=["pytorch 2.13.0 cpu_generic_py312*"]
    )
    assert [(one.status, one.detail) for one in run_suite([user], retries=0)] == [("passed", "")]
