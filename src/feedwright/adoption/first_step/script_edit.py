"""What editing a bash script and editing a batch file share."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from feedwright.errors import InputError, Place
from feedwright.project.recipe_editor import TextLines

Stage = Literal["core", "python"]
CACHE = "CMakeCache.txt"
BY_HAND = "nothing was changed; docs/handover.md shows the calls, to write them by hand"
REASON = (
    "Each Python's build takes over the build tree of {core}. handover.py points CMake's cache at that Python,",
    "and stops before compiling if much of {core} would be compiled again.",
)
_PYTHON = r""""?(?:\$\{?PYTHON\}?|%PYTHON%|(?:\$\{?PREFIX\}?"?/bin/)?python3?)"?"""
_CALL = re.compile(
    rf"{_PYTHON} +(?P<arguments>setup\.py +(?:-\S+ +)*(?P<setup>build|install|bdist_wheel)\b"
    r"""|-m +pip +(?P<pip>wheel|install|"?[$%!]\S+) +(?:\S+ +)*?\.(?!\S))"""
)
_COPIES_CACHE = re.compile(rf"(cp|copy)( +[-/]\w+)*( +\S*{CACHE}\S*){{2}}", re.IGNORECASE)
_SUBSTITUTES = re.compile(rf"sed .*(PY_VER|CONDA_PY|numpy).* \S*{CACHE}\S*")


@dataclass(frozen=True)
class Setting:
    """How the helper is to be called in one recipe."""

    core: str
    """The PKG_NAME under which the core is compiled."""
    backend: str
    python_targets: tuple[str, ...]


@dataclass(frozen=True)
class Call:
    """A command that compiles the project with Python."""

    python: str
    """The command up to Python's arguments, as it is written."""
    stage: Stage | None
    """This is None where a variable holds pip's action, so that the call serves every output."""


def call_in(command: str) -> Call | None:
    if not (found := _CALL.match(command)):
        return None
    stages: dict[str, Stage] = {"build": "core", "wheel": "core", "bdist_wheel": "core", "install": "python"}
    return Call(command[: found.start("arguments")], stages.get(found["setup"] or found["pip"]))


def is_cache_edit(command: str) -> bool:
    """Says whether a command only copies CMake's cache, or substitutes a Python or NumPy in it."""
    return bool(_COPIES_CACHE.fullmatch(command) or _SUBSTITUTES.fullmatch(command))


class ScriptEdit(TextLines):
    """A script whose lines are changed one by one. Lines are counted from 1, and keep their numbers."""

    def __init__(self, file: Path, comment: str) -> None:
        super().__init__(self.text_of(file))
        self.file, self._comment = file, re.compile(comment, re.IGNORECASE)
        self._original = list(self.lines)

    def refusal(self, line: int, message: str) -> InputError:
        return InputError(message, Place(str(self.file), line), hint=BY_HAND)

    def folder_option(self) -> str:
        """Returns the option that names the build folder, unless that is the usual one."""
        code = (line for line in self._original if not self._comment.match(line))
        folders = {name for line in code for name in re.findall(rf"""([^\s"'>]+)[/\\]{CACHE}""", line)}
        if len(folders) > 1 or not all(re.fullmatch(r"[\w./\\-]+", name) for name in folders):
            first = next(number for number, line in enumerate(self._original, 1) if CACHE in line)
            raise self.refusal(first, f"the build folder is not one plain path: {', '.join(sorted(folders))}")
        return "".join(f" --build-dir {name}" for name in folders - {"build"})

    def require_no_cache_use(self) -> None:
        for number, line in enumerate(self.lines, 1):
            if CACHE in line and not self._comment.match(line):
                raise self.refusal(number, f"this line does something with {CACHE} that the hand-over would not")

    def _comment_start(self, line: int) -> int:
        while line > 1 and self._comment.match(self._original[line - 2]):
            line -= 1
        return line

    def remove(self, first: int, last: int) -> None:
        """Takes out these lines with the comment above them, and a blank line that would be left with no purpose."""
        first = self._comment_start(first)
        self.lines[first - 1 : last] = [""] * (last - first + 1)
        above = next((index for index in reversed(range(first - 1)) if self.lines[index]), None)
        below = self.lines[last].strip() if last < len(self.lines) else ""
        if above is not None and not self.lines[above].strip() and re.match(r"$|\)|;;|fi\b|else\b", below):
            self.lines[above] = ""

    def route(self, line: int, call: Call, helper: str) -> None:
        """Puts the helper's part of the command between Python and its arguments."""
        self.lines[line - 1] = self.lines[line - 1].replace(call.python, f"{call.python}{helper} -- ", 1)

    def insert_above(self, line: int, lines: list[str]) -> None:
        index = self._comment_start(line) - 1
        self.lines[index] = "".join(f"{text}{self.ending}" for text in (*lines, "")) + self.lines[index]
