"""The tests of PyTorch's suite that are not run."""

from feedwright.model import *


def named(text, start="test_"):
    return [start + name for name in text.split()]


def within(part, text):
    """Only the tests whose id also holds `part`."""
    return [f"{part} and {name}" for name in named(text)]


everywhere = [
    because("needs the network", within("TestNN", "module_backcompat")),
    because("crashes or fails at random", within("TestAutograd", "profiler_propagation profiler_seq_nr")),
    because("depends on when garbage is collected", within("TestTorch", "tensor_cycle_via_slots")),
    because("parallel runs share one temporary library", named("mutable_custom_op_fixed_layout")),
    because(
        "compares printed text or warnings",
        within("TestTorch", "print"),
        named("cpp_warnings_have_python_context_cpu cpp_warnings_have_python_context_cuda"),
    ),
    because("Dynamo cannot trace its generator", named("lite_regional_compile_flex_attention_cuda")),
    when(python_is("3.12"), named("complex_python_literal_backward_cpu"), why="xdist cannot serialise its parameters"),
]

on_unix = [
    because("just outside its tolerance", named("batchnorm_nhwc_cpu layer_norm_backwards_eps")),
    because(
        "fails with few workers",
        named("base_does_not_require_grad_mode_nothing base_does_not_require_grad_mode_warn"),
        named("composite_registered_to_cpu_mode_nothing"),
    ),
]

on_aarch64 = [
    because(
        "oneDNN lacks the instructions or the data type",
        named("_int4_mm_m lstm_cpu remove_no_ops_cpu weight_norm_bwd_cpu"),
        within("TestMkldnnCPU", "lstm_cpu"),
        within("_cpu_float16", "activations_bfloat16_half_cpu addbmm addmm addmv baddbmm bmm conv_deconv dot_vs_numpy"),
        within("_cpu_float16", "conv_nhwc_lower_precision conv_transpose_nhwc_lower_precision"),
        within("_cpu_float16", "grouped_mm_cpu_unaligned linear_lowp matmul_lower_precision"),
        within("_cpu_complex32", "forward_nn_ConvTranspose if_train_and_eval_modes_differ_nn_ConvTr"),
        within("_cpu_complex32", "memory_format_nn_ConvTranspose1d non_contiguous_tensors_nn_ConvTranspo"),
        within("_cpu_complex32", "save_load_nn_ConvTranspose"),
    ),
    because(
        "too slow under emulation",
        named(
            "eigh_lwork_lapack grad_nn_Transformer gradgrad_nn_LSTM inverse_errors_large pynode_destruction_deadlock"
        ),
        within("TestLinalgCPU", "pca_lowrank_cpu svd_lowrank_cpu"),
        within("TestXNNPACKConv1dTransformPass", "conv1d_basic"),
    ),
    because(
        "inexact under emulation",
        within("TestLinalgCPU", "cholesky_cpu_float32 cholesky_upper_reconstructs_cpu_float32 qr_cpu_float32"),
        within("TestMkldnnCPU", "conv_deconv_1d_lower_precision_cpu_bfloat16 conv_nhwc_lower_precision_cpu_bfloat16"),
        within("TestNN", "upsampling_bfloat16"),
        named("eigh_svd_illcondition_matrix_input_should_not_crash_cpu_float32"),
        when(cuda, "illcondition_matrix_input_should_not_crash_cpu"),
        when(since("2.14"), within("TestLinalgCPU", "polar_ill_conditioned_cpu_float32")),
        when(since("2.14"), within("TestNNDeviceTypeCPU", "linear_cross_entropy_prob_large")),
    ),
    because(
        "starts a process or reads a backtrace, which emulation breaks",
        named("terminate_handler_on_crash"),
        within("TestAutograd", "checkpoint_detects_non_determinism"),
    ),
]

on_linux_cuda = [
    because(
        "outside its tolerance",
        named("BCELoss_weights_no_reduce_cuda Conv3d_1x1x1_no_bias_cuda ctc_loss_cudnn_tensor_cuda"),
        within("TestTorch", "index_add_correctness"),
    ),
    because("needs a larger or newer GPU", named("sdpa_inference_mode_aot_compile"), within("TestNN", "grid_sample")),
    because(
        "makes the GPU fail on purpose",
        named("cross_entropy_loss_2d_out_of_bounds_class cublas_config_nondeterministic_alert_cuda"),
        named("indirect_device_assert reentrant_parent_error_on_cpu_cuda"),
    ),
    because(
        "loses a temporary file", named("matmul_offline_tunableop_cuda_float16"), within("GPUTests", "scatter_reduce2")
    ),
    because("is meant for ROCm", named("ck_blas_library_cpu")),
    because("fails inside Triton", named("donated_buffer_inplace_gpt isinf_cuda linear_dynamic_maxautotune_cuda")),
    because("takes many minutes", named("avg_pool3d_backward2"), within("_cuda_", "gradgrad_nn_Transformer")),
    when(mkl.chosen, within("TestLinalgCPU", "inverse_errors_large_cpu"), why="fails with MKL"),
    when(~mkl.chosen, named("gather_scatter_cpu index_put2_cpu"), why="fails without MKL"),
]

strided = "test_non_contiguous_tensors_nn_"
on_apple_silicon = [
    because("there is no quantized engine", named("qengine")),
    because("is marked as failing, but passes", named("forward_nn_Bilinear_mps_float16")),
    because(
        "the precision of MPS differs between chips",
        named("LayerNorm_numeric_mps forward_nn_Linear forward_nn_TransformerEncoderLayer_train_mode_mps_float16"),
        named("grad_nn_MultiheadAttention_eval_mode_cpu_float64"),
        named("transformerencoderlayer_gelu_mps_float32 transformerencoderlayer_mps_float32"),
        named("CrossEntropyLoss_mps_float32 GRUCell_mps LSTMCell_mps Linear_mps RNNCell_mps", strided),
        named("TransformerDecoderLayer_mps_float16 TransformerEncoderLayer_train_mode_mps_float16", strided),
        [
            f"{strided}{module}_{mode}_mode_mps{precision}"
            for module, precision in [
                ("GRU", ""),
                ("RNN", ""),
                ("MultiheadAttention", "_float16"),
                ("MultiheadAttention", "_float32"),
                ("TransformerEncoder", "_float16"),
            ]
            for mode in ("eval", "train")
        ],
    ),
]

on_windows = because(
    "fails on Windows",
    within("TestMkldnnCPU", "batch_norm_2d_cpu"),
    when(since("2.14"), within("test_torchinductor and CpuTests", "remove_noop")),
    when(
        cuda.version("13.0"),
        named("_int8_mm_m compile_dyn_quant_matmul_4bit inverse_errors_large_cpu"),
        named("pdist_cuda_gradgrad_unimplemented torchinductor"),
    ),
)

skips = [
    everywhere,
    when(unix, on_unix),
    when(aarch64, on_aarch64),
    when(linux & cuda, on_linux_cuda),
    when(osx, named("1_sized_with_0_strided_cpu_float32"), why="just outside its tolerance"),
    when(osx & arm64, on_apple_silicon),
    when(win, on_windows),
]
