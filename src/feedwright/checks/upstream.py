"""What a source says about itself. An archive is read once, and what it said is kept."""

import ast
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.parser import HeaderParser
from pathlib import Path

import msgspec

from feedwright.patchfiles.trees import Folder, Tree
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, write_files

_METADATA = ("PKG-INFO", "pyproject.toml", "setup.py")
_PIN_FILE = re.compile(r"(?:^|/)([a-z\d]+)_version\.txt$")
_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_test|conftest)\.py$|(^|/)test(s|ing)?/.*\.py$")


class Upstream(msgspec.Struct):
    name: str = ""
    """The name of its Python distribution."""
    requires: list[str] = []
    build_requires: list[str] = []
    requires_python: str = ""
    pins: dict[str, tuple[str, str]] = {}
    """For each file such as `triton_version.txt`, the package's name with the file's path and the version."""
    paths: str = ""
    """One on each line."""
    tests: str = ""
    """The names of test files, classes and functions, one on each line."""


def stated_in(folder: Path) -> Upstream:
    """Reads only the files at the top, since a folder may be large and changes at any time."""
    return _metadata(Folder(folder))


def survey(source: Path) -> Upstream:
    """Reads a folder or an archive whole."""
    if source.is_dir():
        return _surveyed(Folder(source))
    status = source.stat()
    key = digest(str(source), status.st_size, status.st_mtime_ns, Path(__file__).read_bytes())
    kept = cache_dir("upstream") / f"{key}.msgpack"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode(kept.read_bytes(), type=Upstream)
    from feedwright.patchfiles.archives import Archive

    def wanted(name: str) -> bool:
        return posixpath.basename(name) in _METADATA or name.endswith("_version.txt") or bool(_TEST_FILE.search(name))

    found = _surveyed(Archive(source, wanted))
    write_files({kept: msgspec.msgpack.encode(found)})
    return found


def _text(tree: Tree, path: str) -> str:
    return blob.data.decode("utf-8-sig", "replace") if (blob := tree.read(path)) else ""


def _surveyed(tree: Tree) -> Upstream:
    found, tests = _metadata(tree), set[str]()
    paths = [path for path in tree.paths() if path.isprintable()]
    for path in paths:
        if path.endswith(".py") and _TEST_FILE.search(path):
            tests.update(path.split("/"), re.findall(r"\b(?:def|class) +(\w+)", _text(tree, path)))
        elif path.endswith("_version.txt") and path.count("/") < 3 and (pinned := _PIN_FILE.search(path)):
            found.pins[pinned[1]] = path, _text(tree, path).strip()
    return msgspec.structs.replace(found, paths="\n".join(paths), tests="\n".join(sorted(tests)))


def _texts(value: object) -> list[str]:
    return [one for one in value if isinstance(one, str)] if isinstance(value, list) else []


def _metadata(tree: Tree) -> Upstream:
    headers = HeaderParser().parsestr(_text(tree, "PKG-INFO"))
    try:
        settings = tomllib.loads(_text(tree, "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        settings = {}
    project, system = (one if isinstance(one := settings.get(key), dict) else {} for key in ("project", "build-system"))
    requires = _texts(project.get("dependencies")) or _texts(headers.get_all("Requires-Dist"))
    return Upstream(
        str(project.get("name") or headers.get("Name", "")),
        requires or list(_install_requires(_text(tree, "setup.py"))),
        _texts(system.get("requires")),
        str(project.get("requires-python") or headers.get("Requires-Python", "")),
    )


def _install_requires(code: str) -> Iterator[str]:
    """Yields what a setup.py writes out as a list. It is not run."""
    nodes: Iterable[ast.AST] = ()
    with suppress(SyntaxError, ValueError, RecursionError):
        nodes = ast.walk(ast.parse(code))
    for node in nodes:
        match node:
            case ast.keyword("install_requires", ast.List(items)) | ast.Assign(
                [ast.Name("install_requires")], ast.List(items)
            ):
                yield from _texts([one.value for one in items if isinstance(one, ast.Constant)])
