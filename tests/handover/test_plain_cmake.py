"""A model with the CMake backend, from its scripts to tested packages."""

import sys

import pytest
from building import report_of
from emit.shells import (
    RECORDER,
    flat_of,
    needs_wine,
    recorded,
    run_bash,
    run_cmd,
    texts_of,
    windows_python,
    write_recipe,
)
from support import feedwright, write

from feedwright.emit import v0
from feedwright.errors import ModelError
from feedwright.model import CMake, Expect, Output, var
from feedwright.system.packages import members

PROJECT = {
    "conda_build_config.yaml": """\
c_compiler: gcc
c_compiler_version: 14
c_stdlib: sysroot
c_stdlib_version: 2.28
python:
  - 3.12.* *_cpython
  - 3.13.* *_cp313
""",
    "recipe/meta.yaml": '{% set version = "1.0" %}\n{% set build = 0 %}\nsource:\n  path: ../source\n',
    "recipe/model.py": """\
from feedwright.model import *

build = [stdlib("c"), compiler("c"), "cmake", "ninja"]
core = Output("libplain", build=build, host="python", steps=Step("install_core"))
bindings = Output(
    "plain",
    reuses=core,
    build=build,
    host=[pin("libplain", exact=True), "python"],
    run=[pin("libplain", exact=True), "python"],
    test=Test(commands="python -c 'import plain; assert plain.answer == 42'"),
)
recipe = Recipe(
    outputs=[core, bindings],
    anchor_python="3.12",
    backend=CMake(python_targets=["bindings"], arguments=["-DANSWER=42"]),
    expect=Expect("ANSWER", 42),
    about=About(home="https://example.org", summary="Plain CMake", license="MIT", license_file="LICENSE"),
)
""",
    "recipe/steps/install_core.sh": 'cp "${CORE_TREE}"/lib/libplain.so "${PREFIX}/lib/"\n',
    "source/LICENSE": "MIT",
    "source/CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.27)
project(plain C)
string(RANDOM salt)
file(WRITE "${PROJECT_BINARY_DIR}/empty_${salt}.c" "")
add_library(plain SHARED core.c "${PROJECT_BINARY_DIR}/empty_${salt}.c")
target_compile_definitions(plain PRIVATE ANSWER=${ANSWER})
install(TARGETS plain)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(bindings MODULE WITH_SOABI module.c)
set_target_properties(bindings PROPERTIES OUTPUT_NAME plain)
target_link_libraries(bindings PRIVATE plain)
install(TARGETS bindings DESTINATION "${Python_SITEARCH}")
""",
    "source/core.c": "int answer(void) { return ANSWER; }\n",
    "source/module.c": """\
#include <Python.h>
int answer(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain"};
PyMODINIT_FUNC PyInit_plain(void) {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", answer());
  return module;
}
""",
}


@pytest.mark.skipif(sys.platform != "linux", reason="the project is for Linux")
@pytest.mark.parametrize("engine", ["conda-build", pytest.param("conda-build-stock", marks=pytest.mark.slow)])
def test_two_pythons_share_a_core_and_the_user_hears_what_was_compiled_again(tmp_path, engine):
    feedwright("-C", write(tmp_path, PROJECT), "generate")
    said = feedwright("-C", tmp_path, "build", "--engine", engine).stderr
    assert said.count("1 core object had to be compiled again in plain") == 2
    outputs = report_of(tmp_path)["outputs"]
    assert [(one["core_objects"], one["core_objects_recompiled"]) for one in outputs] == [(2, 0), (2, 1), (2, 1)]
    assert [one["tests"] for one in outputs[1:]] == ["passed"] * 2
    paths = (member.path for one in outputs for member in members(tmp_path / "output" / one["file"]))
    assert sorted(path for path in paths if not path.startswith("info/")) == [
        "lib/libplain.so",
        "lib/python3.12/site-packages/plain.cpython-312-x86_64-linux-gnu.so",
        "lib/python3.13/site-packages/plain.cpython-313-x86_64-linux-gnu.so",
    ]


@pytest.mark.parametrize("windows", [False, pytest.param(True, marks=needs_wine)], ids=["bash", "cmd"])
def test_the_scripts_pass_everything_to_the_helper(tmp_path, windows):
    backend = CMake(python_targets=["b*"], arguments=["-DA=b c", f"-DWHO={var('PKG_NAME')}"], max_waste=0.25)
    flat = flat_of([Output("core")], windows, backend=backend, expect=[Expect("X", 1), Expect("Y", 1, warn=True)])
    write_recipe(tmp_path, {**texts_of(flat, formats=[v0]), "handover.py": RECORDER, "core-tree/file": ""})
    variables = {"PKG_NAME": "core", "RECIPE_DIR": tmp_path, "RECORD": tmp_path / "record.json"}
    if windows:
        done = run_cmd(tmp_path / "bld.bat", {**variables, "PYTHON": windows_python()}, tmp_path)
    else:
        done = run_bash(tmp_path / "build.sh", {**variables, "PYTHON": sys.executable}, tmp_path)
    assert done.returncode == 0, done.stderr
    assert recorded(tmp_path / "record.json")["arguments"] == [
        *("core", "--backend", "cmake", "--build-dir", "build", "--python-target=b*", "--max-waste=0.25"),
        *("--expect", "X=1", "--warn-unless", "Y=1", "--", "-DA=b c", "-DWHO=core"),
    ]


@pytest.mark.parametrize("share", [10, -0.1, "10%", True])
def test_the_bound_in_a_model_must_be_a_share(share):
    with pytest.raises(ModelError, match="max_waste cannot be"):
        CMake(python_targets=[], max_waste=share)
