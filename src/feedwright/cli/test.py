import os
from pathlib import Path

import click

from feedwright.cli import output
from feedwright.cli.opening import local_variants, project_options
from feedwright.cli.smoke import SECONDS, show_results
from feedwright.errors import InputError, Place
from feedwright.project import Project


@click.command()
@click.argument("packages", nargs=-1, required=True, metavar="PACKAGE...")
@click.option("--from-recipe", is_flag=True, help="Run the project's present tests in place of the stored ones.")
@click.option("--env", "variables", multiple=True, metavar="NAME[=VALUE]", help="Pass this on; may be repeated.")
@click.option("--retries", type=click.IntRange(0), default=0, help="How often to try a failed suite again.")
@click.option("--test-timeout", type=SECONDS, metavar="SECONDS", help="The limit for one pytest test.")
@click.option("--timeout", type=SECONDS, metavar="SECONDS", help="For each package.  [default: 21600]")
@output.json_option
@project_options
def command(
    folder: Path,
    packages: tuple[str, ...],
    from_recipe: bool,
    variables: tuple[str, ...],
    retries: int,
    test_timeout: float | None,
    timeout: float | None,
    as_json: bool,
) -> int:
    """Run packages' own tests, apart from their build.

    Each PACKAGE is a file, or conda-forge::SPEC. No project is needed, unless --from-recipe is given.
    """
    from feedwright.project.published import package_file
    from feedwright.smoke_tests import SUITE_SECONDS, run_suite

    local = local_variants()
    if (local.files or local.values) and not from_recipe:
        raise click.UsageError("--variant and --variant-file choose among a recipe's jobs, so they need --from-recipe")
    with output.progress() as report:
        files = [package_file(name, report) for name in packages]
        if missing := [file for file in files if not file.is_file()]:
            raise InputError("no such package file", Place(str(missing[0])))
        results = run_suite(
            files,
            recipe=Project.open(folder, local) if from_recipe else None,
            variables=dict(map(_variable, variables)),
            channels=(*local.channels, "conda-forge"),
            timeout=timeout or SUITE_SECONDS,
            test_timeout=test_timeout,
            retries=retries,
            report=report,
        )
    return show_results(results, as_json)


def _variable(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not name.isidentifier() or not (sign or name in os.environ):
        raise InputError(f"--env {name}: there is no such variable", hint="set it, or write NAME=VALUE")
    return name, value if sign else os.environ[name]
