"""Bytecode and wheel metadata."""

import base64
import csv
import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from feedwright.auditing.contents import SETTINGS_HEADER, Package
from feedwright.auditing.rules.case import Case, Findings, finding, rule, some

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_TAGGED = re.compile(r"\.(?:cpython-|cp)(\d)(\d+)[^/]*\.(?:pyc|so|pyd)$")
_INSTALLED = re.compile(r"site-packages/([^/-]+)-([^/-]+)[^/]*\.(?:dist-info/METADATA|egg-info(?:/PKG-INFO)?)")
_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "osx": ("darwin", "Darwin", "posix"),
    "win": ("win32", "Windows", "nt"),
}
_SPELLINGS = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc"}


def _pinned_python(case: Case) -> str:
    specs = " ".join([*case.depends.get("python_abi", ()), *case.depends.get("python", ())])
    pinned = re.search(r"python_abi (\d\.\d+)|python (?:>=(\d\.\d+)[^ ]*,<3|=*(\d\.\d+)\b)", specs)
    return pinned[pinned.lastindex or 0] if pinned else ""


@rule("foreign-bytecode")
def foreign_bytecode(case: Case) -> Findings:
    pinned = _pinned_python(case)
    foreign: dict[tuple[str, str, bool], list[str]] = {}
    for path in case.package.modes:
        if "cp" in path and (tag := _TAGGED.search(path)) and "/tests/data/" not in path:
            folder = re.match(r"lib/python(\d\.\d+)", path)
            own = folder[1] if folder else pinned
            if own and own != f"{tag[1]}.{tag[2]}":
                foreign.setdefault((f"{tag[1]}{tag[2]}", own, path.endswith(".pyc")), []).append(path)
    for (other, own, _), paths in sorted(foreign.items()):
        message = f"this package is for Python {own}, but has cpython-{other} files: {some(paths)}"
        yield finding("error", message, min(paths), "clear what the build for the other Python left behind")


@rule("wheel-version")
def wheel_version(case: Case) -> Findings:
    index = case.package.index
    stated = {path: text for path, text in case.package.texts.items() if path.endswith(("METADATA", "-INFO", "-info"))}
    for path, text in sorted(stated.items()):
        name, version = (re.search(rf"(?m)^{field}: *(\S+)", text) for field in ("Name", "Version"))
        if not name or not version or _comparable(version[1]) == _comparable(index.version):
            continue
        ours, theirs = (re.sub(r"[-_.]", "", word.lower()) for word in (index.name, name[1]))
        # A package may carry other projects, or bindings that have their own numbering.
        is_itself = theirs in (ours, ours.removeprefix("python"), ours.removeprefix("py"))
        if is_itself or len(stated) == 1:
            yield finding(
                "error" if is_itself or theirs in ours or ours in theirs else "warning",
                f"the wheel metadata of {name[1]} says {version[1]}, but the package is {index.version}",
                path,
                "pass the package's version to the build, without the conda build number",
            )


def _comparable(version: str) -> list[object]:
    """Equal for spellings of one version, such as 1.0.0-rc.1, 1.0rc1 and 1.0rc1+cpu."""
    release, rest = re.split(r"(?=[a-z])|$", version.lower().removeprefix("v").partition("+")[0], maxsplit=1)
    numbers = [number.lstrip("0") for number in re.findall(r"\d+", release)]
    while numbers and not numbers[-1]:
        numbers.pop()
    stages = [(_SPELLINGS.get(word, word), count.lstrip("0")) for word, count in re.findall(r"([a-z]+)\W?(\d*)", rest)]
    return [*numbers, *stages]


@rule("wheel-requirement", needs_dependencies=True)
def wheel_requirement(case: Case) -> Findings:
    """This is `pip check`, on the file lists of the run environment."""
    stated = [(path, text) for path, text in sorted(case.package.texts.items()) if path.endswith("/METADATA")]
    if not any("Requires-Dist:" in text for _, text in stated):
        return
    from packaging.utils import canonicalize_name

    # A package such as cmake or mkl may be there without any wheel metadata, and then its version is not known.
    installed = {canonicalize_name(listing.name): "" for listing in case.environment.listings}
    found = (_INSTALLED.fullmatch(path) for listing in case.environment.listings for path in listing.python_files)
    installed |= {canonicalize_name(one[1]): one[2] for one in found if one}
    for path, text in stated:
        unmet = []
        for wanted in _requirements(text, case):
            if (version := installed.get(canonicalize_name(wanted.name))) is None:
                unmet.append(f"{wanted.name} (absent)")
            elif version and not wanted.specifier.contains(version, prereleases=True):
                unmet.append(f"{wanted.name}{wanted.specifier} (users get {version})")
        if unmet:
            message = f"the run requirements do not meet the wheel's own: {some(unmet, 8)}"
            yield finding("warning", message, path, "add or bound them in the recipe, or patch them out of the source")


def _requirements(metadata: str, case: Case) -> Iterator["Requirement"]:
    """Yields those that hold for the package's Python and platform. Where either is open, a marker rules one out."""
    from packaging.requirements import Requirement

    python, system = _pinned_python(case), _SYSTEMS.get(case.system)
    machine = {"64": "AMD64" if case.system == "win" else "x86_64"}.get(case.machine, case.machine)
    for line in re.findall(r"(?m)^Requires-Dist: *(.*\S)", re.split(r"\r?\n\r?\n", metadata)[0]):
        with suppress(ValueError):  # packaging raises this for a requirement or a marker that it cannot read
            wanted = Requirement(line)
            if not wanted.marker:
                yield wanted
            elif python and system:
                names = dict(zip(("sys_platform", "platform_system", "os_name"), system, strict=True))
                names |= {"python_version": python, "python_full_version": f"{python}.99", "platform_machine": machine}
                yield from [wanted] if wanted.marker.evaluate(names | {"extra": ""}) else []


@rule("record-lists-absent")
def record_lists_absent(case: Case) -> Findings:
    for path, rows in _records(case.package):
        root = posixpath.dirname(posixpath.dirname(path))
        # The installer writes bytecode and entry points.
        listed = (name for name in rows if not name.endswith(".pyc") and not name.startswith("../"))
        absent = [name for name in listed if f"{root}/{name}" not in case.package.listing.paths]
        if absent:
            message = f"RECORD lists {len(absent):,} files that the package does not hold: {some(absent, 2)}"
            yield finding("warning", message, path, "drop their rows when the files are moved or deleted")


@rule("cache-lost")
def cache_lost(case: Case) -> Findings:
    """The wheel's RECORD has the digest of the settings header as this output's configure step wrote it."""
    for core in case.environment.siblings:
        header = core.texts.get(SETTINGS_HEADER) or core.texts.get(f"Library/{SETTINGS_HEADER}")
        for path, rows in _records(case.package) if header else ():
            recorded = next((digest for name, digest in rows.items() if name.endswith(SETTINGS_HEADER)), "")
            if header and recorded.startswith("sha256=") and recorded != _digest(header):
                message = (
                    f"the CMake cache was lost between {core.index.name} and {case.package.index.name}:"
                    f" they were configured with different settings ({SETTINGS_HEADER} differs)"
                )
                old, new = (f"/conda/{package.index.name}-" for package in (core, case.package))
                if recorded == _digest(header.replace(old, new)):
                    message += f"; the prefix-map flag went from {old[7:]} to {new[7:]}, which changes every command"
                yield finding("warning", message, path, "restore the core's CMakeCache.txt before the Python build")


def _records(package: Package) -> Iterator[tuple[str, dict[str, str]]]:
    for path, text in sorted(package.texts.items()):
        if path.endswith("/RECORD"):
            try:
                yield path, {row[0].replace("\\", "/"): row[1] for row in csv.reader(text.splitlines()) if len(row) > 1}
            except csv.Error:
                continue


def _digest(text: str) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
