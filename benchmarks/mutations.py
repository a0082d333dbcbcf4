"""Spoils real feedstocks at random, and holds each rehearsal's verdict against a real build's.

python benchmarks/mutations.py [--seed N] [--each N] FEEDSTOCK...
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests/feedstocks"))
from real_feedstocks import FEEDSTOCKS

Mutation = tuple[Path, int, list[str]]
"""This is a file, a line's number, and all the file's lines afterwards."""
_PATH = re.compile(r"(?<![\w$/.{-])(?:[\w${}.-]*/)*([A-Za-z_][\w-]*)\.\w+\b|/([A-Za-z_][\w-]*)|(LICEN\w+|COPYING)")
_NOT_FOR_LINUX = re.compile(r"# *\[(win|osx|not unix|not linux|.*build_platform)")


def _sections(lines: list[str]) -> Iterator[tuple[int, set[str]]]:
    """Yields each line of YAML with the keys that it stands under, or starts with."""
    keys: list[tuple[int, str]] = []
    for number, line in enumerate(lines):
        if line.strip() and not line.lstrip().startswith(("#", "{%")) and not _NOT_FOR_LINUX.search(line):
            depth = len(line) - len(line.lstrip(" -"))
            keys = [key for key in keys if key[0] < depth]
            if key := re.match(r"[ -]*([\w-]+):(?: |$)", line):
                keys.append((depth, key[1]))
            yield number, {name for _, name in keys}


def mutations(recipe: Path) -> dict[str, list[Mutation]]:
    found: dict[str, list[Mutation]] = {kind: [] for kind in ("drop", "misspell", "delete", "swap")}
    for file in sorted([*recipe.glob("*.sh"), *recipe.glob("meta.yaml"), *recipe.glob("recipe.yaml")]):
        lines = file.read_text().splitlines()
        if file.suffix == ".sh":
            code = [number for number, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#")]
            with_paths = code
        else:
            sections = dict(_sections(lines))
            items = [number for number in sections if re.match(r" *- (?!\w+:)", lines[number])]
            code = [number for number in items if sections[number] & {"script", "commands"}]
            paths = {"script", "commands", "license_file", "source_files", "files"}
            with_paths = [number for number in sections if sections[number] & paths]
            for number in (one for one in items if sections[one] & {"requirements", "requires"}):
                found["drop"].append((file, number, lines[:number] + lines[number + 1 :]))
        for number, following in zip(code, [*code[1:], None], strict=False):
            found["delete"].append((file, number, lines[:number] + lines[number + 1 :]))
            if following and (file.suffix == ".sh" or following == number + 1):
                swapped = list(lines)
                swapped[number], swapped[following] = lines[following], lines[number]
                found["swap"].append((file, number, swapped))
        for number in with_paths:
            for path in _PATH.finditer(line := lines[number]):
                end = path.end(path.lastindex or 0)
                found["misspell"].append(
                    (file, number, [*lines[:number], f"{line[:end]}x{line[end:]}", *lines[number + 1 :]])
                )
    return {kind: listed for kind, listed in found.items() if listed}


def fails(verb: str, project: Path, source: Path) -> bool:
    options = ["--source", source, "--python", "3.12", *(["--no-compare"] if verb == "rehearse" else [])]
    done = subprocess.run([sys.executable, "-m", "feedwright", "-C", project, verb, *options], capture_output=True)
    if done.returncode not in (0, 2, 6, 7):
        sys.exit(done.stderr.decode())
    return bool(done.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[one.name for one in FEEDSTOCKS], metavar="FEEDSTOCK")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=12, help="mutations of each feedstock")
    asked, outcomes = parser.parse_args(), Counter[tuple[bool, bool]]()
    for feedstock in (one for name in asked.names for one in FEEDSTOCKS if one.name == name):
        with tempfile.TemporaryDirectory() as folder:
            project, source = feedstock.make(Path(folder))
            chance, left = random.Random(f"{asked.seed} {feedstock.name}"), mutations(project / "recipe")
            for _ in range(min(asked.each, sum(map(len, left.values())))):
                kind = chance.choice([kind for kind in left if left[kind]])
                file, number, lines = left[kind].pop(chance.randrange(len(left[kind])))
                before = file.read_text()
                file.write_text("\n".join([*lines, ""]))
                real, rehearsed = (fails(verb, project, source) for verb in ("build", "rehearse"))
                file.write_text(before)
                outcomes[real, rehearsed] += 1
                verdict = [["both pass", "FALSE FAILURE"], ["MISSED", "found"]][real][rehearsed]
                where = f"{feedstock.name} {file.name}:{number + 1}"
                print(f"{verdict:<14}{kind:<9}{where:<36}{before.splitlines()[number].strip()[:60]}", flush=True)
    found, missed, false, good = (outcomes[one] for one in ((True, True), (True, False), (False, True), (False, False)))
    print(f"found {found} of {found + missed} real failures; failed {false} of {false + good} good builds")


if __name__ == "__main__":
    main()
