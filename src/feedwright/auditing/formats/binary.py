"""What the loader sees in a program or library, whatever its format."""

import struct
from dataclasses import dataclass
from typing import IO, Any, Literal, NamedTuple

Version = tuple[int, ...]


class GpuTarget(NamedTuple):
    sm: int
    suffix: str = ""
    ptx: bool = False

    def __str__(self) -> str:
        return f"{self.sm // 10}.{self.sm % 10}{self.suffix}{' PTX' if self.ptx else ''}"


@dataclass(frozen=True)
class Binary:
    system: Literal["linux", "osx", "win"]
    machines: tuple[str, ...]
    """As the second half of a conda platform, such as `64` or `arm64`. A universal Mach-O file has several."""
    is_library: bool
    needed: tuple[str, ...] = ()
    run_paths: tuple[str, ...] = ()
    executable_stack: bool = False
    system_floor: Version = ()
    """The oldest glibc or macOS that it loads on."""
    symbol_versions: frozenset[str] = frozenset()
    """Those that an ELF file needs, such as GLIBCXX_3.4.30."""
    gpu_code: frozenset[GpuTarget] = frozenset()


def version(text: str) -> Version:
    """Without trailing zeros, so that 11 and 11.0 compare equal."""
    parts = [int(part) for part in text.split(".")]
    while len(parts) > 1 and not parts[-1]:
        parts.pop()
    return tuple(parts)


def unpack(file: IO[bytes], offset: int, layout: str) -> tuple[Any, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def text_at(file: IO[bytes], offset: int) -> str:
    file.seek(offset)
    return file.read(4096).partition(b"\0")[0].decode(errors="replace")
