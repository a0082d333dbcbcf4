"""The differences between two views of each job, each said once for all the jobs that it is in."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cache
from typing import Literal, NamedTuple

from feedwright.comparison.files import BESIDE
from feedwright.comparison.normal import bumped
from feedwright.comparison.pairing import paired, with_builds_paired
from feedwright.comparison.views import Aspect, View
from feedwright.errors import InputError, Place
from feedwright.model.archs import CMAKE_VARIABLES, TORCH_VARIABLE, read_archs
from feedwright.project.job_words import describe
from feedwright.resolved import Fact

Action = Literal["added", "removed", "changed", "reordered"]
_ORDERED = ("script", "test.commands")
_SETTINGS = ("environment", "variant", "source", "package")
_NEVER_FOLLOW = ("requirements.", "test.requires", "build.run_exports", "variant", "output", "package")
"""A dependency whose version happens to move with the package's is still a change."""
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

    def order(self) -> tuple[object, ...]:
        """Puts the widest changes first, and keeps those of the same jobs together."""
        return -len(self.jobs), self.jobs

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
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For each job whose id is new, the older job that it was compared with."""

    def with_changed(self, ids: Set[str], warning: str) -> "Comparison":
        """Returns this with those jobs counted as changed, for the reason that the warning gives."""
        return replace(
            self,
            changed=tuple(sorted((*self.changed, *(id for id in self.unchanged if id in ids)))),
            tests_only=tuple(id for id in self.tests_only if id not in ids),
            unchanged=tuple(id for id in self.unchanged if id not in ids),
            warnings=(*self.warnings, warning),
        )


class _Difference(NamedTuple):
    action: Action
    subject: str
    before: str = ""
    after: str = ""


_Found = Iterator[tuple[_Difference, Place | None]]


def compare(before: Sequence[View], after: Sequence[View]) -> Comparison:
    old, new = ({view.job.id: view for view in views} for views in (before, after))
    pairs = paired([view.job for view in before], [view.job for view in after])
    everyone = [view.job for id, view in (old | new).items() if id in new or id not in pairs.values()]
    compared = [job for job in everyone if job.id in pairs]
    in_words = cache(lambda ids: describe(ids, compared if pairs.keys() >= {*ids} else everyone))
    # For each difference: its outputs, and for each of those its jobs, with the Pythons that have it.
    found: dict[tuple[str, _Difference], dict[str, dict[str, set[str]]]] = {}
    places: dict[tuple[str, _Difference], Place | None] = {}
    for id in (job.id for job in everyone):
        for aspect, difference, place in _job_differences(old.get(pairs.get(id, id)), new.get(id)):
            key = (aspect.name, difference)
            found.setdefault(key, {}).setdefault(aspect.output, {}).setdefault(id, set()).add(aspect.build)
            places.setdefault(key, place)
    pythons = {id: _pythons(old[earlier]) & _pythons(new[id]) for id, earlier in pairs.items()}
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
            changes.append(Change(name, *difference, named, some, these, in_words(these), places[name, difference]))
    changes.sort(key=Change.order)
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
        {id: earlier for id, earlier in pairs.items() if id != earlier},
    )


def _pythons(view: View) -> set[str]:
    return {aspect.build for aspect in view.aspects if aspect.build}


def _job_differences(old: View | None, new: View | None) -> Iterator[tuple[Aspect, _Difference, Place | None]]:
    if old is None or new is None:
        yield Aspect("job"), _Difference("added" if new else "removed", ""), None
        return
    if old.job.id != new.job.id:
        # Only the words that differ, so that a new CUDA version is one change for all of its jobs.
        ours, theirs = (view.job.id.split("-") for view in (old, new))
        words = (
            "-".join(w for w in one if w not in other) or "(none)" for one, other in ((ours, theirs), (theirs, ours))
        )
        yield Aspect("job"), _Difference("changed", "id", *words), None
    old = with_builds_paired(old, new)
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
            if old.version != new.version and not aspect.name.startswith(_NEVER_FOLLOW):
                before, unbumped = _after_bump(before, after, old.version, new.version), before
                if before != list(unbumped) and aspect.name != "source":
                    yield Aspect(aspect.name), _Difference("changed", "the version in them"), None
            yield from ((aspect, *found) for found in _differences(aspect.name, before, after))


def _after_bump(before: Sequence[Fact], after: Sequence[Fact], old: str, new: str) -> list[Fact]:
    """Returns `before`, with the new version in each value that has changed in nothing else."""
    now = {fact.value for fact in after}
    values = ((fact, fact.value if fact.value in now else bumped(fact.value, old, new)) for fact in before)
    return [replace(fact, value=value) if value in now else fact for fact, value in values]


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
