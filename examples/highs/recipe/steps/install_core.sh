cp "${CORE_TREE}/highspy/libhighs.so.1.16" "${PREFIX}/lib/"
