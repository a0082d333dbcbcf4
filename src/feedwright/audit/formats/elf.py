"""Linux programs and libraries."""

import re
from typing import IO, Any

from elftools.elf.elffile import ELFFile

from feedwright.audit.formats.binary import Binary, GpuTarget, Version, version
from feedwright.audit.formats.fatbin import gpu_targets

_MACHINES = {"EM_X86_64": "64", "EM_386": "32", "EM_AARCH64": "aarch64", "EM_PPC64": "ppc64le", "EM_S390": "s390x"}
_MACHINES |= {"EM_RISCV": "riscv64", "EM_ARM": "armv7l"}
_EXECUTE, _WEAK, _PIE = 0x1, 0x2, 0x8000000


def read_elf(file: IO[bytes]) -> Binary | None:
    elf: Any = ELFFile(file)
    machine = _MACHINES.get(elf["e_machine"])
    if not machine or elf["e_type"] not in ("ET_DYN", "ET_EXEC"):
        return None
    segments = {segment["p_type"]: segment for segment in elf.iter_segments()}
    dynamic = segments.get("PT_DYNAMIC")
    if dynamic is not None and not dynamic["p_filesz"]:
        return None  # only the debugging symbols of another file
    tags: dict[str, list[Any]] = {}
    for tag in dynamic.iter_tags() if dynamic is not None else ():
        tags.setdefault(tag["d_tag"], []).append(tag)
    run_paths = [tag.runpath for tag in tags.get("DT_RUNPATH", ())] or [tag.rpath for tag in tags.get("DT_RPATH", ())]
    is_program = elf["e_type"] == "ET_EXEC" or any(tag["d_val"] & _PIE for tag in tags.get("DT_FLAGS_1", ()))
    is_program |= "PT_INTERP" in segments and "DT_SONAME" not in tags
    stack = segments.get("PT_GNU_STACK")

    floors: list[Version] = []
    gpu_code: set[GpuTarget] = set()
    for section in elf.iter_sections():
        if section["sh_type"] == "SHT_GNU_verneed":
            floors += _glibc_versions(section)
        elif section.name == ".nv_fatbin":
            gpu_code |= gpu_targets(file, section["sh_offset"], section["sh_size"])
    return Binary(
        "linux",
        (machine,),
        is_library=not is_program,
        needed=tuple(tag.needed for tag in tags.get("DT_NEEDED", ())),
        run_paths=tuple(folder for path in run_paths for folder in path.split(":") if folder),
        # On x86, glibc takes a file that does not say to want one.
        executable_stack=machine in ("64", "32") if stack is None else bool(stack["p_flags"] & _EXECUTE),
        system_floor=max(floors, default=()),
        gpu_code=frozenset(gpu_code),
    )


def _glibc_versions(section: Any) -> list[Version]:
    found = []
    room = section["sh_size"] // 16
    for _, wanted in section.iter_versions():
        for entry in wanted:
            if (room := room - 1) < 0:
                raise ValueError("its symbol versions do not end")
            name = entry.name.replace("ABI_DT_RELR", "2.36")
            if (number := re.fullmatch(r"GLIBC_(\d+(?:\.\d+)*)", name)) and not entry["vna_flags"] & _WEAK:
                found.append(version(number[1]))
    return found
