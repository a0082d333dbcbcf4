# With .gitmodules there, the build insists on every submodule, and the release archive leaves some out.
rm -f .gitmodules
# Left as it is, this file downloads six.
: > third_party/NNPACK/cmake/DownloadSix.cmake
# protoc must come from the build prefix, and a stray git folder here upsets the build on osx-64.
rm -rf "${PREFIX}/bin/protoc" "${PREFIX}/git"
