"""Runs git and GNU patch, cut off from the user's settings and from any repository around them."""

import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from feedwright.errors import MachineError
from feedwright.system.tools import GIT_AND_PATCH

NAME, EMAIL = "feedwright", "feedwright@example.invalid"
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.attributesFile": os.devnull,
    "core.excludesFile": os.devnull,
    "core.quotePath": "false",
    "core.fsmonitor": "false",
    "core.longpaths": "true",
    "checkout.workers": "0",  # one for each core
    "commit.gpgSign": "false",
    "maintenance.auto": "false",
    "gc.auto": "0",
}


@cache
def _program(name: str, cache_dir: str | None) -> str:
    return str(GIT_AND_PATCH.program(name))


def _find(name: str) -> str:
    """Finds a program once for each cache, since one check starts GNU patch about a hundred times."""
    return _program(name, os.environ.get("FEEDWRIGHT_CACHE_DIR"))


def _environment() -> dict[str, str]:
    theirs = ("GIT_", "PATCH_", "POSIXLY_CORRECT", "QUOTING_STYLE", "VERSION_CONTROL", "LANGUAGE")
    return {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | {"LC_ALL": "C"}


def gnu_patch(folder: Path, patch: bytes, *args: str) -> subprocess.CompletedProcess[bytes]:
    """Runs GNU patch as conda-build does, in binary mode. Its errors are in `stdout`."""
    command = [_find("patch"), "--binary", "--unified", "--no-backup-if-mismatch", *args]
    return subprocess.run(
        command, input=patch, cwd=folder, env=_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


class Git:
    def __init__(self, folder: Path, search_upwards: bool = False) -> None:
        self.folder = folder
        self.environment = _environment() | {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_EDITOR": ":",
            "GIT_AUTHOR_NAME": NAME,
            "GIT_AUTHOR_EMAIL": EMAIL,
            "GIT_COMMITTER_NAME": NAME,
            "GIT_COMMITTER_EMAIL": EMAIL,
        }
        if not search_upwards:
            self.environment["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)

    def command(self, *args: str) -> list[str]:
        settings = [word for item in _SETTINGS.items() for word in ("-c", "=".join(item))]
        return [_find("git"), *settings, "-C", str(self.folder), *args]

    def attempt(
        self, *args: str, data: bytes = b"", env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        environment = self.environment | dict(env or {})
        return subprocess.run(self.command(*args), input=data, env=environment, capture_output=True)

    def __call__(self, *args: str, data: bytes = b"") -> bytes:
        done = self.attempt(*args, data=data)
        if done.returncode:
            details = done.stderr.decode(errors="replace").splitlines()
            raise MachineError(f"`git {args[0]}` failed in {self.folder}", details=details)
        return done.stdout

    def text(self, *args: str) -> str:
        return self(*args).decode(errors="replace").strip()

    def names(self, *args: str) -> list[str]:
        """Returns the paths that a command lists."""
        return [name.decode(errors="backslashreplace") for name in self(args[0], "-z", *args[1:]).split(b"\0") if name]
