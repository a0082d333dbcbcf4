"""Slips that only their neighbours give away, each beside its mended twin. One recipe holds many, to render once."""

import hashlib
import subprocess

import pytest
from checks.check_support import checked, marked
from support import write

from feedwright.checks.python_code import python_faults
from feedwright.checks.values import spec_fault
from feedwright.project import Project

HEAD = 'package:\n  name: k\n  version: "1.0"\n'
KEYS = "c_compiler:\n- cc\ncuda_compiler_version:\n- None\npython:\n- '3.11'\n- '3.12'\n- '3.13'\n"
JOBS = {f".ci_support/{name}_64_.yaml": f"target_platform:\n- {name}-64\n{KEYS}" for name in ("linux", "osx", "win")}
LINUX = {".ci_support/linux_64_.yaml": JOBS[".ci_support/linux_64_.yaml"]}

BASH = r"""extra="--fast --small"
with_gpu=--gpu
export CXX=${CC_FOR_BUILD} <- path-misplaced
export CC=${CC_FOR_BUILD}
export CXXFLAGS="${CFLAGS} -O1" <- bash-slip
export CPPFLAGS="${CPPFLAGS} -I${PREFIX}/lib" <- path-misplaced
export LDFLAGS="${LDFLAGS} -L${PREFIX}/lib -lrt" <- foreign-file
export PYTHONPATH="${PYTHONPATH};a" <- bash-slip
mkdir build
cmake -DA=1 .. <- folder-unmade
cmake -B build -DCMAKE_BUILD_TYPE=Fast <- command-invalid
cmake -B build -D CMAKE_CXX_STANDARD=17 -DCMAKE_BUILD_TYPE=release -DCMAKE_CUDA_ARCHITECTURES="80;90-real"
cmake -B build -DWITH_A=OF <- command-invalid
cmake -B build -DWITH_A=ON -DWITH_A=OFF <- code-lost
cmake -B build -DZ_INCLUDE_DIR=${PREFIX}/lib <- path-misplaced
cmake -B build "$extra" <- bash-slip
cmake -B build -DA=1 \ <- bash-slip
ninja -C build
ninja -C builddir <- folder-unmade
(cd build && ninja)
ninja -C build
cd build
cmake --build build <- folder-unmade
./configure $(with_gpu) <- bash-slip
./configure $with_gpu $(pwd) --libdir='${exec_prefix}/lib'
./configure --prefix='${PREFIX}' <- bash-slip
./configure --prefix=PREFIX/opt <- bash-slip
"all is done" <- bash-slip
pip install . --no-build-isolaton <- command-invalid
pip install . --no-dep --no-build-isolation
cp a.txt a.txt <- command-invalid
cp a.h "${PREFIX}/lib/a.h" <- path-misplaced
mv "${PREFIX}/lib/a.h" "${PREFIX}/include/a.h"
cp a.pc "${PREFIX}/lib/lib/pkgconfig" <- path-misplaced
cp on.sh "${PREFIX}/etc/conda/activate.d/" <- folder-unmade
cp -r a "${PREFIX}/inlcude" <- word-misspelt
cat a.txt >> a.txt <- shellcheck
if [[ "${target_platform}" == "${build_platform}" ]]; then <- branch-inverted
  export AR=${AR_FOR_BUILD}
fi
if [[ "${CONDA_BUILD_CROSS_COMPILATION:-0}" == 1 ]]; then
  export AR=${AR_FOR_BUILD}
fi
if [[ "${cuda_compiler_version}" != "None" ]]; then <- branch-inverted
  export USE_CUDA=0
else
  export USE_CUDA=1
fi
if [[ -z "${SDK:-}" ]]; then <- branch-inverted
  ls "${SDK}"
fi
if [[ $target_platform == linux-* && $target_platform == osx-* ]]; then true; fi <- bash-slip
if [[ $(uname) == darwin ]]; then true; fi <- branch-dead
if [[ $(uname) == Darwin && $CONDA_BUILD_STATE != TEST ]]; then true; fi
echo "exec tool $@" > wrapper <- bash-slip
echo "exec tool \$@" > wrapper
find . -exec sed -i 's/a/b/' {} + <- command-invalid
cmake -G Ninja .
make <- tool-mismatched
exit 0 <- code-lost
ls
"""

BATCH = r"""if %PKG_NAME% == "k" echo k <- cmd-slip
if "%PKG_NAME%" == "k" echo k
if "PKG_NAME" == "k" echo k <- cmd-slip
set "PATH=%PATH%:%LIBRARY_BIN%" <- cmd-slip
set "PATH=%PATH%;%LIBRARY_BIN%"
set "%K_HOME%=a" <- cmd-slip
echo Version: $PKG_VERSION > info.txt <- cmd-slip
probe 2> /dev/null <- cmd-slip
probe %LIBRARY_LIB%\libz.so <- foreign-file
probe %LIBRARY_LIB%\z.dll <- path-misplaced
probe %LIBRARY_BIN%\z.dll %LIBRARY_LIB%\z.lib
true <- program-missing
robocopy a b || exit 1 <- cmd-slip
probe %INCLUDE%\mpi <- cmd-slip
probe -run=a^|b|c <- cmd-slip
probe -run=a^|b^|c | more
if not "%target_platform%" == "%build_platform%" set "CC=%CC_FOR_BUILD%"
if "%target_platform%" == "%build_platform%" set "CC=%CC_FOR_BUILD%" <- branch-inverted
exit /b 0
:error
exit /b 1
"""


def test_slips_in_scripts(tmp_path):
    recipe = f"""{HEAD}requirements:
  build:
    - cmake
    - ninja
test:
  commands:
    - test -f $PREFIX/lib/libk${{SHLIB_EXT}}.1  # [unix] <- foreign-file
    - test -f $PREFIX/lib/libk${{SHLIB_EXT}}.1  # [linux]
    - test -f $PREFIX/lib/k.pc  # [unix] <- path-misplaced
    - ${{CC}} probe.c  # [unix] <- program-missing
    - test ! -f $PREFIX/lib/k.pc  # [unix]
    - if not exist %PREFIX%\\lib\\k.lib exit 1  # [win] <- path-misplaced
"""
    wanted, found = marked(
        tmp_path, {"recipe/meta.yaml": recipe, "recipe/build.sh": BASH, "recipe/bld.bat": BATCH}, JOBS
    )
    assert found == wanted


def test_slips_in_a_recipe(tmp_path):
    recipe = f"""{{% set quick = "false" %}}
{{% set minor = PY_VER[2] %}} <- jinja-slip
{{% set speed = 1 if quick else 2 %}} <- jinja-slip
{{% set pace = 1 if quick == "true" else 2 %}}
{{% set rate = 1 if quick == "flase" else 2 %}} <- jinja-slip
{{% set kind = "cpu" if cuda_compiler_version != "None" else "cuda" %}} <- jinja-slip
{{% set tool = "%PREFIX%\\bin" %}} <- jinja-slip
{{% set tool = "%PREFIX%\\\\bin" %}}
{HEAD}outputs:
  - name: k-a
    script: parts.sh
    build:
      string: plain
      script_env:
        A=1 <- item-joined
    requirements:
      build:
        - numpy <- requirement-misplaced
      host:
        - python <- build-collides
        - __cuda <- requirement-misplaced
        - zlib 1.2  # [linux]
        - zlib  # [linux] <- selector-misfit
        - attrs <20  # [py<312]
        - attrs  # [py==312] <- selector-misfit
        - hdf5 * nompi <- requirement-invalid
        - fftw * nompi_*
        - setuptools
      run:  # [linux]
        - python <- selector-misfit
  - name: k-b
    script: parts.sh
    requirements:
      run:
        - k-b <- requirement-misplaced
  - name: k-c
    script: parts.sh
    requirements:
      host:
        - {{{{ pin_subpackage("k-b", max_pin="x") }}}} <- requirement-misplaced
        - nccl  # [osx] <- requirement-missing
      run:
        - {{{{ pin_subpackage("k-b", exact=True) }}}}
        - {{{{ pin_compatible("nccl") }}}} <- requirement-misplaced
    test:
      imports:
        - k-c <- value-invalid
      script: probe.sh
      commands:
        - nvcc --version  # [cuda_compiler_version == "None"] <- selector-misfit
  - name: k-d
    script: other.bat <- file-missing
"""
    script = """if [[ $PKG_NAME == k-a ]]; then <- branch-missing
  $PYTHON -m pip install . <- requirement-missing
  ./configure --with-nccl
elif [[ $PKG_NAME == k-b ]]; then
  cp "$BUILD_PREFIX"/share/gnuconfig/config.sub . <- requirement-missing
fi
"""
    files = {
        "recipe/meta.yaml": recipe,
        "recipe/parts.sh": script,
        "recipe/probe.sh": "otool -L a <- program-missing\n",
    }
    wanted, found = marked(tmp_path, files | {"recipe/other.bat": "<<<<<<< ours <- conflict-left\n"}, LINUX)
    assert found == wanted


def test_a_cross_build_that_does_not_tell_cmake(tmp_path):
    recipe = HEAD + "requirements:\n  build:\n    - {{ compiler('c') }}\n    - sysroot_linux-aarch64\n    - cmake\n"
    jobs = {
        ".ci_support/linux_aarch64_.yaml": "target_platform:\n- linux-aarch64\nc_compiler:\n- cc\n",
        "conda-forge.yml": "build_platform:\n  linux_aarch64: linux_64\n",
    }
    for script in ("cmake -DA=1 . <- cross-flags-missing\n", "cmake ${CMAKE_ARGS} -DA=1 .\n"):
        wanted, found = marked(tmp_path, {"recipe/meta.yaml": recipe, "recipe/build.sh": f"{script}make\n"}, jobs)
        assert found == wanted


def test_a_cross_build_for_macos_that_runs_what_it_built(tmp_path):
    jobs = {
        ".ci_support/osx_arm64_.yaml": "target_platform:\n- osx-arm64\n",
        "conda-forge.yml": "build_platform:\n  osx_arm64: osx_64\n",
    }
    script = """make check <- tool-mismatched
if [[ $CONDA_BUILD_CROSS_COMPILATION != 1 ]]; then make check; fi
if [[ $(uname -m) == arm64 ]]; then true; fi <- branch-dead
"""
    wanted, found = marked(tmp_path, {"recipe/meta.yaml": HEAD, "recipe/build.sh": script}, jobs)
    assert found == wanted


def test_a_patch_that_sets_one_name_and_reads_another(tmp_path):
    patch = """--- a/a.py
+++ b/a.py
@@ -1,1 +1,5 @@
 def folder():
+    own_parts = ["a"]
+    print(parts) <- patch-code
+    own_names = ["a"]
+    return own_names
--- a/CMakeLists.txt
+++ b/CMakeLists.txt
@@ -1,1 +1,3 @@
 project(k)
+if(COUNT > 1) <- patch-code
+endif()
"""
    recipe = HEAD + f"source:\n  url: https://example.invalid/k.zip\n  sha256: {'a' * 64}\n  patches:\n    - a.patch\n"
    wanted, found = marked(tmp_path, {"recipe/meta.yaml": recipe, "recipe/a.patch": patch}, LINUX)
    assert found == wanted


def test_a_script_that_another_runs(tmp_path):
    scripts = {"recipe/build.sh": "bash $RECIPE_DIR/inner.sh\n", "recipe/inner.sh": "cp a.dylib b <- foreign-file\n"}
    wanted, found = marked(tmp_path, {"recipe/meta.yaml": HEAD, **scripts}, LINUX)
    assert found == wanted


def test_a_stray_brace_is_named_on_its_own_line(tmp_path):
    write(tmp_path, {"recipe/meta.yaml": "{% set a = 1 %}\n{% set b = 2 %}}\n" + HEAD, **LINUX})
    assert [one.place.line for one in checked(tmp_path) if one.rule == "format-mixed"] == [2]


def test_a_skip_of_rattler_build_that_names_nothing(tmp_path):
    recipe = HEAD + "build:\n  skip:\n    - win\n    - target_platfrm != build_platform\n"
    write(tmp_path, {"recipe/recipe.yaml": recipe, **LINUX})
    assert [one.place.line for one in checked(tmp_path) if one.rule == "name-undefined"] == [7]


RELEASE = """{{% set version = "{}" %}}
package:
  name: k
  version: {{{{ version }}}}
source:
  url: https://example.invalid/k-{{{{ version }}}}.tar.gz
  sha256: {}
build:
  number: {}
requirements:
  host:
    - libsamplerate
"""


@pytest.fixture
def since_merge(tmp_path):
    """Gives the findings for a recipe that follows a merged pull request."""
    script = 'cp -r docs-1.4 "$PREFIX/share"\nls "$SET_BY_A_PACKAGE"\nexport CFLAGS=-O1\n'
    write(tmp_path, {"recipe/meta.yaml": RELEASE.format("1.4", "a" * 64, 3), "recipe/build.sh": script, **LINUX})
    commit = ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm", "Package k (#12)"]
    for command in (["init", "-q"], ["add", "."], commit):
        subprocess.run(["git", "-C", tmp_path, *command], check=True)

    def findings(version="1.4", sha256="a" * 64, number=4, more="", more_script=""):
        recipe = RELEASE.format(version, sha256, number) + more
        write(tmp_path, {"recipe/meta.yaml": recipe, "recipe/build.sh": script + more_script})
        return sorted((one.rule, one.severity) for one in checked(tmp_path))

    return findings


def test_a_release_against_the_last_merge(since_merge):
    assert since_merge() == []
    assert since_merge(number=2) == [("build-number-off", "warning")]
    assert since_merge(number=6) == [("build-number-off", "style")]
    assert since_merge(sha256="b" * 64) == [("checksum-wrong", "warning")]
    error_page = hashlib.sha256(b"404: Not Found").hexdigest()
    assert since_merge("1.5", error_page, 0) == [("checksum-wrong", "error"), ("version-left", "warning")]


def test_only_what_came_after_the_last_merge_is_doubted(since_merge):
    script = 'ls "$NEVER_SET"\nexport LDFLAGS=-s\nspare=1\nls "$LATE"\nexport LATE=1\n'
    rules = [rule for rule, _ in since_merge(more="  run:\n    - libsamplrate\n", more_script=script)]
    assert rules == ["code-lost", "variable-unset", "variable-unset", "variable-unused", "word-misspelt"]


def test_python_that_fails_only_as_it_runs():
    assert [line for _, line in python_faults("import os\nprint(os.enviorn, os.startfile)\n")] == [2]
    assert [line for _, line in python_faults("if input():\n    a['k'] = 1\na = {}\n")] == [2]
    assert python_faults("def f():\n    return a\nfor b in 'ab':\n    a = b\nprint(a)\n") == ()


def test_a_version_that_is_none():
    assert spec_fault("cuda-version None.*")


def test_older_job_files_give_their_platform_by_name(tmp_path):
    names = ("linux_", "linux_aarch64_python3.8", "osx_", "win_vc14")
    recipe = HEAD + "test:\n  commands:\n    - ls {{ CONDA_BUILD_SYSROOT }}  # [osx]\n"
    write(tmp_path, {"recipe/meta.yaml": recipe} | {f".ci_support/{name}.yaml": "zlib:\n- '1.2'\n" for name in names})
    assert [job.platform for job in Project.open(tmp_path).matrices] == [
        "linux-64",
        "linux-aarch64",
        "osx-64",
        "win-64",
    ]
    assert checked(tmp_path) == []
