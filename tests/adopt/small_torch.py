"""A source tree that PyTorch's published build scripts accept, with four core objects and two for each Python."""

CORE = ("c10", "shm", "torch_cpu", "torch")
_CMAKE = """\
cmake_minimum_required(VERSION 3.27)
project(Torch C)
if(WIN32)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_SUFFIX .lib)
endif()
# As in PyTorch, the environment becomes cache entries, and a value that is there already wins.
foreach(name BLAS USE_CUDA USE_MKLDNN BUILD_TEST CMAKE_ARGS)
  set(${name} "$ENV{${name}}" CACHE STRING "")
endforeach()
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

foreach(name c10 shm torch_cpu torch)
  add_library(${name} SHARED src/${name}.c)
  target_compile_options(${name} PRIVATE -DBLAS_${BLAS} $ENV{READ_AT_EACH_CONFIGURE})
endforeach()
add_library(torch_python SHARED src/torch_python.c)
target_link_libraries(torch_python PRIVATE torch_cpu)
target_include_directories(torch_python PRIVATE ${Python_INCLUDE_DIRS})
Python_add_library(_C MODULE WITH_SOABI src/stub.c)

install(TARGETS c10 shm torch_cpu torch torch_python RUNTIME DESTINATION bin LIBRARY DESTINATION lib
        ARCHIVE DESTINATION lib)
install(TARGETS _C DESTINATION .)
install(PROGRAMS src/c10.c DESTINATION bin RENAME torch_shm_manager)
install(FILES src/c10.c DESTINATION share/cmake/Torch RENAME notes.txt)
foreach(folder ATen c10 caffe2 tensorpipe torch)
  install(FILES src/c10.c DESTINATION include/${folder} RENAME all.h)
endforeach()
"""
_SETUP_PY = """\
import os, subprocess, sys
import setuptools

if not {"egg_info", "dist_info"}.intersection(sys.argv):
    if not (os.path.exists("build/CMakeCache.txt") and os.path.exists("build/build.ninja")):
        defines = {"Python_EXECUTABLE": sys.executable, "CMAKE_INSTALL_PREFIX": os.path.abspath("torch")}
        given = os.environ.get("CMAKE_ARGS", "").split()
        subprocess.check_call(["cmake", "-GNinja", "-Bbuild", *given, *(f"-D{k}={v}" for k, v in defines.items())])
    if os.environ.get("CMAKE_ONLY"):
        sys.exit()
    subprocess.check_call(["cmake", "--build", "build", "--target", "install"])

class Binary(setuptools.Distribution):
    def has_ext_modules(self):
        return True

files = {"torch": ["_C.*", "bin/*", "lib/*", "include/*/*", "share/cmake/*/*"]}
setuptools.setup(name="torch", version="1", packages=["torch"], package_data=files, distclass=Binary)
"""
_PYPROJECT = """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "torch"
version = "1"
[tool.scikit-build]
build-dir = "build"
wheel.install-dir = "torch"
sdist.include = ["torch/*.py"]
"""
SOURCE = {
    "CMakeLists.txt": _CMAKE,
    "setup.py": _SETUP_PY,
    "pyproject.toml": _PYPROJECT,
    ".gitmodules": "",
    "third_party/NNPACK/cmake/DownloadSix.cmake": "",
    "torch/__init__.py": "",
    "src/stub.c": "#include <patchlevel.h>\nint stub(void) { return PY_MINOR_VERSION; }\n",
    "src/torch_python.c": (
        "#include <patchlevel.h>\nint torch_cpu(void);\n"
        "int built_for(void) { return PY_MINOR_VERSION * torch_cpu(); }\n"
    ),
    **{f"src/{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in CORE},
}

META = """\
package:
  name: libtorch
  version: 1.0
source:
  path: ../source
build:
  string: {{ blas_impl }}_{{ cuda_compiler_version | lower }}
  ignore_run_exports_from:
    - python *
requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('cxx') }}
    - {{ stdlib('c') }}
    - cmake
    - ninja
    - rsync  # [unix]
  host:
    - python 3.12
    - pip
    - BACKEND
outputs:
  - name: libtorch
  - name: pytorch
    script: build.sh  # [unix]
    script: bld.bat  # [win]
    build:
      string: py{{ CONDA_PY }}
    requirements:
      build:
        - {{ compiler('c') }}
        - {{ compiler('cxx') }}
        - {{ stdlib('c') }}
        - cmake
        - ninja
      host:
        - python
        - pip
        - BACKEND
        - {{ pin_subpackage('libtorch', exact=True) }}
      run:
        - python
        - {{ pin_subpackage('libtorch', exact=True) }}
    test:
      commands:
        - test $(ls $SP_DIR/torch/_C.* | wc -l) = 1
        - python -c "import ctypes, sys; assert ctypes.CDLL(sys.prefix + '/lib/libtorch_python.so').built_for() == sys.version_info.minor"
"""  # noqa: E501
VARIANTS = """\
c_compiler: gcc
cxx_compiler: gxx
c_compiler_version: 14
cxx_compiler_version: 14
c_stdlib: sysroot
c_stdlib_version: 2.28
blas_impl: generic
cuda_compiler_version: None
python:
  - 3.12.* *_cpython
  - 3.13.* *_cp313
"""
