"""What a Linux library offers to those that link to it."""

import struct
from typing import IO, Any, NamedTuple

_GLOBAL, _WEAK, _UNIQUE = 1, 2, 10
_ABSOLUTE = 0xFFF1
"""A version's name is listed as a symbol of this section."""


class Exports(NamedTuple):
    soname: str
    strong: frozenset[str]
    weak: frozenset[str]
    """These are mostly C++ templates and inline functions, of which each user compiles a copy of its own."""


def read_exports(file: IO[bytes]) -> Exports | None:
    """Returns None if the file has no table of them, or is damaged."""
    from elftools.elf.elffile import ELFFile

    try:
        elf: Any = ELFFile(file)
        table = next(elf.iter_sections("SHT_DYNSYM"))
        tags = next(elf.iter_sections("SHT_DYNAMIC")).iter_tags("DT_SONAME")
        soname, names = next((str(tag.soname) for tag in tags), ""), elf.get_section(table["sh_link"]).data()
        # pyelftools takes seconds over a table as long as libtorch's.
        layout = ("<" if elf.little_endian else ">") + ("IBxH16x" if elf.elfclass == 64 else "I8xBxH")
        found: dict[int, set[str]] = {_GLOBAL: set(), _WEAK: set(), _UNIQUE: set()}
        for start, kind, section in struct.iter_unpack(layout, table.data()):
            if section not in (0, _ABSOLUTE) and kind >> 4 in found:
                found[kind >> 4].add(names[start : names.index(b"\0", start)].decode(errors="replace"))
    except Exception:  # on damaged input pyelftools raises most kinds
        return None
    return Exports(soname, frozenset(found[_GLOBAL]), frozenset(found[_WEAK] | found[_UNIQUE]))
