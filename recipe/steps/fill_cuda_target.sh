# The inherited patches leave a token for the toolkit's folder under targets/.
sed -i "s|@CUDA_TARGET@|${CUDAToolkit_TARGET_DIR##*/}|g" torch/_inductor/cpp_builder.py torch/utils/cpp_extension.py
