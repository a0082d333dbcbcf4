"""Windows programs and libraries. The layouts are those of Microsoft's PE format specification."""

import itertools
from typing import IO

from feedwright.auditing.formats.binary import Binary, GpuTarget, text_at, unpack
from feedwright.auditing.formats.fatbin import gpu_targets

_MACHINES = {0x8664: "64", 0x14C: "32", 0xAA64: "arm64"}
_DLL, _PE32 = 0x2000, 0x10B
_MOST_IMPORTS = 4096


def read_pe(file: IO[bytes]) -> Binary | None:
    """Delay-loaded libraries are left out, since the file loads without them."""
    (header,) = unpack(file, 0x3C, "<I")
    file.seek(header)
    if file.read(4) != b"PE\0\0":
        return None
    machine, section_count, optional_size, flags, layout = unpack(file, header + 4, "<HH12xHHH")
    if machine not in _MACHINES:
        return None
    optional = header + 24
    sections = [unpack(file, optional + optional_size + 40 * number, "<8s4xIII") for number in range(section_count)]

    def offset_of(address: int) -> int:
        for _, start, size, offset in sections:
            if start <= address < start + size:
                return int(address - start + offset)
        raise ValueError("an import lies outside every section")

    directory_count, imports = unpack(file, optional + (92 if layout == _PE32 else 108), "<I8xI")
    needed = []
    if directory_count > 1 and imports:
        table = offset_of(imports)
        names = (unpack(file, table + 20 * number, "<12xI")[0] for number in range(_MOST_IMPORTS))
        needed = [text_at(file, offset_of(name)) for name in itertools.takewhile(bool, names)]
    gpu_code: set[GpuTarget] = set()
    for name, _, size, offset in sections:
        if name == b".nv_fatb":
            gpu_code |= gpu_targets(file, offset, size)
    return Binary("win", (_MACHINES[machine],), bool(flags & _DLL), tuple(needed), gpu_code=frozenset(gpu_code))
