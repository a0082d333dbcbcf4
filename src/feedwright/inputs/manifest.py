"""The manifest lists a job's inputs. The stage is made from it and holds nothing else."""

import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from feedwright.emit import RECIPE_FILES
from feedwright.errors import InputError
from feedwright.inputs import variables
from feedwright.inputs.folders import NOT_COUNTED, Scanned, joined, scan_through
from feedwright.inputs.neighbours import Neighbours, code_in, neighbours
from feedwright.project import Project
from feedwright.project.generated import encoded
from feedwright.project.generation_record import LOCK_NAME, read_lock
from feedwright.resolved import ResolvedJob, ResolvedSource
from feedwright.system.files import digest, read_text
from feedwright.system.own_files import OwnFiles
from feedwright.system.trees import Entry, Stamp, Tree, hashed

SOURCE_APART = "../.feedwright-source"
"""A job's only source is staged here if it cannot keep its place. The staged recipe then names this one."""
VARIANT_FILES = ("conda_build_config.yaml", "variants.yaml")
"""A job's variant counts by its values, and an engine gets those in a file of their own."""


@dataclass(frozen=True)
class Manifest:
    """In `recipe`, `beside` and `sources`, the names are paths from the recipe's folder."""

    recipe: Tree
    beside: Tree
    sources: Tree
    linked: Tree
    """This is what the sources' links and `.git` files lead to. It is read where it lies."""
    named: Tree
    """This is what the variables name. It too is read where it lies."""
    variables: Mapping[str, str]
    """These are the caller's variables that the recipe asks for."""


def counted(tree: Tree, names: Iterable[str] | None = None) -> str:
    """Returns a digest of the names, modes, links and bytes of these entries, or of all. Times do not count."""
    entries = ((name, tree[name]) for name in (tree if names is None else names))
    return digest([(name, one.mode, one.content) for name, one in entries if one.content != NOT_COUNTED])


class Inputs:
    """Lists the files of a project once, for the manifests of all its jobs.

    `generated` is a model's files, which take the place of those on disk. `ours` is more that feedwright writes.
    """

    def __init__(
        self, project: Project, generated: Mapping[str, str], ours: Iterable[Path] = (), has_given_source: bool = False
    ) -> None:
        self._has_given_source = has_given_source
        self.project, self.generated = project, {name: encoded(name, text) for name, text in generated.items()}
        self._own_files = OwnFiles([project.root / ".feedwright", *ours])
        self._sources: dict[str, Scanned] = {}
        self._neighbours: dict[frozenset[Path], Neighbours] = {}

    def manifest(self, job: ResolvedJob) -> Manifest:
        sources, linked, passed = Tree(), Tree(), variables.passed_variables(job)
        named = hashed(variables.named_files(passed | variables.flag_variables(), self._own_files))
        for number, (source, path) in enumerate(local_sources(job.sources)):
            inside, outside = self.source(path, source)
            apart = len(job.sources) == 1 and (self._has_given_source or is_staged_apart(self.project, path))
            place = SOURCE_APART if apart else self.name_of(path)
            sources |= {posixpath.normpath(joined(place, name)): entry for name, entry in inside.items()}
            linked |= {f"source {number}/{name}": entry for name, entry in outside.items()}
        return Manifest(self.recipe, self.neighbours(job.sources).files, sources, linked, named, passed)

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.project.recipe_dir)).as_posix()

    def source(self, path: Path, source: ResolvedSource) -> Scanned:
        if not path.exists():
            raise InputError(f"there is no source {path}", source.place)
        if str(path) not in self._sources:
            inside, outside = scan_through(path, self._own_files)
            self._sources[str(path)] = Scanned(hashed(inside, path), hashed(outside))
        return self._sources[str(path)]

    @cached_property
    def recipe(self) -> Tree:
        folder, left_out = self.project.recipe_dir, {*VARIANT_FILES, "environments.lock"}
        if self.project.document:
            left_out |= {"model.py", LOCK_NAME}
        if self.generated:
            left_out |= {"model.py", LOCK_NAME, *RECIPE_FILES.values(), *read_lock(folder).generated}
            said = b"".join(self.generated.values())
            left_out |= {path.name for path in folder.glob(".*") if bytes(Path(path.name)) not in said}  # such as .env
            if not re.search(rb"RECIPE_DIR\W*steps\b", said):
                left_out.add("steps")
        in_use = {source.folder for source in self.project.inherits}

        def not_staged(parent: str, names: list[str]) -> set[str]:
            found = self._no_inputs(parent, names) | (left_out if parent == str(folder) else set())
            if self.generated and parent == str(folder / "inherited"):
                found |= {name for name in names if f"inherited/{name}" not in in_use}
            return found

        inside, outside = scan_through(folder, not_staged)
        files = hashed({name: entry for name, entry in (inside | outside).items() if name}, folder)
        for name, text in self.generated.items():
            files[name] = Entry("", stat.S_IFREG | 0o644, len(text), Stamp(), hashlib.sha256(text).hexdigest())
        return files

    def neighbours(self, sources: Sequence[ResolvedSource]) -> Neighbours:
        local = [path for _, path in local_sources(sources) if not is_staged_apart(self.project, path)]
        paths = frozenset([*local, *local_repositories(self.project.recipe_dir, sources)])
        if paths not in self._neighbours:
            texts = {name: text.decode() for name, text in self.generated.items() if not name.endswith(".py")}
            recipe_text = next((texts[name] for name in RECIPE_FILES.values() if name in texts), "")
            scripts = [*texts.values(), *code_in(self.recipe)]
            recipe_text = recipe_text or read_text(self.project.meta_file)
            found = neighbours(self.project, recipe_text, scripts, paths, self._no_inputs)
            self._neighbours[paths] = found._replace(files=hashed(found.files, self.project.root / "beside"))
        return self._neighbours[paths]

    def _no_inputs(self, folder: str, names: list[str]) -> set[str]:
        """Outside a source, repositories, bytecode and editors' locks are left out too."""
        stray = {name for name in names if name in (".git", "__pycache__") or name.startswith(".#")}
        return stray | self._own_files(folder, names)


def is_staged_apart(project: Project, source: Path) -> bool:
    """A source keeps its place unless it holds the recipe, which is edited in the stage, or has an absolute path."""
    text = read_text(project.meta_file)
    is_absolute = re.search(rf"""path:\s*["']?(~|{re.escape(source.as_posix())})""", text)
    return source.is_dir() and (project.recipe_dir.is_relative_to(source) or bool(is_absolute))


def local_repositories(recipe_dir: Path, sources: Sequence[ResolvedSource]) -> list[Path]:
    """Returns the git sources that are named by a path from the recipe's folder."""
    relative = (one.git_url for one in sources if one.git_url and not re.match(r"[/~]|.*:", one.git_url))
    return [Path(os.path.normpath(recipe_dir / name)) for name in relative]


def local_sources(sources: Sequence[ResolvedSource]) -> list[tuple[ResolvedSource, Path]]:
    """Returns each source that is a folder or a file of this machine, with its path."""
    from urllib.request import url2pathname

    files = [(one, Path(url2pathname(urlsplit(url).path))) for one in sources for url in one.urls if url[:5] == "file:"]
    return [*((one, Path(one.path)) for one in sources if one.path), *(pair for pair in files if pair[1].is_file())]
