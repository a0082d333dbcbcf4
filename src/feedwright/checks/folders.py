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
_PLAIN_BUILD_FOLDER = re.compile(r"[a-z\d_-]*build[a-z\d_-]*")


def _made(subject: Subject, suffix: str) -> set[str]:
    """Returns every word that may name a folder which one shell's scripts make. Outputs share their work folder."""
    files = subject.project.written_files.items()
    texts = (text for path, text in files if path.suffix != ".bat" or suffix == ".bat")
    said = [rest for text in texts for rest in _MAKES.findall(text)]
    traces = (trace for build, _, trace, _ in runs(subject) if build.job.script_suffix == suffix)
    said += (one.text for trace in traces for one in trace.commands if _MAKES.match(one.text))
    said += (source.folder for build in subject.builds for source in build.resolved.sources)
    return set(re.findall(r"[\w-]+", " ".join(said)))


def _faults(
    commands: list[Command], made: set[str], sources: set[str], is_whole: bool
) -> Iterator[tuple[Command, str]]:
    own = sorted(filter(_PLAIN_BUILD_FOLDER.fullmatch, (one for one in made if not one.startswith("-"))))
    entered, first = "", next((one for one in commands if re.match(r"(?i)(cd|pushd) ", one.text)), None)
    for command in commands:
        named = _ENTERS.match(command.text) or _BUILDS_IN.match(command.text)
        if named and command.vital and _PLAIN_BUILD_FOLDER.fullmatch(named[1]):
            if own and named[1] not in made:
                yield command, f"nothing makes the folder {named[1]}; the recipe makes {own[0]}"
            elif named[1] == entered and named.re is _BUILDS_IN:
                yield command, f"the script is inside {entered} already"
        if named and command is first and named[1] not in made and (meant := nearest(named[1], sources)):
            yield from (
                [(command, f"no source is in {named[1]}; one is in {meant}")]
                if meant not in re.split(r"[/\\]", named[1])
                else ()
            )
        if re.match(r"(?i)(cd|pushd|popd)\b", command.text) or _MAKES.match(command.text):
            entered = named[1] if named and named.re is _ENTERS and not command.in_subshell else ""
    for before, command in pairwise(one for one in commands if not one.text.lower().startswith(("echo", "exit"))):
        if before.text == command.text and before.place != command.place and re.match(r"cd +\.*[/\\]?\w", before.text):
            yield command, "the script has just gone into this folder"
        made_here = re.match(r"(mkdir|md) +(-p +)?[\w-]*build[\w-]*$", before.text)
        if made_here and re.match(r"cmake (?!.*-[BS])(.* )?\.\.( |$)", command.text):
            yield command, "the script has made a build folder, but has not gone into it"
    for index, command in enumerate(commands) if is_whole else ():
        target = re.match(r"(?i)(?:cp|copy|mv) .*[/\\]((?:de)?activate\.d)\b", command.text)
        earlier = (one.text for one in commands[:index] if re.match(r"(?i)(mkdir|md|install) ", one.text))
        if target and not any(".d" in text or re.search("[$%](?!.?(PREFIX|LIBRARY))", text) for text in earlier):
            yield command, f"nothing makes the folder {target[1]} before this"


@recipe_rule("folder-unmade")
def folder_unmade(subject: Subject) -> Iterator[Problem]:
    made = {suffix: _made(subject, suffix) for suffix in (".sh", ".bat")}
    for build, _, trace, in_test in runs(subject):
        sources = {source.folder for source in build.resolved.sources if re.fullmatch(r"[\w.-]+", source.folder)}
        for command, message in (
            () if in_test else _faults(trace.commands, made[build.job.script_suffix], sources, not subject.model)
        ):
            yield Problem(message, command.place, "correct the folder", "warning", (build.job.id,))
