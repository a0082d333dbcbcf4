import subprocess

import pytest
from audit.building import compiled, kinds

from feedwright.auditing import Expected
from feedwright.system.environments import on_path
from feedwright.system.tools import Tool

KERNEL = "__global__ void one(float *x) { *x = 1; } void run(float *x) { one<<<1, 1>>>(x); }"
TARGETS = ["80,code=sm_80", "90,code=sm_90", "90a,code=sm_90a", "100f,code=sm_100f", "120,code=[sm_120,compute_120]"]
LISTED = "8.0;9.0;10.0f;12.0+PTX"


@pytest.fixture(scope="module", params=["12.9", pytest.param("13.0", marks=pytest.mark.slow)])
def core(request, tmp_path_factory):
    nvcc = Tool(
        f"test-nvcc-{request.param}", (f"cuda-nvcc-impl {request.param}.*", "gxx 14.*", "sysroot_linux-64 2.28")
    )
    folder = tmp_path_factory.mktemp("cuda")
    (folder / "one.cu").write_text(KERNEL)
    flags = ["-c", "-Xcompiler=-fPIC", "-Xfatbin=-compress-all", *(f"-gencode=arch=compute_{x}" for x in TARGETS)]
    subprocess.run([nvcc.program("nvcc"), *flags, "one.cu"], cwd=folder, env=on_path(nvcc.prefix), check=True)
    return {"lib/libtorch_cuda.so": compiled("libtorch_cuda.so", str(folder / "one.o"), "-static-libgcc", "-s")}


def test_code_that_matches_the_list_passes_with_pytorchs_own_extras(judged, core):
    assert judged(core, expected=Expected(LISTED)) == []


@pytest.mark.parametrize(
    ("listed", "absent"), [(f"7.5 {LISTED}", "7.5"), ("8.0+PTX", "8.0 PTX"), ("10.0", "10.0"), ("12.0a", "12.0a")]
)
def test_a_listed_architecture_with_no_code_is_an_error(judged, core, listed, absent):
    [found] = judged(core, expected=Expected(listed))
    assert (found.rule, found.severity) == ("gpu-code", "error")
    assert f"no code for {absent};" in found.message


def test_code_beyond_the_list_is_a_warning(judged, core):
    assert kinds(judged(core, expected=Expected("8.0"))) == ["warning[gpu-code]"]


@pytest.mark.parametrize("quote", "'\"")
def test_with_no_project_the_list_comes_from_the_activation_script(judged, core, quote):
    def activation(listed):
        return {"etc/conda/activate.d/libtorch.sh": f"export CF_TORCH_CUDA_ARCH_LIST={quote}{listed}{quote}\n"}

    assert judged(core | activation(LISTED)) == []
    assert kinds(judged(core | activation("8.6;9.0"))) == ["error[gpu-code]"]


def test_a_cuda_core_with_no_gpu_code_at_all(judged):
    files = {"lib/libtorch_cuda.so": compiled("libtorch_cuda.so")}
    assert kinds(judged(files, expected=Expected("8.0"))) == ["error[gpu-code]"]
    assert judged({"lib/libother.so": compiled("libother.so")}, expected=Expected("8.0")) == []
