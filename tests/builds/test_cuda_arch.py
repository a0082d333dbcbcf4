"""--cuda-arch on each way in which recipes name their architectures."""

import json
import subprocess

import pytest
from building import build
from hypothesis import given
from hypothesis import strategies as st
from support import feedwright, write

from feedwright.building.staging.cuda_archs import with_archs
from feedwright.model.archs import Arch, format_archs, listed_archs, parse_archs
from feedwright.resolved import Fact

CHOSEN = parse_archs("8.6 9.0+PTX")
TORCH, CMAKE = "TORCH_CUDA_ARCH_LIST", "CMAKE_CUDA_ARCHITECTURES"
BASH = [
    (TORCH, f'export {TORCH}="${{CF_{TORCH}}}"; show "{TORCH}"="${TORCH}"'),
    (TORCH, f'{TORCH}=$CF_{TORCH}; show "{TORCH}"="${TORCH}"'),
    (TORCH, f"show {TORCH}='7.5 8.0+PTX'"),
    (TORCH, f'show {TORCH}="$(echo "7.5;$(echo 8.0)")"'),
    (TORCH, f'{TORCH}=7.5; {TORCH}+=";8.0"; show "{TORCH}"="${TORCH}"'),
    (CMAKE, f"show -D{CMAKE}=all-major"),
    (CMAKE, f"show -D{CMAKE}=75\\;80"),
    (CMAKE, f'show -D{CMAKE}="${{LIST}}"'),
    (CMAKE, f"show '-D{CMAKE}=75;80'"),
    (CMAKE, f'words=( "{CMAKE}=${{LIST}}" ); show "${{words[@]}}"'),
    (CMAKE, f'ARGS="\n  -D{CMAKE}=75;80\n"; show $ARGS'),
    (CMAKE, "CMAKE_ARGS=; COPY=$CMAKE_ARGS; show $COPY"),
    (CMAKE, "show ${CMAKE_ARGS:-}"),
    ("CUDAARCHS", 'show CUDAARCHS="${CUDAARCHS};90"'),
    ("NVCC_GENCODE", 'show NVCC_GENCODE="-gencode arch=compute_75,code=sm_75"'),
    ("GPU_TARGET", "show -DGPU_TARGET=$LIST"),
]
ARCHS = st.builds(Arch, st.integers(5, 12), st.integers(0, 9), st.sampled_from(["", "a"]), st.booleans())


@given(chosen=st.lists(ARCHS, min_size=1, max_size=3))
def test_bash_gets_the_list_as_one_word_however_it_was_quoted(chosen):
    script = "\n".join(['show() { printf "%s\\n" "${@#-D}"; }', *(line for _, line in BASH)])
    done = subprocess.run(["bash", "-euc", with_archs(script, chosen, is_bash=True)], capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{name}={format_archs(chosen, name)}" for name, _ in BASH], done.stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"set {TORCH}=7.5 8.0+PTX\r\n", f"set {TORCH}=8.6;9.0+PTX\r\n"),
        (f'set "{TORCH}=%CF_{TORCH}%"', f'set "{TORCH}=8.6;9.0+PTX"'),
        ('set "CUDAARCHS=%CUDAARCHS%;90-virtual"', 'set "CUDAARCHS=86-real;90"'),
        (f"cmake -D{CMAKE}:STRING=!LIST! -DA=1 ^", f"cmake -D{CMAKE}:STRING=86-real;90 -DA=1 ^"),
        ("cmake %CMAKE_ARGS% ..", f"cmake %CMAKE_ARGS% -D{CMAKE}=86-real;90 .."),
        (f'set "{TORCH}=" & set "A=1"', None),
        (f'set "CF_{TORCH}=@placeholder@"', None),
    ],
)
def test_a_batch_file_gets_the_plain_list(line, expected):
    assert with_archs(line, CHOSEN, is_bash=False) == (expected or line)


@pytest.mark.parametrize("start", ["  script_env:\n    - A=1\n    - OPTIONS=", "    env:\n      OPTIONS: "])
def test_a_value_that_no_shell_expands_gets_the_plain_list(start):
    assert with_archs(f"{start}-D{CMAKE}=all\n", CHOSEN, is_bash=True) == f"{start}-D{CMAKE}=86-real;90\n"


@pytest.mark.parametrize(
    ("name", "value", "listed"),
    [
        ("CUDAARCHS", "80-real;90a-real;120", "8.0 9.0a 12.0+PTX"),
        ("CUDAARCHS", "all-major", ""),
        ("CUDAARCHS", "80-real;80-virtual", ""),
        (TORCH, "Ampere", ""),
        (TORCH, "8.0;8.0", "8.0"),
    ],
)
def test_no_valid_list_of_the_recipes_own_is_refused(name, value, listed):
    assert " ".join(map(str, listed_archs({name: Fact(value)}))) == listed


VARIANTS = "".join(
    f"{key}:\n  - '{value}'\n"
    for key, value in {
        "cxx_compiler": "gxx",
        "cxx_compiler_version": "14",
        "c_stdlib": "sysroot",
        "c_stdlib_version": "2.28",
        "cuda_compiler": "cuda-nvcc",
        "cuda_compiler_version": "12.9",
    }.items()
)
SOURCE = {
    "source/one.cu": "__global__ void one(float *x) { *x = 1; }\nvoid run(float *x) { one<<<1, 1>>>(x); }\n",
    "source/CMakeLists.txt": (
        "cmake_minimum_required(VERSION 3.24)\n"
        f"if(OWN_DEFAULT AND NOT DEFINED {CMAKE})\n  set({CMAKE} 75)\nendif()\n"
        "project(kernels CUDA)\nadd_library(one SHARED one.cu)\n"
        'if(OWN_LIST)\n  set_target_properties(one PROPERTIES CUDA_ARCHITECTURES "86-real;89-real")\nendif()\n'
        "install(TARGETS one)\n"
    ),
}
META = """\
package:
  name: kernels
  version: "1.0"
source:
  path: ../source
build:
BUILD
requirements:
  build:
    - {{ compiler('cxx') }}
    - {{ compiler('cuda') }}
    - {{ stdlib('c') }}
    - cmake
    - ninja
about:
  license: MIT
"""
COMPILE = "cmake -GNinja -B build ${CMAKE_ARGS} OPTIONS && cmake --build build --target install"
WITHOUT_CMAKE_ARGS = COMPILE.replace("${CMAKE_ARGS} OPTIONS", "--install-prefix ${PREFIX}")
TORCH_LIST_ARRIVED = f'test "${{{TORCH}}}" = "8.6;9.0+PTX"'


def kernels(folder, file, build_section, options="", files=None):
    text = META.replace("BUILD", build_section.replace("COMPILE", COMPILE.replace("OPTIONS", options)))
    recipe = {f"recipe/{file}": text.replace("{{", "${{") if file == "recipe.yaml" else text}
    return write(folder, SOURCE | recipe | {"conda_build_config.yaml": VARIANTS} | (files or {}))


INLINE = f"  script:\n    - {TORCH_LIST_ARRIVED}\n    - COMPILE"
SCRIPT = f'export {TORCH}="${{CF_{TORCH}}}"\n{TORCH_LIST_ARRIVED}\nOWN="75;80"\n'
SCRIPT += COMPILE.replace("OPTIONS", f'-D{CMAKE}="${{OWN}}"')
RECIPES = {
    "no list": ("meta.yaml", INLINE.replace("COMPILE", WITHOUT_CMAKE_ARGS)),
    "the project's default": ("meta.yaml", INLINE, "-DOWN_DEFAULT=ON"),
    "inline": ("meta.yaml", f"  script_env:\n    - {TORCH}=7.5;8.0\n{INLINE}", f"-D{CMAKE}=all"),
    "file": ("meta.yaml", "  number: 0", "", {"recipe/build.sh": SCRIPT}),
    "v1, no list": ("recipe.yaml", INLINE.replace("COMPILE", WITHOUT_CMAKE_ARGS)),
    "v1, env": ("recipe.yaml", f"  script:\n    content: {WITHOUT_CMAKE_ARGS}\n    env:\n      CUDAARCHS: 75;80"),
    "v1, file": ("recipe.yaml", "  script: compile", "", {"recipe/compile.sh": SCRIPT}),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "options"), [*((case, []) for case in RECIPES), ("no list", ["--engine", "conda-build-stock"])]
)
def test_the_built_code_is_that_of_the_list(tmp_path, case, options):
    report = build(kernels(tmp_path, *RECIPES[case]), "--cuda-arch", "8.6 9.0+PTX", *options)
    assert [one["gpu_code"] for one in report["outputs"]] == [["8.6", "9.0", "9.0 PTX"]]
    assert report["narrowed"] == ["--cuda-arch 8.6;9.0+PTX"]


@pytest.mark.slow
def test_the_build_string_stays_that_of_the_recipe(tmp_path):
    project = kernels(tmp_path, *RECIPES["file"][:3], {"recipe/build.sh": f'echo "${TORCH}" > "$PREFIX/list"'})
    strings = [build(project, *options)["outputs"][0]["build"] for options in ([], ["--cuda-arch", "8.6"])]
    assert strings[0] == strings[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "doubt"), [("COMPILE", "also has code for 8.9"), ("cp one.cu $PREFIX", "no program or shared library")]
)
def test_a_package_that_was_not_narrowed_is_not_reported_as_narrowed(tmp_path, script, doubt):
    project = kernels(tmp_path, "meta.yaml", f"  script: {script}", "-DOWN_LIST=ON")
    for status in ("built", "unchanged"):
        done = feedwright("-C", project, "build", "--cuda-arch", "8.6", "--json")
        report = json.loads(done.stdout)
        assert (report["narrowed"], report["jobs"][0]["status"]) == ([], status)
        assert "--cuda-arch is not confirmed" in done.stderr
        assert doubt in " ".join(done.stderr.split())


def test_a_dry_run_refuses_what_the_run_refuses(tmp_path):
    project = kernels(tmp_path, *RECIPES["v1, no list"])
    dry, real = (
        feedwright("-C", project, "build", "--cuda-arch", "11.0", *options, expect=2).stderr
        for options in (["--dry-run"], [])
    )
    assert "CUDA 12.9 has no architecture 11.0" in dry
    assert dry.splitlines()[-1] == real.splitlines()[-1]
