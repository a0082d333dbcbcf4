"""Says what the real build will compile, from the compiles that the stand-ins answered."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from feedwright.building.monitoring import logs
from feedwright.rehearsing.report import ScriptCost
from feedwright.rehearsing.stand_ins.state import Compile, read_compile, without
from feedwright.system.units import count

_PYTHONS_HEADERS = re.compile(r"/include/(python|pypy)\d")
_MOST_CAUSES, _MOST_WORDS = 3, 6


def costs(records: Path, titles: Mapping[str, str], lanes: Sequence[Path]) -> Iterator[ScriptCost]:
    """`titles` has the output of each script's folder, in the order of running. `lanes` has each lane's folder."""
    by_script: dict[str, list[Compile]] = {script: [] for script in titles}
    for entry in sorted(os.scandir(records), key=lambda entry: entry.stat().st_mtime_ns):
        asked = _in_first_lane(read_compile(entry.path), lanes)
        by_script[asked.script].append(asked)
    earlier: dict[tuple[str, str], list[Compile]] = defaultdict(list)
    for script, compiles in by_script.items():
        core = [asked for asked in compiles if not _PYTHONS_HEADERS.search(" ".join(asked.command))]
        causes: Counter[str] = Counter()
        for asked in core:
            if before := earlier[_identity(asked)]:
                same = (one for one in before if one.command == asked.command)
                causes[_cause(next(same, before[-1]), asked)] += 1
            before.append(asked)
        told = [f"{count(number, 'object')}: {cause}" for cause, number in causes.most_common(_MOST_CAUSES)]
        if compiles:
            yield ScriptCost(titles[script], len(compiles), len(compiles) - len(core), causes.total(), told)


def _in_first_lane(asked: Compile, lanes: Sequence[Path]) -> Compile:
    """Returns the compile with the first lane's folder in place of its own, so that the lanes can be compared."""
    if not (lane := next((one for one in lanes[1:] if one.name in asked.folder), None)):
        return asked
    texts = (asked.folder, asked.source, asked.output, *asked.command)
    folder, source, output, *command = (text.replace(lane.name, lanes[0].name) for text in texts)
    return Compile(asked.script, folder, source, output, command)


def _identity(asked: Compile) -> tuple[str, str]:
    """In another build folder an object's path differs, so it counts from its target's folder, or by its name."""
    _, found, within = asked.output.rpartition("CMakeFiles/")
    in_meson = re.search(r"[^/]+\.p/.*", asked.output)
    name = within if found else in_meson[0] if in_meson else asked.output
    return os.path.normpath(os.path.join(asked.folder, asked.source)), name


def _cause(before: Compile, now: Compile) -> str:
    old, new = (
        without(one.command, (one.source,), ("-o", "-MF", "-MT", "-MQ", "--options-file")) for one in (before, now)
    )
    gained, lost = _missing(new, old), _missing(old, new)
    if gained or lost:
        changes = [f"{verb} {words}" for verb, words in (("gains", gained), ("loses", lost)) if words]
        return f"the command {' and '.join(changes)}"
    if before.folder != now.folder:
        return "the command is the same, in another build folder"
    return "the command is the same, so the object was removed or one of its files was written anew"


def _missing(words: Sequence[str], others: Sequence[str]) -> str:
    listed = logs.tidy((Counter(words) - Counter(others)).elements())
    return " ".join(listed[:_MOST_WORDS]) + (" and more" if listed[_MOST_WORDS:] else "")
