from functools import partial
from pathlib import Path

import click

from feedwright.checks import UNREADABLE, check, fix
from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import InputError


@click.command()
@click.argument("globs", metavar="[GLOB]...", nargs=-1)
@click.option("--solve", is_flag=True, help="Also solve each job's environments for its own platform.")
@click.option("--source", type=Path, help="Also hold the recipe against this source folder or archive.")
@click.option("--strict", is_flag=True, help="Let warnings fail the check too.")
@click.option("--style", is_flag=True, help="Also show what is untidy, but cannot break a build or a package.")
@click.option("--since", metavar="REV", help="Show only what the project did not have at this git revision.")
@click.option("--fix", "fixing", is_flag=True, help="Make each edit that is safe, and then report what is left.")
@click.option("--sarif", is_flag=True, help="Print SARIF, for code scanning.")
@output.json_option
@project_options
def command(
    folder: Path,
    globs: tuple[str, ...],
    solve: bool,
    source: Path | None,
    strict: bool,
    style: bool,
    since: str | None,
    fixing: bool,
    sarif: bool,
    as_json: bool,
) -> int:
    if sarif and as_json:
        raise click.UsageError("give only one of --sarif and --json")
    project = open_project(folder)
    with output.progress() as report:
        run = partial(check, globs=globs, report=report, solve=solve, style=style, since=since, source=source)
        found = run(project)
        if fixed := fix(project, found) if fixing else []:
            found = run(project.reopened())
    for place in fixed:
        output.note(f"fixed {place}")
    if sarif:
        from feedwright.checks.sarif import as_sarif

        output.json(as_sarif(found, Path.cwd(), project.recipe_file))
    else:
        output.findings(found, as_json)
    if any(finding.rule == UNREADABLE for finding in found):
        return InputError.exit_status
    return int(any(strict or finding.severity == "error" for finding in found))
