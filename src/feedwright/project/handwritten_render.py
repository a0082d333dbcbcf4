"""Asks conda-build what a meta.yaml means, and remembers the answers."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import msgspec
from msgspec.structs import replace

from feedwright.errors import InputError, Place
from feedwright.events import Reporter
from feedwright.project import renders
from feedwright.project.matrix import variant_file
from feedwright.project.memory import files_under
from feedwright.resolved import Job, Unread
from feedwright.system.conda_build import adapter_command
from feedwright.system.files import digest, read_text
from feedwright.system.tools import CONDA_BUILD

Placed = list[tuple[str, int]]
"""Values, each with its line in meta.yaml, or 0."""
_READS_MORE = re.compile(
    r"\{%-?\s*(include|import|from|extends)\b|\{[{%][^}]*\b(load_\w+|(date)?time\b|RECIPE_DIR|(GIT|HG)_)"
)
"""Jinja whose result depends on more than the digest covers."""
_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\[[^\[\]\n]*\][^\n]*$", re.DOTALL | re.MULTILINE)
"""Jinja and selectors, in both of which conda-build offers each variable by its name."""
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class RenderedOutput(msgspec.Struct):
    name: str
    version: str
    number: int
    string: str
    python: str
    """Its value of the variant key, if it is built for each Python."""
    variant: dict[str, str]
    keys: list[str]
    """The variant keys that it uses."""
    top_level: bool
    """Whether the top level's script builds it."""
    lists: dict[str, Placed]
    """Every value of the output by its path, also those that are not lists."""
    reached: list[int]
    """The lines that selectors and Jinja let through."""


class Rendered(renders.Answer):
    """One job. It has no outputs if it is skipped."""

    outputs: list[RenderedOutput] = []
    sources: list[dict[str, Placed]] = []
    keys: list[str] = []
    """The variant keys that conda-build sees as used: by the top level if only those were asked for, or else at all."""
    staging: list[RenderedOutput] = []
    profile: Placed = []
    whole: str = "[]"
    """This is the JSON of each build's name and of all that conda-build holds about it, with nothing left out."""
    unread: list[Unread] = []
    variables: list[str] = []
    """The names that it looked up in `environ`, or that a `script_env` passes on."""
    volatile: bool = False


@dataclass(frozen=True)
class Renderer:
    recipe_dir: Path
    report: Reporter
    run_setup_py: bool = False
    """Whether `load_setup_py_data` may run the source's code."""

    def top_level_keys(self, jobs: Sequence[Job]) -> list[set[str]]:
        return [set(one.keys) for one in self.render(jobs, keys_only=True)]

    def render(self, jobs: Sequence[Job], *, keys_only: bool = False) -> list[Rendered]:
        file = self.recipe_dir / "meta.yaml"
        text = read_text(file)
        volatile = bool(_READS_MORE.search(text))
        asked = [
            {"built_on": job.build_platform, "variants": _variants(job, text), "keys_only": keys_only} for job in jobs
        ]
        # A variable that is named like a variant key would override it.
        offered = os.environ.keys() - {key for job in jobs for key in variant_file(job)}
        names = offered.intersection(re.findall(r"\w+", " ".join(_CODE.findall(text))))
        while True:  # conda-build gets no variable that the recipe does not read, and a computed name shows only now
            variables = {name: os.environ[name] for name in names}
            answers = self._ask(asked, variables) if volatile else self._remembered_or_asked(asked, variables)
            if not (more := offered.intersection(name for one in answers for name in one.variables) - names):
                break
            names |= more
        if any("codec can't decode" in one.error for one in answers):  # conda-build does not say which file
            for script in (path for pattern in ("*.sh", "*.bat") for path in self.recipe_dir.rglob(pattern)):
                read_text(script)
        if any(one.error and not one.line for one in answers) and (odd := _CONTROL.search(text)):  # nor this
            place = Place(str(file), text.count("\n", 0, odd.start()) + 1)
            raise InputError(f"YAML does not allow the control character {odd[0]!r}", place, hint="remove it")
        for one in answers:
            one.line = one.line or (_line_quoted_in(one.error, text) if one.error else 0)
        renders.raise_first_error(file, jobs, answers)
        return [replace(one, variables=sorted({*names, *one.variables}), volatile=volatile) for one in answers]

    def _remembered_or_asked(self, jobs: Sequence[object], variables: dict[str, str]) -> list[Rendered]:
        def inputs() -> str:
            return digest(_inputs_digest(self.recipe_dir), variables)

        return renders.remembered_or_asked(inputs, jobs, Rendered, lambda missing: self._ask(missing, variables))

    def _ask(self, jobs: Sequence[object], variables: dict[str, str]) -> list[Rendered]:
        command, file = adapter_command("render", self.report), self.recipe_dir / "meta.yaml"
        request = {"recipe": str(self.recipe_dir), "jobs": jobs, "run_setup_py": self.run_setup_py}
        return renders.ask("conda-build", command, file, request, variables, Rendered, self.report)


def _variants(job: Job, text: str) -> dict[str, object]:
    """conda-forge's CI adds the folder of the SDK to a macOS job's variant file, just before it builds."""
    reads_sdk = job.config and job.platform.startswith("osx-") and re.search(r"\{\{ *CONDA_BUILD_SYSROOT *\}\}", text)
    return ({"CONDA_BUILD_SYSROOT": ["/opt/MacOSX.sdk"]} if reads_sdk else {}) | variant_file(job)


def _inputs_digest(recipe_dir: Path) -> str:
    """Returns a digest of each file in the folder, and of the code that renders."""
    try:
        read = {name: one.content for name, one in files_under(recipe_dir).items()}
    except OSError:  # what cannot be read is never taken as unchanged
        return os.urandom(16).hex()
    code = [
        (files("feedwright.adapter") / f"{name}.py").read_bytes()
        for name in ("render", "tracing", "speedups", "allowlists", "unread")
    ]
    return digest(read, code, CONDA_BUILD.specs)


def _line_quoted_in(message: str, text: str) -> int:
    """conda-build names a bad value, but not its line."""
    lines = [line.split(" #")[0] for line in text.split("\n")]
    for word in sorted(re.findall(r"""['"]([^'"]{2,})['"]""", message), key=len, reverse=True):
        holding = (n for n, line in enumerate(lines, 1) if word in line and not line.lstrip().startswith("#"))
        if number := next(holding, None):
            return number
    return 0
