"""Bytecode and wheel metadata."""

import base64
import csv
import hashlib
import posixpath
import re
from collections.abc import Iterator

from feedwright.auditing.contents import SETTINGS_HEADER, Package
from feedwright.auditing.rules.case import Case, Findings, finding, rule, some

_TAGGED = re.compile(r"\.(?:cpython-|cp)(\d)(\d+)[^/]*\.(?:pyc|so|pyd)$")
_SPELLINGS = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc"}


@rule("foreign-bytecode")
def foreign_bytecode(case: Case) -> Findings:
    specs = " ".join([*case.depends.get("python_abi", ()), *case.depends.get("python", ())])
    pinned = re.search(r"python_abi (\d\.\d+)|python (?:>=(\d\.\d+)[^ ]*,<3|=*(\d\.\d+)\b)", specs)
    foreign: dict[tuple[str, str, bool], list[str]] = {}
    for path in case.package.modes:
        if "cp" in path and (tag := _TAGGED.search(path)) and "/tests/data/" not in path:
            folder = re.match(r"lib/python(\d\.\d+)", path)
            own = folder[1] if folder else pinned[pinned.lastindex or 0] if pinned else None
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
