from pathlib import Path

import click

from feedwright.auditing import Expected, audit
from feedwright.cli import output

PACKAGE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("packages", nargs=-1, required=True, type=PACKAGE, metavar="PACKAGE...")
@click.option("--sibling", "siblings", multiple=True, type=PACKAGE, help="A package to resolve against, not report on.")
@click.option("-c", "--channel", "channels", multiple=True, help="Where dependencies come from, before conda-forge.")
@click.option("--cuda-arch", default="", metavar="LIST", help='The GPU code to expect, such as "8.0 9.0+PTX".')
@click.option("--blas", default="", metavar="FLAVOUR", help="The BLAS to expect: mkl, openblas or accelerate.")
@output.json_option
def command(
    packages: tuple[Path, ...],
    siblings: tuple[Path, ...],
    channels: tuple[str, ...],
    cuda_arch: str,
    blas: str,
    as_json: bool,
) -> int:
    """Inspect .conda and .tar.bz2 files without installing or running them.

    Give the packages of one build together, so that links and libraries resolve between them.
    """
    expected = Expected(cuda_arch, blas)
    with output.progress() as report:
        found = audit(
            packages, siblings=siblings, expected=expected, channels=(*channels, "conda-forge"), report=report
        )
    return output.findings(found, as_json)
