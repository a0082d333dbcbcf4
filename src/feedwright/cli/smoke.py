import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from feedwright.cli import output
from feedwright.errors import BuildError

if TYPE_CHECKING:
    from feedwright.smoke_tests.results import Result

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SECONDS = click.FloatRange(0, 10**7, min_open=True)


@click.command()
@click.argument("packages", nargs=-1, required=True, type=FILE, metavar="PACKAGE...")
@click.option("--import", "imports", multiple=True, metavar="MODULE", help="Import this as well.")
@click.option("--check", "checks", multiple=True, type=FILE, help="Run this Python file in each environment as well.")
@click.option("-c", "--channel", "channels", multiple=True, help="Where dependencies come from, before conda-forge.")
@click.option("--gpu", is_flag=True, help="Fail, and do not skip the GPU checks, if this machine has no GPU.")
@click.option("--suite", is_flag=True, help="Run each package's own tests in place of the short checks.")
@click.option("--retries", type=click.IntRange(0), help="With --suite: how often to try again.  [default: 1]")
@click.option("--test-timeout", type=SECONDS, metavar="SECONDS", help="With --suite: the limit for one pytest test.")
@click.option("--timeout", type=SECONDS, metavar="SECONDS", help="For each environment.  [default: 600; a suite 21600]")
@click.option("-j", "--workers", type=click.IntRange(1), help="How many environments to run at once.")
@output.json_option
def command(
    packages: tuple[Path, ...],
    imports: tuple[str, ...],
    checks: tuple[Path, ...],
    channels: tuple[str, ...],
    gpu: bool,
    suite: bool,
    retries: int | None,
    test_timeout: float | None,
    timeout: float | None,
    workers: int | None,
    as_json: bool,
) -> int:
    """Install packages in new environments and run short checks.

    They are repeated over the oldest and newest NumPy allowed, and over each BLAS that a user can swap in.
    """
    if suite and (imports or checks or gpu):
        raise click.UsageError("--import, --check and --gpu belong to the short checks, so they do not go with --suite")
    if not suite and (retries is not None or test_timeout):
        raise click.UsageError("--retries and --test-timeout need --suite")
    from feedwright.smoke_tests import SMOKE_SECONDS, SUITE_SECONDS, run_suite, smoke

    channels = (*channels, "conda-forge")
    with output.progress() as report:
        if suite:
            results = run_suite(
                packages,
                channels=channels,
                timeout=timeout or SUITE_SECONDS,
                test_timeout=test_timeout,
                retries=1 if retries is None else retries,
                workers=workers,
                report=report,
            )
        else:
            results = smoke(
                packages,
                imports=imports,
                checks=checks,
                gpu=gpu,
                channels=channels,
                timeout=timeout or SMOKE_SECONDS,
                workers=workers,
                report=report,
            )
    return show_results(results, as_json)


def show_results(results: Sequence["Result"], as_json: bool) -> int:
    """Prints the results, and returns the exit status that they call for."""
    if as_json:
        output.json({"format_version": 1, "results": results})
    else:
        heading = None
        for result in results:
            if heading != (heading := (result.package, result.environment, result.log)):
                output.line(result.subject)
            output.line(f"  {result.status:<9} {result.seconds:6.1f} s  {result.check}")
            if result.detail:
                log = f"\nlog: {result.log}" if result.is_failure and result.log else ""
                output.line(textwrap.indent(result.detail + log, " " * 22))
    counts = Counter(result.status for result in results)
    output.note(", ".join(f"{number} {status}" for status, number in counts.items()))
    return BuildError.exit_status if any(result.is_failure for result in results) else 0
