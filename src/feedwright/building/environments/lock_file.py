"""The lock file of builds: every package of every environment, by name, version, build and sha256."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from feedwright.building.report import Pinned
from feedwright.errors import InputError, Place, SolveError
from feedwright.events import Reporter
from feedwright.project import Project
from feedwright.system import stored
from feedwright.system.machine import native_platform
from feedwright.system.tools import Tool

LOCK_NAME = "environments.lock"


class LockedJob(msgspec.Struct):
    solves: dict[str, list[Pinned]]
    """By a digest of the requirements. conda-build solves several times for each environment."""
    environments: dict[str, str]
    """The solve behind each named environment."""


class EnvironmentLock(stored.Stored):
    tools: dict[str, list[Pinned]] = {}
    jobs: dict[str, LockedJob] = {}


def lock_path(project: Project) -> Path:
    return project.root / LOCK_NAME


def read_lock(project: Project) -> EnvironmentLock:
    if not lock_path(project).exists():
        raise InputError("no such file", Place(str(lock_path(project))), hint="`feedwright lock` writes it")
    return stored.load(lock_path(project), EnvironmentLock)


def encode(content: EnvironmentLock) -> bytes:
    """One package a line, so that a diff of the file is short."""
    return re.sub(rb'\[\s+(".*",)\s+(".*",)\s+(".*",)\s+("\w*")\s+\]', rb"[\1 \2 \3 \4]", stored.encode(content))


def tool_key(tool: Tool) -> str:
    return f"{tool.name} on {native_platform()}"


def installed_pins(tool: Tool) -> list[Pinned]:
    records = (msgspec.json.decode(path.read_bytes()) for path in sorted(tool.prefix.glob("conda-meta/*.json")))
    return [Pinned(one["name"], one["version"], one["build"], one.get("sha256", "")) for one in records]


def locked_tool(tool: Tool, content: EnvironmentLock, place: Place, report: Reporter) -> Tool:
    """The tool, installed with exactly the locked packages."""
    if tool_key(tool) not in content.tools:
        raise InputError(f"{tool_key(tool)} is not in the lock file", place, hint="run `feedwright lock`")
    pins = content.tools[tool_key(tool)]
    if not (tool.installed and installed_pins(tool) == pins):
        # The present specs stay, since this release's adapter fits only that conda-build.
        tool = Tool(tool.name, (*tool.specs, *exact_specs(pins)))
        tool.ensure(report)
    confirm(pins, installed_pins(tool), tool.name)
    return tool


def exact_specs(pins: list[Pinned]) -> list[str]:
    return [f"{pin.name} =={pin.version} {pin.build}" for pin in pins]


def confirm(locked: list[Pinned], found: list[Pinned], what: str) -> None:
    if differing := sorted(set(found) - set(locked), key=lambda pin: pin.name):
        pin = differing[0]
        problem = (
            "has another sha256 than the lock file gives" if pin.name in {p.name for p in locked} else "is not locked"
        )
        raise SolveError(f"{what}: {pin.name} {pin.version} {pin.build} {problem}")


class LockedSolves:
    def __init__(self, solves: Mapping[str, list[Pinned]], place: Place) -> None:
        self._solves, self._place = solves, place

    def specs(self, key: str, what: str) -> list[str]:
        if key not in self._solves:
            hint = "the job is new or its requirements changed; run `feedwright lock`"
            raise InputError(f"{what} is not in the lock file", self._place, hint=hint)
        return exact_specs(self._solves[key])

    def confirm(self, key: str, found: list[Pinned], what: str) -> None:
        confirm(self._solves[key], found, what)
