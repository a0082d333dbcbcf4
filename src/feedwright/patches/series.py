"""Finds the distinct patch series of a job matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from feedwright.resolved import ResolvedJob, ResolvedPatch, ResolvedSource


@dataclass(frozen=True)
class Series:
    source: ResolvedSource
    """Its own `patches` are left empty, so that series on the same source have equal sources."""
    position: int
    """This is the source's index among a job's sources."""
    patches: tuple[ResolvedPatch, ...]
    jobs: tuple[str, ...]


def distinct_series(jobs: Sequence[ResolvedJob]) -> list[Series]:
    users: dict[tuple[int, ResolvedSource], list[str]] = {}
    for job in jobs:
        for position, source in enumerate(job.sources):
            if source.patches:
                users.setdefault((position, source), []).append(job.job.id)
    return [
        Series(replace(source, patches=()), position, source.patches, tuple(ids))
        for (position, source), ids in users.items()
    ]


def main_series(jobs: Sequence[ResolvedJob]) -> list[Series]:
    """Returns the series of the first source that has any."""
    series = distinct_series(jobs)
    return [one for one in series if one.position == min(other.position for other in series)]


def merged(series: Iterable[Series]) -> list[ResolvedPatch]:
    """Returns the patches of all series, each once, in the recipe's order."""
    order: list[ResolvedPatch] = []
    for one in series:
        at = 0
        for patch in one.patches:
            if patch not in order:
                # No job has both this patch and the next ones here, so only the recipe's lines can order them.
                while at < len(order) and order[at] not in one.patches and _line(order[at]) <= _line(patch):
                    at += 1
                order.insert(at, patch)
            at = order.index(patch) + 1
    return order


def _line(patch: ResolvedPatch) -> tuple[int, str]:
    return (patch.place and patch.place.line) or 0, patch.name
