from pathlib import Path

import click

from feedwright.building.lock_environments import lock
from feedwright.building.options import BuildOptions
from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import Place


@click.command()
@click.argument("globs", nargs=-1, metavar="[GLOB]...")
@click.option("--source", type=click.Path(exists=True, path_type=Path), help="A source folder or archive.")
@project_options
def command(folder: Path, globs: tuple[str, ...], source: Path | None) -> None:
    with output.progress() as report:
        path = lock(open_project(folder), BuildOptions(globs=globs, source=source), report)
    output.line(f"wrote {Place(str(path))}")
