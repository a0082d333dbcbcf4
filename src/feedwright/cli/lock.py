from pathlib import Path
from typing import Any

import click

from feedwright.building.lock_environments import lock
from feedwright.building.options import BuildOptions
from feedwright.cli import output
from feedwright.cli.build import options_named
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import Place


@click.command(params=options_named("globs", "source", "tag"))
@project_options
def command(folder: Path, /, **chosen: Any) -> None:
    with output.progress() as report:
        path = lock(open_project(folder), BuildOptions(**chosen), report)
    output.line(f"wrote {Place(str(path))}")
