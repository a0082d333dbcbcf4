# All that does not depend on Python goes where C++ consumers look for it.
rm "${CORE_TREE:?}"/torch/lib/libtorch_python.*
rsync -a "${CORE_TREE:?}"/torch/{bin,lib,share} "${PREFIX}/"
rsync -a "${CORE_TREE:?}"/torch/include/{ATen,c10,caffe2,tensorpipe,torch} "${PREFIX}/include/"
rm -r "${CORE_TREE:?}"
