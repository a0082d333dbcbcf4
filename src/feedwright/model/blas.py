"""BLAS flavours: what each needs, sets and links."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feedwright.errors import ModelError
from feedwright.model.conditions import ALWAYS, Condition, any_of
from feedwright.model.items import When, first_match, when
from feedwright.model.names import PREFIX, key, osx, unix, var, win, x86_64
from feedwright.model.script import Conflict, Env

BLAS_KEY = key("blas_impl")


@dataclass(frozen=True, kw_only=True)
class Flavour:
    name: str
    key: str
    """This is its value of blas_impl, and its word in build strings."""
    neutral: bool
    """It is built against the netlib interface, so that the implementation is chosen at install time."""
    links: tuple[str, ...]
    """The core needs at least one library whose name matches one of these globs."""
    never_links: tuple[str, ...]
    """The core needs no library that matches one of these."""
    offset: int = 0
    platforms: Condition = ALWAYS
    platforms_text: str = ""
    run: tuple[str, ...] = ()
    python_run: tuple[str, ...] = ()

    @property
    def chosen(self) -> Condition:
        return BLAS_KEY.is_(self.key)


_NEUTRAL = ("libblas.*", "libcblas.*", "liblapack.*")
_OPENBLAS = ("libopenblas*", "openblas*.dll")
_MKL = ("libmkl*", "mkl_*.dll")

mkl = Flavour(
    name="mkl",
    key="mkl",
    neutral=False,
    links=_MKL,
    never_links=(*_NEUTRAL, *_OPENBLAS),
    offset=100,
    platforms=x86_64,
    platforms_text="x86-64",
    run=("libblas * *mkl",),
)
openblas = Flavour(
    name="openblas", key="generic", neutral=True, links=_NEUTRAL, never_links=(*_OPENBLAS, *_MKL), python_run=("nomkl",)
)
accelerate = Flavour(
    name="accelerate",
    key="accelerate",
    neutral=True,
    links=_NEUTRAL,
    never_links=(*_OPENBLAS, *_MKL),
    offset=50,
    platforms=osx,
    platforms_text="macOS",
    run=("libblas * *accelerate",),  # the glob also takes in newaccelerate
    python_run=("nomkl",),
)
FLAVOURS = (mkl, openblas, accelerate)


class Blas:
    """The flavours that a recipe offers. Each attribute is a list for the field that it is named after."""

    name = str(BLAS_KEY)

    def __init__(self, *flavours: Flavour) -> None:
        if not flavours or not all(isinstance(flavour, Flavour) for flavour in flavours):
            raise ModelError("Blas() takes one or more of mkl, openblas and accelerate, without quotes")

        def each(pick: Callable[[Flavour], Any], why: str = "") -> list[When]:
            return [when(flavour.chosen, pick(flavour), why=why) for flavour in flavours if pick(flavour)]

        neutral = any_of(*(flavour.chosen for flavour in flavours if flavour.neutral))
        direct = any_of(*(flavour.chosen for flavour in flavours if not flavour.neutral))
        offered = any_of(*(flavour.chosen for flavour in flavours if flavour == openblas))
        self.host = [when(direct, "mkl-devel", "libcblas * *_mkl"), when(neutral, "libcblas", "liblapack")]
        self.core_host = [when(neutral, "libblas", why="only the core calls the Fortran interface")]
        self.run = each(lambda flavour: flavour.run)
        self.python_run = each(lambda flavour: flavour.python_run)
        self.run_constrained = [
            when(
                unix & offered,
                "libopenblas * openmp_*",
                "openblas * openmp_*",
                why="an OpenBLAS with its own threads can hang when it is called from OpenMP",
            )
        ]
        self.build_offsets = each(lambda flavour: flavour.offset, "so that the solver prefers the vendor's BLAS")
        self.env = [
            each(lambda f: f.platforms_text and when(~f.platforms, Conflict(f"{f.name} needs {f.platforms_text}"))),
            first_match(
                when(direct, Env("BLAS", "MKL")),
                when(
                    neutral,
                    Env("BLAS", "OpenBLAS"),
                    first_match(when(win, Env("OpenBLAS_HOME", var("LIBRARY_PREFIX"))), Env("OpenBLAS_HOME", PREFIX)),
                    why="this finder is pointed at the netlib interface, so the BLAS can be swapped at install time",
                ),
                Conflict(
                    f"blas_impl is {self.name}, but must be one of {', '.join(flavour.key for flavour in flavours)}"
                ),
            ),
        ]
