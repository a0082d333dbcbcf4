"""Every piece of code in a recipe, with its language: files, inline scripts and test commands."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from feedwright.checks.subject import Subject
from feedwright.errors import InputError, Place
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob
from feedwright.resolved import ResolvedOutput, Script
from feedwright.scripts import Trace, follow
from feedwright.system.files import read_text


@dataclass(frozen=True)
class Piece:
    kind: Literal["file", "inline", "test"]
    suffix: str
    """This is `.sh`, `.bat` or `.py`."""
    file: str
    text: str
    places: tuple[Place | None, ...] = ()
    """Where each line of the text is written, unless that is the same line of the file."""
    jobs: list[str] = field(default_factory=list, compare=False)

    def place(self, line: int) -> Place | None:
        return self.places[min(line, len(self.places)) - 1] if self.places else Place(self.file, line)

    def located(self, problem: Problem) -> Problem:
        """Takes a problem whose place is a line of the text, and returns it with its real place and its jobs."""
        line = (problem.place and problem.place.line) or 1
        return problem._replace(place=self.place(line), jobs=tuple(self.jobs))


def at(line: int) -> Place:
    """Returns a line of a piece's text, for `Piece.located`."""
    return Place("", line)


def tests_of(output: ResolvedOutput, build: FollowedJob) -> Piece | None:
    """Returns the output's test commands as one script, unless another interpreter than the shell reads some."""
    no_text = {one.line for one in build.resolved.unread if one.kind == "mapping"}
    commands = [one for one in output.lists.get("test.commands", ()) if not (one.place and one.place.line in no_text)]
    if not commands or any(path.endswith("interpreter") and path.startswith("test") for path in output.options):
        return None
    places: list[Place | None] = []
    for one in commands:
        count = one.value.rstrip("\n").count("\n") + 1
        if count > 1 and one.place and one.place.line and not build.project.model_file:
            places += (Place(one.place.file, one.place.line + below) for below in range(1, count + 1))
        else:
            places += [one.place] * count
    text = "".join(one.value.rstrip("\n") + "\n" for one in commands)
    return Piece("test", build.job.script_suffix, str(build.project.recipe_file), text, tuple(places))


def _inline(build: FollowedJob) -> Iterator[Piece]:
    for part in {(one.name, one.variant_label): one for one in build.resolved.parts}.values():
        for script in part.script:
            if isinstance(script, Script) and script.text is not None:
                yield Piece("inline", script.suffix, script.file, script.text)
        if tests := tests_of(part, build):
            yield tests


def pieces(subject: Subject, suffix: str) -> Iterator[Piece]:
    """Yields the pieces in one language. Files come first, since they can be read though the recipe cannot."""
    project, files = subject.project, subject.script_files(suffix)
    if suffix == ".bat" and project.ci_support_files and not any(j.script_suffix == ".bat" for j in project.matrices):
        return
    if suffix == ".py" and not project.model_file:
        files = {path: read_text(path) for path in sorted(project.recipe_dir.glob("*.py")) if path.is_file()}
    yield from (Piece("file", suffix, str(path), text) for path, text in files.items() if not _is_model(path, subject))
    yield from (one for one in _all_inline(subject) if one.suffix == suffix)


def _is_model(path: Path, subject: Subject) -> bool:
    """A model and the modules beside it have been run already."""
    return path.suffix == ".py" and bool(subject.project.model_file)


@lru_cache(maxsize=1)
def _all_inline(subject: Subject) -> list[Piece]:
    found: dict[Piece, Piece] = {}
    with suppress(InputError):  # other rules report that, and the files in another language are still to be read
        for build in subject.builds:
            for piece in _inline(build):
                found.setdefault(piece, piece).jobs.append(build.job.id)
    return list(found)


def _followed(piece: Piece, output: ResolvedOutput, build: FollowedJob) -> Trace:
    script = Script("", piece.suffix, piece.text)
    trace = follow(replace(output, script=(script,)), build.job, build.project.recipe_dir)
    trace.commands = [
        one if one.place.file else one._replace(place=piece.place(one.place.line or 1) or one.place)
        for one in trace.commands
    ]
    return trace


def _with_started(trace: Trace, part: ResolvedOutput, build: FollowedJob, in_test: bool) -> Iterator[Trace]:
    """Yields the trace, and that of each of the recipe's scripts which it runs without passing it anything."""
    yield trace
    folder = build.project.recipe_dir
    for command in (one for one in trace.commands if one.vital and one.words and one.text.endswith(".sh")):
        *shell, name = (word.literal or "" for word in command.words)
        is_plain = shell in ([], ["bash"]) and not any(key.islower() for key, _ in trace.assignments)
        file = folder / name if in_test else Path(name)  # a test runs among copies of the recipe's files
        if is_plain and file.is_relative_to(folder):
            yield follow(replace(part, script=(Script(str(file), ".sh"),)), build.job, folder)


def _test_scripts(output: ResolvedOutput, build: FollowedJob) -> list[Script]:
    """Returns the file that conda-build runs as an output's test, if that is for the job's shell."""
    project, suffix = build.project, build.job.script_suffix
    names = [fact.value for fact in output.options.get("test.script", ())]
    names += [f"run_test{suffix}"] if len({one.name for one in build.resolved.parts}) == 1 else []
    paths = (project.recipe_dir / name for name in names[:1] if project.lines and name.endswith(suffix))
    return [Script(str(path), suffix) for path in paths if path.is_file()]


@lru_cache(maxsize=1)
def runs(subject: Subject) -> list[tuple[FollowedJob, ResolvedOutput, Trace, bool]]:
    """Returns what each output's build script does in each job, and, marked True, what its tests do."""
    found = []
    for build in subject.builds:
        for part, trace in build.traces:
            found += [(build, part, one, False) for one in _with_started(trace, part, build, False)]
        for output in {(one.name, one.variant_label): one for one in build.resolved.outputs}.values():
            if piece := tests_of(output, build):
                traces = _with_started(_followed(piece, output, build), output, build, True)
                found += [(build, output, one, True) for one in traces]
            for script in _test_scripts(output, build):
                trace = follow(replace(output, script=(script,)), build.job, build.project.recipe_dir)
                found.append((build, output, trace, True))
    return found
