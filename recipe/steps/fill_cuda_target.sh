# The inherited patches leave a token for the toolkit's folder under targets/. Extensions of a CPU build need it too.
usual=x86_64-linux
[[ "${target_platform}" != linux-aarch64 ]] || usual=sbsa-linux
folder="${CUDAToolkit_TARGET_DIR:-${usual}}"
sed -i "s|@CUDA_TARGET@|${folder##*/}|g" torch/_inductor/cpp_builder.py torch/utils/cpp_extension.py
