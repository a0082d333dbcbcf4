"""Picks the source files that must meet the real compiler, whichever command they are compiled with.

One kind is, or includes, a file that a patch touches. The other includes a header that is nowhere to be found, which
is harmless if it is for another system, and is how a missing requirement shows.
"""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from feedwright.system.files import digest

_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".S")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc")
_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*[<"]([\w./+-]+)[>"]')
_MAKE_MODULES = (b"PyImport_AddModule", b"PyImport_GetModuleDict", b'"modules"')
_MOST_CANDIDATES = 50
"""A header is offered to so many of its nearest users, since not every file of a tree is compiled."""


def _files(folder: Path, endings: tuple[str, ...]) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names if name.endswith(endings))


def _stem(path: str) -> str:
    """PyTorch compiles `Op.cpp` through a generated `Op.cpp.AVX2.cpp`, so the name counts up to its first dot."""
    return os.path.basename(path).partition(".")[0]


class IncludeGraph:
    """Knows which file of a source tree includes which, by the text alone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._users: dict[str, list[str]] = defaultdict(list)
        self._foreign: set[str] = set()
        self.makes_modules = False
        """Some file may give Python a module that has no file."""
        files = sorted(filter(os.path.isfile, _files(folder, (*_COMPILED, *_HEADERS))))
        self._stems = Counter(_stem(file) for file in files if file.endswith(_COMPILED))
        for file in files:
            self._by_name[os.path.basename(file)].append(file)
        for file in files:
            text = Path(file).read_bytes()
            self.makes_modules = self.makes_modules or any(word in text for word in _MAKE_MODULES)
            for name in dict.fromkeys(map(bytes.decode, _INCLUDE.findall(text))):
                found = self._named(name)
                beside = [one for one in found if os.path.dirname(one) == os.path.dirname(file)]
                if not found and name.endswith(_HEADERS):
                    self._foreign.add(name)
                for included in beside or found or [name]:
                    self._users[included].append(file)

    def _named(self, name: str) -> list[str]:
        ending = "/" + name.rpartition("./")[2]
        return [file for file in self._by_name.get(os.path.basename(name), ()) if file.endswith(ending)]

    def _candidates(self, file: str) -> list[str]:
        found, seen, waiting = list[str](), {file}, deque([file])
        while waiting and len(found) < _MOST_CANDIDATES:
            if (one := waiting.popleft()).endswith(_COMPILED):
                found.append(one)
            waiting += (fresh := [user for user in self._users.get(one, ()) if user not in seen])
            seen.update(fresh)
        return found

    def _patched(self, name: str) -> list[str]:
        """The name is as a patch spells it, with any number of folders to strip."""
        parts = name.split("/")
        return next(filter(None, (self._named("/".join(parts[at:])) for at in range(len(parts)))), [])

    def write(self, folder: Path, tree: Path, patched: Iterable[str], environments: Iterable[Path]) -> None:
        """Writes each candidate's reasons where compile.sh looks for them. The first to be compiled takes each.

        `tree` is the source, or another lane's copy of it.
        """
        installed = {os.path.basename(file) for prefix in environments for file in _files(prefix, _HEADERS)}
        reasons = [("patched", file) for name in patched for file in self._patched(name)]
        reasons += [("absent", name) for name in sorted(self._foreign) if os.path.basename(name) not in installed]
        lines: dict[str, list[str]] = defaultdict(list)
        for kind, file in reasons:
            for source in self._candidates(file):
                which = tree / os.path.relpath(source, self._folder) if self._stems[_stem(source)] > 1 else ""
                lines[_stem(source)].append(f"{kind}-{digest(file)[:16]} {which}\n")
        for stem, listed in lines.items():
            (folder / f"_{stem}").write_bytes(os.fsencode("".join(listed)))
