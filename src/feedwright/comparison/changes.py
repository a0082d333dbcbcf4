"""The differences between two views of each job, each said once for all the jobs that it is in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from feedwright.comparison.files import BESIDE
from feedwright.comparison.views import Aspect, View
from feedwright.errors import InputError, Place
from feedwright.model.archs import CMAKE_VARIABLES, TORCH_VARIABLE, read_archs
from feedwright.project.job_words import describe
from feedwright.resolved import Fact

Action = Literal["added", "removed", "changed", "reordered"]
_ORDERED = ("script", "test.commands")
_SETTINGS = ("environment", "variant", "source", "package")
_NOT_HASHED = ("patches", "script", "environment", "files")
"""conda-build's hash does not cover these."""


@dataclass(frozen=True)
class Change:
    aspect: str
    """Such as `requirements.host`, `patches`, `environment`, `script` or `test.skips`."""
    action: Action
    subject: str
    before: str = ""
    after: str = ""
    outputs: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    """The labels of the builds that have it, such as `3.13` or `3.13 hdf5=2`. Empty if all of them do."""
    jobs: tuple[str, ...] = ()
    where: str = ""
    """The jobs in words, such as "aarch64 with CUDA 13.0 only"."""
    place: Place | None = None
    """In the newer recipe, or in the older one for what was removed."""

    @property
    def summary(self) -> str:
        what = f"{self.before} -> {self.after}" if self.before or self.after else self.action
        return f"{self.subject} {what}".strip()

    @property
    def scope(self) -> str:
        pythons = f"({'Python ' * self.pythons[0][0].isdigit()}{', '.join(self.pythons)})" if self.pythons else ""
        return " ".join(filter(None, [", ".join(self.outputs), pythons, self.aspect]))


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    changed: tuple[str, ...]
    """The ids of the newer recipe's jobs in which anything differs, and of those that are new."""
    tests_only: tuple[str, ...]
    """Those of `changed` in which only tests differ."""
    unchanged: tuple[str, ...]
    """These need no rebuild."""
    warnings: tuple[str, ...]


class _Difference(NamedTuple):
    action: Action
    subject: str
    before: str = ""
    after: str = ""


_Found = Iterator[tuple[_Difference, Place | None]]


def compare(before: Sequence[View], after: Sequence[View]) -> Comparison:
    old, new = ({view.job.id: view for view in views} for views in (before, after))
    everyone = [view.job for view in (old | new).values()]
    # For each difference: its outputs, and for each of those its jobs, with the Pythons that have it.
    found: dict[tuple[str, _Difference], dict[str, dict[str, set[str]]]] = {}
    places: dict[tuple[str, _Difference], Place | None] = {}
    for id in old | new:
        for aspect, difference, place in _job_differences(old.get(id), new.get(id)):
            key = (aspect.name, difference)
            found.setdefault(key, {}).setdefault(aspect.output, {}).setdefault(id, set()).add(aspect.build)
            places.setdefault(key, place)
    pythons = {id: _pythons(old[id]) & _pythons(new[id]) for id in old.keys() & new.keys()}
    changes = []
    for (name, difference), outputs in found.items():
        groups: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
        for output, jobs in outputs.items():
            by_pythons: dict[tuple[str, ...], list[str]] = {}
            for id, labels in jobs.items():
                some = () if "" in labels or (labels >= pythons[id] and name != "output") else tuple(sorted(labels))
                by_pythons.setdefault(some, []).append(id)
            for some, ids in by_pythons.items():
                groups.setdefault((some, tuple(sorted(ids))), []).append(output)
        for (some, these), names in groups.items():
            named = tuple(filter(None, names)) if name != "output" else ()
            where = describe(these, everyone)
            changes.append(Change(name, *difference, named, some, these, where, places[name, difference]))
    changes.sort(key=lambda change: (-len(change.jobs), change.jobs))
    touched: dict[str, set[str]] = {id: set() for id in new}
    for change in changes:
        for id in change.jobs:
            touched.get(id, set()).add(change.aspect)
    stale = [id for id, names in touched.items() if names & {*_NOT_HASHED} and not names & {"version", "build number"}]
    warning = f"patches or scripts changed ({describe(stale, everyone)}), but the build number did not: raise it"
    return Comparison(
        tuple(changes),
        tuple(id for id, names in touched.items() if names),
        tuple(id for id, names in touched.items() if names and all(name.startswith("test.") for name in names)),
        tuple(id for id, names in touched.items() if not names),
        (f"{warning}, or the new packages get the old ones' file names",) if stale else (),
    )


def _pythons(view: View) -> set[str]:
    return {aspect.build for aspect in view.aspects if aspect.build}


def _job_differences(old: View | None, new: View | None) -> Iterator[tuple[Aspect, _Difference, Place | None]]:
    if old is None or new is None:
        yield Aspect("job"), _Difference("added" if new else "removed", ""), None
        return
    if old.version != new.version:
        yield Aspect("version"), _Difference("changed", "", old.version, new.version), None
    if step := new.build_number - old.build_number:
        # Each job adds an offset of its own, so the step is what they share.
        yield Aspect("build number"), _Difference("changed", "", "N", f"N{step:+}"), None
    both = {(a.output, a.build) for a in old.aspects} & {(a.output, a.build) for a in new.aspects}
    names = [{aspect.output for aspect in view.aspects} for view in (old, new)]
    for aspect in {**new.aspects, **old.aspects}:
        before, after = old.aspects.get(aspect, ()), new.aspects.get(aspect, ())
        shared = (aspect.output, aspect.build) in both if aspect.build else all(aspect.output in n for n in names)
        if before != after and (shared or aspect.name == "output"):
            yield from ((aspect, *found) for found in _differences(aspect.name, before, after))


def _shown(value: str) -> str:
    return value.partition("\0")[0]


def _differences(name: str, before: Sequence[Fact], after: Sequence[Fact]) -> _Found:
    if name in _ORDERED:
        yield from _in_order(before, after)
        return
    # A patch is known by its content, so that renumbering is no change.
    old, new = (
        {f.value.partition("\0")[2] if name == "patches" else f.value: f for f in facts} for facts in (before, after)
    )
    gone, come = ([fact for k, fact in one.items() if k not in other] for one, other in ((old, new), (new, old)))
    subjects: dict[str, list[Fact]] = {}
    for fact in reversed(gone):
        subjects.setdefault(_subject(name, fact.value), []).append(fact)
    for fact in come:
        if earlier := subjects.get(_subject(name, fact.value)):
            yield from ((one, fact.place) for one in _edited(name, earlier.pop().value, fact.value))
        else:
            yield _Difference("added", _shown(fact.value)), fact.place
    yield from ((_Difference("removed", _shown(f.value)), f.place) for facts in subjects.values() for f in facts)
    if name == "patches" and [k for k in old if k in new] != [k for k in new if k in old]:
        yield _Difference("reordered", ""), None


def _in_order(before: Sequence[Fact], after: Sequence[Fact]) -> _Found:
    matcher = SequenceMatcher(None, [f.value for f in before], [f.value for f in after], autojunk=False)
    for tag, start, end, first, last in matcher.get_opcodes():
        if tag != "equal":
            yield from ((_Difference("removed", _shown(f.value)), f.place) for f in before[start:end])
            yield from ((_Difference("added", _shown(f.value)), f.place) for f in after[first:last])


def _subject(name: str, value: str) -> str:
    """Returns what two values have in common if one is an edit of the other."""
    if name in _SETTINGS:
        return value.partition("=")[0]
    if name.startswith(("requirements.", "build.run_exports")) or name == "test.requires":
        return re.split(r"[\s<>=!~]", value, maxsplit=1)[0]
    if name in ("patches", "files", BESIDE):
        return re.sub(r"^\d+-", "", _shown(value))
    listed = name.startswith(("test.", "build.ignore", "build.missing", "build.script_env", "about.license_file"))
    return value if listed else ""


def _edited(name: str, before: str, after: str) -> Iterator[_Difference]:
    subject, old, new = _subject(name, after), _shown(before), _shown(after)
    if name in ("patches", "files", BESIDE) or old == new:
        yield _Difference("changed", new)
        return
    old, new = (text.removeprefix(subject).removeprefix("=" * (name in _SETTINGS)).strip() for text in (old, new))
    words = [text.split() for text in (old, new)] if name == "environment" and " " in old + new else [[], []]
    if subject in (TORCH_VARIABLE, *CMAKE_VARIABLES):
        try:
            words = [[f"arch {arch}" for arch in read_archs(text, subject)] for text in (old, new)]
        except InputError:
            words = [[], []]
    if set(words[0]) == set(words[1]) or not set(words[0]) & set(words[1]) or "$(" in old + new:
        yield _Difference("changed", subject, old or "(none)", new or "(none)")
        return
    yield from (_Difference("removed", f"{subject}: {word}") for word in words[0] if word not in words[1])
    yield from (_Difference("added", f"{subject}: {word}") for word in words[1] if word not in words[0])
