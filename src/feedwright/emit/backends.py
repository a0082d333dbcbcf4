"""The call that compiles an output, through the hand-over helper."""

from feedwright.model.flat import FlatOutput
from feedwright.model.script import Backend, CMake, Expect, SetupPy
from feedwright.runtime.handover import CORE_TREE

_PIP_INSTALL = ("-m", "pip", "install", ".", "--no-deps", "--no-build-isolation", "-v")


def helper_arguments(backend: Backend, output: FlatOutput) -> list[str]:
    targets = (f"--python-target={target}" for target in backend.python_targets)
    bound = [] if backend.max_waste is None else [f"--max-waste={backend.max_waste}"]
    return [output.role, "--backend", backend.name, "--build-dir", backend.build_dir, *targets, *bound]


def backend_arguments(backend: Backend, output: FlatOutput) -> list[str]:
    if isinstance(backend, CMake):
        return list(backend.arguments)
    if isinstance(backend, SetupPy):
        return ["setup.py", "build", *backend.arguments] if output.role == "core" else [*_PIP_INSTALL]
    # pip unpacks the core's wheel, because it keeps the execute bits.
    apart = ["--no-compile", "--upgrade", "--target", CORE_TREE] if output.role == "core" else []
    return [*_PIP_INSTALL, *apart, f"-Cbuild-dir={backend.build_dir}", *backend.arguments]


def core_tree(backend: Backend) -> str:
    """A glob of the folder that holds the core's files after it has compiled."""
    return "build/lib.*" if isinstance(backend, SetupPy) else CORE_TREE


def expect_option(expect: Expect) -> str:
    return "--warn-unless" if expect.warn else "--expect"
