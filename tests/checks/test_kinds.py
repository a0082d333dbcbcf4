"""Kinds of mistake, each planted in a small recipe beside its mended twin. One recipe holds many, to render once."""

import subprocess
from functools import partial

import pytest
from checks import check_support
from checks.check_support import checked
from support import write

from feedwright.checks.arguments import sed_fault
from feedwright.checks.python_code import python_faults
from feedwright.checks.values import spec_fault

HEAD = 'package:\n  name: k\n  version: "1.0"\n'
KEYS = "c_compiler:\n- cc\nzlib:\n- '1.2'\n"
JOBS = {f".ci_support/{name}_64_.yaml": f"target_platform:\n- {name}-64\n{KEYS}" for name in ("linux", "osx", "win")}


marked = partial(check_support.marked, jobs=JOBS)

BATCH = r"""setlocal EnableDelayedExpansion
cmake -G Ninja ^
  -DA=1 ..
if errorlevel 1 exit 1
cmake --build . <- cmd-status
cmake --build . --target install || exit 1
  -DLOST=1 <- cmd-syntax
# a note <- cmd-syntax
REM a note on "quotes and %signs
export A=1 <- cmd-syntax
set A = 1 <- cmd-syntax
set "B=%PATH:\=/%;!PATH!"
set B="%B% more" <- cmd-syntax
copy %PREFIX%/a.txt b.txt <- cmd-syntax
copy /Y "%PREFIX%/a.txt" b.txt
copy a.exe a++.exe <- cmd-syntax
copy a.exe "a++.exe"
copy %PREFIX\a.txt b.txt <- cmd-syntax
copy $PREFIX\a.txt b.txt <- cmd-syntax
copy %LIBARY_BIN%\a.txt b.txt <- variable-unset
robocopy /E lib\a.dll out <- cmd-syntax
if errorlevel 8 exit 1
robocopy /E lib out *.dll <- cmd-status
if %ERRORLEVEL% neq 0 exit 1
if "%B%" = "b" echo b <- cmd-syntax
if errorlevel 0 echo b <- cmd-syntax
for %f in (a b) do echo x <- cmd-syntax
for %%f in (a b) do echo %%f 100%%
for /f "token=1" %%f in ("a b") do echo %%f <- cmd-syntax
probe --help & if %ERRORLEVEL% neq 1 exit 1 <- cmd-syntax
rd /s /q lib\*.lib <- cmd-syntax
dir %LIBRARY_LIB%\lib\k <- cmd-syntax
goto nowhere <- cmd-syntax
helper.bat <- cmd-status
call helper.bat
if exist a (
  echo a
  :: the last line of a block <- cmd-syntax
)
if exist b ( <- cmd-syntax
  echo b
"""

BASH = """sed -i.bak 's/a/b' f <- command-invalid
sed -i.bak 's/[/]a\\/b/c/g' f
sed -i 's/a/b/' f <- command-invalid
ln -s bin/a bin/b <- command-invalid
ln -s a bin/b
export K_HOME=%PREFIX% <- bash-syntax
sed -i.bak 's/a/${PY_VER/./}/' f <- bash-slip
pip install . -no-deps <- command-invalid
sed -i.bak 's/a/b/' <- command-invalid
cmake -DWITH_A . <- command-invalid
cmake -DCMAKE_C_FLAGS="-O2 -DNDEBUG" .
rm -f "$PREFIX/lib/a*" <- bash-slip
rm -f "$PREFIX"/lib/a* "$PREFIX/${zlib%.*}"
cp a "${PREFIX}lib" <- bash-slip
cp a "$PREFIX/{zlib}" <- bash-slip
if [[ $zlib == "1.*" ]]; then true; fi <- bash-slip
cmake ${CMAKE_ARGS}-DA=1 . <- command-invalid
cmake -DCMAKE_INSTAL_PREFIX=x . <- command-invalid
cmake ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX=x .
cmake --build . -DA=1 <- command-invalid
cmake --build . -j2 -- -k 0
stdbuf -oL make <- program-missing
if [[ "$target_platform" == linux-* ]]; then
  ldd a
elif [[ "$target_platform" == linux-* ]]; then <- branch-repeated
  true
fi
otool -L a || true
meson setup b <- program-missing
mv liba.dylib "$PREFIX/lib" <- foreign-file
cp a %PREFIX% <- bash-syntax
cp a b  # [linux] <- format-mixed
cp "$RECIPE_DIR/absent.txt" . <- recipe-file-missing
cp "$RECIPE_DIR/activate.sh" .
echo "$flavour" <- variable-unset
echo "${optional:-} $zlib $PASSED"
python -c "import os; print(sys.prefix)" <- python-invalid
python -c "import sys; print([one for one in sys.path])"
"""


def test_each_script_is_read_in_its_own_language(tmp_path):
    recipe = f"""{{% set flavour = "fast" %}}
{HEAD}build:
  script_env:
    - PASSED=1
    - QUOTED="1" <- value-invalid
requirements:
  build:
    - cmake
    - ninja
test:
  commands:
    - python -c 'import os'  # [unix]
    - python -c 'import os'  # [win] <- cmd-syntax
    - pytest -m 'not slow'  # [win] <- cmd-syntax
    - python -c "print(1"  <- python-invalid
    - test -f a <- cmd-syntax
    - python probe.py <- test-file-unlisted
    - pytest -k "not (Suite::test_a or test_b)" <- skip-unmatchable
  requires:
    - pytest
"""
    files = {
        "recipe/meta.yaml": recipe,
        "recipe/bld.bat": BATCH,
        "recipe/build.sh": BASH,
        "recipe/probe.py": "import os\nprint(os.sep)\nprint(sys.prefix) <- python-invalid\n",
        "recipe/activate.sh": 'export K_OLD="${K:-}"\nexport K="$CONDA_PREFIX:$K_MORE" <- activation-unset\n',
    }
    wanted, found = marked(tmp_path, files)
    assert found == wanted


def test_what_conda_build_would_pass_over(tmp_path):
    recipe = f"""{HEAD}source:
  url: https://example.invalid/k.tar.gz
  sha256: abc123 <- value-invalid
  patches:
    - 0001-a.patch
build:
  skip: true  # [py2k]
  skip: true  # [ppc64le]
outputs:
  - name: k-unix
    build:
      skip: true  # [win]
      run_export: <- key-unknown
        - k
      ignore_run_exports_from:
        - libzlibb <- name-unmatched
      entry_points:
        - k = k.main <- value-invalid
    script: a.sh
    requirements:
      build:
        - {{{{ compiler('c') }}}} <- stdlib-missing
      host:
        - libzlib
      run:
        - a
      run: <- key-repeated
        - b >=2,<1 <- requirement-invalid
        - c  # (win) <- format-mixed
        - __glibc <- requirement-invalid
      imports: <- key-unknown
        - k
    test:
      script: absent.sh <- test-unused
  - name: k-all
    requirements:
      run:
        - {{{{ pin_subpackage("k-unix", exact=True) }}}} <- pin-unbuilt
    test:
      commands:
        - echo done: yes <- key-unknown
"""
    patch = """--- a/a.py
+++ b/a.py
@@ -1,2 +1,2 @@
-names = ["a",
+names = ["a", "b" <- patch-code
     "c", "d"]
--- a/CMakeLists.txt
+++ b/CMakeLists.txt
@@ -1,1 +1,2 @@ <- patch-code
+if(A)
 project(k)
"""
    variants = "zlib: <- rerender-needed\n  - '1.3'\n"
    variants += "m:  # [unix]\n  - a  # [unix]\nm:  # [linux] <- variant-repeated\n  - b  # [linux]\n"
    files = {"recipe/meta.yaml": recipe, "recipe/a.sh": "true\n", "recipe/0001-a.patch": patch}
    wanted, found = marked(tmp_path, files | {"recipe/conda_build_config.yaml": variants})
    assert found == wanted


def test_what_rattler_build_would_pass_over(tmp_path):
    recipe = f"""context: {{flavour: fast}}
{HEAD}build:
  script:
    - echo "${{{{ flavour | upper }}}} ${{{{ other | default("x") }}}}"
    - echo "${{{{ flavor }}}}" <- name-undefined
    - echo "{{{{ flavour }}}}" <- format-mixed
    - echo "{{{{ PYTHON }}}}" <- format-mixed
    - echo ${{{{ "a${{{{ flavour }}}}" }}}} <- format-mixed
requirements:
  run:
    - colorama  # [win] <- format-mixed
"""
    migration = "migrator_ts: 1\nzlib: <- rerender-needed\n  - '1.3'\n"
    wanted, found = marked(tmp_path, {"recipe/recipe.yaml": recipe, ".ci_support/migrations/zlib.yaml": migration})
    assert found == wanted


def test_compilers_with_no_script_for_one_platform(tmp_path):
    needs = "requirements:\n  build:\n    - {{ compiler('c') }} <- script-missing\n    - {{ stdlib('c') }}\n"
    wanted, found = marked(tmp_path, {"recipe/meta.yaml": HEAD + needs, "recipe/build.sh": "true\n"})
    assert found == wanted


def test_what_runs_without_complaint_and_does_nothing(tmp_path):
    recipe = f"""{HEAD}requirements:
  build:
    - cmake
test:
  commands:
    - python -c "import os; os.name == 'posix', 'another system'" <- python-invalid
    - python -c "import os; assert os.name == 'posix', 'another system'"
    - if exist %%PREFIX%%\\a exit 1  # [win] <- cmd-slip
    - call probe %%PREFIX%%  # [win]
    - probe -E "(a^|b)"  # [win] <- cmd-slip
    - probe -E "(^|/)a" "b" c^|d  # [win]
    - for %%f in (a b) do (set one=%%f& probe %one%)  # [win] <- cmd-stale-read
    - for %%f in (a b) do (set two=%%f& call probe %%two%%)  # [win]
"""
    files = {
        "recipe/meta.yaml": recipe,
        "recipe/build.sh": "find . -perm +0111 <- command-invalid\ncmake -DA=1 . <- script-missing\necho over\n",
        "recipe/bld.bat": "cmake -DA=1 . || exit 1\ncmake --build . --target install\n",
        "recipe/conda_build_config.yaml": "m:\n  - a  # [unix and zlib == '1.2'] <- unknown-name\n  - b  # [win]\n",
    }
    wanted, found = marked(tmp_path, files)
    assert found == wanted


def test_gnu_find_refuses_the_mode_of_bsd(tmp_path):
    done = [subprocess.run(["find", tmp_path, "-perm", mode], capture_output=True) for mode in ("+0111", "/0111")]
    assert [bool(one.returncode) for one in done] == [True, False]


def test_an_f_string_that_a_patch_leaves_open(tmp_path):
    patch = """--- a/a.py
+++ b/a.py
@@ -1,1 +1,5 @@
 import os
+print(f'{os.environ["A"]') <- patch-code
+print(f'{os.environ["A"]}', f"{{", f"{os.sep} {{ a")
+print(f"{os.environ["A"]}")
+# print(f'{os.sep')
"""
    recipe = f"{HEAD}source:\n  path: .\n  patches:\n    - a.patch\n"
    wanted, found = marked(tmp_path, {"recipe/meta.yaml": recipe, "recipe/a.patch": patch})
    assert found == wanted


def test_a_cross_build_without_cross_python_and_exports_of_no_package(tmp_path):
    recipe = """build:
  run_exports:
    - k-python <- exports-unused
outputs:
  - name: k-python
    build:
      script: pip install . <- cross-python-missing
    requirements:
      build:
        - {{ compiler('c') }}
        - {{ stdlib('c') }}
"""
    crossed = {"conda-forge.yml": "build_platform:\n  osx_64: osx_arm64\n"}
    wanted, found = marked(tmp_path, {"recipe/meta.yaml": HEAD + recipe}, jobs=JOBS | crossed)
    assert found == wanted


def test_a_new_version_with_the_old_checksum_and_number(tmp_path):
    def recipe(version, digit, number):
        text = f"""{{% set version = "{version}" %}}
package:
  name: k
  version: {{{{ version }}}}
source:
  - url: https://example.invalid/k-{{{{ version }}}}.tar.gz
    sha256: {digit * 64}
  - url: https://example.invalid/vendored-3.1.tar.gz
    sha256: {"f" * 64}
build:
  number: {number}
"""
        write(tmp_path, {"recipe/meta.yaml": text})

    def commit():
        for command in (["init", "-q"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm."]):
            subprocess.run(["git", "-C", tmp_path, *command], check=True)

    def stale():
        return [(one.severity, one.place.line) for one in checked(tmp_path) if one.rule == "release-stale"]

    recipe("1.0", "a", 3)
    commit()
    recipe("1.1", "a", 3)
    assert stale() == [("error", 7), ("warning", 11)]
    commit()
    assert stale() == [("error", 7), ("warning", 11)]
    recipe("1.1", "b", 0)
    assert stale() == []


@pytest.mark.parametrize(
    "script", ["s/a/b/", "s/a/b", "s|a/b|c|g", "s/a/b/c/", r"s/a\/b/c/2", "s/[/]/x/", "s,a,b", "s/a/b/;s/c/d/", "s///"]
)
def test_sed_agrees(script):
    done = subprocess.run(["sed", "-n", "-e", script], input=b"", capture_output=True, check=False)
    assert bool(sed_fault(script)) == bool(done.returncode)


def test_a_licence_that_is_no_spdx_expression_is_style(tmp_path):
    write(tmp_path, {"recipe/meta.yaml": HEAD + "about:\n  license: BSD 3-Clause\n"})
    assert [(one.rule, one.severity) for one in checked(tmp_path, style=True)] == [("licence-invalid", "style")]


def test_requirements():
    good = ["a", "a >=1.2,<2.0a0", "a 1.2.* *_mkl", "a >=1,<2|>3", "a=1=b", "a >= 1", "c::a >=1", "a !=1.1, <2"]
    bad = ["a >=1 <2", "a >=", "a >=,<2", "a >=2.1,<2.1", "a; python_version<'3'", "cuda_osx-64 None.*", "$a"]
    assert [spec for spec in good + bad if spec_fault(spec)] == bad


def test_python_that_binds_its_names_in_any_way_passes():
    code = "def f():\n    global a\n    a = 1\nclass B: pass\n"
    code += "with open(__file__) as c:\n    print(a, B, c, f, (d := 1), d)"
    assert python_faults(code) == ()
