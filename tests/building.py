"""A hand-written project that builds in seconds: a C library, and a Python package that loads it."""

import json
import uuid

from support import feedwright, write

VARIANTS = """\
c_compiler: gcc
c_compiler_version: 14
c_stdlib: sysroot
c_stdlib_version: 2.28
flavour:
  - plain
python:
  - 3.12.* *_cpython
"""

META = """\
package:
  name: libtiny
  version: 1.0
source:
  path: ../source
  patches:
    - patches/0001-Count-to-two.patch
build:
  number: 0
  string: {{ flavour }}_0
requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
    - cmake
    - ninja
  host:
    - zlib
test:
  files:
    - expected.txt
  commands:
    - tiny | diff - expected.txt
outputs:
  - name: libtiny
  - name: tiny
    script: install_python.sh
    build:
      string: {{ flavour }}_py{{ CONDA_PY }}_0
    requirements:
      host:
        - python
      run:
        - python
        - {{ pin_subpackage('libtiny', exact=True) }}
    test:
      requires:
        - six
      source_files:
        - check.py
      commands:
        - python check.py
about:
  license: MIT
"""

FILES = {
    "conda_build_config.yaml": VARIANTS,
    "recipe/meta.yaml": META,
    "recipe/expected.txt": "1 2 3\n",
    "recipe/build.sh": 'cmake -GNinja -B build ${CMAKE_ARGS}\ncmake --build build --target install -j "${CPU_COUNT}"\n',
    "recipe/install_python.sh": 'cp tiny.py "${SP_DIR}/"\n',
    "recipe/patches/0001-Count-to-two.patch": (
        "--- a/two.c\n+++ b/two.c\n@@ -1 +1 @@\n-int two(void) { return 0; }\n+int two(void) { return 2; }\n"
    ),
    "source/CMakeLists.txt": (
        "cmake_minimum_required(VERSION 3.20)\nproject(tiny C)\n"
        "add_library(core SHARED one.c two.c three.c)\nadd_executable(tiny main.c)\n"
        "target_link_libraries(tiny core)\ninstall(TARGETS core tiny)\n"
    ),
    "source/one.c": "int one(void) { return 1; }\n",
    "source/two.c": "int two(void) { return 0; }\n",
    "source/three.c": "#ifndef THREE\n#define THREE 3\n#endif\nint three(void) { return THREE; }\n",
    "source/main.c": (
        "#include <stdio.h>\nint one(void), two(void), three(void);\n"
        'int main(void) { return printf("%d %d %d\\n", one(), two(), three()) < 0; }\n'
    ),
    "source/tiny.py": 'import ctypes, sys\ncore = ctypes.CDLL(f"{sys.prefix}/lib/libcore.so")\n',
    "source/check.py": "import six, tiny\nassert tiny.core.one() == 1\n",
}


def tiny(root, changed=None):
    """Writes the project. Its sources are made unique, so that no earlier build's objects are in the compiler cache."""
    unique = f'const char *const build_{uuid.uuid4().hex} = "";\n'
    files = {name: text + f"static {unique}" if name.endswith(".c") else text for name, text in FILES.items()}
    files["recipe/patches/0001-Count-to-two.patch"] = (
        FILES["recipe/patches/0001-Count-to-two.patch"].replace("-1 +1", "-1,2 +1,2") + f" static {unique}"
    )
    return write(root, files | (changed or {}))


def edit(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new))


def report_of(project):
    return json.loads((project / "output/report.json").read_text())


def build(project, *args, **options):
    """Runs `feedwright build`, and returns its report."""
    feedwright("-C", project, "build", *args, **options)
    return report_of(project)


def compiled(report):
    """How many objects a compiler really made."""
    return sum(job["cache_misses"] for job in report["jobs"])
