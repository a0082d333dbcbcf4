"""Whether the BLAS that the binaries need is the one that the metadata promises."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from posixpath import basename

from feedwright.auditing.rules.case import Case, Findings, finding, rule, some
from feedwright.model.blas import FLAVOURS, Flavour
from feedwright.profiles import pytorch

_INTERFACES = ("libblas", "libcblas", "liblapack", "liblapacke")
# Each implementation's libraries, by the word in the names of its packages and in the builds of the interfaces.
_IMPLEMENTATIONS = {
    "openblas": ("libopenblas*", "openblas*.dll"),
    "mkl": ("libmkl*", "mkl_*.dll"),
    "blis": ("libblis*",),
    "nvpl": ("libnvpl_*",),
}
_CORES = ("libtorch_cpu.so", "libtorch_cpu.dylib", "torch_cpu.dll")


@rule("blas-tied")
def blas_tied(case: Case) -> Findings:
    interfaces = [spec for name in _INTERFACES for spec in case.depends.get(name, ())]
    promised = " ".join([case.package.index.name, *case.package.index.depends])
    for word, patterns in _IMPLEMENTATIONS.items():
        if interfaces and word not in promised:
            for library in _matching(case.users, patterns):
                if basename(library).lower() not in case.package.listing.libraries:
                    yield finding(
                        "error",
                        f"{library} is needed by {some(case.users[library])}, but the metadata allows any BLAS;"
                        " it breaks when a user picks another",
                        case.users[library][0],
                        "link with the netlib builds of libblas, libcblas and liblapack in host",
                    )


@rule("blas-flavour")
def blas_flavour(case: Case) -> Findings:
    if not (flavour := _flavour(case)):
        return
    # On Windows, and beside an MKL core, the interface libraries lead to the same implementation.
    cores = [path for path in case.binaries if basename(path) in _CORES]
    for library in _matching(case.users, flavour.never_links):
        users = case.users[library]
        is_interface = not any(_matching([library], patterns) for patterns in _IMPLEMENTATIONS.values())
        harmless = is_interface and (case.system == "win" or set(users).isdisjoint(cores))
        message = f"{library} is needed by {some(users)}, which does not fit the {flavour.name} flavour"
        yield finding("warning" if harmless else "error", message, users[0], "check BLAS and the host requirements")
    for path in cores:
        if not _matching(case.binaries[path].needed, flavour.links):
            message = f"{path} needs none of {', '.join(flavour.links)}, so it was not built with {flavour.name}"
            yield finding("error", message, path, "see which BLAS the configure step found")


def _flavour(case: Case) -> Flavour | None:
    if case.expected.blas:
        return next(flavour for flavour in FLAVOURS if case.expected.blas in (flavour.name, flavour.key))
    # Other projects use the same words for other linkage.
    is_meant = case.package.index.name in pytorch.PACKAGES or case.package.recipe.asks_for_pytorch_profile
    words = case.package.index.build.split("_") if is_meant else []
    return next((flavour for flavour in FLAVOURS if flavour.key in words), None)


def _matching(libraries: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return [library for library in libraries if any(fnmatchcase(basename(library).lower(), glob) for glob in patterns)]
