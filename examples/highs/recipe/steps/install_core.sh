cp "${CORE_TREE:?}/highspy/libhighs.so.1" "${PREFIX}/lib/"
