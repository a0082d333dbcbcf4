"""Notes where a failed script stood, with its variables, so that `feedwright shell` can go back there.

The script's own bash does the noting, through BASH_ENV, so it is the same for both recipe formats and for tests.
"""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal

from feedwright.building.delivery import secrets
from feedwright.errors import InputError
from feedwright.system import stored
from feedwright.system.files import remove, write_files

Stage = Literal["build", "test"]
_RUNNING = "running-scripts"
_REFERENCE = re.compile(r"\0([^\0]+)\0")
_OF_THE_SHELL = ("_", "PWD", "SHLVL", "OLDPWD", "TERM", "DISPLAY", "SSH_AUTH_SOCK")
# A script that sets a trap of its own, or is killed, leaves only the first note.
_HOOK = """\
unset BASH_ENV
FEEDWRIGHT_SCRIPT="$0" {first} > {folder}/start
trap '{{ [[ $? == 0 ]] || {{ set +x; PWD="$PWD" {last} > {folder}/end; }} || :; }} 2> /dev/null' EXIT
"""
# Where CONDA_BUILD is not set yet, the script's first line would read its engine's set-up file.
_STOP = """\
for setup in ./build_env_setup.sh ./build_env.sh; do
  if [[ -z "${CONDA_BUILD+set}" && -f "$setup" ]]; then . "$setup"; exit 1; fi
done
trap - EXIT
exit 1
"""


class ScriptState(stored.Stored, kw_only=True):
    title: str
    script: str
    folder: str
    variables: dict[str, str]
    """A NUL on each side of a name stands for that variable of the caller, which may be secret."""
    environments: list[str]
    is_activated: bool
    """If not, `variables` are those that the script started with."""

    def with_callers_values(self) -> tuple[dict[str, str], list[str]]:
        """Returns the variables whole, and the names of those that hold something which the caller now lacks."""
        whole, missing = {}, []
        for name, value in self.variables.items():
            if all(part in os.environ for part in _REFERENCE.findall(value)):
                whole[name] = _REFERENCE.sub(lambda found: os.environ[found[1]], value)
            else:
                missing.append(name)
        return whole, missing


def _file(job_folder: Path, stage: Stage) -> Path:
    return job_folder / f"failed-{stage}.json"


def load(job_folder: Path, stage: Stage) -> ScriptState | None:
    """Returns None unless a script has failed, and its folder and environments are still there."""
    try:
        state = stored.load(_file(job_folder, stage), ScriptState)
    except InputError:
        return None
    return state if all(map(os.path.isdir, (state.folder, *state.environments))) else None


def forget(job_folder: Path) -> None:
    for path in (_file(job_folder, "build"), _file(job_folder, "test")):
        remove(path)
    drop_notes(job_folder)


def drop_notes(job_folder: Path) -> None:
    """Removes what scripts have noted and nothing has read."""
    remove(job_folder / _RUNNING)


def _listing_without(names: Iterable[str]) -> str:
    return " ".join(["/usr/bin/env", *(f"-u {name}" for name in names if name.isidentifier()), "-0"])


class Recorder:
    """This follows one run of one script. `passed` are the caller's variables that the script gets."""

    def __init__(self, job_folder: Path, stage: Stage, passed: Mapping[str, str]) -> None:
        self._target, self._secrets = _file(job_folder, stage), secrets.secret_values(passed)
        hidden = secrets.hidden_texts(passed)
        self._withheld = {name: value for name, value in passed.items() if value in hidden or name in self._secrets}
        (job_folder / _RUNNING).mkdir(exist_ok=True)
        self._notes = Path(mkdtemp(dir=job_folder / _RUNNING))

    def variables(self, *, stop: bool = False) -> dict[str, str]:
        """Returns what to add to the script's variables. With `stop`, it fails before its first line."""
        if sys.platform == "win32":
            return {}
        # The last note is read at once, and needs what the script has added to a variable such as PATH.
        first, last = _listing_without(self._withheld | self._secrets), _listing_without(self._secrets)
        hook = _HOOK.format(first=first, last=last, folder=self._notes)
        write_files({self._notes / "hook": (hook + _STOP if stop else hook).encode()})
        return {"BASH_ENV": str(self._notes / "hook")}

    def ended(self, status: int, title: str, environments: Sequence[Path]) -> bool:
        """Returns whether the script has failed, and a shell can be opened where it stood."""
        start, end = (self._read(name) if status else {} for name in ("start", "end"))
        remove(self._notes)
        if "PWD" not in start:
            return False
        noted = end or start
        own = {k: v for k, v in noted.items() if not k.startswith("FEEDWRIGHT_") and k not in _OF_THE_SHELL}
        state = ScriptState(
            title=title,
            script=start["FEEDWRIGHT_SCRIPT"],
            folder=next(folder for folder in (noted.get("PWD", ""), start["PWD"], "/") if os.path.isdir(folder)),
            variables=self._without_secrets(own),
            environments=list(map(str, environments)),
            is_activated=bool(end),
        )
        write_files({self._target: stored.encode(state)})
        return True

    def _without_secrets(self, variables: Mapping[str, str]) -> dict[str, str]:
        names = {value: name for name, value in self._withheld.items()}
        given = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
        kept = {name: re.sub(given, lambda at: f"\0{names[at[0]]}\0", value) for name, value in variables.items()}
        # A script may have made further secrets from those that it was given.
        made = secrets.secret_values({k: v for k, v in kept.items() if "\0" not in v}) if self._withheld else {}
        holding = (name for name, value in kept.items() if any(secret in value for secret in self._secrets.values()))
        return kept | {name: f"\0{name}\0" for name in (*self._withheld.keys() - kept.keys(), *made, *holding)}

    def _read(self, name: str) -> dict[str, str]:
        note = self._notes / name
        entries = note.read_bytes().decode(errors="replace").split("\0") if note.exists() else []
        return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def command_line(project: Path, job: str, stage: Stage) -> str:
    """Returns the command that opens the shell."""
    elsewhere = [] if project == Path.cwd() else ["-C", str(project)]
    return shlex.join(["feedwright", *elsewhere, "shell", job, *(["--test"] if stage == "test" else [])])
