"""Commands whose arguments the program will refuse."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from feedwright.checks.cmake_options import cmake_faults, doubtful_settings
from feedwright.checks.pieces import runs
from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, error_if, nearest
from feedwright.project.followed import FollowedJob
from feedwright.resolved import ResolvedOutput
from feedwright.scripts.shell import Command, Value

_PIP_INSTALL = """
    requirement constraint no-deps no-dependencies pre editable dry-run target platform python-version implementation
    abi user root prefix src upgrade upgrade-strategy force-reinstall ignore-installed ignore-requires-python
    no-build-isolation use-pep517 no-use-pep517 check-build-dependencies break-system-packages config-settings
    global-option install-option build-option compile no-compile no-warn-script-location no-warn-conflicts no-binary
    only-binary prefer-binary require-hashes progress-bar root-user-action report group no-clean index-url
    extra-index-url no-index find-links help debug isolated require-virtualenv python verbose version quiet log
    no-input proxy retries timeout exists-action trusted-host cert client-cert cache-dir no-cache-dir
    disable-pip-version-check no-color use-feature use-deprecated wheel-dir no-verify build-constraint
"""
"""The long options of `pip install` and `pip wheel`."""
_GENERATORS = {"Ninja": "ninja", "NMake": "nmake", "Unix": "make"}
_PIP_OPTIONS = _PIP_INSTALL.split()


def sed_fault(script: str) -> str:
    """Returns why sed would refuse a script that starts with a substitution, or nothing."""
    if script.startswith(("'", '"')):
        return "it starts with a quote"
    start = re.match(r"s([^\w\s\\$])", script)
    if not start:
        return ""
    mark = re.escape(start[1])
    # Inside brackets the delimiter is a plain character.
    pattern = rf"(?:\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|[^\\{mark}])*+"
    whole = re.match(rf"s{mark}{pattern}{mark}(?:\\.|[^\\{mark}])*{mark}([^;\n}}]*)", script, re.DOTALL)
    if not whole:
        return f"its s command lacks a closing {start[1]}"
    return "" if re.fullmatch(r"[gpiImMe\d]*([w#\s].*)?", whole[1]) else f"its s command has a {start[1]} too many"


def _sed(command: Command, system: str, has_gnu: bool) -> Iterator[tuple[str, str]]:
    words = [word.shown for word in command.words[1:]]
    for word in words:
        # A variable's value is not known, and may hold the delimiter or not.
        if "$(" not in word and (fault := sed_fault(re.sub(r"\$\{[^}]*\}", "x", word.removeprefix("-e")))):
            yield f"sed refuses this script: {fault}", "correct it, or take another delimiter"
        if word.startswith("s") or not word.startswith("-"):
            break
    operands = [word for word in words if word and not word.startswith("-")]
    if any(word.startswith("-i") for word in words) and len(operands) == 1 and re.match(r"s\W", operands[0]):
        yield from () if re.search(r"\s\S*[\w}]$", operands[0]) else [("sed -i is given no file", "name the file")]
    after = words[words.index("-i") + 1 :][:1] if "-i" in words and command.vital else []
    if after == [""] and (has_gnu or system == "linux"):
        yield "GNU sed takes '' for its script", "write -i.bak, which every sed reads alike"
    elif after and re.match(r"s\W|/", after[0]) and system == "osx" and not has_gnu:
        yield "macOS's sed takes the word after -i for a suffix", "write -i.bak, or require sed"


def _link(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    options, names = "".join(w for w in words if w.startswith("-")), [w for w in words if not w.startswith("-")]
    if "s" in options and "r" not in options and len(names) == 2 and re.match(r"\w", names[0]):
        folder = posixpath.dirname(names[0])
        if folder and folder == posixpath.dirname(names[1]):
            yield f"this link leads to {folder}/{names[0]}", "name the target as seen from the link's folder"


def _pip(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for before, word in pairwise(words):
        name = word.lstrip("-").partition("=")[0]
        if word.startswith("-") and not word.startswith("--") and len(name) > 4 and name in _PIP_OPTIONS:
            yield f"pip has no option -{name}", f"write --{name}"
        elif word.startswith("--") and before not in ("-C", "--config-settings"):
            is_known = any(one.startswith(name) for one in _PIP_OPTIONS)  # pip takes an option's start for the whole
            if not is_known and (meant := nearest(name, _PIP_OPTIONS)):
                yield f"pip has no option --{name}", f"did you mean --{meant}?"


def _faults(command: Command, build: FollowedJob, part: ResolvedOutput) -> Iterator[tuple[str, str]]:
    shown = [word.shown for word in command.words]
    if shown[:1] in (["find"], ["xargs"]) and "sed" in shown:
        words = command.words[shown.index("sed") :]
        command = command._replace(text=" ".join(word.shown for word in words), words=(*words, Value("file")))
    program = command.text.partition(" ")[0]
    if program == "sed":
        needs = (one.value for path in ("build", "host") for one in part.lists.get(f"requirements.{path}", ()))
        has_gnu = any(re.match(r"sed\b", one) for one in needs)
        yield from _sed(command, build.job.build_platform.split("-")[0], has_gnu)
    elif pip := re.search(r"\bpip3? ((?:install|wheel) .*)", command.text):
        yield from _pip(pip[1].split())
    elif program == "ln":
        yield from _link([word.shown for word in command.words[1:]])
    elif re.fullmatch(r"(cp|mv)( -\w+)* (\S+) \3", command.text):
        yield f"{program} is given one file for its source and its target", "correct one of them"
    elif program in ("cmake", "cmake.exe") and " " in command.text.strip():
        yield from cmake_faults(command)


@recipe_rule("command-invalid")
def command_invalid(subject: Subject) -> Iterator[Problem]:
    for build, part, trace, _ in runs(subject):
        on_linux = build.job.build_platform.startswith("linux-")
        for command in trace.commands:
            for message, fix in _faults(command, build, part):
                yield Problem(message, command.place, fix, error_if(command.vital), (build.job.id,))
            for message, fix in doubtful_settings(command) if command.text.startswith("cmake") else ():
                yield Problem(message, command.place, fix, "warning", (build.job.id,))
            if re.match(r"find .* -perm \+[0-7]+( |$)", command.text) and command.vital and on_linux:
                message, fix = "GNU find refuses -perm +MODE, which is BSD's", "write -perm /MODE for Linux"
                yield Problem(message, command.place, fix, "warning", (build.job.id,))


@job_rule("tool-mismatched")
def tool_mismatched(build: FollowedJob) -> Iterator[Problem]:
    """A script builds with another tool than it configured for, or runs what it built for another processor."""
    job = build.job
    for trace in build.all_traces:
        tool = ""
        for command in trace.commands:
            program = command.text.partition(" ")[0]
            if chosen := re.match(r'cmake .*-G *"?(Ninja|NMake Makefiles(?! JOM)|Unix Makefiles)', command.text):
                tool = _GENERATORS[chosen[1].split()[0]] if command.vital else ""
            elif tool and command.vital and program in {*_GENERATORS.values()} - {tool} and " -C" not in command.text:
                message = f"CMake has written its files for {tool}, and this runs {program}"
                yield Problem(message, command.place, "write `cmake --build`", "warning")
            elif command.compiles or program in ("cd", "pushd", "popd"):
                tool = ""
            tests = re.match(r"ctest\b|(make|ninja|meson)( -\S+)* (check|test)\b", command.text)
            if tests and command.vital and job.platform == "osx-arm64" != job.build_platform:
                message = "this runs tests that were built for Arm on an Intel Mac"
                yield Problem(message, command.place, "leave it out of cross builds", "warning")
