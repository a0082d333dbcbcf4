"""Compiles stand_in.c, once for each compiler and target. Every stand-in is a copy with a number of its own."""

import os
from collections.abc import Sequence

from feedwright.rehearsing.stand_ins import state


def _target_flags(command: Sequence[str]) -> list[str]:
    flags = [word for word in command if word in ("-m32", "-m64") or word.startswith(("--target=", "-ccbin="))]
    for option in ("-target", "-ccbin", "--compiler-bindir"):
        if value := state.value_of(command, option):
            flags += [option, value]
    return flags


def template(command: Sequence[str], *, program: bool = False) -> bytes:
    """Returns an object for the target of this compile or link, or nothing if the driver cannot compile C."""
    driver, flags = command[0], _target_flags(command)
    name = "".join([os.path.basename(driver), *map(os.path.basename, flags), ".program.o" if program else ".o"])
    if not os.path.exists(file := state.path("templates", name)):
        os.makedirs(state.path("templates"), exist_ok=True)
        source, draft = os.path.join(os.path.dirname(__file__), "stand_in.c"), f"{file}.{os.getpid()}.o"
        flags += ["-Xcompiler", "-fPIC,-std=gnu99"] if "nvcc" in os.path.basename(driver) else ["-fPIC", "-std=gnu99"]
        if program:
            flags.append("-DPROGRAM")
        # Fortran's driver may be installed without the compiler for C behind it.
        attempts = (
            [one, *flags, "-x", "c", "-c", source, "-o", draft] for one in (driver, os.environ.get("CC")) if one
        )
        if not any(map(state.succeeds_quietly, attempts)):
            return b""
        os.replace(draft, file)
    with open(file, "rb") as stream:
        return stream.read()


def numbered(content: bytes, number: str) -> bytes:
    return content.replace(state.MARKER + state.NO_NUMBER.encode(), state.MARKER + number.encode())


def write_for_bash(file: str, command: Sequence[str]) -> int:
    """Writes the object as a format for bash's printf, which takes the number."""
    before, found, after = template(command).partition(state.MARKER + state.NO_NUMBER.encode())
    if not found:
        return 1
    parts = ("".join(f"\\x{byte:02x}" for byte in part) for part in (before + state.MARKER, after))
    state.write_whole(file, f"{'%s'.join(parts)}\n".encode())
    return 0
