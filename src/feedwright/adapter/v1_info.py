"""Edits the info folder of a package that rattler-build makes."""

import json
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import zstandard

_REFRESHED = ("recipe", "tests")
_TAKEN_FROM_THE_SOURCE = re.compile(r"info/licenses/|etc/conda/test-files/[^/]+/\d+/")


def _replaced(text: str, path: tuple[str, ...], lines: list[str]) -> str:
    """Puts `lines` in place of the value at `path`, in YAML as rattler-build lays it out."""
    inside = "".join(rf"{'  ' * n}{key}:\n(?:(?:{'  ' * (n + 1)}.*)?\n)*?" for n, key in enumerate(path[:-1]))
    indent = "  " * (len(path) - 1)
    value = "".join(f"\n{indent}{line}" for line in lines) or " []"
    pattern = rf"(?m)^({inside}{indent}{path[-1]}:).*(?:\n{indent}[- ].*)*"
    return re.sub(pattern, lambda found: found[1] + value, text, count=1)


def tell_the_truth(info: Path, settings: dict[str, Any], own: dict[str, Any], staging: dict[str, Any] | None) -> None:
    """Records the real channels and environments, in place of the stand-ins that rattler-build was given."""
    about = json.loads((info / "about.json").read_bytes())
    about["channels"] = [f"{url}/" for url in settings["channels"]]
    if settings["marks"]:
        about["extra"] = about.get("extra", {}) | settings["marks"]
    (info / "about.json").write_text(json.dumps(about, indent=2, ensure_ascii=False), encoding="utf-8")
    file = info / "recipe/rendered_recipe.yaml"
    text = file.read_text(encoding="utf-8")
    text = _replaced(
        text, ("build_configuration", "channels"), [f"- {json.dumps(url)}" for url in settings["channels"]]
    )
    text = _replaced(text, ("build_configuration", "host_platform", "platform"), [f"  {settings['job']['platform']}"])
    for section, environments in (("finalized_dependencies", own), ("finalized_cache_dependencies", staging or {})):
        for kind, environment in environments.items():
            records = [f"- {json.dumps(record, ensure_ascii=False)}" for record in environment["records"]]
            text = _replaced(text, (section, kind, "resolved"), records)
    file.write_text(text, encoding="utf-8")


@contextmanager
def _reading(stream: IO[bytes], name: str) -> Iterator[tarfile.TarFile]:
    unpacked = zstandard.ZstdDecompressor().stream_reader(stream) if name.endswith(".zst") else stream
    with tarfile.open(fileobj=unpacked, mode="r|*") as tar:
        yield tar


def _tars(package: Path) -> Iterator[tarfile.TarFile]:
    if package.suffix != ".conda":
        with package.open("rb") as stream, _reading(stream, package.name) as tar:
            yield tar
        return
    with zipfile.ZipFile(package) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".tar.zst")):
            with archive.open(name) as member, _reading(member, name) as tar:
                yield tar


def restore_taken_files(package: Path, work: Path) -> None:
    """Puts back the licences and test files that a script may have made, since rattler-build looks for them."""
    for tar in _tars(package):
        for member in tar:
            if (found := _TAKEN_FROM_THE_SOURCE.match(member.name)) and member.isfile():
                member.name = member.name[found.end() :]
                if not (work / member.name).exists():
                    tar.extract(member, work, filter="data")


def _copy_with_new_info(old: tarfile.TarFile, new: tarfile.TarFile, info: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)

    for member in old:
        if not member.name.startswith(tuple(f"info/{name}/" for name in _REFRESHED)):
            new.addfile(member, old.extractfile(member) if member.isfile() else None)
    for path in sorted(path for name in _REFRESHED for path in (info / name).rglob("*")):
        if path.is_symlink() or path.is_file():
            new.add(path, f"info/{path.relative_to(info).as_posix()}", filter=anonymous)


def refresh(package: Path, info: Path, target: Path) -> None:
    """Writes the package with the recipe and tests of `info`, and all else as it was."""
    if package.suffix != ".conda":
        with tarfile.open(package, "r|bz2") as old, tarfile.open(target, "w:bz2") as new:
            _copy_with_new_info(old, new, info)
        return
    with zipfile.ZipFile(package) as archive, zipfile.ZipFile(target, "w") as written:
        for entry in archive.infolist():
            with archive.open(entry) as source, written.open(entry, "w") as sink:
                if not entry.filename.startswith("info-"):
                    shutil.copyfileobj(source, sink)
                    continue
                with (
                    _reading(source, entry.filename) as old,
                    zstandard.ZstdCompressor().stream_writer(sink, closefd=False) as packed,
                    tarfile.open(fileobj=packed, mode="w|") as new,
                ):
                    _copy_with_new_info(old, new, info)
