from pathlib import Path

import click

from feedwright.building.options import BuildOptions
from feedwright.cli import build, output
from feedwright.demo import write_demo
from feedwright.errors import Place


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="toytorch", metavar="[DIR]")
@output.json_option
def command(folder: Path, as_json: bool) -> int:
    status = build.run(write_demo(folder), BuildOptions(globs=("*-cpu-generic",)), as_json)
    if not status:
        channel = (folder / "output").resolve().as_uri()
        output.note(f"try it: micromamba create -n toytorch -c {channel} -c conda-forge toytorch")
        output.note(f"see the other jobs: feedwright -C {Place(str(folder))} list")
    return status
