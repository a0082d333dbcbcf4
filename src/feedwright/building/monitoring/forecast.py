"""Says how long a script has left, from when each object was done in its earlier runs."""

from bisect import bisect_right
from collections.abc import Sequence

import msgspec


class Course(msgspec.Struct):
    """This is how one run of a script went."""

    points: list[tuple[int, float]]
    """Each is a number of objects, and the seconds since the start when so many were done. Both only grow."""
    seconds: float

    @property
    def objects(self) -> int:
        return self.points[-1][0] if self.points else 0

    def left(self, done: int, waited: float) -> float:
        """Returns the seconds that it had left with `done` objects, `waited` seconds after the last of them."""
        points = [(0, 0.0), *self.points]
        index = bisect_right(points, done, key=lambda point: point[0]) - 1
        if index == len(points) - 1:
            return max(self.seconds - points[-1][1] - waited, 0)
        (count, reached), (next_count, next_reached) = points[index : index + 2]
        pace = (next_reached - reached) / (next_count - count)
        # A slow object uses up its own time, and not that of those after it.
        return self.seconds - reached - pace * (done - count) - min(waited, pace)


class History(msgspec.Struct):
    """A run from the cache takes a small part of the time, so the last run of each kind is kept."""

    compiled: Course | None = None
    cached: Course | None = None
    objects: int = 0
    """The last run made this many."""

    def add(self, course: Course, misses: int) -> None:
        if course.objects and misses * 2 < course.objects:
            self.cached = course
        else:
            self.compiled = course
        self.objects = course.objects

    def left(self, done: int, waited: float, share_compiled: float) -> float | None:
        """`share_compiled` is the share of the latest objects that the cache lacked. None means unknown."""
        if self.compiled is None:
            return self.cached.left(done, waited) if self.cached and share_compiled < 0.5 else None
        slow, count = self.compiled.left(done, waited), self.compiled.objects
        # Until a run has come from the cache, that is taken to leave only what follows the last object.
        quick = self.cached.left(done, waited) if self.cached else min(slow, self.compiled.left(count, 0))
        return share_compiled * slow + (1 - share_compiled) * quick


def share_compiled(samples: Sequence[tuple[int, int]], latest: int) -> float:
    """Each sample is the objects and the misses so far. The answer is for at least the `latest` objects."""
    objects, misses = samples[-1]
    before = next((sample for sample in reversed(samples) if objects - sample[0] >= latest), (0, 0))
    return (misses - before[1]) / (objects - before[0]) if objects else 1
