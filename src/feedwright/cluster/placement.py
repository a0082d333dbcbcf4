"""Which job goes to which worker."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from feedwright.cluster.messages import Machine
from feedwright.profiles import gb_per_compiler
from feedwright.resolved import ResolvedJob


@dataclass(frozen=True)
class Need:
    job: str
    platform: str
    build_platform: str
    memory: int
    """In bytes, for one compiler."""
    lost_on: list[str] = field(default_factory=list, compare=False)

    @classmethod
    def of(cls, resolved: ResolvedJob) -> "Need":
        job, gigabytes = resolved.job, gb_per_compiler(resolved)
        return cls(job.id, job.platform, job.build_platform, gigabytes * 10**9)

    def builds_on(self, machine: Machine) -> bool:
        return machine.platform in (self.platform, self.build_platform)

    def fits(self, machine: Machine) -> bool:
        return self.builds_on(machine) and machine.memory >= self.memory

    def __str__(self) -> str:
        platforms = " or ".join(dict.fromkeys((self.platform, self.build_platform)))
        return f"{self.job} needs {platforms} and {self.memory / 10**9:.0f} GB"


def assign(needs: Iterable[Need], idle: Mapping[str, Machine]) -> Iterator[tuple[Need, str]]:
    """The hungriest jobs choose first: a worker that has had them, one that can run their tests, the largest."""

    def rank(pair: tuple[Need, str]) -> tuple[int, ...]:
        need, machine = pair[0], idle[pair[1]]
        new, cross = need.job not in machine.jobs_run, machine.platform != need.platform
        return -need.memory, need.lost_on.count(pair[1]), new, cross, -machine.memory

    taken: set[Need | str] = set()
    for pair in sorted(((need, name) for need in needs for name in idle if need.fits(idle[name])), key=rank):
        if taken.isdisjoint(pair):
            taken.update(pair)
            yield pair
