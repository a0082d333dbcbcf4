"""Finds the scripts to edit, proves the edit in a copy of the recipe, and writes it."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from feedwright.adoption.first_step import bash, cmd
from feedwright.adoption.first_step.script_edit import BY_HAND, CACHE, Setting
from feedwright.comparison import compare
from feedwright.comparison.renderings import with_files
from feedwright.comparison.views import views_of
from feedwright.emit.common import HELPER
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter, silent
from feedwright.model.conditions import version_numbers
from feedwright.profiles import pytorch
from feedwright.project import Project
from feedwright.project.followed import FollowedJob
from feedwright.project.helper import backends_named, helper_text, state_of
from feedwright.resolved import ResolvedJob
from feedwright.system.files import read_text, write_files

_OLDEST_PYTHON = (3, 10)


@dataclass(frozen=True)
class EditedScript:
    file: Path
    added: int
    removed: int
    """Both count lines, as a diff does."""


@dataclass(frozen=True)
class HandedOver:
    scripts: tuple[EditedScript, ...]
    """There are none if the recipe had the hand-over already."""
    helper: Path
    helper_written: bool
    jobs: tuple[str, ...]
    """Those in which the edit was proved."""


def adopt_handover(project: Project, *, discard_edits: bool = False, report: Reporter = silent) -> HandedOver:
    """Puts the checked hand-over into a hand-written recipe's scripts, or renews the helper if they have it."""
    if project.model_file:
        hint = "`feedwright generate` writes and renews its helper"
        raise InputError("this project has a model", Place(str(project.model_file)), hint=hint)
    helper, texts = project.recipe_dir / HELPER, project.written_files
    backends = backends_named(texts.values())
    pending = [path for path, text in texts.items() if _edits_cache(path, text)]
    if not backends and not pending:
        raise InputError(
            f"no script edits {CACHE}, so there is nothing to replace", Place(str(project.meta_file)), hint=BY_HAND
        )
    if nested := [path for path in pending if path.parent != project.recipe_dir]:
        raise InputError(f"a script in a subfolder edits {CACHE}", Place(str(nested[0])), hint=BY_HAND)
    edited: dict[Path, str] = {}
    jobs = project.resolve((), report) if pending else []
    if pending:
        setting = _setting(project, jobs)
        backends.add(setting.backend)
        edited = {path: (cmd if path.suffix == ".bat" else bash).with_handover(path, setting) for path in pending}
    state = state_of(helper, backends)
    if state in ("edited", "newer") and not discard_edits:
        what = (
            "comes from a later release of feedwright"
            if state == "newer"
            else "was not written by feedwright, or was edited since"
        )
        raise EditsError(f"this file {what}", Place(str(helper)), hint="to replace it, add --discard-edits")
    contents = {path: text.encode() for path, text in edited.items()}
    contents |= {} if state == "current" else {helper: helper_text(backends).encode()}
    if edited:
        _prove(project, contents, report)
    scripts = tuple(_counted(path, text) for path, text in edited.items())
    write_files(contents)
    return HandedOver(scripts, helper, helper in contents, tuple(one.job.id for one in jobs))


def _edits_cache(path: Path, text: str) -> bool:
    code = (line.strip().lower() for line in text.splitlines())
    uses = any(CACHE.lower() in line and not line.startswith(("#", "rem ", "@rem ", "::")) for line in code)
    return path.suffix in (".sh", ".bat") and uses and not backends_named([text])


def _setting(project: Project, jobs: Sequence[ResolvedJob]) -> Setting:
    place = Place(str(project.meta_file))
    if not jobs:
        raise InputError("the recipe skips every job, so the edit could not be proved", place)
    if not pytorch.version(jobs[0]):
        raise InputError("which CMake targets depend on Python is known only for PyTorch", place, hint=BY_HAND)
    for output in (output for job in jobs for output in job.outputs if output.role == "python" and output.python):
        if version_numbers(output.python)[:2] < _OLDEST_PYTHON:
            raise InputError(
                f"the helper needs Python 3.10 or later, and {output.name} is built for {output.python}", place
            )
    host = (fact.value.split()[0] for job in jobs for fact in job.parts[0].lists.get("requirements.host", ()))
    backend = "scikit-build-core" if "scikit-build-core" in host else "setup.py"
    return Setting(jobs[0].parts[0].name, backend, pytorch.PYTHON_TARGETS)


def _prove(project: Project, contents: Mapping[Path, bytes], report: Reporter) -> None:
    """Raises unless only the scripts' commands change, and each compile goes through the helper at its own stage."""
    affected = {name for path in contents if path.suffix == ".bat" for name in cmd.variables_affected(path)}
    texts = {path.name: content.decode() for path, content in contents.items()}
    with with_files(project, {project.meta_file.name: read_text(project.meta_file), **texts}) as copy:
        jobs = project.jobs((), report)
        changes = compare(views_of(project, None, report), views_of(copy, jobs, report)).changes
        faults = [
            f"{one.scope}: {one.summary}"
            for one in changes
            if one.aspect not in ("script", "files", "project files", "source")
            and not (one.aspect == "environment" and one.subject.partition("=")[0] in affected)
        ]
        for resolved in copy.read(jobs, report):
            faults += _wrong_calls(FollowedJob(copy, resolved, report))
    if faults:
        details = [*dict.fromkeys(faults), "nothing was changed"]
        raise InputError("the hand-over does not fit this recipe", Place(str(project.meta_file)), details=details)


def _wrong_calls(build: FollowedJob) -> list[str]:
    faults = []
    if not any(HELPER in read_text(path) for trace in build.all_traces for path in trace.files):
        return []  # such as Windows, in a recipe that compiles each Python apart there
    for part, trace in build.traces:
        stage = "core" if trace is build.core_trace else "python"
        compiles = [command for command in trace.commands if command.compiles]
        if stage == "core" and not compiles:
            faults.append(f"the script of {part.name} does not compile the core")
        for command in compiles:
            place = f"{Path(command.place.file).name}:{command.place.line} (as edited)"
            if HELPER not in command.text or f" {stage} -- " not in command.text:
                faults.append(f"{place} compiles {part.name} without the helper's {stage} stage")
            elif command.status_lost:
                faults.append(f"{place} would go on after a failed compile")
    return faults


def _counted(path: Path, text: str) -> EditedScript:
    signs = [line[0] for line in difflib.ndiff(read_text(path).splitlines(), text.lstrip("\ufeff").splitlines())]
    return EditedScript(path, signs.count("+"), signs.count("-"))
