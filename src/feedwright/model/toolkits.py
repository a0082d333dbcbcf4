"""What each CUDA toolkit can do.

Architectures and suffixes are from `nvcc --list-gpu-code` and `nvcc --help`, and compiler limits from
`crt/host_config.h`, of conda-forge's packages. Rows with `confirmed=False` follow their neighbours and
PyTorch's `torch/utils/cpp_extension.py`; 10.7 in 13.4 is from GCC's nvptx back end. Components by platform
follow conda-forge's packages.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from feedwright.model.conditions import version_numbers

_COMPONENTS = {
    "cuFile": ("linux-64", "sbsa", "tegra"),
    "NCCL": ("linux-64", "sbsa", "tegra"),
    "cuDSS": ("linux-64", "sbsa", "tegra", "win-64"),
    "nvJitLink": ("linux-64", "sbsa", "tegra", "win-64"),
}


@dataclass(frozen=True)
class Toolkit:
    """List one in `Recipe(toolkits=...)` to describe a toolkit that is newer than this table."""

    version: str
    archs: str
    """Such as "7.5 8.0 9.0"."""
    _: KW_ONLY
    suffixes: str = "af"
    """`a` applies from 9.0 on, and `f` from 10.0 on."""
    max_gcc: int | None = None
    max_clang: int | None = None
    confirmed: bool = True

    @property
    def platforms(self) -> tuple[str, ...]:
        """linux-aarch64 is `sbsa` or `tegra`. From 13.0, sbsa covers Jetson too."""
        return ("linux-64", "sbsa", *(["tegra"] if version_numbers(self.version) < (13,) else []), "win-64")

    def components(self, platform: str) -> tuple[str, ...]:
        lacking = () if version_numbers(self.version) >= (12,) else ("nvJitLink", "cuDSS")
        here = (name for name, places in _COMPONENTS.items() if platform in places and platform in self.platforms)
        return tuple(name for name in here if name not in lacking)


_12_0 = "5.0 5.2 5.3 6.0 6.1 6.2 7.0 7.2 7.5 8.0 8.6 8.7 8.9 9.0"
_13_0 = "7.5 8.0 8.6 8.7 8.8 8.9 9.0 10.0 10.3 11.0 12.0 12.1"

TOOLKITS = (
    Toolkit("11.8", f"3.5 3.7 {_12_0}", suffixes="", max_gcc=11, confirmed=False),
    Toolkit("12.0", _12_0, suffixes="a", max_gcc=12, max_clang=14),
    Toolkit("12.1", _12_0, suffixes="a", max_gcc=12, max_clang=15),
    Toolkit("12.2", _12_0, suffixes="a", max_gcc=12, max_clang=16),
    Toolkit("12.3", _12_0, suffixes="a", max_gcc=13, confirmed=False),
    Toolkit("12.4", _12_0, suffixes="a", max_gcc=13, max_clang=17),
    Toolkit("12.5", _12_0, suffixes="a", max_gcc=13, confirmed=False),
    Toolkit("12.6", _12_0, suffixes="a", max_gcc=13, max_clang=18),
    Toolkit("12.8", f"{_12_0} 10.0 10.1 12.0", suffixes="a", max_gcc=14, max_clang=19),
    Toolkit("12.9", f"{_12_0} 10.0 10.1 10.3 12.0 12.1", max_gcc=14, max_clang=19),
    Toolkit("13.0", _13_0, max_gcc=15, max_clang=20),
    Toolkit("13.1", _13_0, max_gcc=15, max_clang=21),
    Toolkit("13.2", _13_0, max_gcc=15, max_clang=21),
    Toolkit("13.3", _13_0, max_gcc=15, confirmed=False),
    Toolkit("13.4", _13_0.replace("10.3", "10.3 10.7"), confirmed=False),
)

GPUS = {
    "5.0": "Maxwell (GTX 750)",
    "5.2": "Maxwell (GTX 900)",
    "5.3": "Jetson Nano",
    "6.0": "P100",
    "6.1": "Pascal (GTX 10)",
    "6.2": "Jetson TX2",
    "7.0": "V100",
    "7.2": "Jetson Xavier",
    "7.5": "T4, RTX 20",
    "8.0": "A100",
    "8.6": "A10, RTX 30",
    "8.7": "Jetson Orin",
    "8.9": "L4, L40, RTX 40",
    "9.0": "H100, H200",
    "10.0": "B200",
    "10.1": "Jetson Thor (CUDA 12)",
    "10.3": "B300",
    "11.0": "Jetson Thor",
    "12.0": "RTX 50",
    "12.1": "GB10",
}
JETSONS = frozenset(arch for arch, name in GPUS.items() if name.startswith("Jetson"))


def find_toolkit(version: str, described: Sequence[Toolkit] = ()) -> Toolkit | None:
    wanted = version_numbers(version)[:2]
    return next((one for one in (*described, *TOOLKITS) if version_numbers(one.version)[:2] == wanted), None)
