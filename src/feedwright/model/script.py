"""The parts of a build script."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from feedwright.errors import ModelError
from feedwright.model.conditions import Condition
from feedwright.model.items import Part
from feedwright.model.text import checked_name


@dataclass(frozen=True)
class Setting(Part):
    """A name and a value. A condition stands for 1 where it holds, and 0 elsewhere."""

    name: str
    value: str | int | Condition

    def __post_init__(self) -> None:
        checked_name(self.name, "a variable")
        if not isinstance(self.value, str | int | Condition):
            hint = "put the value in quotes, or a key in an f-string"
            raise ModelError(f"{self.name} cannot be set to {self.value!r}", hint=hint)


class Env(Setting):
    """Exports a variable, with the same value for the core and for every Python."""


@dataclass(frozen=True)
class Expect(Setting):
    """Stops the build before it compiles unless this CMake variable has this value when configuring ends."""

    warn: bool = field(default=False, kw_only=True)
    """With this set, the build goes on and gives a warning."""


class OnActivate(Setting):
    """Gives the package activation scripts that set this variable, unless the user has, and that undo it."""


@dataclass(frozen=True)
class Flags(Part):
    """Edits a variable word by word, in the order of these fields. `drop` and the keys are globs."""

    name: str
    _: KW_ONLY
    drop: str = ""
    replace: Mapping[str, str] = field(default_factory=dict)
    extend: Mapping[str, str] = field(default_factory=dict)
    """Text to join on to the end of each word that matches."""
    add: str = ""

    def __post_init__(self) -> None:
        checked_name(self.name, "a variable")
        if not all(isinstance(text, str) for text in (self.drop, self.add)):
            raise ModelError(f"the flags of {self.name} must be text", hint="separate several flags by spaces")

    @property
    def edits(self) -> list[tuple[str, str, str]]:
        """All but `add`, as (action, glob, text)."""
        return [
            *(("drop", pattern, "") for pattern in self.drop.split()),
            *(("replace", pattern, text) for pattern, text in self.replace.items()),
            *(("extend", pattern, text) for pattern, text in self.extend.items()),
        ]


@dataclass(frozen=True)
class Step(Part):
    """Inlines `steps/NAME.sh`, or `steps/NAME.bat` on Windows."""

    name: str

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"\w[\w.-]*", self.name)):
            raise ModelError(f"{self.name!r} is not the name of a file in steps/", hint="leave out .sh or .bat")


@dataclass(frozen=True)
class Conflict(Part):
    """A combination that must not be built. Put it under `when(...)`."""

    message: str


@dataclass(frozen=True, kw_only=True)
class Backend(Part):
    """A backend says how CMake is driven. After the core has compiled, steps find its files under `$CORE_TREE`."""

    name: ClassVar[str]
    python_targets: Sequence[str]
    """Globs of the CMake targets that are compiled again for each Python. All others are the core."""
    build_dir: str = "build"
    arguments: Sequence[str] = ()
    """More arguments for setup.py, pip or CMake's configure step."""
    max_waste: float | None = None
    """The share of the core that may be compiled again for a Python, from 0 to 1. The helper's default is a tenth."""

    def __post_init__(self) -> None:
        share = self.max_waste
        if share is not None and not (type(share) in (int, float) and 0 <= share <= 1):
            raise ModelError(f"max_waste cannot be {share!r}", hint="give a share from 0 to 1; 1 allows any waste")


class SetupPy(Backend):
    name = "setup.py"


class ScikitBuildCore(Backend):
    name = "scikit-build-core"


class CMake(Backend):
    name = "cmake"
