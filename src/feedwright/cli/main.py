"""The `feedwright` command. A verb's module is imported only when it runs, which keeps start-up short."""

import errno
import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from feedwright.cli import output
from feedwright.errors import FeedwrightError, InputError, MachineError, Place

VERBS = {
    "demo": "Write the toytorch example project and build it.",
    "generate": "Write the recipe files from the model, or confirm that they are current.",
    "list": "List the jobs.",
    "show": "Show one job, resolved.",
    "explain": "Say where a dependency, flag, patch or skip comes from, and why.",
    "check": "Run every rule on every job.",
    "diff": "Say what changed, by meaning, and in which jobs.",
    "adopt": "Write a model for a hand-written recipe.",
    "bump": "Move to another upstream version, and try the patches on it.",
    "patches": "List, try, edit, rebase and export the patch series.",
    "build": "Build and test packages into a local channel.",
    "test": "Run packages' own tests, apart from their build.",
    "shell": "Enter a job's build or test environment, as it failed.",
    "rehearse": "Run the whole recipe with stand-ins for the compiles.",
    "why-rebuild": "Say what a re-configure of a CMake and ninja tree would compile again.",
    "audit": "Inspect packages without installing or running them.",
    "smoke": "Install packages in new environments and run short checks.",
    "ci": "Do all that one CI job needs: check, build, audit, smoke-test and report.",
    "lock": "Record the exact tools and packages of each job, for `build --locked`.",
    "compare": "Say what differs between two packages, reports or lock files.",
    "doctor": "Report on tools, disk and memory.",
    "clean": "Free the cache.",
}


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        command: click.Command = importlib.import_module(f"feedwright.cli.{cmd_name.replace('-', '_')}").command
        command.name, command.help = cmd_name, command.help or VERBS[cmd_name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(VERBS.items()))


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "-C",
    "project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    metavar="PROJECT",
    help="The project's folder, if not the current one.",
)
@click.version_option(package_name="feedwright")
@click.pass_context
def feedwright(context: click.Context, project: Path) -> None:
    """Model, check and build the libtorch/pytorch conda recipe, compiling nothing twice."""
    context.obj = project


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(500_000)  # most objects live to the end, and searching them for cycles took a tenth of `check`
    try:
        _run()
    except SystemExit as end:
        if "rattler" not in sys.modules:
            gc.freeze()  # or else the interpreter searches them once more as it ends
            raise
        # py-rattler's threads can crash the interpreter while it shuts down, which would change the exit status.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(int(end.code or 0))


def _run() -> None:
    try:
        sys.exit(feedwright.main(prog_name="feedwright", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        sys.exit(130)
    except OSError as error:
        kind = InputError if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST) else MachineError
        output.fail(kind(error.strerror or str(error), Place(str(error.filename)) if error.filename else None))
    except FeedwrightError as error:
        output.fail(error)
