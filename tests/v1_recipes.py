"""The project of `building.tiny` as a recipe.yaml: a staging output, two packages that inherit it, and a plain one."""

from building import tiny

RECIPE = """\
context:
  version: "1.0"
recipe:
  name: tiny-split
  version: ${{ version }}
build:
  number: 0
outputs:
  - staging:
      name: core
    source:
      path: ../source
      patches:
        - patches/0001-Count-to-two.patch
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ stdlib('c') }}
        - cmake
        - ninja
      host:
        - zlib
    build:
      script: build_core.sh
  - package:
      name: libtiny
    inherit: core
    build:
      dynamic_linking:
        overlinking_behavior: error
    requirements:
      build:
        - ${{ stdlib('c') }}
      run_exports:
        - ${{ pin_subpackage('libtiny', upper_bound='x.x') }}
    tests:
      - package_contents:
          lib: [core]
      - script:
          - tiny | diff - expected.txt
          - test "$(cat "${PREFIX}/share/where")" = "${PREFIX}"
        files:
          recipe: [expected.txt]
    about:
      license: MIT
      license_file: made-by-the-script.txt
  - package:
      name: tiny
    inherit: core
    build:
      script:
        - test -e build/CMakeCache.txt
        - grep -F "CMAKE_HOME_DIRECTORY:INTERNAL=${SRC_DIR}" build/CMakeCache.txt
        - cp tiny.py "${SP_DIR}/"
      files:
        - lib/python*/**
    requirements:
      host:
        - python
        - ${{ pin_subpackage('libtiny', exact=True) }}
      run:
        - python
    tests:
      - python:
          imports: [tiny]
          pip_check: false
      - script: python check.py
        requirements:
          run: [six]
        files:
          source: [check.py]
  - package:
      name: tiny-notes
    build:
      noarch: generic
      script:
        - mkdir "${PREFIX}/share"
        - cp "${RECIPE_DIR}/notes.txt" "${PREFIX}/share/"
    requirements:
      run:
        - ${{ pin_subpackage('libtiny') }}
    tests:
      - script: test -s "${PREFIX}/share/notes.txt"
"""
VARIANTS = """\
c_compiler:
  - gcc
c_compiler_version:
  - "14"
c_stdlib:
  - sysroot
c_stdlib_version:
  - "2.28"
python:
  - "3.12.* *_cpython"
"""
BUILD_CORE = """\
cmake -GNinja -B build ${CMAKE_ARGS}
cmake --build build --target install -j "${CPU_COUNT}"
mkdir -p "${PREFIX}/share"
echo "${PREFIX}" > "${PREFIX}/share/where"
ln -s "${PREFIX}/bin/tiny" "${PREFIX}/bin/tiny-link"
echo licence > made-by-the-script.txt
"""


def tiny_v1(root, changed=None):
    files = {"recipe/recipe.yaml": RECIPE, "recipe/build_core.sh": BUILD_CORE, "recipe/notes.txt": "notes\n"}
    project = tiny(root, files | {"conda_build_config.yaml": VARIANTS} | (changed or {}))
    for name in ("meta.yaml", "build.sh", "install_python.sh"):
        (project / "recipe" / name).unlink()
    return project
