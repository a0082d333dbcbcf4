# The host's protoc cannot run here, so the imported target must name the build prefix's.
targets="${PREFIX}/lib/cmake/protobuf/protobuf-targets-release.cmake"
sed -i.orig -E "/IMPORTED_LOCATION_RELEASE/s|[$][{]_IMPORT_PREFIX[}]/bin/protoc|${BUILD_PREFIX}/bin/protoc|" "${targets}"
rm "${targets}.orig"
