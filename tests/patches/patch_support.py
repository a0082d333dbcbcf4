"""Small trees, patches and projects for the patch tests."""

import re
import subprocess
from pathlib import Path

from support import write

from feedwright.generation import generate
from feedwright.patchfiles.diffs import FILE
from feedwright.patchfiles.trees import Blob, Folder
from feedwright.project import Project
from feedwright.resolved import Job, ResolvedJob, ResolvedPatch, ResolvedSource
from feedwright.system.git_and_patch import Git


def numbered(count=20, **changed):
    """Lines `line 1` to `line N`; `at5="x"` replaces the fifth."""
    return "".join(changed.get(f"at{number}", f"line {number}") + "\n" for number in range(1, count + 1)).encode()


def edit_of(path, number, new, old=None):
    """A patch for one line of `numbered()`."""
    before, after = range(max(number - 3, 1), number), range(number + 1, min(number + 4, 21))
    span = f"{before.start},{len(before) + 1 + len(after)}"
    lines = [*(f" line {n}" for n in before), f"-{old or f'line {number}'}", f"+{new}", *(f" line {n}" for n in after)]
    return "\n".join([f"--- a/{path}", f"+++ b/{path}", f"@@ -{span} +{span} @@", *lines, ""]).encode()


def blobs(files):
    return {path: content if isinstance(content, Blob) else Blob(content, FILE) for path, content in files.items()}


def plant(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for path, blob in blobs(files).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        blob.write(root / path)
    return root


def snapshot(root):
    return dict(Folder(Path(root)).files())


def job_with(root, patches, source="", name="linux-64"):
    """A job whose series is {name: bytes}."""
    write(root, {path: data for path, data in patches.items() if data is not None})
    series = tuple(ResolvedPatch(path, str(root / path)) for path in patches)
    return ResolvedJob(Job(name, "linux-64", "linux-64", {}), (ResolvedSource(path=str(source), patches=series),), ())


def git(folder, *args, expect=0):
    """As a user would run it."""
    program = Git(Path(folder))
    done = subprocess.run(program.command(*args), env=program.environment, capture_output=True)
    assert done.returncode == expect, done.stderr
    return done.stdout


def commit(folder, message, files=None):
    write(folder, files or {})
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--allow-empty", "-m", message)


def git_diff(folder, before, after, *options):
    """What git itself writes for a change."""
    git(plant(folder, before), "init")
    commit(folder, "before")
    for path in before:
        (folder / path).unlink()
    commit(plant(folder, after), "after")
    return git(folder, "-c", "core.quotePath=true", "format-patch", "-1", "--stdout", "-M", *options)


MODEL = """\
from feedwright.model import About, Output, Patch, Recipe, linux, when, win

recipe = Recipe(
    outputs=[Output("toy")],
    platforms=["linux-64", "win-64"],
    patches=[
%s    ],
    about=About(home="https://example.invalid", summary="A toy", license="MIT", license_file="LICENSE"),
)
"""
SEED = "package:\n  version: 1.0\nsource:\n  path: ../../source\n"
SOURCE = {"a.c": numbered(), "b.c": numbered(), "third_party/lib/c.c": numbered()}
SERIES = {
    "patches/0001-one.patch": edit_of("a.c", 2, "two"),
    "patches/0002-windows.patch": edit_of("b.c", 10, "ten"),
    "patches/0003-three.patch": edit_of("a.c", 15, "fifteen"),
    "patches_submodules/lib/0001-sub.patch": edit_of("third_party/lib/c.c", 10, "ten"),
}
LISTED = """\
        Patch("patches/0001-one.patch", why="the first"),
        # only Windows needs it
        when(win, Patch("patches/0002-windows.patch")),
        Patch("patches/0003-three.patch"),  # sent upstream
        Patch("patches_submodules/lib/0001-sub.patch"),
"""


def model_project(folder, series=SERIES, listed=None, source=SOURCE):
    """folder/project, a model with jobs for Linux and Windows, whose source is folder/source."""
    plant(folder / "source", source)
    if listed is None:
        listed = LISTED if series.keys() == SERIES.keys() else "".join(f'        Patch("{n}"),\n' for n in series)
    files = {"recipe/model.py": MODEL % listed, "recipe/meta.yaml": SEED, "patches/.keep": "", **series}
    generate(Project.open(write(folder / "project", files)))
    return folder / "project"


def changes_since(before, root):
    """The files of a project that differ from an earlier snapshot, short of generated ones."""
    now = snapshot(root)
    generated = {"recipe/meta.yaml", "recipe/feedwright.lock"} if "recipe/model.py" in now else set()
    return sorted(path for path in {*before, *now} - generated if before.get(path) != now.get(path))


def rework(tree, *todo):
    """`git rebase -i base` with this list, in which a number stands for that commit above `base`."""
    commits = git(tree, "rev-list", "--reverse", "base..HEAD").decode().split()
    lines = [re.sub(r"(?<=^(?:pick|edit|drop) )\d+|(?<=^fixup )\d+", lambda n: commits[int(n[0]) - 1], t) for t in todo]
    write(tree / ".git", {"todo": "\n".join(lines) + "\n"})
    git(tree, "-c", "sequence.editor=cp .git/todo", "rebase", "-i", "base")
