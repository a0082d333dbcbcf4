"""The GPU targets in the containers that nvcc embeds. Only headers are read, so compression does not matter."""

from typing import IO

from feedwright.auditing.formats.binary import GpuTarget, unpack

_MAGIC = b"\x50\xed\x55\xba"
_PTX, _MACHINE_CODE = 1, 2
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
_ENTRY_BYTES = 48


def gpu_targets(file: IO[bytes], start: int, size: int) -> set[GpuTarget]:
    found = set()
    position, end = start, start + size
    while position + 16 <= end:
        file.seek(position)
        window = file.read(min(4096, end - position))
        if len(window) < 16:
            break
        if (padding := window.find(_MAGIC)) < 0:
            position += len(window) - len(_MAGIC)
            continue
        header_size, body_size = unpack(file, position + padding, "<6xHQ")
        entry = position + padding + max(header_size, 16)
        position = entry + body_size
        while entry + _ENTRY_BYTES <= min(position, end):
            kind, header_size, payload_size, sm, flags = unpack(file, entry, "<H2xIQ12xI8xQ")
            if header_size < _ENTRY_BYTES:
                break
            if kind in (_PTX, _MACHINE_CODE):
                suffix = next((letter for bit, letter in _SUFFIXES.items() if flags & bit), "")
                found.add(GpuTarget(sm, suffix, kind == _PTX))
            entry += header_size + payload_size
    return found
