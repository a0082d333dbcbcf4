"""One job as rules see it. Here a model and a hand-written recipe become alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feedwright.checks.script_lists import taken
from feedwright.checks.specs import Pin, sibling_pins
from feedwright.model import conditions as c
from feedwright.model.items import Entry
from feedwright.model.script import Env, Flags
from feedwright.model.text import in_shell
from feedwright.resolve import fact
from feedwright.resolved import Fact, Job, ResolvedJob, ResolvedOutput
from feedwright.scripts import Trace, expansion_of, follow
from feedwright.system.files import read_text

if TYPE_CHECKING:
    from feedwright.checks.subject import Subject

TORCH = ("libtorch", "pytorch")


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
        stated = dict(self.resolved.environment)
        for passed in self.core.lists.get("build.script_env", ()):
            name, sign, value = passed.value.partition("=")
            stated = {name: Fact(value, passed.place)} | stated if sign else stated
        return stated | {name: one for trace in self.traces[self.core.name] for name, one in trace.environment.items()}

    @cached_property
    def pins(self) -> list[Pin]:
        return list(sibling_pins(self.resolved.outputs))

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
                if not re.search(expansion_of(part.name), in_shell(str(part.value), windows=False)):
                    before = fact(str(getattr(earlier.value, "value", earlier.value)), earlier)
                    found.append((part.name, before, fact(str(part.value), entry)))
            if isinstance(part, Env | Flags):
                last[part.name] = entry
        return found
