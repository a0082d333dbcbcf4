rm "${SP_DIR}"/highspy/libhighs.so*
