"""One core for several real Pythons, through pip, with each backend."""

import zipfile

import pytest
from support import CMAKE as TOOLS

CMAKE = """
set(Protobuf_DIR /opt/protobuf-3.12.4 CACHE PATH "")
set(ZLIB_VERSION 1.3.12 CACHE STRING "")
set(ARCHS "8.3;12.0" CACHE STRING "")
set(PYTHON_BINDING_STYLE cpython-312 CACHE STRING "")
string(MD5 settings "${Protobuf_DIR} ${ZLIB_VERSION} ${ARCHS} ${PYTHON_BINDING_STYLE}")
target_compile_definitions(core PRIVATE SETTINGS=${settings})
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
Python_add_library(bindings MODULE WITH_SOABI module.c)
target_link_libraries(bindings PRIVATE core Python::NumPy)
install(TARGETS bindings DESTINATION tiny)
"""
FILES = {
    "tiny/__init__.py": "",
    "module.c": """\
#include <Python.h>
#include <numpy/numpyconfig.h>
int two(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "bindings"};
PyMODINIT_FUNC PyInit_bindings(void) {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddObject(module, "facts", Py_BuildValue("iii", two(), PY_MINOR_VERSION, NPY_ABI_VERSION >> 24));
  return module;
}
""",
}
SETUP_PY = """\
import os, subprocess, sys, setuptools
if "egg_info" not in sys.argv and "dist_info" not in sys.argv:
    if not os.path.exists("build/CMakeCache.txt"):
        defines = ["-DPython_EXECUTABLE=" + sys.executable, "-DCMAKE_INSTALL_PREFIX=" + os.getcwd()]
        subprocess.check_call(["cmake", "-GNinja", "-Bbuild", *defines])
    if os.environ.get("CMAKE_ONLY"):
        sys.exit()
    subprocess.check_call(["cmake", "--build", "build", "--target", "install"])
class Binary(setuptools.Distribution):
    def has_ext_modules(self):
        return True
setuptools.setup(name="tiny", version="1", packages=["tiny"], package_data={"tiny": ["*.so"]}, distclass=Binary)
"""
PYPROJECT = """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "tiny"
version = "1"
"""
BACKENDS = {"setup.py": {"setup.py": SETUP_PY}, "scikit-build-core": {"pyproject.toml": PYPROJECT}}


def wheel(folder, backend="scikit-build-core"):
    args = ["-m", "pip", "wheel", ".", "--no-deps", "--no-build-isolation", "--no-index", "-v", "-w", folder]
    return {"backend": backend, "args": args + ["-Cbuild-dir=build"] * (backend != "setup.py")}


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_python_gets_its_own_extension_and_the_same_core(project, backend):
    project.add(CMAKE, FILES | BACKENDS[backend])
    project.use_python("3.12")
    core = project.passes("core", **({} if backend == "setup.py" else wheel(project.root / "core", backend)))
    assert (core["python"], core["core_objects_compiled"], core["python_objects_compiled"]) == ("3.12", 2, 2)

    for version, tag, facts in [
        ("3.14t", "314t", (2, 14, 2)),
        ("3.10", "310", (2, 10, 1)),
        ("3.12", "312", (2, 12, 2)),
    ]:
        project.use_python(version)
        out = project.root / version
        report = project.passes("python", **wheel(out, backend))
        assert (report["python"], report["core_objects"], report["python_objects_compiled"]) == (version, 2, 1)
        with zipfile.ZipFile(next(out.glob("*.whl"))) as archive:
            archive.extractall(out)
        assert [path.name.split("-")[1] for path in out.rglob("*.so")] == [tag]
        shown = project.run(
            project.python, "-c", "import bindings; print(bindings.facts)", PYTHONPATH=str(out / "tiny")
        )
        assert shown.stdout.splitlines()[-1] == str(facts)
        cache = (project.build / "CMakeCache.txt").read_text()
        assert all(f"={value}\n" in cache for value in ("/opt/protobuf-3.12.4", "1.3.12", "8.3;12.0", "cpython-312"))


def test_scikit_build_core_is_stopped_between_configuring_and_compiling(project):
    project.add("target_compile_options(core PRIVATE $ENV{MORE_FLAGS})", BACKENDS["scikit-build-core"])
    project.use_python("3.12")
    assert "USE_X is not set" in project.stops("core", "--expect", "USE_X=1", **wheel(project.root))
    project.passes("core", **wheel(project.root))
    assert "it comes from MORE_FLAGS" in project.stops("python", **wheel(project.root), MORE_FLAGS="-DX")
    assert "nothing was checked" in project.stops("python", backend="scikit-build-core", args=("-c", "pass"))


@pytest.mark.slow
def test_an_undeclared_python_target_is_named(project):
    project.add(CMAKE.replace("bindings", "extension"), FILES)
    project.use_python("3.12")
    error = project.stops("core", "--max-waste=0")
    assert "1 object of extension: the command names " in error
    assert "declare it with --python-target" in error
    project.passes("core", "--python-target", "ext*")
    project.use_python("3.10")
    assert "declare it with --python-target" in project.stops("python", "--max-waste=0")


@pytest.mark.slow
def test_a_core_command_that_holds_the_temporary_install_prefix_is_named(project):
    project.add("target_compile_definitions(core PRIVATE HOME=${CMAKE_INSTALL_PREFIX})", BACKENDS["scikit-build-core"])
    project.use_python("3.12")
    assert "a folder that scikit-build-core makes anew" in project.stops("core", **wheel(project.root))


def test_a_lasting_install_prefix_in_a_core_command_is_no_fault(project):
    """PyTorch's recipe hands all of conda's CMAKE_ARGS on, and each command names a folder of that prefix."""
    project.add("", BACKENDS["scikit-build-core"])
    project.use_python("3.12")
    options = wheel(project.root)
    options["args"].append(f"-Ccmake.args=-DCMAKE_INSTALL_PREFIX={project.prefix}")
    assert not project.notes("core", **options)


HIDDEN_FLAG = """
string(APPEND CMAKE_CXX_FLAGS " -O1")
enable_language(CXX)
target_sources(core PRIVATE three.cpp)
"""
ALWAYS_CONFIGURES = """\
import shutil, subprocess
subprocess.check_call(["cmake", "-GNinja", "-Bbuild"])
subprocess.check_call({})
"""


@pytest.mark.parametrize("build", ['["cmake", "--build", "build"]', '["ninja"], cwd="build"'])
def test_a_setup_py_that_knows_no_cmake_only_is_checked_before_it_compiles(project, build):
    project.add(HIDDEN_FLAG, {"three.cpp": "int three;\n", "setup.py": ALWAYS_CONFIGURES.format(build)})
    assert "USE_X is not set" in project.stops("core", "--expect", "USE_X=1", CXXFLAGS="-DLATE")
    assert "the CXX command gains: -DLATE" in project.notes("core", CXXFLAGS="-DLATE")
    assert len(project.compiles()) == 4
    assert not project.notes("python", CXXFLAGS="-DLATE")


def test_a_setup_py_that_slips_past_the_gate_is_healed_afterwards(project):
    build = f'["{TOOLS.program("ninja")}", "-C", "build"]'
    project.add(HIDDEN_FLAG, {"three.cpp": "int three;\n", "setup.py": ALWAYS_CONFIGURES.format(build)})
    done = project.stage("core", CXXFLAGS="-DLATE")
    assert done.returncode == 0, done.stdout
    assert (done.stdout.count("Building C object"), done.stdout.count("Building CXX object")) == (3, 2)
    assert "compiled before the checks could run" in done.stdout
    assert not project.notes("python", CXXFLAGS="-DLATE")


def test_plain_cmake_stages_the_core_and_adds_only_new_files_to_the_prefix(project):
    project.add(CMAKE + 'install(TARGETS core DESTINATION "$ENV{PREFIX}/lib")\noption(USE_X "" OFF)', FILES)
    plain = {"backend": "cmake", "args": (), "CMAKE_ARGS": "-DUSE_X=ON"}
    project.use_python("3.12")
    project.passes("core", "--expect", "USE_X=1", **plain)
    assert (project.source / "core-tree/lib/libcore.a").exists()
    assert not (project.prefix / "lib").exists()

    project.install("libtiny-1.0-0", {"lib/libcore.a": "as the core package has it"})
    project.use_python("3.10")
    assert not project.notes("python", **plain)
    assert [path.name.split("-")[1] for path in (project.prefix / "tiny").iterdir()] == ["310"]
    assert (project.prefix / "lib/libcore.a").read_text() == "as the core package has it"
