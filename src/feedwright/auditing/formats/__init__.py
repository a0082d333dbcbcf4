"""Readers of ELF, Mach-O and PE headers. Each seeks to what it needs, so the size of a file costs no memory."""

from typing import IO

from feedwright.auditing.formats.binary import Binary
from feedwright.auditing.formats.macho import THIN, UNIVERSAL, read_macho
from feedwright.auditing.formats.pe import read_pe

_ELF, _PE = b"\x7fELF", b"MZ"
MAGICS = (_ELF, THIN, UNIVERSAL, _PE)


class UnreadableBinary(Exception):
    pass


def read_binary(file: IO[bytes], machine: str = "") -> Binary | None:
    """None for what no loader takes, such as an object file."""
    file.seek(0)
    start = file.read(64)
    try:
        if start.startswith(_ELF):
            from feedwright.auditing.formats.elf import read_elf

            return read_elf(file)
        if len(start) < 64:
            return None
        return read_pe(file) if start.startswith(_PE) else read_macho(file, machine)
    except Exception as error:  # on damaged input pyelftools raises most kinds
        raise UnreadableBinary(str(error) or type(error).__name__) from None
