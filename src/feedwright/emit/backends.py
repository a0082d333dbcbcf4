"""The call that compiles an output, through the hand-over helper."""

from feedwright.model.flat import FlatOutput
from feedwright.model.script import Backend, SetupPy

WHEEL_TREE = "core-tree"
"""Where the core's wheel is unpacked. pip does that, because it keeps the execute bits."""
_PIP_INSTALL = ("-m", "pip", "install", ".", "--no-deps", "--no-build-isolation", "-v")


def helper_arguments(backend: Backend, output: FlatOutput) -> list[str]:
    targets = (f"--python-target={target}" for target in backend.python_targets)
    return [output.role, "--backend", backend.name, "--build-dir", backend.build_dir, *targets]


def python_arguments(backend: Backend, output: FlatOutput) -> list[str]:
    if isinstance(backend, SetupPy):
        return ["setup.py", "build", *backend.arguments] if output.role == "core" else [*_PIP_INSTALL]
    apart = ["--no-compile", "--upgrade", "--target", WHEEL_TREE] if output.role == "core" else []
    return [*_PIP_INSTALL, *apart, f"-Cbuild-dir={backend.build_dir}", *backend.arguments]
