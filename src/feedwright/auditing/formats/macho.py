"""macOS programs and libraries. The layouts are those of Apple's mach-o/loader.h and mach-o/fat.h."""

from dataclasses import replace
from typing import IO

from feedwright.auditing.formats.binary import Binary, Version, text_at, unpack, version

THIN, UNIVERSAL = b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"
_MACHINES = {0x1000007: "64", 0x100000C: "arm64"}
_PROGRAM, _LIBRARY, _BUNDLE = 2, 6, 8
_LOADS = (0xC, 0x8000001F, 0x80000023)  # plain, re-exported and upward; a weak one may be absent
_RUN_PATH = 0x8000001C
_MINIMUM_AT = {0x24: 8, 0x32: 12}  # LC_VERSION_MIN_MACOSX, LC_BUILD_VERSION
_MOST_SLICES = 20  # a Java class has the same magic, followed by a larger number


def read_macho(file: IO[bytes], machine: str) -> Binary | None:
    """Of a universal file, the part for `machine` if it has one."""
    magic, count = unpack(file, 0, ">4sI")
    if magic == THIN:
        return _read_slice(file, 0)
    starts = [unpack(file, 16 + 20 * number, ">I")[0] for number in range(count if count < _MOST_SLICES else 0)]
    slices = {part.machines[0]: part for start in starts if (part := _read_slice(file, start))}
    if not slices:
        return None
    return replace(slices.get(machine) or next(iter(slices.values())), machines=tuple(slices))


def _read_slice(file: IO[bytes], start: int) -> Binary | None:
    magic, cpu, kind, count = unpack(file, start, "<4sI4xII")
    if magic != THIN or cpu not in _MACHINES or kind not in (_PROGRAM, _LIBRARY, _BUNDLE):
        return None
    needed, run_paths = [], []
    floor: Version = ()
    position = start + 32
    for _ in range(count):
        command, size, name_at = unpack(file, position, "<III")
        if size < 8:
            raise ValueError("a load command has no size")
        if command in _LOADS:
            needed.append(text_at(file, position + name_at))
        elif command == _RUN_PATH:
            run_paths.append(text_at(file, position + name_at))
        elif command in _MINIMUM_AT:
            patch, minor, major = unpack(file, position + _MINIMUM_AT[command], "<BBH")
            floor = version(f"{major}.{minor}.{patch}")
        position += size
    return Binary("osx", (_MACHINES[cpu],), kind != _PROGRAM, tuple(needed), tuple(run_paths), system_floor=floor)
