"""One job as plain values. Models and hand-written recipes both resolve to these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain
from typing import Literal

from feedwright.errors import Place

HASH_PLACEHOLDER = "h1234567"
"""Stands for the hash in a build string, which is known only after solving."""
PROFILE_KEY = "feedwright-profile"
Axis = tuple[Mapping[str, str], ...]
"""The rows of values of one variant key, or of several that are zipped."""


@dataclass(frozen=True)
class Job:
    """A job is what CI runs at once: one file of .ci_support, or one variant of the recipe's top level."""

    id: str
    platform: str
    build_platform: str
    variant: Mapping[str, str]
    """The keys that have one value in this job."""
    pythons: Axis = ()
    """For each of the job's Pythons, `python`, `numpy` and the keys that are zipped with them."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """Variant entries that are not axes, such as `pin_run_as_build`."""
    config: str = ""
    """The stem of its file in .ci_support, where there is one."""
    axes: tuple[Axis, ...] = ()
    """The other keys that vary inside the job. Only the outputs that use one are built for each of its values."""
    retyped: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """These keys have a whole number without quotes, or true or false in quotes, which matters to a recipe.yaml."""

    @property
    def values(self) -> dict[str, list[str]]:
        """Each key with all the values that it has in this job."""
        found: dict[str, dict[str, None]] = {}
        for row in chain([self.variant], self.pythons, *self.axes):
            for key, value in row.items():
                found.setdefault(key, {})[value] = None
        return {key: list(values) for key, values in found.items()}

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(name.strip() for name in self.values.get("channel_sources", ["conda-forge"])[0].split(","))

    @property
    def cuda_version(self) -> str:
        """The toolkit's version, or the text "None" if no output of the job can have one."""
        return next((one for one in self.values.get("cuda_compiler_version", ()) if one != "None"), "None")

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
    why_is_stated: bool = field(default=False, compare=False)
    """This is false if the reason is a comment nearby, which may be a mere heading."""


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
    settings: tuple[tuple[str, str], ...] = ()
    """Each other key that a meta.yaml gives it, such as `md5` or `fn`, with its value."""


@dataclass(frozen=True, kw_only=True)
class Statement:
    """A part of an output's script, with where it is written, the condition that let it in, and its reason."""

    place: Place | None = field(default=None, compare=False)
    condition: str = field(default="", compare=False)
    why: str = field(default="", compare=False)
    certain: bool = True
    """This is false if its condition reads a variable of the machine that builds, such as CI."""


@dataclass(frozen=True)
class Script(Statement):
    """Code that someone wrote: a file, or text inside the recipe."""

    file: str
    """Its absolute path, or that of the recipe that holds its text. The file may be missing."""
    suffix: str
    """This says what reads it: `.sh`, `.bat`, or anything else for another interpreter."""
    text: str | None = None
    """With this the file is not read. Blank lines lead up to the line on which it is written."""


@dataclass(frozen=True)
class Export(Statement):
    """A variable that the recipe sets or edits."""

    name: str
    value: str | None
    """As the job's shell has it between double quotes. With None, the variable is only edited."""
    edits: tuple[tuple[str, str, str], ...] = ()
    """Each is `drop`, `replace` or `extend`, with a glob of words and a text. They come before the value."""


@dataclass(frozen=True)
class Operation(Statement):
    """Something that a model asks for by name, such as the compile or an Expect."""

    description: str
    compiles: bool = False


@dataclass(frozen=True)
class ResolvedOutput:
    """One package. An output appears once for each Python, and each other variant, that it is built for."""

    name: str
    version: str
    build_number: int
    build_string: str
    python: str = ""
    """Such as `3.13` or `3.14t`; empty for an output that is built once."""
    lists: Mapping[str, Facts] = field(default_factory=dict)
    """By their path in meta.yaml: `requirements.host`, `build.run_exports`, `test.commands` and so on."""
    variant: Mapping[str, str] = field(default_factory=dict)
    """Its values of those keys of the job's `axes` that it uses."""
    role: Literal["core", "python", "plain"] = "plain"
    """The core is built first, and a `python` output takes over its build tree."""
    options: Mapping[str, Facts] = field(default_factory=dict)
    """Each other setting by its path, such as `build.noarch` or `files`."""
    about: Mapping[str, Facts] = field(default_factory=dict)
    script: tuple[Script | Export | Operation, ...] = field(default=(), compare=False)
    """These run in order, in one shell."""

    @property
    def label(self) -> str:
        """What tells it from the other builds of its name, such as `3.13` or `r_base=4.5`."""
        return f"{self.python} {self.variant_label}".strip()

    @property
    def variant_label(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.variant.items())


@dataclass(frozen=True)
class Unread:
    """A key of a meta.yaml that conda-build passes over, or does not take as it was meant."""

    kind: Literal["repeated", "replaced", "unknown", "mapping", "blank", "bare"]
    """A repeated key loses a list or a section, and a replaced one a single value. A mapping stands for text.

    A blank is an empty item of the key's list, and a bare key has no value.
    """
    section: str
    key: str
    line: int
    earlier: int = 0
    """The line on which the same key stood before."""
    homes: tuple[str, ...] = ()
    """The sections that have such a key."""
    known: tuple[str, ...] = ()
    """The keys of this section."""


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
    staging: tuple[ResolvedOutput, ...] = ()
    """What is built first and is no package: a top level that is no output, or a recipe.yaml's staging outputs.

    A staging output has no version, since rattler-build does not give its script one.
    """
    used_keys: frozenset[str] = field(default=frozenset(), compare=False)
    """The variant keys that the recipe names in a way that its engine sees."""
    profile: Fact | None = None
    """The profile that the recipe asks for under `extra`."""
    unread: tuple[Unread, ...] = field(default=(), compare=False)

    @property
    def parts(self) -> tuple[ResolvedOutput, ...]:
        """All that is built, with the core first."""
        return (*self.staging, *self.outputs)


def edited_words(value: str, action: str, glob: str, text: str) -> str:
    """Applies one of an Export's edits to a variable's value."""
    new = {"drop": "", "replace": "{1}", "extend": "{0}{1}"}[action]
    return " ".join(filter(None, (new.format(w, text) if fnmatchcase(w, glob) else w for w in value.split())))
