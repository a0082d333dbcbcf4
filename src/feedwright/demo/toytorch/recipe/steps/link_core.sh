cd "${SP_DIR}/toytorch"
cp lib/libtoytorch_python.* "${PREFIX}/lib/"
rm -r include
for path in bin/* lib/* share/*; do
  rm -r "${path}"
  ln -s "${PREFIX}/${path}" "${path}"
done
