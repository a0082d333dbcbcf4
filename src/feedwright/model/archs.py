"""CUDA architecture lists: parsed, validated, written out, and read as the GPUs that they cover."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from feedwright.errors import InputError, Place
from feedwright.model.items import Part, When
from feedwright.model.toolkits import GPUS, JETSONS, TOOLKITS, Toolkit
from feedwright.resolved import Fact

TORCH_VARIABLE = "TORCH_CUDA_ARCH_LIST"
CMAKE_VARIABLES = ("CMAKE_CUDA_ARCHITECTURES", "CUDAARCHS")
_PRESET = (TORCH_VARIABLE, f"CF_{TORCH_VARIABLE}", "CUDAARCHS", "NVCC_GENCODE")
"""Those that are read from the environment. conda-forge's pytorch and nvcc give the last three a default."""
VARIABLES = (TORCH_VARIABLE, *CMAKE_VARIABLES, "NVCC_GENCODE", "GPU_TARGET")
"""Those that recipes hand a list in. NCCL reads NVCC_GENCODE, and MAGMA reads GPU_TARGET."""


class Arch(NamedTuple):
    major: int
    minor: int
    suffix: str = ""
    ptx: bool = False

    @property
    def number(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def sm(self) -> str:
        """As nvcc and CMake write it, such as 90a."""
        return f"{self.major}{self.minor}{self.suffix}"

    def __str__(self) -> str:
        return f"{self.number}{self.suffix}{'+PTX' * self.ptx}"


def parse_archs(text: str, place: Place | None = None) -> tuple[Arch, ...]:
    """Reads the numeric form of TORCH_CUDA_ARCH_LIST, the only one that all of PyTorch's parsers read alike."""
    archs = []
    for word in text.replace(";", " ").split():
        found = re.fullmatch(r"(\d{1,2})\.(\d)([af]?)(\+PTX)?", word, re.ASCII)
        if not found:
            known = [*TOOLKITS[0].archs.split(), *TOOLKITS[-1].archs.split()]
            raise InputError(
                f"{word!r} is not a CUDA architecture",
                place,
                hint=f'write each as 8.6, 9.0a or 12.0+PTX, from {known[0]} to {known[-1]}, with spaces or ";" between',
            )
        archs.append(Arch(int(found[1]), int(found[2]), found[3], bool(found[4])))
    if not archs:
        raise InputError("the CUDA architecture list is empty", place)
    return tuple(archs)


def format_archs(archs: Sequence[Arch], variable: str = TORCH_VARIABLE) -> str:
    """The list as this variable's reader expects it."""
    if variable in CMAKE_VARIABLES:
        return ";".join(arch.sm if arch.ptx else f"{arch.sm}-real" for arch in archs)
    if variable == "NVCC_GENCODE":
        codes = [(arch.sm, "sm") for arch in archs] + [(arch.sm, "compute") for arch in archs if arch.ptx]
        return " ".join(f"-gencode=arch=compute_{sm},code={kind}_{sm}" for sm, kind in codes)
    if variable == "GPU_TARGET":
        return ",".join(f"sm_{arch.sm}" for arch in archs)
    return ";".join(map(str, archs))


def preset_variables(archs: Sequence[Arch]) -> dict[str, str]:
    """The environment in which a script that names no list builds for this one."""
    return {variable: format_archs(archs, variable) for variable in _PRESET}


def read_archs(value: str, variable: str, place: Place | None = None) -> tuple[Arch, ...]:
    """Reads a list as PyTorch or CMake writes it."""
    if variable in CMAKE_VARIABLES:
        value = re.sub(r"(\d+)(\d[af]?)(-real)?", lambda m: f"{m[1]}.{m[2]}{'' if m[3] else '+PTX'}", value)
    return parse_archs(value, place)


def listed_archs(environment: Mapping[str, Fact]) -> tuple[Arch, ...]:
    """The list that a job exports, if it is plain numbers. `all-major`, `Ampere` and `90-virtual` are valid too."""
    for variable in (TORCH_VARIABLE, *CMAKE_VARIABLES):
        if (fact := environment.get(variable)) and fact.value:
            is_plain = re.fullmatch(r"(?:[\d.; ]|\d[af]|-real|\+PTX)+", fact.value)
            return tuple(dict.fromkeys(read_archs(fact.value, variable, fact.place))) if is_plain else ()
    return ()


def problems(archs: Sequence[Arch], toolkit: Toolkit) -> Iterator[str]:
    """Why nvcc would reject the list."""
    known = toolkit.archs.split()
    for index, arch in enumerate(archs):
        same = {other.suffix for other in archs[:index] if other.number == arch.number}
        if arch.number not in known:
            yield f"CUDA {toolkit.version} has no architecture {arch.number}; it has {' '.join(known)}"
        elif arch.suffix not in toolkit.suffixes or arch.major < {"": 0, "a": 9, "f": 10}[arch.suffix]:
            yield f"CUDA {toolkit.version} has no architecture {arch.number}{arch.suffix}; use {arch.number}"
        elif arch.suffix in same:
            yield f"{arch.number}{arch.suffix} is listed twice"
        elif {"", "f"} <= same | {arch.suffix}:
            yield f"nvcc rejects {arch.number} together with {arch.number}f"


Coverage = Literal["native", "ptx", "none"]


def coverage(archs: Sequence[Arch], gpu: str) -> Coverage:
    """How a GPU of this compute capability runs the list: from machine code, by compiling PTX at load, or not."""
    major, minor = map(int, gpu.split("."))

    def runs(arch: Arch) -> bool:
        # Machine code carries over to later minor versions, but not to or from a Jetson, nor with `a`.
        alone = arch.suffix == "a" or gpu in JETSONS or arch.number in JETSONS
        return arch.number == gpu or (arch.major == major and arch.minor < minor and not alone)

    if any(map(runs, archs)):
        return "native"
    return "ptx" if any(a.ptx and not a.suffix and (a.major, a.minor) < (major, minor) for a in archs) else "none"


def covered_gpus(archs: Sequence[Arch], platform: str) -> dict[Coverage, list[str]]:
    found: dict[Coverage, list[str]] = {"native": [], "ptx": [], "none": []}
    for gpu, name in GPUS.items():
        if platform == "linux-aarch64" or gpu not in JETSONS:
            found[coverage(archs, gpu)].append(f"{gpu} {name}")
    return found


@dataclass(frozen=True, init=False)
class CudaArchs(Part):
    """Exports the first list whose condition holds, in CUDA jobs. A CUDA job with no list is an error."""

    lists: tuple[When | str, ...]
    variable: str

    def __init__(self, *lists: When | str, variable: str = TORCH_VARIABLE, why: str = "") -> None:
        super().__init__(why=why)
        object.__setattr__(self, "lists", lists)
        object.__setattr__(self, "variable", variable)
