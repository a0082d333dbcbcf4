"""A project as it was at a git revision."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.errors import InputError, MachineError
from feedwright.project.project import Project


@contextmanager
def checked_out(project: Project, revision: str) -> Iterator[Project]:
    """Yields the project at that revision, in a temporary folder."""
    with TemporaryDirectory() as scratch:
        yield _checked_out(project, revision, Path(scratch).resolve())


def _checked_out(project: Project, revision: str, scratch: Path) -> Project:
    """Checks a revision out through an index of its own, so that the user's is not touched."""
    from feedwright.system.git_and_patch import Git

    git, tree = Git(project.root, search_upwards=True), scratch / "tree"

    def run(*args: str) -> subprocess.CompletedProcess[bytes]:
        return git.attempt(*args, env={"GIT_INDEX_FILE": str(scratch / "index")})

    prefix = run("rev-parse", "--show-prefix")
    inner = prefix.stdout.decode().rstrip("\n")
    if prefix.returncode or revision.startswith("-") or run("read-tree", f"{revision}:{inner}").returncode:
        known = "it is not in a git repository" if prefix.returncode else "git has no such revision of it"
        raise InputError(f"cannot read this project at {revision!r}: {known}")
    tree.mkdir()
    done = run(
        "--git-dir", git.text("rev-parse", "--absolute-git-dir"), "--work-tree", str(tree), "checkout-index", "-a"
    )
    recipe_dir = tree / project.recipe_dir.relative_to(project.root)
    if done.returncode or not (then := Project(tree, recipe_dir, project.local)).meta_file.exists():
        raise InputError(f"the revision {revision} has no {project.meta_file.relative_to(project.root)}")
    return then


def checked_out_commit(root: Path) -> str:
    return _said_by_git(root, "rev-parse", "HEAD").decode()


def committed(root: Path, file: Path) -> bytes:
    """Returns the file as the checked-out commit has it, or nothing."""
    return _said_by_git(root, "cat-file", "blob", f"HEAD:{file.relative_to(root).as_posix()}")


def _said_by_git(root: Path, *args: str) -> bytes:
    """Returns nothing unless `root` is the top of a repository."""
    if not (root / ".git").exists():
        return b""
    from feedwright.system.git_and_patch import Git

    try:
        return Git(root).attempt(*args).stdout
    except MachineError:
        return b""
