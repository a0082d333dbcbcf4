"""A small hand-written feedstock in the style of the real one, with four jobs."""

from support import write

META = """\
{% set version = "1.2.0" %}
{% set build = 3 %}
# CUDA builds sort first
{% if cuda_compiler_version != "None" %}
{% set build = build + 200 %}
{% endif %}

package:
  name: libtorch
  version: {{ version }}

source:
  url: https://example.invalid/torch-{{ version }}.tar.gz
  sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  patches:
    # the probe cannot run
    - patches/0001-probe.patch  # [aarch64]
    - patches/0002-paths.patch

build:
  number: {{ build }}
  string: h{{ PKG_HASH }}_{{ build }}
  run_exports:
    - {{ pin_subpackage('libtorch', max_pin='x.x') }}

requirements:
  build:
    - {{ compiler('cxx') }}
    - cmake
    - ninja
  host:
    - python 3.12
    - zlib
    {% if cuda_compiler_version != "None" %}
    # later ones drop old GPUs
    - nccl <2.29  # [linux]
    {% endif %}

outputs:
  - name: libtorch
  - name: pytorch
    script: build.sh  # [unix]
    script: bld.bat   # [win]
    build:
      string: py{{ CONDA_PY }}_h{{ PKG_HASH }}_{{ build }}
    requirements:
      build:
        - {{ compiler('cxx') }}
        - cmake
        - ninja
      host:
        - python
        - zlib
      run:
        - python
        - {{ pin_subpackage('libtorch', exact=True) }}
        - {{ pin_compatible('zlib', max_pin='x.x') }}
    test:
      commands:
        {% set skips = "test_network" %}
        # too slow under emulation
        {% set skips = skips ~ " or (TestNN and (test_a" %}  # [aarch64]
        {% set skips = skips ~ " or test_b))" %}  # [aarch64]

        {% set skips = skips ~ " or test_old" %}  # [py==312]
        - pytest -n 2 test/test_nn.py -k "not ({{ skips }})"

about:
  home: https://example.invalid
  summary: A sample
  license: MIT
  license_file: LICENSE

extra:
  recipe-maintainers:
    - example
"""
BUILD = """\
#!/bin/bash
set -ex
rm -f pyproject.toml
# the log would overflow
export CXXFLAGS="$CXXFLAGS -w"
export LDFLAGS="$(echo $LDFLAGS | sed 's/-Wl,--as-needed//g')"
if [[ "${cuda_compiler_version}" == "None" ]]; then
    export USE_CUDA=0
elif [[ "$target_platform" == linux-aarch64 ]]; then
    export TORCH_CUDA_ARCH_LIST="8.0;9.0+PTX"
else
    export TORCH_CUDA_ARCH_LIST="7.5;9.0+PTX"
    echo x86 > arch.txt
fi
if [[ "$PKG_NAME" == "pytorch" ]]; then
  sed "s/3.12/$PY_VER/g" build/CMakeCache.txt.orig > build/CMakeCache.txt
fi
case $PKG_NAME in
  libtorch)
    $PYTHON setup.py build
    cp build/lib.*/torch/lib/* $PREFIX/lib
    cp "$RECIPE_DIR/activate.sh" $PREFIX/etc
    cp build/CMakeCache.txt build/CMakeCache.txt.orig
    ;;
  pytorch)
    $PYTHON -m pip install . --no-deps -v
    ;;
esac
"""
PATCH = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-old\n+new\n"
X86, CUDA, ARM, WIN = "linux-64-cpu", "linux-64-cuda13.0", "linux-aarch64-cuda13.0", "win-64-cpu"


def variant(platform, cuda):
    keys = {"target_platform": platform, "cuda_compiler_version": cuda, "cxx_compiler": "gxx", "zlib": "1"}
    return "".join(f"{key}:\n- '{value}'\n" for key, value in keys.items()) + "python:\n- '3.12'\n- '3.13'\n"


def feedstock(root):
    return write(
        root,
        {
            "recipe/meta.yaml": META,
            "recipe/build.sh": BUILD,
            "recipe/bld.bat": "set USE_CUDA=0\n%PYTHON% -m pip install .\nif %ERRORLEVEL% neq 0 exit 1\n",
            "recipe/activate.sh": "export A=1\n",
            "recipe/README.md": "Notes\n",
            "recipe/patches/0001-probe.patch": PATCH.format("probe.c"),
            "recipe/patches/0002-paths.patch": PATCH.format("paths.c"),
            ".ci_support/linux_64_cpu.yaml": variant("linux-64", "None"),
            ".ci_support/linux_64_cuda.yaml": variant("linux-64", "13.0"),
            ".ci_support/linux_aarch64_cuda.yaml": variant("linux-aarch64", "13.0"),
            ".ci_support/win_64_cpu.yaml": variant("win-64", "None"),
        },
    )


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().split("\n"), 1) if text in line)
