"""Commands whose arguments the program will refuse, or that name another platform's files."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache

from feedwright.checks.pieces import runs
from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, error_if, nearest
from feedwright.project.followed import FollowedJob
from feedwright.resolved import ResolvedOutput
from feedwright.scripts.shell import Command

_CMAKE_MODES = {
    "--build": "--preset --list-presets --parallel -j --target -t --config --clean-first --resolve-package-references"
    " --use-stderr --verbose -v",
    "--install": "--config --component --default-directory-permissions --parallel -j --prefix --strip --verbose -v",
}
"""All that `cmake --build` and `cmake --install` take, going by their usage texts."""
_CMAKE_SETTINGS = "BUILD_TYPE INSTALL_PREFIX PREFIX_PATH INSTALL_LIBDIR CUDA_ARCHITECTURES VERBOSE_MAKEFILE"
_FOREIGN = {"linux": r"\.(dylib|dll)", "osx": r"\.dll|(?<=[\w*])\.so[.*][\w.*]*", "win": r"\.dylib"}


def sed_fault(script: str) -> str:
    """Returns why sed would refuse a script that starts with a substitution, or nothing."""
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
        if fault := sed_fault(re.sub(r"\$\{[^}]*\}", "x", word)) if "$(" not in word else "":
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


def _cmake(text: str) -> Iterator[tuple[str, str]]:
    _, mode, *words = re.sub(r"\$\(.*\)", "x", text).partition(" -- ")[0].split()
    for word in words[1:] if mode in _CMAKE_MODES else ():
        if re.match(r"-[-A-Za-z]|/[a-z]\w*(:|$)", word) and not word.startswith(tuple(_CMAKE_MODES[mode].split())):
            yield f"cmake {mode} has no option {word}", "put the build tool's own options after --"
            return


def _definitions(command: Command) -> Iterator[tuple[str, str]]:
    """Judges the -D options with which CMake is configured."""
    text = command.text
    for word in re.sub(r"\$\(.*\)|(?<==)\"[^\"]*\"", "x", text).split():
        if slip := re.match(r"(?:--D|-D-D|D|-(?![DGTAUWSBCLILj-]))(?=[A-Z]+_[A-Z_\d]+[:=])", word):
            yield f"CMake does not take {word.partition('=')[0]} for a setting", f"write -D in place of {slip[0]}"
        elif glued := re.search(r"(?:_ARGS[}%]|=(?:ON|OFF))(-D\w+)[:=]", word):
            yield f"{glued[1]} is joined to the word before it", "put a blank before it"
        elif (name := re.match(r"-D(CMAKE_\w+)[:=]", word)) and (meant := _meant(name[1])):
            yield f"CMake has no {name[1]}", f"did you mean {meant}?"
    words = [word.shown for word in command.words] or re.sub(r'"[^"]*"', "x", text).split()
    for bare in (word for word in words if re.fullmatch(r"-D[A-Z]\w+", word)):
        yield f"{bare} has no value", "write -DNAME=value, with no blank"


@cache
def _meant(name: str) -> str:
    known = [f"CMAKE_{one}" for one in _CMAKE_SETTINGS.split()]
    return "" if name in known else nearest(name, known, 0.96)


def _faults(command: Command, build: FollowedJob, part: ResolvedOutput) -> Iterator[tuple[str, str]]:
    program = command.text.partition(" ")[0]
    if program == "sed":
        needs = (one.value for path in ("build", "host") for one in part.lists.get(f"requirements.{path}", ()))
        has_gnu = any(re.match(r"sed\b", one) for one in needs)
        yield from _sed(command, build.job.build_platform.split("-")[0], has_gnu)
    elif slip := re.search(r"\bpip3? .* (-(?:no|ignore|use|config|force)-[a-z-]+)", command.text):
        yield f"pip has no option {slip[1]}", f"write -{slip[1]}"
    elif program == "ln":
        yield from _link([word.shown for word in command.words[1:]])
    elif program == "cmake" and " " in command.text.strip():
        yield from _cmake(command.text)
        yield from () if " -E " in command.text else _definitions(command)


@recipe_rule("command-invalid")
def command_invalid(subject: Subject) -> Iterator[Problem]:
    for build, part, trace, _ in runs(subject):
        for command in trace.commands:
            for message, fix in _faults(command, build, part):
                yield Problem(message, command.place, fix, error_if(command.vital), (build.job.id,))


@job_rule("foreign-file")
def foreign_file(build: FollowedJob) -> Iterator[Problem]:
    """A script moves, or a test asks for, a library with the ending that another system uses."""
    system = build.job.platform.split("-")[0]
    if system not in _FOREIGN:
        return
    library = re.compile(
        rf"(?:(?:mv|cp|chmod \S+|test -[ef]|if not exist) +(?:-\w+ +)*)\S*?({_FOREIGN[system]})\"?(\s|$)"
    )
    moved = ((one.text, one.place) for trace in build.all_traces for one in trace.commands if one.vital)
    tests = (fact for one in build.resolved.outputs for fact in one.lists.get("test.commands", ()))
    for text, place in (*moved, *((fact.value, fact.place) for fact in tests if "||" not in fact.value)):
        if found := library.match(text):
            message = f"libraries do not end in {found[1]} on {system}"
            yield Problem(message, place, "write ${SHLIB_EXT}, or keep this to its platform", "warning")
