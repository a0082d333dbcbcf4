"""A recipe: its outputs, tests and patches."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from feedwright.model.archs import CudaArchs
from feedwright.model.conditions import NEVER, Condition
from feedwright.model.items import Items, Part
from feedwright.model.script import Backend, Conflict, Env, Expect, Flags, OnActivate, Step
from feedwright.model.toolkits import Toolkit


@dataclass(frozen=True)
class Patch(Part):
    """A file under patches/ or patches_submodules/NAME/, whose own paths start at the source root."""

    path: str


@dataclass(frozen=True)
class Inherit(Part):
    """The patch series inside a published conda-forge package, with its conditions and its licence files."""

    name: str
    version: str
    build: str
    _: KW_ONLY
    sha256: str
    platform: str = "linux-64"

    @property
    def folder(self) -> str:
        """Its files lie in this folder of the recipe."""
        return f"inherited/{self.name}-{self.version}"

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}-{self.build}"


@dataclass(frozen=True, kw_only=True)
class Pytest(Part):
    """A test command. Each skip is a `-k` expression such as "TestNN and test_grid_sample"."""

    files: "Items[str]"
    skip: "Items[str]" = ()
    options: str = ""


@dataclass(frozen=True, kw_only=True)
class Test(Part):
    __test__ = False  # for pytest, which collects by name

    requires: "Items[str]" = ()
    imports: "Items[str]" = ()
    files: "Items[str]" = ()
    source_files: "Items[str]" = ()
    commands: "Items[str | Pytest]" = ()


@dataclass(frozen=True)
class Output(Part):
    name: str
    _: KW_ONLY
    string: str = ""
    reuses: "Output | None" = None
    """The core output, whose build tree this one takes over to compile its bindings."""
    build: "Items[str]" = ()
    host: "Items[str]" = ()
    run: "Items[str]" = ()
    run_constrained: "Items[str]" = ()
    run_exports: "Items[str]" = ()
    ignore_run_exports: "Items[str]" = ()
    ignore_run_exports_from: "Items[str]" = ()
    missing_dso_allowlist: "Items[str]" = ()
    missing_dso_whitelist: "Items[str]" = ()
    """This is conda-build's older name for `missing_dso_allowlist`. The entries of both count."""
    runpath_allowlist: "Items[str]" = ()
    script_env: "Items[str]" = ()
    options: Mapping[str, str | bool] = field(default_factory=dict)
    """These are the other keys of meta.yaml's `build` section."""
    steps: "Items[Step | OnActivate | Env | Flags | Conflict]" = ()
    """They run after this output has compiled."""
    test: Test | None = None


@dataclass(frozen=True, kw_only=True)
class About(Part):
    home: str
    summary: str
    license: str
    license_file: "Items[str]"
    license_family: str = ""
    description: str = ""
    dev_url: str = ""
    doc_url: str = ""


ABOUT_FIELDS = ("home", "dev_url", "doc_url", "summary", "description", "license", "license_family")


@dataclass(frozen=True, kw_only=True)
class Candidates(Part):
    """A version such as 2.14.0-rc1 comes from `url`, and builds only the variants whose `key` is true."""

    url: str
    key: str = "is_rc"


@dataclass(frozen=True, kw_only=True)
class Recipe(Part):
    outputs: "Items[Output]"
    """The first is the core, which is built once."""
    about: About
    anchor_python: str = ""
    """The Python that the core is built under. In the core's lists it is what a bare `python` means."""
    backend: "Items[Backend]" = ()
    platforms: Sequence[str] | Mapping[str, str] = ()
    """Target platforms, or a mapping from each to the platform that builds it. By default, this machine's."""
    patches: "Items[Patch | Inherit]" = ()
    submodules: Mapping[str, str] = field(default_factory=dict)
    """It maps a folder of patches_submodules/ to its path in the source, where the patches do not show it."""
    build_offsets: "Items[int]" = ()
    """They are added to the build number in meta.yaml."""
    env: "Items[Env | Flags | CudaArchs | Conflict | Step]" = ()
    prepare: "Items[Step | Env | Flags | Conflict]" = ()
    """They run after `env` and before each compile."""
    expect: "Items[Expect]" = ()
    skip: Condition = NEVER
    candidates: Candidates | None = None
    toolkits: Sequence[Toolkit] = ()
    extra: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Release:
    """The facts that live in meta.yaml, where conda-forge's bots edit them."""

    version: str
    build: int = 0
    url: str = ""
    """The URL is as meta.yaml writes it, so it may hold Jinja."""
    sha256: str = ""
    path: str = ""
    maintainers: tuple[str, ...] = ()

    @property
    def package_version(self) -> str:
        return self.version.replace("-", ".")

    @property
    def is_candidate(self) -> bool:
        return "rc" in self.version
