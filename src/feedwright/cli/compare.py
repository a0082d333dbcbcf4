from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from feedwright.cli import output

if TYPE_CHECKING:
    from feedwright.auditing.differences import PackageChange, PackageComparison
    from feedwright.building.changes import Difference

_RUN = click.Path(exists=True, path_type=Path)
_NAMED = 3
_MOST_OF_A_KIND = 10


@click.command()
@click.argument("old", type=_RUN)
@click.argument("new", type=_RUN)
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything differs.")
@output.json_option
def command(old: Path, new: Path, exit_code: bool, as_json: bool) -> int:
    """Say what changed from one run to another: outcomes, inputs, dependencies and packages.

    OLD and NEW are each a report.json, the output folder that holds one, or an environments.lock. Given two packages,
    it compares their files, modes, links, requirements, sizes, sonames and exported symbols.
    """
    if any(path.name.endswith((".conda", ".tar.bz2")) for path in (old, new)):
        return _compare_packages(old, new, exit_code, as_json)

    from feedwright.building.changes import differences, read_run

    found = differences(read_run(old), read_run(new))
    if as_json:
        output.json({"format_version": 1, "differences": found})
    else:
        for kind, group in groupby(found, key=lambda one: one.kind):
            output.line(click.style(f"{kind}:", bold=True))
            output.table((), [("", one.subject, _change(one), _where(one)) for one in group])
        if not found:
            output.line("no differences")
    return int(exit_code and bool(found))


def _compare_packages(old: Path, new: Path, exit_code: bool, as_json: bool) -> int:
    import msgspec

    from feedwright.auditing.differences import compare_packages

    found = compare_packages(old, new)
    if as_json:
        output.json({"format_version": 1, **msgspec.to_builtins(found)})
    else:
        show_packages(found)
    return int(exit_code and bool(found.changes))


def show_packages(found: "PackageComparison") -> None:
    """Prints the first few changes of each kind. JSON has them all."""
    from feedwright.auditing.rules.case import printable

    output.line(f"{found.old} -> {found.new}: {output.count(len(found.changes), 'difference')}")
    groups: dict[tuple[str, str], list[PackageChange]] = {}
    for one in found.changes:
        way = "changed" if one.kind == "symbols" or (one.before and one.after) else "gone" if one.before else "new"
        groups.setdefault((one.kind, way), []).append(one)
    rows = []
    for (kind, way), group in groups.items():
        rows += [("", way, kind, printable(one.subject), printable(_told(one))) for one in group[:_MOST_OF_A_KIND]]
        if more := len(group[_MOST_OF_A_KIND:]):
            rows.append(("", way, kind, f"and {more:,} more", ""))
    if rows:
        output.table((), rows)
    for warning in found.warnings:
        output.line(f"warning: {printable(warning)}")


def _told(one: "PackageChange") -> str:
    if one.kind == "symbols":
        return "; ".join(f"{verb} {names}" for verb, names in (("loses", one.before), ("gains", one.after)) if names)
    return "" if one.kind == "file" else " -> ".join(filter(None, (one.before, one.after)))


def _change(one: "Difference") -> str:
    if one.before and one.after:
        return "changed" if one.kind == "input" else f"{one.before} -> {one.after}"
    value = f" ({one.before or one.after})" * (one.kind in ("run", "dependency"))
    return f"only in {'OLD' if one.before else 'NEW'}{value}"


def _where(one: "Difference") -> str:
    kinds = dict.fromkeys(
        name if name.startswith("engine: ") else name.rpartition(": ")[2] for name in one.environments
    )
    jobs = ", ".join(one.jobs) if len(one.jobs) <= _NAMED else output.count(len(one.jobs), "job")
    return " of ".join(filter(None, [", ".join(kinds), jobs]))
