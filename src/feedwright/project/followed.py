"""One job with its scripts followed, which is what rules look at."""

import re
from dataclasses import dataclass
from functools import cached_property

from feedwright.emit.common import HELPER
from feedwright.errors import InputError, Place
from feedwright.events import Reporter
from feedwright.model import archs
from feedwright.model.conditions import version_numbers
from feedwright.model.toolkits import Toolkit, find_toolkit
from feedwright.project.project import Project
from feedwright.project.variants import key_place
from feedwright.resolved import Fact, Job, Operation, ResolvedJob, ResolvedOutput
from feedwright.scripts import Trace, follow

CUDA_KEY = "cuda_compiler_version"
_CLANG_FOR_CUDA = re.compile(
    r"cuda_with_clang|config=cuda_clang|TF_CUDA_CLANG=1|(CUDACXX|CMAKE_CUDA_COMPILER)(:\w+)?=\S*clang|--cuda-gpu-arch"
)


def is_plain(value: str) -> bool:
    """Says whether a variable's value holds nothing that the shell would expand."""
    return not re.search("[$%!`]", value)


@dataclass(frozen=True)
class ArchList:
    variable: str
    place: Place | None
    numeric: list[archs.Arch]
    other_words: list[str]


@dataclass(frozen=True)
class FollowedJob:
    project: Project
    resolved: ResolvedJob
    report: Reporter

    @property
    def job(self) -> Job:
        return self.resolved.job

    @property
    def core(self) -> ResolvedOutput:
        return self.resolved.parts[0]

    @property
    def reusers(self) -> list[ResolvedOutput]:
        """The outputs that take over the core's build tree."""
        # An output of a recipe.yaml that asks for no tools only installs what its staging output compiled.
        staged = not self.core.version
        taking = (one for one in self.resolved.outputs if one.role == "python")
        return [one for one in taking if not staged or one.lists.get("requirements.build")]

    @cached_property
    def traces(self) -> list[tuple[ResolvedOutput, Trace]]:
        """Each part that has a script, with what that does. Builds that run the same script are followed once."""
        distinct: dict[object, ResolvedOutput] = {}
        for part in (part for part in self.resolved.parts if part.script):
            distinct.setdefault((part.name, part.script, part.variant_label), part)
        return [(part, follow(part, self.job, self.project.recipe_dir)) for part in distinct.values()]

    @property
    def all_traces(self) -> list[Trace]:
        return [trace for _, trace in self.traces]

    @cached_property
    def core_trace(self) -> Trace:
        return next(iter(self.all_traces), Trace())

    @property
    def has_handover(self) -> bool:
        """Says whether the core compiles through the helper."""
        if any(isinstance(part, Operation) and part.compiles for part in self.core.script):
            return True
        compiles = [command.text for command in self.core_trace.commands if command.compiles]
        return bool(compiles) and HELPER in compiles[0]

    @cached_property
    def environment(self) -> dict[str, Fact]:
        """What the core's compile sees."""
        passed = ((one, *one.value.partition("=")) for one in self.core.lists.get("build.script_env", ()))
        return {name: Fact(value, one.place) for one, name, sign, value in passed if sign} | self.core_trace.environment

    def value(self, name: str) -> str:
        return self.environment[name].value if name in self.environment else ""

    def place(self, name: str) -> Place | None:
        return self.environment[name].place if name in self.environment else None

    def place_of_key(self, key: str = CUDA_KEY) -> Place:
        files = [path for path in self.project.ci_support_files if path.stem == self.job.config]
        places = [key_place(path, key) for path in (*reversed(self.project.variant_stack), *files)]
        return next((place for place in places if place.line), Place(str(self.project.meta_file)))

    @property
    def cuda_version(self) -> tuple[int, ...]:
        """This is empty unless the job names one toolkit."""
        return version_numbers(self.job.variant.get(CUDA_KEY, ""))

    @property
    def toolkit(self) -> Toolkit | None:
        return find_toolkit(self.job.variant.get(CUDA_KEY, ""), self.project.toolkits)

    @property
    def cuda_platform(self) -> str:
        """The platform as NVIDIA divides them, with `sbsa` or `tegra` for linux-aarch64."""
        job = self.job
        return job.variant.get("arm_variant_type", "sbsa") if job.platform == "linux-aarch64" else job.platform

    @cached_property
    def compiles_cuda(self) -> bool:
        needs = (fact.value for one in self.resolved.parts for fact in one.lists.get("requirements.build", ()))
        return bool(self.cuda_version) and any(re.match(r"(cuda-)?nvcc", spec) for spec in needs)

    @cached_property
    def clang_compiles_cuda(self) -> bool:
        """Says whether a script chooses clang for CUDA code, in which case nvcc's limits do not hold."""
        said = [f"{name}={fact.value}" for trace in self.all_traces for name, fact in trace.assignments]
        said += (command.text for trace in self.all_traces for command in trace.commands)
        return bool(self.cuda_version) and any(map(_CLANG_FOR_CUDA.search, said))

    @cached_property
    def arch_list(self) -> ArchList | None:
        variable = next(filter(self.value, (archs.TORCH_VARIABLE, *archs.CMAKE_VARIABLES)), None)
        if not (variable and self.cuda_version):
            return None
        found = ArchList(variable, self.place(variable), [], [])
        for word in self.value(variable).replace(";", " ").split() if is_plain(self.value(variable)) else ():
            try:
                found.numeric.extend(archs.read_archs(word.replace("-virtual", ""), variable))
            except InputError:
                found.other_words.append(word)
        return found


def with_valid_archs(fix: str, toolkit: Toolkit | None) -> str:
    return f"{fix}; CUDA {toolkit.version} has {toolkit.archs}" if toolkit else fix
