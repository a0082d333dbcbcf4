python:
  - 3.11.* *_cpython
  - 3.12.* *_cpython
  - 3.13.* *_cp313
c_compiler:
  - gcc
c_compiler_version:
  - 14
cxx_compiler:
  - gxx
cxx_compiler_version:
  - 14
c_stdlib:
  - sysroot
c_stdlib_version:
  - 2.28
numpy:
  - 2
