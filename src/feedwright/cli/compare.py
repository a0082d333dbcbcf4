from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from feedwright.cli import output

if TYPE_CHECKING:
    from feedwright.building.changes import Difference

_RUN = click.Path(exists=True, path_type=Path)
_NAMED = 3


@click.command()
@click.argument("old", type=_RUN)
@click.argument("new", type=_RUN)
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything differs.")
@output.json_option
def command(old: Path, new: Path, exit_code: bool, as_json: bool) -> int:
    """Say what changed from one run to another: outcomes, inputs, dependencies and packages.

    OLD and NEW are each a report.json, the output folder that holds one, or an environments.lock.
    """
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
