"""What rules look at. Here a model and a hand-written recipe become alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, ModelError, Place
from feedwright.events import Reporter
from feedwright.model import conditions as c
from feedwright.model.items import Entry
from feedwright.model.script import Env, Flags, Step
from feedwright.model.text import Variable
from feedwright.project import Project
from feedwright.project.handwritten_text import Line, read_lines
from feedwright.project.lock import read_lock
from feedwright.resolve import DEFAULT_PYTHON, fact
from feedwright.resolved import Fact, Job, ResolvedJob, ResolvedOutput
from feedwright.scripts import Trace, follow
from feedwright.world.files import read_text

TORCH = ("libtorch", "pytorch")


def package_name(spec: str) -> str:
    return re.split(r"[\s<>=!~\[]", spec.strip().rpartition("::")[2], maxsplit=1)[0]


@dataclass(frozen=True)
class Build:
    """One job, with its scripts followed."""

    subject: "Subject"
    resolved: ResolvedJob
    scripts: Mapping[str, Sequence[Fact]]
    """The paths of each output's script files."""

    @property
    def job(self) -> Job:
        return self.resolved.job

    @property
    def core(self) -> ResolvedOutput:
        return self.resolved.outputs[0]

    @cached_property
    def torch_version(self) -> tuple[int, ...]:
        """Empty unless this is PyTorch itself."""
        return c.version_numbers(self.core.version) if self.core.name in TORCH else ()

    @cached_property
    def reusers(self) -> list[ResolvedOutput]:
        """The outputs that take over the core's build tree."""
        project = self.subject.project
        if project.model_file:
            names = {name.value for one in project.flat.outputs if one.role == "python" for name in one.names}
        else:
            names = {"pytorch"} if self.core.name == "libtorch" else set()
            shared = {str(path) for trace in self.traces[self.core.name] for path in trace.files}
            keeping = {path for path in shared if re.search(r"CMakeCache\.txt|handover\.py", read_text(Path(path)))}
            for name, traces in self.traces.items():
                names |= {name for trace in traces if trace.compiles and keeping & set(map(str, trace.files))}
        return [one for one in self.resolved.outputs if one.name in names and one.name != self.core.name]

    @property
    def torch_like(self) -> bool:
        """Whether the environment reaches CMake as it does in PyTorch, into a build tree that is kept."""
        return bool(self.torch_version or (self.subject.project.model_file and self.reusers))

    @cached_property
    def traces(self) -> dict[str, list[Trace]]:
        found = {}
        for name, output in {one.name: one for one in reversed(self.resolved.outputs)}.items():
            paths = (Path(script.value) for script in self.scripts.get(name, ()))
            known = {
                "PKG_NAME": name,
                "PKG_VERSION": output.version,
                "RECIPE_DIR": str(self.subject.project.recipe_dir),
            }
            found[name] = [follow(p, self.job, known) for p in paths if p.suffix in (".sh", ".bat") and p.is_file()]
        return found

    @cached_property
    def all_traces(self) -> list[Trace]:
        return [trace for traces in self.traces.values() for trace in traces]

    @cached_property
    def environment(self) -> dict[str, Fact]:
        """What the core's compile sees."""
        stated = dict(self.resolved.environment) if self.subject.project.model_file else {}
        for passed in self.core.lists.get("build.script_env", ()):
            name, sign, value = passed.value.partition("=")
            stated = {name: Fact(value, passed.place)} | stated if sign else stated
        return stated | {name: one for trace in self.traces[self.core.name] for name, one in trace.environment.items()}

    def value(self, name: str) -> str:
        return self.environment[name].value if name in self.environment else ""

    @cached_property
    def overwritten(self) -> list[tuple[str, Fact, Fact]]:
        """Each value that another replaces before anything has read it."""
        found = [one for trace in self.all_traces for one in trace.overwritten]
        last: dict[str, Entry[Any]] = {}
        for entry in taken(self.subject.project.flat.setup, self.job) if self.subject.project.model_file else ():
            if isinstance(part := entry.value, Env) and part.name in last:
                earlier = last[part.name]
                if str(Variable(part.name)) not in str(part.value):
                    before = fact(str(getattr(earlier.value, "value", earlier.value)), earlier)
                    found.append((part.name, before, fact(str(part.value), entry)))
            if isinstance(part, Env | Flags):
                last[part.name] = entry
        return found


def taken(entries: Sequence[Entry[Any]], job: Job) -> Iterator[Entry[Any]]:
    variant = {**DEFAULT_PYTHON, **job.variant, **(job.pythons[0] if job.pythons else {})}
    variant |= {"target_platform": job.platform, "build_platform": job.build_platform}
    return (entry for entry in entries if c.holds(entry.condition, variant))


class Subject:
    def __init__(self, project: Project, globs: Sequence[str], report: Reporter) -> None:
        self.project, self.globs, self.report = project, globs, report
        self.not_run: set[str] = set()
        """Rules that could not run on this machine."""
        self.refusals: list[tuple[Job, ModelError]] = []
        """The jobs that a model refuses. Reading `builds` fills it."""
        self._failure: InputError | None = None

    @cached_property
    def builds(self) -> list[Build]:
        """Raises what the recipe raises, without rendering it again."""
        if self._failure is None:
            try:
                return list(self._modelled() if self.project.model_file else self._handwritten())
            except InputError as error:
                self._failure = error
        raise self._failure

    def _modelled(self) -> Iterator[Build]:
        project, flat = self.project, self.project.flat
        for job in project.jobs(self.globs):
            try:
                resolved = project.resolve_job(job)
            except ModelError as error:
                self.refusals.append((job, error))
                continue
            suffix = ".bat" if job.platform.startswith("win-") else ".sh"
            scripts: dict[str, list[Fact]] = {}
            for output in flat.outputs:
                entries = taken([*(flat.setup if output.role == "core" else ()), *output.steps], job)
                steps = (entry for entry in entries if isinstance(entry.value, Step))
                found = [fact(str(project.recipe_dir / "steps" / f"{e.value.name}{suffix}"), e) for e in steps]
                scripts |= {name.value: found for name in output.names}
            yield Build(self, resolved, scripts)

    def _handwritten(self) -> Iterator[Build]:
        from feedwright.project.handwritten_render import render

        folder, jobs = self.project.recipe_dir, self.project.resolve(self.globs, self.report)
        for resolved, rendered in zip(jobs, render(folder, [one.job for one in jobs], self.report), strict=True):
            default = folder / ("bld.bat" if resolved.job.platform.startswith("win-") else "build.sh")
            scripts: dict[str, list[Fact]] = {}
            for position, output in enumerate(rendered.outputs):
                named = output.lists.get("script") or output.lists.get("build.script", [])
                scripts[output.name] = [
                    Fact(str(folder / name), Place(str(self.project.meta_file), line or None))
                    for name, line in named
                    if re.fullmatch(r"[\w./-]+\.(sh|bat|py)", name)
                ]
                # The top-level script runs first, whether or not an output packages what it installs.
                if position == 0 and default.exists():
                    scripts[output.name][:0] = [Fact(str(default))]
            yield Build(self, resolved, scripts)

    @cached_property
    def lines(self) -> list[Line]:
        """Those of a hand-written meta.yaml."""
        return [] if self.project.model_file else read_lines(read_text(self.project.meta_file))

    @cached_property
    def written_files(self) -> dict[Path, str]:
        """The text of each recipe file that people write, which leaves out generated files and patches."""
        project = self.project
        generated = read_lock(project.recipe_dir).generated if project.model_file else {}
        suffixes = (".sh", ".bat", ".yaml", *[".py"] * bool(project.model_file))
        found = (path for pattern in ("*", "*/*.sh", "*/*.bat") for path in sorted(project.recipe_dir.glob(pattern)))
        skipped = {project.recipe_dir / name for name in generated}
        paths = [path for path in found if path.suffix in suffixes and path.is_file() and path not in skipped]
        return {path: read_text(path) for path in (*paths, *project.variant_files)}

    def script_files(self, suffix: str) -> dict[Path, str]:
        return {path: text for path, text in self.written_files.items() if path.suffix == suffix}

    @cached_property
    def values(self) -> dict[str, set[str]]:
        """What each variant key is in any job, whether or not that job is checked or skipped."""
        found: dict[str, set[str]] = {}
        for job in self.project.candidate_jobs:
            for variant in (job.variant, *job.pythons):
                for key, value in variant.items():
                    found.setdefault(key, set()).add(value)
        return found

    @cached_property
    def variant_words(self) -> set[str]:
        """Keys and values in the variant files, also those for platforms that have no job here."""
        return {word for path in self.project.variant_files for word in re.findall(r"[\w.-]+", read_text(path))}

    @property
    def matrix_is_whole(self) -> bool:
        """If not, conda-forge's global pins may add keys."""
        return bool(self.project.model_file or self.project.ci_support_files)
