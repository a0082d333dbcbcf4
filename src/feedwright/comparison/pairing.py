"""Which older job, and which older build of an output, a newer one is to be compared with."""

from collections.abc import Sequence
from dataclasses import replace

from feedwright.comparison.views import View
from feedwright.resolved import Job


def paired(before: Sequence[Job], after: Sequence[Job]) -> dict[str, str]:
    """Returns, by the id of each newer job that has one, the id of the job that it follows on from.

    A job whose id is new follows the likest job of its platform that is gone. Several may follow the same one.
    """
    old, new = ({job.id for job in jobs} for jobs in (before, after))
    pairs = {job.id: job.id for job in after if job.id in old}
    gone = [job for job in before if job.id not in new]
    same_platform = {job.platform for job in before} & {job.platform for job in after}
    for job in (job for job in after if job.id not in old):
        # With no platform in common, any job is better than saying nothing of the recipe.
        if near := [one for one in gone if one.platform == job.platform or not same_platform]:
            pairs[job.id] = max(near, key=lambda one: _likeness(one, job, one.id not in pairs.values())).id
    return pairs


def _likeness(one: Job, other: Job, is_free: bool) -> tuple[int, ...]:
    ours, theirs = one.values, other.values
    words = len(set(one.id.split("-")) & set(other.id.split("-")))
    return one.has_cuda == other.has_cuda, words, sum(theirs.get(key) == value for key, value in ours.items()), is_free


def with_builds_paired(old: View, new: View) -> View:
    """Returns `old` so that each output has a build in common with `new`, even if all of its Pythons were replaced."""
    aspects = dict(old.aspects)
    for output in {aspect.output for aspect in old.aspects}:
        ours, theirs = ([one.build for one in view.aspects if one.output == output] for view in (old, new))
        if theirs and set(ours).isdisjoint(theirs):
            last = (
                one for one in old.aspects if (one.output, one.build) == (output, ours[-1]) and one.name != "output"
            )
            aspects |= {one._replace(build=theirs[0]): old.aspects[one] for one in last}
    return replace(old, aspects=aspects)
