"""Paths and flags that do not fit the layout of a prefix, or the job's system."""

import re
from collections.abc import Iterator
from functools import lru_cache

from feedwright.checks.cuda import TARGETS
from feedwright.checks.pieces import runs
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob

_FOLDERS = {"LIBRARY_PREFIX": "", "LIBRARY_BIN": "/bin", "LIBRARY_LIB": "/lib", "LIBRARY_INC": "/include"}
_IN_PREFIX = re.compile(r"""(-[IL]|-isystem )?"?\$\{(?:BUILD_|CONDA_)?PREFIX\}"?(/[^\s"';:,|)=]*|(?![^\s"']))""")
_TOP = r"(/Library)?"
_NAME = r"/[^/]+"
_MISPLACED = (
    (
        r"(?!/Library/).*/(lib|bin|include|share|targets|Library|site-packages|etc)/\1(/.*)?",
        "this path has one folder twice",
    ),
    (r".*(\.(?:lib|dll|so|dylib|exe|h))\1", "this name has its ending twice"),
    (rf"{_TOP}(/lib|/bin)?{_NAME}\.(h|hpp)", "headers are in include"),
    (rf"{_TOP}(/include|/bin)?{_NAME}\.(so|dylib|a|lib)(\.\d+)*", "libraries are in lib"),
    (rf"/Library(/lib|/include)?{_NAME}\.(dll|exe)", "on Windows, programs and DLLs are in Library\\bin"),
    (r"/(Library/)?bin/python\.exe", "on Windows, Python is at the top of the prefix"),
    (rf"/lib{_NAME}\.(lib|dll)", "on Windows, libraries are under Library"),
    (rf".*/(lib|lib64|share){_NAME}\.pc", "such files are in pkgconfig"),
    (r"/etc/(de)?activate\.d.*|/etc/conda/(de)?activate(/.*)?", "conda reads etc/conda/activate.d and deactivate.d"),
)
"""Each is a pattern for a whole path below a prefix, with what is wrong with it."""
_WRONG_SEARCH = {"-I": r"(/lib|/bin)?", "-isystem ": r"(/lib|/bin)?", "-L": r"(/include)?"}
_CROSSED = (
    r"(?<!\w)(?:-D)?(CXX|CMAKE_CXX_COMPILER)(?::\w+)?=\"?(\$\{(?:CC|GCC|CLANG)(?:_FOR_BUILD)?\})(?:[\s\"]|$)",
    r"(?<!\w)(?:-D)?(CC|CMAKE_C_COMPILER|FC|CMAKE_Fortran_COMPILER)(?::\w+)?=\"?(\$\{CXX(?:_FOR_BUILD)?\})",
    r"(\w+_INCLUDE_(?:DIR|DIRS|PATH))(?::\w+)?=\"?(\$\{\w*PREFIX\}(?:/Library)?/(?:lib|bin))(?:[\s\"]|$)",
    r"(\w+_(?:LIBRARY|LIBRARIES|LIBRARY_DIRS?|LIB_DIR))(?::\w+)?=\"?(\$\{\w*PREFIX\}(?:/Library)?/include)\b",
)
"""Each finds a setting with the value of its neighbour, as after a line was copied."""
_LIBRARY = r"[\w*+-]"
_END = r"""(?=["'\s;]|$)"""
_FOREIGN = {
    "linux": rf"{_LIBRARY}(\.dylib|\.dll){_END}|(?<!\S)(-framework|-Wl,-(?:dead_strip|headerpad|install_name)\w*)"
    r"|PREFIX\}(/Library)/",
    "osx": rf"{_LIBRARY}(\.dll|\.so[.*][\w.*]*|\.dylib\.\d+|\$\{{SHLIB_EXT\}}\.\d+){_END}"
    rf"|PREFIX\}}/lib/lib[\w+-]+(\.so){_END}"
    r"|(?<!\S)(-lrt|-Wl,--[a-z-]+|-Wl,-z)\b|PREFIX\}(/Library)/",
    "win": rf"{_LIBRARY}(\.dylib|\.so(?:\.\d+)*){_END}",
}
_TAKES_ANY_PATH = re.compile(r"(?i)(echo|printf|sed|grep|find|ls|dir|rm -\w*f\w*|test !|if exist|for|perl)\s|.*\|\|")


@lru_cache(maxsize=4096)
def _as_on_unix(text: str) -> str:
    """Writes variables and separators in one way. A value that depends on an undecided branch is left out."""
    text = re.sub(r"\$\(either .*\)", "$(either)", text)
    text = re.sub(r"([%!])(\w+)(?::[^%!]*)?\1|\$(\w+)", lambda found: f"${{{found[2] or found[3]}}}", text)
    for name, folder in _FOLDERS.items():
        text = text.replace(f"${{{name}}}", f"${{PREFIX}}/Library{folder}")
    return re.sub(r"[\\/]+", "/", text)


def _used(subject: Subject) -> Iterator[tuple[FollowedJob, str, Place | None, bool]]:
    """Yields each value and command that a job is sure to use, and whether a test does."""
    for build, part, trace, in_test in runs(subject):
        unused = {id(fact) for _, fact, _ in trace.overwritten}
        sure = [(f"{name}={fact.value}", fact.place) for name, fact in trace.certain if id(fact) not in unused]
        sure += ((one.text, one.place) for one in trace.commands if one.vital)
        # The shells' own tests for files are no commands.
        tests = part.lists.get("test.commands", ()) if in_test else ()
        sure += ((one.value, one.place) for one in tests if re.match(r"(?i)(test -\w|if not exist) .*\Z", one.value))
        for text, place in sure:
            if not _TAKES_ANY_PATH.match(text):
                yield build, _as_on_unix(text), place, in_test


@lru_cache(maxsize=4096)
def _misplaced(text: str) -> tuple[str, ...]:
    faults: list[str] = []
    # What is moved or removed may well be in a wrong place.
    judged = text.rpartition(" ")[2] if re.match(r"(?i)(mv|move|rm|del|cp|copy|ln) ", text) else text
    for search, below in _IN_PREFIX.findall(judged):
        path = below.rstrip("/")
        faults += (f"{message}: {path[1:]}" for pattern, message in _MISPLACED if re.fullmatch(pattern, path))
        if search and re.fullmatch(_TOP + _WRONG_SEARCH[search], path):
            faults.append(f"{search.strip()} names {path[1:] or 'the prefix itself'}, which has no such files")
    faults += (f"{name} is given {value}" for pattern in _CROSSED for name, value in re.findall(pattern, text))
    return tuple(faults)


@recipe_rule("path-misplaced")
def path_misplaced(subject: Subject) -> Iterator[Problem]:
    for build, text, place, in_test in _used(subject):
        faults = list(_misplaced(text))
        if in_test and "${BUILD_PREFIX}/" in text and subject.project.format == "v0":
            faults.append("tests have no BUILD_PREFIX")
        # Where the toolkit's folder is set, `cuda-setting` judges that.
        right = "/targets/" in text and not build.value("CUDAToolkit_TARGET_DIR") and TARGETS.get(build.cuda_platform)
        for folder in re.findall(r"\$\{PREFIX\}/targets/(\w+-linux)\b", text) if right else ():
            faults += [f"this job's CUDA files are in targets/{right}"] if folder != right else []
        for fault in faults:
            yield Problem(fault, place, "correct it", "warning", (build.job.id,), cause=fault)


@lru_cache(maxsize=4096)
def _foreign(text: str, system: str) -> str:
    found = re.search(_FOREIGN[system], text) if system in _FOREIGN else None
    return "".join(found.groups("")) if found else ""


@recipe_rule("foreign-file")
def foreign_file(subject: Subject) -> Iterator[Problem]:
    """A script or a test names a library, a folder or a linker's flag in the way of another system."""
    for build, text, place, _ in _used(subject):
        system = build.job.platform.split("-")[0]
        if build.job.build_platform.startswith(system) and (found := _foreign(text, system)):
            message, fix = f"{found} belongs to another system than {system}", "keep this to its platform"
            yield Problem(message, place, fix, "warning", (build.job.id,), cause=message)
