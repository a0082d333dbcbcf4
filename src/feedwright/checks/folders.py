"""Folders that a script goes into, or builds in, and that it has not made or has entered already."""

import re
from collections.abc import Iterator
from itertools import pairwise

from feedwright.checks.pieces import runs
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, nearest
from feedwright.scripts.shell import Command

_MAKES = re.compile(
    r"(?im)^[^#\n]*?(?:\b(?:mkdir|md|meson(?: setup)?) |\s-B|build-?dir=|\b(?:mv|move|cp|ln) )((?:.*[\\^]\n)*.*)"
)
_ENTERS = re.compile(r"""(?i)(?:cd|pushd) +(?:/d +)?"?([\w./\\-]+)"?$""")
_BUILDS_IN = re.compile(
    r"""(?:cmake --(?:build|install)|(?:ninja|make|meson|ctest)\b.* (?:-C|--test-dir)) "?([\w-]+)(?:["\s]|$)"""
)
_BUILD_FOLDER = re.compile(r"[a-z\d_-]*build[a-z\d_-]*")
_MOVES = re.compile(r"(?i)(cd|pushd|popd)\b")
Fault = tuple[Command, str]


def _made(subject: Subject, suffix: str) -> set[str]:
    """Returns every word that may name a folder which one shell's scripts make. Outputs share their work folder."""
    files = subject.project.written_files.items()
    texts = (text for path, text in files if path.suffix != ".bat" or suffix == ".bat")
    said = [rest for text in texts for rest in _MAKES.findall(text)]
    traces = (trace for build, _, trace, _ in runs(subject) if build.job.script_suffix == suffix)
    said += filter(_MAKES.match, {one.text for trace in traces for one in trace.commands})
    said += (source.folder for build in subject.builds for source in build.resolved.sources)
    return set(re.findall(r"[\w-]+", " ".join(said)))


def _wrong_build_folder(commands: list[Command], made: set[str]) -> Iterator[Fault]:
    own, entered = sorted(one for one in made if _BUILD_FOLDER.fullmatch(one) and one[0] != "-"), ""
    for command in commands:
        enters, builds = _ENTERS.match(command.text), _BUILDS_IN.match(command.text)
        if (named := enters or builds) and command.vital and _BUILD_FOLDER.fullmatch(named[1]):
            if own and named[1] not in made:
                yield command, f"nothing makes the folder {named[1]}; the recipe makes {own[0]}"
            elif builds and named[1] == entered:
                yield command, f"the script is inside {entered} already"
        if _MOVES.match(command.text) or (entered and _MAKES.match(command.text)):
            entered = enters[1] if enters and not command.in_subshell else ""


def _wrong_source_folder(commands: list[Command], made: set[str], sources: set[str]) -> Iterator[Fault]:
    """A script starts beside its sources, so only its first move is judged."""
    first = next((one for one in commands if _MOVES.match(one.text)), None)
    named = first and _ENTERS.match(first.text)
    top = re.split(r"[/\\]", named[1])[0] if named else ""
    if first and top and top not in made | sources and (meant := nearest(top, sources)):
        yield first, f"no source is in {top}; one is in {meant}"


def _wrong_order(commands: list[Command]) -> Iterator[Fault]:
    for before, command in pairwise(one for one in commands if not one.text.lower().startswith(("echo", "exit"))):
        if before.text == command.text and before.place != command.place and re.match(r"cd +\.*[/\\]?\w", before.text):
            yield command, "the script has just gone into this folder"
        made_here = re.match(r"(mkdir|md) +(-p +)?[\w-]*build[\w-]*$", before.text)
        if made_here and re.match(r"cmake (?!.*-[BS])(.* )?\.\.( |$)", command.text):
            yield command, "the script has made a build folder, but has not gone into it"


def _no_activation_folder(commands: list[Command]) -> Iterator[Fault]:
    for command in commands:
        if re.match(r"(?i)(mkdir|md|install) .*(\.d|[$%](?!.?(PREFIX|LIBRARY)))", command.text):
            return
        if target := re.match(r"(?i)(?:cp|copy|mv) .*[/\\]((?:de)?activate\.d)\b", command.text):
            yield command, f"nothing makes the folder {target[1]} before this"


@recipe_rule("folder-unmade")
def folder_unmade(subject: Subject) -> Iterator[Problem]:
    made = {suffix: _made(subject, suffix) for suffix in (".sh", ".bat")}
    for build in subject.builds:
        own = made[build.job.script_suffix]
        sources = {source.folder for source in build.resolved.sources if re.fullmatch(r"[\w.-]+", source.folder)}
        for commands in (trace.commands for trace in build.all_traces):
            faults = [*_wrong_build_folder(commands, own), *_wrong_source_folder(commands, own, sources)]
            for command, message in (*faults, *_wrong_order(commands), *_no_activation_folder(commands)):
                yield Problem(message, command.place, "correct the folder", "warning", (build.job.id,))
