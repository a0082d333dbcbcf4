"""Configures, links and runs a CMake project that uses the package."""

import sys
import time
from collections.abc import Iterator

from feedwright.smoke_tests.installed import Installed
from feedwright.smoke_tests.results import Result

_PROJECT = """\
cmake_minimum_required(VERSION 3.24)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(${WANTED} CONFIG REQUIRED)
add_executable(consumer main.cpp)
if(WANTED STREQUAL "Torch")
  target_link_libraries(consumer PRIVATE ${TORCH_LIBRARIES})
else()
  get_directory_property(imported IMPORTED_TARGETS)
  foreach(target IN LISTS imported)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "SHARED_LIBRARY" OR type STREQUAL "STATIC_LIBRARY")
      target_link_libraries(consumer PRIVATE ${target})
    endif()
  endforeach()
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(consumer PRIVATE LINKER:--no-as-needed)
endif()
"""
_TORCH_PROGRAM = """\
#include <ATen/core/Tensor.h>
#include <ATen/ops/dot.h>
#include <ATen/ops/full.h>
#include <torch/version.h>
#include <cstdio>

int main() {
  for (auto type : {at::kFloat, at::kDouble, at::kComplexFloat, at::kComplexDouble}) {
    auto twos = at::full({3}, 2, type);
    auto found = at::dot(twos, twos).item().toComplexDouble();
    if (found != c10::complex<double>(12, 0)) {
      std::printf("the %s dot product gives %g where 12 is right\\n", c10::toString(type), found.real());
      return 1;
    }
  }
}
"""


def consume(site: Installed) -> Iterator[Result]:
    subject = site.trial.subjects[0]
    root = site.prefix / "Library" if sys.platform == "win32" else site.prefix
    for name in subject.cmake_packages:
        source = site.folder / f"consumer-{name}"
        source.mkdir()
        header = f"{name.lower()}/{name.lower()}.h"
        include = f"#include <{header}>\n" if (root / "include" / header).is_file() else ""
        (source / "main.cpp").write_text(_TORCH_PROGRAM if name == "Torch" else f"{include}int main() {{}}\n")
        (source / "CMakeLists.txt").write_text(_PROJECT)
        # With no flags of a build type, the compiler does the least work.
        options = [f"-DWANTED={name}", f"-DCMAKE_PREFIX_PATH={root}", "-DCMAKE_BUILD_TYPE=None"]
        build, start = source / "build", time.monotonic()
        commands = [["cmake", "-GNinja", "-S", str(source), "-B", str(build), *options], ["ninja", "-C", str(build)]]
        yield site.ended(f"find_package({name})", site.run([*commands, [build / "consumer"]]), start)
