"""Words that are one slip of the fingers from a word which the recipe, or every recipe, uses."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import ascii_lowercase

from feedwright.checks.history import merged_files
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem

_USUAL = """
    aarch accelerate activate append architectures archive assert autoconf automake autoreconf bazel binary binutils
    bison boost branch build builddir cache cflags change check chmod clang clean cmake command compatible compilation
    compile compiler component conda config configure constrained constraints coreutils count cppflags create cross
    cublas cudart cudatoolkit cudnn cufft curand cusolver cusparse cutensor cxxflags cython darwin deactivate debug
    default defined delete deployment devel directory disable dylib emulator enable endif endlocal environ error
    errorlevel examples exclude executable exist expat export exports extension false fflags filepath files findstr
    flags folder fontconfig force forge format fortran framework freetype generator gettext gfortran github gnuconfig
    headers ignore import imports include index install isolation isystem lapack ldflags libabseil libblas libboost
    libcblas libcurl libdir libexec libffi libgcc libgomp libiconv libjpeg liblapack libpng libprotobuf libraries
    library libtiff libtool license linker linux local macosx makefile meson mkdir module modules mpich mpiexec native
    ncurses ninja nompi nproc number numpy openblas opencl opengl openmp openmpi openssl option options output
    package packages packaging parallel patch patches pkgconfig platform popd prefix print printf program protobuf
    pushd pybind pytest python pythonpath pytorch readline recipe recursive release remove replace requests require
    required requirements requires return rmdir robocopy rpath runtime scikit scipy script scripts setlocal setup
    setuptools share shared shlib source split sqlite standard startswith static stdlib string stubs subpackage
    suffix support sysconfig sysroot system target targets testing tests threads toolchain toolkit tools torch touch
    content context cpython libcublas libomp ccache sccache march remote sample simple sources strong wrapped
    unset update upgrade using value variant verbose version wheel where which while windows without wrapper xcopy
"""
"""Words of builders, build tools and widely used packages."""
_WORD = re.compile(r"(?<![A-Za-z0-9\\%])(?:-[DILl](?=[A-Za-z]{5}))?([A-Z]{5,}|[A-Z]?[a-z]{4,})(?![A-Za-z])")
_NAME = re.compile(r"(?<![\w\\])(?:-D)?([A-Za-z]{2,}(?:_[A-Za-z]{2,})+)\b")
_NOT_CODE = re.compile(
    r"(?i)\btest_\w+|(?<![\w-])-(?-i:[^\WDILl])\w{4}\S*|(?:^|\s)(?:#(?! *\[)|@?rem\b|::).*|\becho\b[^>|]*$|\S*://\S*|\S+\.(?:patch|diff)\b"
)
_PROSE = re.compile(r"(?ms)^( *)(?:about|extra):.*?(?=^(?!\1 )[ -]*\w|\Z)")
_SHORTEST = 5


def _words(text: str) -> list[str]:
    """Returns the runs of letters, and also each whole name that has several parts."""
    runs = (word for word in _WORD.findall(text) if len(word) >= _SHORTEST)
    return [word.lower() for word in (*runs, *_NAME.findall(text))]


def _swaps(word: str) -> Iterator[str]:
    return (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1))


def _edits(word: str) -> Iterator[str]:
    """Yields the word with a letter more, less or other. In a plain word, another first letter is no slip."""
    for index in range(0 if "_" in word else 1, len(word)):
        head, tail = word[:index], word[index:]
        if tail != "s" and tail[0] != "_":
            yield from [head + tail[1:]] if tail[1:] or "_" in word or head[-1] == tail else ()
        for letter in ascii_lowercase:
            yield from (head + letter + tail, head + letter + tail[1:])


def slips(texts: dict[Path, str], merged: Iterable[str]) -> Iterator[tuple[str, str, Place]]:
    """Yields each doubtful word with the one that was meant. What was built and merged is taken to be right."""
    usual, built = set(_USUAL.split()), {word for text in merged for word in _words(text)}
    counts = Counter(word for text in texts.values() for word in _words(text))
    doubtful = {}
    for word in (one for one in counts.keys() - usual - built if counts[one] <= 2):
        near = (one for one in (*_swaps(word), *(_edits(word) if built else ())) if one != word)
        right = (one for one in near if one in usual or (one in built and counts[one]) or counts[one] > counts[word])
        # Short words are often a letter apart, so there the other one must be all over the recipe.
        if meant := next(
            (
                one
                for one in right
                if len(word) > _SHORTEST or sorted(one) == sorted(word) or (one in usual and counts[one] > 2)
            ),
            "",
        ):
            doubtful[word] = meant
    for path, text in texts.items() if doubtful else ():
        code = _PROSE.sub(lambda found: "\n" * found[0].count("\n"), text) if path.suffix == ".yaml" else text
        for number, line in enumerate(code.split("\n"), 1):
            for word in sorted(doubtful.keys() & set(_words(_NOT_CODE.sub("", line))), key=len)[:1]:
                yield word, doubtful[word], Place(str(path), number)


@recipe_rule("word-misspelt")
def word_misspelt(subject: Subject) -> Iterator[Problem]:
    if not subject.project.model_file:
        for word, meant, place in slips(subject.project.written_files, merged_files(subject).values()):
            yield Problem(f"{word} looks like a slip", place, f"did you mean {meant}?", "warning", cause=word)
