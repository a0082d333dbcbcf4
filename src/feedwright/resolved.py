"""One job as plain values. Models and hand-written recipes both resolve to these."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from feedwright.errors import Place

HASH_PLACEHOLDER = "h1234567"
"""Stands for the hash in a build string, which is known only after solving."""


@dataclass(frozen=True)
class Job:
    """One CI job: one platform, BLAS and CUDA version, for all of its Pythons."""

    id: str
    platform: str
    build_platform: str
    variant: Mapping[str, str]
    """The keys that have one value in this job."""
    pythons: tuple[Mapping[str, str], ...] = ()
    """The keys that vary inside the job, one mapping for each Python."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Variant entries that are not axes, such as `pin_run_as_build`."""
    config: str = ""
    """The stem of its file in .ci_support, where there is one."""

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self.variant.get("channel_sources", "conda-forge").split(","))

    @property
    def cuda_version(self) -> str:
        """As the variant has it: the text "None" for a job without CUDA."""
        return self.variant.get("cuda_compiler_version", "None")

    @property
    def has_cuda(self) -> bool:
        return self.cuda_version != "None"

    @property
    def script_suffix(self) -> str:
        return ".bat" if self.platform.startswith("win-") else ".sh"


@dataclass(frozen=True)
class Fact:
    """A value, with where it is written, the selector that let it in, and its reason."""

    value: str
    place: Place | None = field(default=None, compare=False)
    condition: str = field(default="", compare=False)
    why: str = field(default="", compare=False)


Facts = tuple[Fact, ...]


@dataclass(frozen=True)
class ResolvedPatch:
    name: str
    """As the recipe lists it, such as `patches_submodules/tensorpipe/0001-x.patch`."""
    file: str
    """Its absolute path. An inherited patch is there after `Project.fetch_inherited()`."""
    inherited: bool = False
    place: Place | None = field(default=None, compare=False)
    condition: str = field(default="", compare=False)
    why: str = field(default="", compare=False)


@dataclass(frozen=True)
class ResolvedSource:
    urls: tuple[str, ...] = ()
    sha256: str = ""
    path: str = ""
    """Absolute, for a source that is a local folder."""
    git_url: str = ""
    git_rev: str = ""
    folder: str = ""
    patches: tuple[ResolvedPatch, ...] = ()
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ResolvedOutput:
    """One package. An output that is built for each Python appears once for each."""

    name: str
    version: str
    build_number: int
    build_string: str
    python: str = ""
    """Such as `3.13` or `3.14t`; empty for an output that is built once."""
    lists: Mapping[str, Facts] = field(default_factory=dict)
    """By their path in meta.yaml: `requirements.host`, `build.run_exports`, `test.commands` and so on."""


@dataclass(frozen=True)
class ResolvedJob:
    job: Job
    sources: tuple[ResolvedSource, ...]
    outputs: tuple[ResolvedOutput, ...]
    environment: Mapping[str, Fact] = field(default_factory=dict)
    """What the build script exports, in shell notation. `$NAME` inside NAME's own value is what it held before."""
    variables: tuple[str, ...] = field(default=(), compare=False)
    """The names of the caller's variables that the recipe reads as it renders, or passes on to a script."""
    volatile: bool = field(default=False, compare=False)
    """Whether rendering reads the clock, the source or other files, so that the same recipe may give another job."""
