"""The tests of a recipe.yaml, as a package carries them in info/tests/tests.yaml."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.system.files import read_text
from feedwright.system.yaml_text import parse_yaml

TESTS_FILE = "tests/tests.yaml"
_LOADING = {
    "perl": ("uses", "use {};", "perl", "perl"),
    "r": ("libraries", "library({})", "r-base", "rscript"),
    "ruby": ("requires", "require '{}'", "ruby", "ruby"),
}
"""For each kind of test that loads modules: its list, a line of its script, a package, and the interpreter."""


@dataclass(frozen=True)
class PackageTest:
    """This is what runs in one test environment."""

    specs: Sequence[str]
    """The first is the package itself, exactly."""
    tool_specs: Sequence[str] = ()
    """These make a second environment, for the machine that runs the test."""
    scripts: Sequence[tuple[str, Sequence[str]]] = ()
    """Each is an interpreter, or none for the shell, and commands. Without any, conda-build's scripts are meant."""
    variables: Mapping[str, str] = field(default_factory=dict)
    folder: str = ""
    """This is where in the environment the scripts run, if the test has files."""


def listed_in(info: Path) -> list[dict[str, Any]]:
    file = info / TESTS_FILE
    listed = (parse_yaml(read_text(file), file) if file.is_file() else None) or []
    if not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
        raise InputError("this is not a list of tests", Place(str(file)))
    return listed


def tests_of(listed: Sequence[Mapping[str, Any]], itself: str, any_python: bool = False) -> Iterator[PackageTest]:
    """Yields the tests that need an environment with the package whose exact spec is `itself`."""
    for entry in listed:
        if python := entry.get("python"):
            scripts = [("python", [f"import {name}" for name in python.get("imports") or ()])]
            checks = str(python.get("pip_check")).lower() != "false"
            for version in _listed(None if any_python else python.get("python_version")) or [""]:
                specs = [itself, *([f"python={version}"] if version else []), *(["pip"] if checks else [])]
                yield PackageTest(specs, scripts=[*scripts, ("", ["pip check"])] if checks else scripts)
        elif kind := next((kind for kind in _LOADING if kind in entry), None):
            key, line, package, interpreter = _LOADING[kind]
            lines = [line.format(name) for name in entry[kind].get(key) or ()]
            yield PackageTest([itself, package], scripts=[(interpreter, lines)])
        elif entry.keys() & {"script", "requirements", "files"}:
            stated, needs = entry.get("script"), entry.get("requirements") or {}
            script: dict[str, Any] = stated if isinstance(stated, dict) else {"content": stated}
            yield PackageTest(
                [itself, *needs.get("run", ())],
                needs.get("build", ()),
                [(script.get("interpreter", ""), _listed(script.get("content")))],
                script.get("env", {}),
                script.get("cwd", ""),
            )


def downstreams_of(listed: Sequence[Mapping[str, Any]]) -> list[str]:
    return [entry["downstream"] for entry in listed if "downstream" in entry]


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
