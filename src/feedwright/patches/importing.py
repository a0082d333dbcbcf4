"""Adds patches from elsewhere to the end of the project's series."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.patches.commits import diff_of, header_of, mail_of
from feedwright.patches.list_file import list_file
from feedwright.patches.numbering import Entry, split_number
from feedwright.patches.recipe import Listed
from feedwright.patches.submodules import SUBMODULE_FOLDER, submodule_of
from feedwright.patches.twins import Twins
from feedwright.patches.update import Update, named, update
from feedwright.patchfiles.conda_build import for_conda_build
from feedwright.patchfiles.diffs import paths_of, render, shown
from feedwright.patchfiles.mail import slug, without_diffstat
from feedwright.patchfiles.parse import parse, read_patch
from feedwright.patchfiles.placing import as_written, at_level
from feedwright.patchfiles.trees import is_inside
from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.system.git_and_patch import Git
from feedwright.system.tools import GIT_AND_PATCH


def import_patches(
    project: Project,
    origin: Path,
    revisions: str = "",
    *,
    only: Sequence[str] = (),
    submodule: str = "",
    source: Path | None = None,
    edit_list: bool = True,
    report: Reporter = silent,
) -> Update:
    """Imports from `origin`: a patch file, a feedstock, a package or, with `revisions`, a git repository.

    `submodule` is the path that the patches' own paths start at. A patch is passed over where the series is shown to
    make its change already; if that takes a look at the source, `source` stands for the recipe's.
    """
    if not origin.exists():
        raise InputError("no such file or folder", Place(str(origin)))
    listed = Listed.read(project, report)
    if revisions:
        GIT_AND_PATCH.ensure(report)
        git = Git(origin, search_upwards=True)
        found, submodule = list(_from_commits(git, revisions)), submodule or _place_in_superproject(git)
    elif origin.is_dir():
        found = list(list_file(Project.open(origin)).entries(report))
    elif origin.name.endswith((".conda", ".tar.bz2")):
        found = list(list_file(Project.open(recipe_of(origin))).entries(report))
    else:
        found = [Entry(origin.name, read_patch(origin))]
    found = [e for e in found if not only or any(fnmatchcase(posixpath.basename(e.name), glob) for glob in only)]
    if not found:
        raise InputError(
            "no patch was found" + (f" that matches {', '.join(only)}" if only else ""), Place(str(origin))
        )
    entries = [Entry(patch.name, None, patch.name) for patch in listed.own]
    twins = Twins(listed, source, report)
    for entry in found:
        where = str(origin if origin.is_file() and entry.name == origin.name else origin / entry.name)
        placed = _placed(entry, where, listed, submodule.strip("/"))
        twin, doubt = twins.match(entry, placed.data or b"")
        if twin and not doubt:
            report(Event("note", f"passed over, since {twin.name} makes the same change", shown(entry.name)))
            continue
        if twin:
            report(Event("warning", f"added: {twin.name} has the same text, but {doubt}", shown(entry.name)))
        entries.append(placed)
        twins.forget_undone(parse(placed.data or b""))
    return update(listed, named(listed, entries), edit_list, report)[0]


def _placed(entry: Entry, where: str, listed: Listed, submodule: str) -> Entry:
    data, owner = entry.data or b"", submodule_of(entry.name)
    diff = parse(data, where)
    changes = as_written(diff.changes)
    if submodule:
        path = listed.project.submodules.get(submodule, submodule)
        owner = next(
            (name for name, place in listed.project.submodules.items() if place == path), posixpath.basename(path)
        )
        if not all(name.startswith(f"{path}/") for name in paths_of(changes)):
            changes = at_level(changes, 0, prefix=path)
            data = without_diffstat(diff.header) + render(changes)
    if outside := [path for path in paths_of(changes) if ".." in path.split("/")]:
        raise InputError(f"the path {shown(outside[0])} leads out of the source tree", Place(where))
    if not is_inside(f"{SUBMODULE_FOLDER}/{owner}") or not re.fullmatch(r"[\w.+-]*", owner):
        raise InputError(f"{shown(owner)!r} cannot name a folder of {SUBMODULE_FOLDER}")
    _, digits, rest = split_number(entry.name)
    stem = slug(re.sub(r"\.(patch|diff)$", "", rest[bool(digits) :]))
    return replace(entry, name=posixpath.join(listed.folder_for(owner), f"{stem}.patch"), data=for_conda_build(data))


def _from_commits(git: Git, revisions: str) -> Iterator[Entry]:
    """A single revision stands for that one commit."""
    span = revisions if ".." in revisions else f"{revisions}^!"
    done = git.attempt("rev-list", "--reverse", "--topo-order", "--parents", "--end-of-options", span, "--")
    if done.returncode:
        raise InputError(f"cannot read {revisions}", Place(str(git.folder)), details=shown(done.stderr).splitlines())
    for commit, *parents in map(str.split, done.stdout.decode().splitlines()):
        if len(parents) > 1:
            if git("diff-tree", "--cc", "--no-commit-id", commit).strip():
                hint = "rebase the commits onto one line, or import `git diff` of the range as a file"
                raise InputError(f"the merge {commit[:12]} makes changes of its own", Place(str(git.folder)), hint=hint)
        elif diff := diff_of(git, commit):
            yield Entry(f"0000-{slug(mail_of(git, commit).subject)}.patch", header_of(git, commit) + diff)


def _place_in_superproject(git: Git) -> str:
    top = inner = git.text("rev-parse", "--show-toplevel") if (git.folder / ".git").exists() else ""
    while top and (outer := Git(Path(top)).text("rev-parse", "--show-superproject-working-tree")):
        top = outer
    return Path(inner).relative_to(top).as_posix() if top != inner else ""
