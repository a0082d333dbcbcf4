import signal
import subprocess
from pathlib import Path
from typing import Any

import click

from feedwright.building.options import BuildOptions
from feedwright.cli import output
from feedwright.cli.build import options_named
from feedwright.cli.opening import open_project, project_options


@click.command(params=options_named("pythons", "packages", "tag", "cuda_arch", "source", "locked"))
@click.argument("id")
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- PROGRAM...]")
@click.option("--test", is_flag=True, help="Enter the test environment.")
@project_options
def command(folder: Path, /, id: str, program: tuple[str, ...], test: bool, **chosen: Any) -> int:
    """Enter a job's build or test environment, or run PROGRAM there.

    After a failure, that is the work tree as it failed, with the script's variables. Otherwise the job is prepared up
    to its first script, as `build` would with the same options.
    """
    from contextlib import ExitStack

    from feedwright.building.shell import shell

    with ExitStack() as held:
        with output.progress() as report:
            found = held.enter_context(shell(open_project(folder), id, BuildOptions(**chosen), report, test=test))
        what = f"the tests of {found.title}" if test else f"the script of {found.title}"
        output.note(f"{found.job}: where {what} failed" if found.has_failed else f"{found.job}: just before {what}")
        if found.missing:
            output.note(f"not set, since they may be secret and you have none of that name: {' '.join(found.missing)}")
        if not program:
            output.note(f"  to run it: bash -e {found.script}")
            output.note("  the next build starts from a new tree, so copy out what you want to keep")
        # Ctrl-C is for what runs in the shell.
        held.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, lambda *_: None))
        status = subprocess.call(found.command(program), cwd=found.folder, env=found.variables)
    return 128 - status if status < 0 else status
