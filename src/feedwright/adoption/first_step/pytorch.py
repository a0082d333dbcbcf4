"""What the hand-over needs to know about PyTorch."""

PYTHON_TARGETS = ("torch_python", "_C", "_nccl_ep", "nnapi_backend", "functorch")
"""PyTorch's CMake targets that depend on Python. A release that lacks one is not affected by it."""
