"""Runs a renderer in a process of its own, and remembers its answers. Both recipe formats use this."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from feedwright.errors import InputError, MachineError, Place
from feedwright.events import Event, Reporter
from feedwright.project.matrix import RenderError
from feedwright.resolved import Job
from feedwright.system.cache import cache_dir
from feedwright.system.conda_build import engine_environment
from feedwright.system.files import digest, write_files

MAX_SECONDS = 120


class Answer(msgspec.Struct):
    """What a renderer says of one job."""

    error: str = ""
    line: int = 0


_Kind = TypeVar("_Kind", bound=Answer)


def ask(
    tool: str,
    command: Sequence[str],
    file: Path,
    request: Mapping[str, Any],
    variables: Mapping[str, str],
    kind: type[_Kind],
    report: Reporter,
) -> list[_Kind]:
    """Returns an answer for each of the request's `jobs`. The renderer sees few variables beside the given ones."""
    from tempfile import TemporaryDirectory

    from feedwright.system.processes import Children

    report(Event("progress", f"rendering with {tool}", file.name))
    with TemporaryDirectory() as scratch, Children() as children:
        answers, pipe = Path(scratch, "answers.json"), subprocess.PIPE
        options = {"stdin": pipe, "stdout": pipe, "stderr": subprocess.STDOUT, "cwd": scratch}
        with children.start([*command, answers], env={**variables, **engine_environment()}, **options) as process:
            text = msgspec.json.encode({**request, "workers": os.cpu_count() or 1})
            seconds = MAX_SECONDS + 2 * len(request["jobs"])
            try:
                said = process.communicate(text, seconds)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise InputError(f"rendering took longer than the limit of {seconds} s", Place(str(file))) from None
        if process.returncode:
            raise MachineError(f"{tool} stopped", details=said.splitlines()[-1:], hint="run `feedwright doctor`")
        report(Event("done", "rendered", file.name))
        return msgspec.json.decode(answers.read_bytes(), type=list[kind])  # type: ignore[valid-type]


def remembered_or_asked(
    inputs: Callable[[], str], jobs: Sequence[object], kind: type[_Kind], asking: Callable[[list[object]], list[_Kind]]
) -> list[_Kind]:
    """Asks only about the jobs that have no stored answer. `inputs` gives a digest of all else that a render reads."""
    before, store = inputs(), cache_dir("rendered")
    paths = [store / f"{digest(before, job)}.json" for job in jobs]
    known = {path: found for path in paths if (found := _remembered(path, kind))}
    if missing := {path: job for path, job in zip(paths, jobs, strict=True) if path not in known}:
        fresh = dict(zip(missing, asking(list(missing.values())), strict=True))
        known |= fresh
        if before == inputs():
            write_files({path: msgspec.json.encode(one) for path, one in fresh.items() if not one.error})
    return [known[path] for path in paths]


def _remembered(path: Path, kind: type[_Kind]) -> _Kind | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def raise_first_error(file: Path, jobs: Sequence[Job], answers: Sequence[Answer]) -> None:
    if failed := next((one for one in answers if one.error), None):
        same = [job for job, one in zip(jobs, answers, strict=True) if one.error == failed.error]
        hint = "if it is a variant key, give it with --variant or --variant-file" if "undefined" in failed.error else ""
        raise RenderError(failed.error, Place(str(file), failed.line or None), same, len(jobs), hint)
