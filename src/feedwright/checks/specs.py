"""Requirements as text, and those that name another output of the same job."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from feedwright.resolved import Fact, ResolvedOutput
from feedwright.system.packages import spec_name


class Pin(NamedTuple):
    """A requirement on another output of the job."""

    output: ResolvedOutput
    path: str
    fact: Fact
    version: str
    string: str
    candidates: list[ResolvedOutput]

    @property
    def matching(self) -> list[ResolvedOutput]:
        fitting = (one for one in self.candidates if fnmatchcase(one.build_string, self.string or "*"))
        return [one for one in fitting if allows(self.version, one.version)]


def allows(spec: str, version: str) -> bool:
    if spec.lstrip("=") in ("", "*", version, f"{version}.*") or spec.startswith(f">={version},<"):
        return True
    from rattler import Version, VersionSpec
    from rattler.exceptions import InvalidVersionError, InvalidVersionSpecError

    try:
        return VersionSpec(f"{spec}.*" if re.fullmatch(r"[\w.]+", spec) else spec).matches(Version(version))
    except (InvalidVersionError, InvalidVersionSpecError):
        return True


def agree(one: ResolvedOutput, other: ResolvedOutput) -> bool:
    """Says whether they have the same Python, and the same value for each key, as far as both use them."""
    same_python = one.python == other.python or not (one.python and other.python)
    return same_python and all(other.variant.get(key, value) == value for key, value in one.variant.items())


def sibling_pins(outputs: Sequence[ResolvedOutput]) -> Iterator[Pin]:
    named: dict[str, list[ResolvedOutput]] = {}
    for output in outputs:
        named.setdefault(output.name, []).append(output)
    for output in outputs:
        for path in (
            "requirements.host",
            "requirements.run",
            "requirements.run_constrained",
            "build.run_exports",
            "test.requires",
        ):
            for fact in output.lists.get(path, ()):
                name = spec_name(fact.value)
                if name in named and name != output.name and not re.search(r"[#\[]", fact.value):
                    rest = re.sub(r"(?<=[\w*])=(?=[\w*])", " ", fact.value.partition(name)[2])
                    version, string, *_ = [*re.sub(r"(?<=[=<>,|])\s+|\s+(?=[,|])", "", rest).split(), "", ""]
                    same = [one for one in named[name] if agree(one, output)]
                    yield Pin(output, path, fact, version, string, same or named[name])
