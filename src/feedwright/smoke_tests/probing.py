"""Loads libraries, imports modules and runs short numeric checks, through probe.py."""

import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from feedwright.smoke_tests.installed import Installed
from feedwright.smoke_tests.plan import Trial
from feedwright.smoke_tests.results import Result, Status

_PROBE = Path(__file__).with_name("probe.py")
_LOAD = "load libraries"
_GPU, _NO_GPU = "find a GPU", "NoGpuError: "
_ON_THE_GPU = {
    "kernels": "torch_kernels",
    "cuBLAS": "torch_products",
    "cuSOLVER": "torch_solve",
    "cuFFT": "torch_fft",
    "cuDNN": "torch_convolution",
}
_LINKABLE = re.compile(r"(?:lib|Library/bin)/(?!.*_nvrtc)[^/]+")
_WITH_BLAS_FUNCTIONS = ("torch", "toytorch", "numpy")


class ProbeCall(NamedTuple):
    """This is one call that probe.py makes in the installed environment."""

    check: str
    """Its result is reported under this name."""
    call: tuple[str, ...]
    """This names a function of probe.py, and then its arguments."""
    needs: str = ""
    """If the check of this name failed, the call would only repeat its error."""


def probe(site: Installed, imports: Sequence[str], checks: Sequence[Path], needs_gpu: bool) -> list[Result]:
    has_python = site.trial.find("python") is not None
    python = ["python"] if has_python else [sys.executable, "-E", "-S"]
    waiting = list(_loads(site, "library"))
    if has_python:
        waiting += _python_steps(site.trial, imports, checks)
    # Last, since a plug-in may rely on what the imports have loaded.
    waiting += _loads(site, "plug-in")
    waiting += gpu_steps(site.trial)
    results: dict[str, Result] = {}
    steps_file, answers_file = site.folder / "steps.json", site.folder / "answers.jsonl"

    def record(step: ProbeCall, result: Result) -> None:
        if step.needs in results and results[step.needs].is_failure:
            result = site.result(step.check, "skipped", detail=f"{step.needs} failed")
        elif step.needs == _GPU and results[_GPU].status == "skipped":
            result = site.result(step.check, "skipped", detail="it needs a GPU")
        elif step.check == _GPU and result.detail.startswith(_NO_GPU):
            status: Status = "failed" if needs_gpu else "skipped"
            result = site.result(_GPU, status, result.seconds, result.detail.removeprefix(_NO_GPU))
        if earlier := results.get(step.check):
            detail = "\n".join(filter(None, [earlier.detail, result.detail]))
            seconds = round(earlier.seconds + result.seconds, 2)
            result = replace(earlier if earlier.is_failure else result, seconds=seconds, detail=detail)
        results[step.check] = result

    while waiting:
        steps_file.write_text(json.dumps([step.call for step in waiting]))
        answers_file.write_text("")
        start = time.monotonic()
        status = site.run([[*python, "-X", "faulthandler", _PROBE, steps_file, answers_file]])
        for line in answers_file.read_text().splitlines():
            (seconds, problem), step = json.loads(line), waiting.pop(0)
            start += seconds
            record(step, site.result(step.check, "failed" if problem else "passed", seconds, problem))
        if waiting or status != 0:
            step = waiting.pop(0) if waiting else ProbeCall("exit Python", ())
            record(step, site.ended(step.check, 1 if status == 0 else status, start))
            if status is None:
                for step in waiting:
                    results.setdefault(step.check, site.result(step.check, "skipped", detail="the time ran out"))
                break
    return list(results.values())


def _loads(site: Installed, role: str) -> Iterator[ProbeCall]:
    for subject in site.trial.subjects:
        for path in subject.libraries:
            if bool(_LINKABLE.fullmatch(path)) == (role == "library"):
                yield ProbeCall(_LOAD, ("load_alone", str(site.prefix / path), role))


def gpu_steps(trial: Trial) -> list[ProbeCall]:
    """These run once for a CUDA build, since neither NumPy nor the BLAS matters to them."""
    own = {module for subject in trial.subjects for module in subject.modules}
    if trial.kind != "first" or not any(subject.is_for_cuda for subject in trial.subjects):
        return []
    steps = [ProbeCall("toytorch on the GPU", ("toytorch_axpy",), _GPU)] if "toytorch" in own else []
    if "torch" in own:
        steps += (ProbeCall(f"torch on the GPU: {what}", (call, "cuda"), _GPU) for what, call in _ON_THE_GPU.items())
    return [ProbeCall(_GPU, ("find_gpu",)), *steps] if steps else []


def _python_steps(trial: Trial, imports: Sequence[str], checks: Sequence[Path]) -> Iterator[ProbeCall]:
    own = [module for subject in trial.subjects for module in subject.modules]
    for module in dict.fromkeys([*own, *(["torch._dynamo"] if "torch" in own else []), *imports]):
        top_level = module.partition(".")[0]
        yield ProbeCall(
            f"import {module}", ("import_module", module), f"import {top_level}" if module != top_level else ""
        )
    for module in _WITH_BLAS_FUNCTIONS:
        if module in own:
            imported = f"import {module}"
            yield ProbeCall(f"{module}: real dot", ("dot", module, "float32", "float64"), imported)
            yield ProbeCall(f"{module}: complex dot", ("dot", module, "complex64", "complex128"), imported)
            yield ProbeCall(f"{module}: matmul", ("matmul", module), imported)
    if "torch" in own:
        yield ProbeCall("torch: solve", ("torch_solve",), "import torch")
        if trial.find("numpy"):
            yield ProbeCall("torch: NumPy round trip", ("torch_numpy",), "import torch")
        yield ProbeCall("torch: shared memory", ("torch_shared_memory",), "import torch")
    for file in checks:
        yield ProbeCall(f"run {file}", ("run_file", str(file.absolute())))
