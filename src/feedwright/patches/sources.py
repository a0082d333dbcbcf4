"""Opens the source that a series is for: a folder, an archive, or the recipe's own path or URL."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from feedwright.errors import InputError, PatchError, Place
from feedwright.events import Event, Reporter
from feedwright.patches.submodules import submodule_of
from feedwright.patchfiles.archives import Archive
from feedwright.patchfiles.parse import read_diff
from feedwright.patchfiles.placing import every_reading
from feedwright.patchfiles.trees import Folder, Tree
from feedwright.resolved import ResolvedPatch, ResolvedSource
from feedwright.system.downloads import download
from feedwright.system.tools import GIT_AND_PATCH


def locate(source: ResolvedSource, report: Reporter) -> Path:
    """Returns the path of the recipe's own source, which it downloads if need be."""
    if source.path:
        return Path(source.path)
    if not source.urls:
        raise InputError("the source is neither a URL nor a path", source.place, hint="name a checkout with --source")
    return download(source.urls, source.sha256, source.place, report)


def open_tree(path: Path, patches: Iterable[ResolvedPatch], report: Reporter) -> Tree:
    """Opens a folder or an archive. An archive is read once, for the files that these patches may touch."""
    GIT_AND_PATCH.ensure(report)
    if path.is_dir():
        return Folder(path)
    if not path.is_file():
        raise InputError("no such source folder or archive", Place(str(path)))
    paths = {".gitmodules"}
    inside: dict[str, set[str]] = {}
    for patch in patches:
        with suppress(PatchError):  # reported when it is tried
            readings = every_reading(read_diff(patch.file).changes)
            paths |= readings
            if name := submodule_of(patch.name):
                inside.setdefault(name, set()).update(f"/{reading}" for reading in readings)
    file_names = {path.rpartition("/")[2] for path in paths}
    endings = tuple(set().union(*inside.values()))

    def wanted(name: str) -> bool:
        if name.rpartition("/")[2] not in file_names:
            return False
        in_submodule = name.endswith(endings) and any(folder in name for folder in inside)
        return name in paths or name.partition("/")[2] in paths or in_submodule

    report(Event("progress", "reading", path.name))
    archive = Archive(path, wanted)
    report(Event("done", "read", path.name))
    return archive
