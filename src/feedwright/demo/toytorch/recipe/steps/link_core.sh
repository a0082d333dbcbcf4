cd "${SP_DIR:?}/toytorch"
cp lib/libtoytorch_python.* "${PREFIX}/lib/"
for path in bin/* include/toytorch/* lib/* share/cmake/ToyTorch/*; do
  ln -sf "${PREFIX}/${path}" "${path}"
done
