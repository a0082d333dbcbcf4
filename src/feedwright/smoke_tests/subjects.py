"""Finds what there is to try in a package."""

import re
from dataclasses import dataclass
from pathlib import Path

from rattler import RepoDataRecord

from feedwright.errors import InputError, MachineError, Place
from feedwright.system.channels import local_record
from feedwright.system.files import read_text
from feedwright.system.machine import native_platform
from feedwright.system.packages import Index, extract_info, members, read_index, spec_name
from feedwright.system.v1_tests import listed_in
from feedwright.system.yaml_text import parse_yaml

_LIBRARY = re.compile(r".*\.(?:so(?:\.\d+)*|dylib|dll)")
_NOT_FOR_LOADING = re.compile(r"(?:^|/)(?:tests?|stubs|sysroot)/|\.dSYM/")
_MODULE = re.compile(
    r"(?i:lib/(?:python[^/]+/)?)?site-packages/([A-Za-z]\w*)(?:/__init__\.py|\.py|\.[\w.-]*(?:so|pyd))"
)
_CONFIG = re.compile(
    r"(?:Library/)?(?:lib|share)/(?:cmake/[^/]+|[^/]+(?:/cmake)?)/([\w.+-]+?)(?:Config|-config)\.cmake"
)
_MOST_CONFIGS = 8


@dataclass(frozen=True, eq=False)
class Subject:
    path: Path
    info: Path
    index: Index
    record: RepoDataRecord
    files: tuple[str, ...]
    """Symbolic links are left out."""

    @property
    def libraries(self) -> list[str]:
        found = (path for path in self.files if _LIBRARY.fullmatch(path) and not _NOT_FOR_LOADING.search(path))
        return [] if self.index.subdir == "noarch" else list(found)

    @property
    def modules(self) -> list[str]:
        """Returns the modules that its own tests import, then its top-level ones."""
        listed = []
        if (script := self.info / "test/run_test.py").is_file():
            listed += re.findall(r"""(?m)^print\("import: u?'([\w.]+)'"\)""", script.read_text(errors="replace"))
        for entry in listed_in(self.info):
            if isinstance(python := entry.get("python"), dict):
                listed += map(str, python.get("imports") or ())
        top_level = {found[1] for path in self.files if (found := _MODULE.fullmatch(path))} - {"test", "tests"}
        return list(dict.fromkeys([*listed, *sorted(top_level)]))

    @property
    def cmake_packages(self) -> list[str]:
        """Returns names for find_package. If one is named after the package, the others are taken for its parts."""
        names = sorted({found[1] for path in self.files if (found := _CONFIG.fullmatch(path))})
        own = re.sub(r"^lib|-(?:devel|dev|cpp)$", "", self.index.name)
        return [name for name in names if name.lower() == own] or names[:_MOST_CONFIGS]

    @property
    def is_for_cuda(self) -> bool:
        return any(spec_name(spec) in ("__cuda", "cuda-version") for spec in self.index.depends)

    @property
    def stated_variables(self) -> dict[str, str]:
        """Returns those to which its meta.yaml gives a value under `script_env`, as conda-build does for its tests."""
        file = self.info / "recipe/meta.yaml"
        try:
            entries = parse_yaml(read_text(file), file)["build"]["script_env"]
            return dict(entry.split("=", 1) for entry in entries if "=" in entry)
        except (InputError, LookupError, TypeError, AttributeError):  # it may have none, or no recipe at all
            return {}

    def scripts(self, folder: str) -> list[str]:
        return sorted(path for path in self.files if path.startswith(f"etc/conda/{folder}/") and path.endswith(".sh"))


def open_subject(package: Path, scratch: Path) -> Subject:
    # Reading it all first refuses an unsafe archive before the installer sees it.
    files = (member for member in members(package) if member.symlink is None)
    paths = tuple(member.path for member in files if not member.path.startswith("info/"))
    extract_info(package, scratch)
    index = read_index(scratch / "info")
    if index.subdir not in ("noarch", native_platform()):
        raise MachineError(
            f"is for {index.subdir}, and this machine is {native_platform()}",
            Place(str(package)),
            hint="`feedwright audit` inspects a package without running it",
        )
    return Subject(package, scratch / "info", index, local_record(package), paths)
