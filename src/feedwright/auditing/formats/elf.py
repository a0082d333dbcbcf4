"""Linux programs and libraries.

This uses pyelftools' layouts and not its section objects, which parse every hash table as they are made.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from elftools.elf.elffile import ELFFile

from feedwright.auditing.formats.binary import Binary, GpuTarget, text_at, version
from feedwright.auditing.formats.fatbin import gpu_targets

_MACHINES = {"EM_X86_64": "64", "EM_386": "32", "EM_AARCH64": "aarch64", "EM_PPC64": "ppc64le", "EM_S390": "s390x"}
_MACHINES |= {"EM_RISCV": "riscv64", "EM_ARM": "armv7l"}
_EXECUTE, _WEAK, _PIE = 0x1, 0x2, 0x8000000
_MOST_ENTRIES = 4096


def read_elf(file: IO[bytes]) -> Binary | None:
    elf: Any = ELFFile(file)
    machine = _MACHINES.get(elf["e_machine"])
    if not machine or elf["e_type"] not in ("ET_DYN", "ET_EXEC"):
        return None
    layouts = elf.structs
    headers = list(_table(file, layouts.Elf_Phdr, elf["e_phoff"], elf["e_phnum"]))
    segments = {header.p_type: header for header in headers}
    tags: dict[str, list[int]] = {}
    if dynamic := segments.get("PT_DYNAMIC"):
        if not dynamic.p_filesz:
            return None  # only the debugging symbols of another file
        entries = _table(file, layouts.Elf_Dyn, dynamic.p_offset, _MOST_ENTRIES)
        for entry in itertools.takewhile(lambda entry: entry.d_tag != "DT_NULL", entries):
            tags.setdefault(entry.d_tag, []).append(entry.d_val)

    def offset_of(tag: str) -> int:
        for header in headers:
            if header.p_type == "PT_LOAD" and 0 <= tags[tag][0] - header.p_vaddr < header.p_filesz:
                return int(tags[tag][0] - header.p_vaddr + header.p_offset)
        raise ValueError(f"{tag} lies outside the file")

    def text(position: int) -> str:
        return text_at(file, offset_of("DT_STRTAB") + position)

    run_paths = map(text, tags.get("DT_RUNPATH") or tags.get("DT_RPATH", []))
    is_program = elf["e_type"] == "ET_EXEC" or any(flags & _PIE for flags in tags.get("DT_FLAGS_1", ()))
    is_program |= "PT_INTERP" in segments and "DT_SONAME" not in tags
    stack = segments.get("PT_GNU_STACK")
    needs = _symbol_versions(file, layouts, offset_of("DT_VERNEED"), text) if "DT_VERNEED" in tags else frozenset()
    numbers = (re.fullmatch(r"GLIBC_(\d+(?:\.\d+)*)", name.replace("ABI_DT_RELR", "2.36")) for name in needs)
    return Binary(
        "linux",
        (machine,),
        is_library=not is_program,
        needed=tuple(map(text, tags.get("DT_NEEDED", ()))),
        run_paths=tuple(folder for path in run_paths for folder in path.split(":") if folder),
        # On x86, glibc takes a file that does not say to want one.
        executable_stack=machine in ("64", "32") if stack is None else bool(stack.p_flags & _EXECUTE),
        system_floor=max((version(number[1]) for number in numbers if number), default=()),
        symbol_versions=needs,
        gpu_code=frozenset(_gpu_code(file, elf)),
    )


def _table(file: IO[bytes], layout: Any, start: int, count: int) -> Iterator[Any]:
    size = layout.sizeof()
    for number in range(count):
        file.seek(start + number * size)
        yield layout.parse_stream(file)


def _chain(file: IO[bytes], layout: Any, position: int, link: str) -> Iterator[tuple[int, Any]]:
    while True:
        file.seek(position)
        entry = layout.parse_stream(file)
        yield position, entry
        if not entry[link]:
            return
        position += entry[link]


def _symbol_versions(file: IO[bytes], layouts: Any, start: int, text: Callable[[int], str]) -> frozenset[str]:
    wanted = (
        entry
        for position, library in _chain(file, layouts.Elf_Verneed, start, "vn_next")
        for _, entry in _chain(file, layouts.Elf_Vernaux, position + library.vn_aux, "vna_next")
    )
    return frozenset(text(one.vna_name) for one in itertools.islice(wanted, _MOST_ENTRIES) if not one.vna_flags & _WEAK)


def _gpu_code(file: IO[bytes], elf: Any) -> Iterator[GpuTarget]:
    sections = list(_table(file, elf.structs.Elf_Shdr, elf["e_shoff"], elf["e_shnum"]))
    for section in sections:
        if text_at(file, sections[elf["e_shstrndx"]].sh_offset + section.sh_name) == ".nv_fatbin":
            yield from gpu_targets(file, section.sh_offset, section.sh_size)
            return
