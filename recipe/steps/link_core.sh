# TorchConfig.cmake looks for the bindings' library beside the others.
cp "${SP_DIR}/torch/lib/libtorch_python${SHLIB_EXT}" "${PREFIX}/lib/"
# What the prefix already holds is not shipped twice. Headers are found there; the rest gets a link.
for path in "${SP_DIR}"/torch/{bin,include,lib,share}/*; do
  original="${PREFIX}/${path#"${SP_DIR}/torch/"}"
  [[ -e "${original}" ]] || continue
  rm -r "${path}"
  [[ "${path}" == "${SP_DIR}"/torch/include/* ]] || ln -s "${original}" "${path}"
done
