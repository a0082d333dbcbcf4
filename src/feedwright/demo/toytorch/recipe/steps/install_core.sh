rm "${CORE_TREE:?}"/toytorch/lib/libtoytorch_python.*
cp -R "${CORE_TREE:?}"/toytorch/{bin,include,lib,share} "${PREFIX}/"
rm -r "${CORE_TREE:?}"
