"""What a rule is given, and how it words what it finds."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from feedwright.auditing.contents import Package
from feedwright.auditing.environment import Environment
from feedwright.auditing.formats.binary import Binary
from feedwright.errors import InputError, Place
from feedwright.findings import Finding, Severity
from feedwright.model.archs import parse_archs
from feedwright.model.blas import FLAVOURS
from feedwright.system.packages import spec_name

PUBLIC = re.compile(r"(?:Library/)?(?:bin|lib)/[^/]+|.*\.(?:cpython-\d+\w*-[\w-]+\.so|pyd)")
"""Programs, libraries and extension modules that users reach directly, unlike plug-ins and data."""
_NEVER_LOADED = re.compile(r"(?:^|/)(?:tests?|testdata|examples?|stubs|sysroot)/|\.dSYM/|\.debug$")


@dataclass(frozen=True)
class Expected:
    """What a project knows about a job. Whatever is left empty is taken from the package."""

    cuda_archs: str = ""
    """As in TORCH_CUDA_ARCH_LIST."""
    blas: str = ""
    """A flavour's name, or its value of blas_impl."""

    def __post_init__(self) -> None:
        if self.cuda_archs:
            parse_archs(self.cuda_archs)
        if self.blas and not any(self.blas in (flavour.name, flavour.key) for flavour in FLAVOURS):
            raise InputError(f"{self.blas!r} is not a BLAS flavour: {', '.join(flavour.name for flavour in FLAVOURS)}")


@dataclass(frozen=True)
class Case:
    package: Package
    environment: Environment
    expected: Expected

    @property
    def system(self) -> str:
        return self.package.index.subdir.partition("-")[0]

    @property
    def machine(self) -> str:
        return self.package.index.subdir.partition("-")[2]

    @cached_property
    def torch(self) -> str:
        """A pattern for the stem of PyTorch's library names. Only a project with its profile may vary that."""
        return r"\w*torch" if self.package.recipe.asks_for_pytorch_profile else "torch"

    @cached_property
    def binaries(self) -> dict[str, Binary]:
        """Those that the package's platform would load: not test data, link stubs or another target's files."""
        return {
            path: binary
            for path, binary in sorted(self.package.binaries.items())
            if binary.system == self.system and self.machine in binary.machines and not _NEVER_LOADED.search(path)
        }

    @cached_property
    def users(self) -> dict[str, list[str]]:
        """Each needed library, as the binaries spell it, with those that need it."""
        found: dict[str, list[str]] = {}
        for path, binary in self.binaries.items():
            for library in binary.needed:
                found.setdefault(library.lower() if self.system == "win" else library, []).append(path)
        return found

    @cached_property
    def depends(self) -> dict[str, list[str]]:
        """The run requirements, by name."""
        found: dict[str, list[str]] = {}
        for spec in self.package.index.depends:
            found.setdefault(spec_name(spec), []).append(spec)
        return found


Findings = Iterator[Finding]


@dataclass(frozen=True)
class Rule:
    id: str
    check: Callable[[Case], Findings]
    needs_dependencies: bool


def rule(rule_id: str, *, needs_dependencies: bool = False) -> Callable[[Callable[[Case], Findings]], Rule]:
    return lambda check: Rule(rule_id, check, needs_dependencies)


def finding(severity: Severity, message: str, path: str = "", fix: str = "", line: int | None = None) -> Finding:
    """The rule's id and the package are filled in afterwards."""
    return Finding("", severity, printable(message), Place(printable(path), line) if path else None, printable(fix))


def printable(text: str) -> str:
    """Names come from the package, and must not be able to steer a terminal."""
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def some(names: Collection[str], most: int = 3) -> str:
    shown = ", ".join(sorted(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
