cd "${SP_DIR}/toytorch"
cp lib/libtoytorch_python.* "${PREFIX}/lib/"
for path in bin/* include/* lib/* share/*; do
  rm -r "${path}"
  ln -s "${PREFIX}/${path}" "${path}"
done
