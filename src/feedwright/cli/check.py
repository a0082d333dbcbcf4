from pathlib import Path

import click

from feedwright.checks import UNREADABLE, check
from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import InputError


@click.command()
@click.argument("globs", metavar="[GLOB]...", nargs=-1)
@click.option("--solve", is_flag=True, help="Also solve each job's environments for its own platform.")
@click.option("--strict", is_flag=True, help="Let warnings fail the check too.")
@click.option("--style", is_flag=True, help="Also show what is untidy, but cannot break a build or a package.")
@output.json_option
@project_options
def command(folder: Path, globs: tuple[str, ...], solve: bool, strict: bool, style: bool, as_json: bool) -> int:
    with output.progress() as report:
        found = check(open_project(folder), globs, report, solve=solve, style=style)
    status = output.findings(found, as_json)
    if any(finding.rule == UNREADABLE for finding in found):
        return InputError.exit_status
    return status or int(strict and bool(found))
