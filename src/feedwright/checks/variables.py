"""Variables that a script reads, and that nothing gives it. Both shells read those as empty."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from feedwright.checks.history import is_unmerged, merged_files
from feedwright.checks.pieces import Piece, at, pieces
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem, nearest
from feedwright.scripts.bash_syntax import names_read, parse
from feedwright.system.files import read_text

_PROVIDED = """
    ARCH BUILD BUILD_PREFIX CONDA_BUILD CONDA_BUILD_STATE CONDA_BUILD_SYSROOT CONDA_BUILD_CROSS_COMPILATION CONDA_NPY
    CONDA_PY CONDA_PREFIX CONDA_DEFAULT_ENV CPU_COUNT CROSSCOMPILING_EMULATOR CYGWIN_PREFIX LIBRARY_BIN LIBRARY_INC
    LIBRARY_LIB LIBRARY_PREFIX MACOSX_DEPLOYMENT_TARGET MACOSX_SDK_VERSION NPY_VER OSX_ARCH PERL PERL_VER PKG_BUILDNUM
    PKG_BUILD_STRING PKG_HASH PKG_NAME PKG_VERSION PKG_CONFIG_PATH PREFIX PY3K PYTHON PY_VER R R_VER R_ARGS RECIPE_DIR
    SCRIPTS SHLIB_EXT SP_DIR SRC_DIR STDLIB_DIR SUBDIR SYS_PREFIX SYS_PYTHON FEEDSTOCK_ROOT CI SDKROOT
    NUMBER_OF_PROCESSORS GCC_AR GCC_NM GCC_RANLIB MINIFORGE_HOME CONFIG USERNAME USERPROFILE
    APPDATA LOCALAPPDATA SYSTEMROOT WINDIR COMSPEC PROGRAMFILES RANDOM LINENO SECONDS SHELL UID IFS
    AR AS CC CXX CPP FC F77 F90 F95 GCC GXX GFORTRAN CLANG CLANGXX LD NM RANLIB STRIP OBJCOPY OBJDUMP READELF OTOOL
    INSTALL_NAME_TOOL LIBTOOL HOST CONDA_TOOLCHAIN_HOST CONDA_TOOLCHAIN_BUILD CFLAGS CXXFLAGS CPPFLAGS FFLAGS
    FORTRANFLAGS LDFLAGS LDFLAGS_LD CMAKE_ARGS CMAKE_GENERATOR CMAKE_PREFIX_PATH MESON_ARGS NVCC_PREPEND_FLAGS CUDAARCHS
    CUDA_HOME CUDA_PATH CUDA_VERSION LIB INCLUDE PATH HOME PWD OLDPWD USER TMP TEMP TMPDIR CD ERRORLEVEL OSTYPE
    LD_LIBRARY_PATH LIBRARY_PATH PYTHONPATH JAVA_HOME CUDA_CFLAGS CMAKE_CROSSCOMPILING_EMULATOR
    target_platform build_platform host_platform build_alias host_alias vc
"""
"""The builders, conda-forge's compilers or the system set these."""
PROVIDED = frozenset(_PROVIDED.split())
_CMD_SETS = re.compile(r'\bset +(?:/[ap] +)?"?(\w+)', re.IGNORECASE)
_BASH_SETS = re.compile(
    r"(?<![\w$-])(\w+)(?:\[\w*\])?\+?=|\$\{(\w+):?[-=+]"
    r"|\b(?:for|read|local|declare|mapfile|readarray|getopts|-v) ([^;\n]*)"
)


def _set_in(text: str, suffix: str) -> set[str]:
    """Returns the names that the text sets, or that it shows to be optional."""
    text = re.sub(r"(?m)^\s*#.*", "", text)
    if suffix == ".bat":
        optional = re.findall(r'(?i)\bdefined +(\w+)|[%!](\w+)[%!]" *== *""', text)
        return {*_CMD_SETS.findall(text), *(one or other for one, other in optional)}
    return {name for found in _BASH_SETS.findall(text) for name in re.findall(r"\w+", " ".join(found))}


def _reads(piece: Piece) -> Iterator[tuple[str, int]]:
    if piece.suffix == ".bat":
        for number, line in enumerate(piece.text.split("\n"), 1):
            if not re.match(r"\s*@?(rem\b|::|echo\b(?!.*>))", line, re.IGNORECASE):
                found = re.finditer(r"%%~?\w|%~\w+|([%!])([A-Za-z_]\w+)(?::[^%!]*)?\1", line)
                yield from ((one[2], number) for one in found if one[2])
    elif "$" in piece.text:
        optional = set(re.findall(r'-[zn] "?\$\{?(\w+)', piece.text))
        for node in parse(piece.text).walk():
            yield from ((name, node.line) for name in names_read(node) if name not in optional)


def _linked(piece: Piece, files: dict[Path, str]) -> set[Path]:
    """Returns the scripts that this one names, or that name it, directly or not. They may share its variables."""
    written = (files | {Path(piece.file): piece.text}).items()
    texts = {path: re.sub(r"(?im)^\s*(#|@?rem\b|::).*", "", text) for path, text in written}
    found, before = {Path(piece.file)}, set[Path]()
    while found != before:
        before = set(found)
        found |= {a for a in texts for b in before if a.name in texts[b] or (b in files and b.name in texts[a])}
    return found & files.keys()


@recipe_rule("variable-unset")
def variable_unset(subject: Subject) -> Iterator[Problem]:
    project = subject.project
    if project.model_file:  # a model's steps run in one shell, with what its entries export
        return
    recipe = project.written_files[project.meta_file]
    code = re.sub(r"(?m)^context:\n(?:[ #].*\n|\n)*|\{%.*?%\}", "", recipe)
    passed = re.findall(r"""(?m)^[ -]*["']?(\w+)(?:[:=]|\s*(?:#.*)?$)|\b(?:export|set) +"?(\w+)=""", code)
    given = {*PROVIDED, *subject.values, *subject.variant_words, *(a or b for a, b in passed)}
    templated = set(re.findall(r"(?m)\{%-? *set +(\w+)", recipe)) | set(re.findall(r"(?m)^ +(\w+):", recipe))
    files = subject.script_files(".sh") | subject.script_files(".bat")
    sets = {path: _set_in(text, path.suffix) for path, text in files.items()}
    given.update(*(names for path, names in sets.items() if "activate" in path.name))
    # Any package may set a variable. One that a merged recipe read, and did not set, is taken to be of that kind.
    merged = merged_files(subject)
    merged_code = "\n".join(merged.values())
    merged_sets = set[str]().union(*(_set_in(text, path.suffix) for path, text in merged.items()))
    templates = (Piece("file", ".sh", str(path), read_text(path)) for path in project.recipe_dir.glob("**/*.sh.*"))
    for piece in chain(templates, pieces(subject, ".sh"), pieces(subject, ".bat")):
        if "activate" in Path(piece.file).name:
            continue
        own = _set_in(piece.text, piece.suffix).union(*(sets[path] for path in _linked(piece, files)))
        fold = str.upper if piece.suffix == ".bat" else str
        known = set(map(fold, given | own))
        for name, line in _reads(piece):
            if fold(name) in known or re.search(r"_FOR_BUILD$|^(CONDA|BASH|DEBUG|VS|GIT)_|_(compiler|stdlib)", name):
                continue
            known.add(fold(name))
            elsewhere = next((path.name for path, names in sets.items() if fold(name) in map(fold, names)), "")
            if name in templated and ".sh." not in piece.file:
                fix = "the recipe's own variables do not reach a script: pass it in `script_env`, or `env`"
            elif meant := nearest(name, {*PROVIDED, *own}, 0.85):
                fix = f"did you mean {meant}?"
            elif ".sh." in Path(piece.file).name:  # a script fills in the names of a template
                continue
            elif elsewhere:
                fix = f"only {elsewhere} sets it, in a shell of its own: set it here too"
            elif name.islower() and subject.matrix_is_whole:
                fix = "set it, or make it a key of the variant file and re-render"
            elif (merged and not re.search(rf"[$%!]\{{?{name}\b", merged_code)) or name in merged_sets:
                fix = "set it, or correct the name"
            else:
                continue
            yield piece.located(
                Problem(f"nothing sets {name} for this script, so it is empty", at(line), fix, "warning")
            )


@recipe_rule("variable-unset")
def variable_set_late(subject: Subject) -> Iterator[Problem]:
    """A line has come in above the one that sets its variable. In a merged script, a package may have set it."""
    for piece in chain(pieces(subject, ".sh"), pieces(subject, ".bat")) if merged_files(subject) else ():
        # Functions, labels and loops may run in any order.
        if piece.kind != "file" or "activate" in piece.file or re.search(r"\w *\(\) *\{|call +:|\bwhile ", piece.text):
            continue
        lines = piece.text.split("\n")
        first = {name: n for n in range(len(lines), 0, -1) for name in _set_in(lines[n - 1], piece.suffix)}
        for name, line in _reads(piece):
            is_late = line < first.get(name, 0) and name not in PROVIDED and name not in subject.values
            # A script may show or save a value before it sets its own, or add to one that it inherits.
            if not is_late or re.match(r"\s*(echo|(export |set )?\W?\w+=\W*\w+\W*$)", lines[line - 1]):
                continue
            if lines[first[name] - 1].count(name) == 1 and is_unmerged(subject, piece.place(line)):
                message = f"{name} is read here, and is first set on line {first[name]}"
                yield piece.located(Problem(message, at(line), "set it above this line", "warning", cause=name))
