from itertools import groupby
from pathlib import Path

import click

from feedwright.cli import output
from feedwright.cli.opening import local_variants, project_options
from feedwright.comparison import Change, diff
from feedwright.comparison.markdown import as_markdown


@click.command()
@click.argument("old", default="HEAD")
@click.argument("new", required=False)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--exit-code", is_flag=True, help="Exit 1 if anything differs.")
@output.json_option
@project_options
def command(folder: Path, old: str, new: str | None, markdown: bool, exit_code: bool, as_json: bool) -> int:
    """Say what changed from OLD to NEW, by meaning, and in which jobs.

    Each is a git revision, a folder, a package file, or conda-forge::SPEC. OLD is HEAD and NEW is the project, unless
    they are given.
    """
    with output.progress() as report:
        found = diff(folder, old, new, report, local=local_variants())
    if as_json:
        output.json({"format_version": 1, **vars(found)})
    elif markdown:
        output.line(as_markdown(found))
    else:
        show(found.changes)
        if not found.changes:
            output.line("no differences")
        for title, ids in (("only tests differ", found.tests_only), ("no rebuild needed", found.unchanged)):
            if ids:
                output.line(f"{title} ({output.count(len(ids), 'job')}): {', '.join(ids)}")
        for warning in found.warnings:
            output.line(f"warning: {warning}")
    return int(exit_code and bool(found.changes or found.changed))


def show(changes: tuple[Change, ...]) -> None:
    for where, group in groupby(changes, key=lambda change: change.where):
        output.line(click.style(f"{where}:", bold=True))
        for change in group:
            output.line(
                f"  {change.scope}: {' '.join(change.summary.split())}" + f"  ({change.place})" * bool(change.place)
            )
        output.line()
