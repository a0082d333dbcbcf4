from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from feedwright.building.options import CHECKPOINT_NAME, ENGINES, BuildOptions, parse_duration
from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import BuildError, Place
from feedwright.project import Project

if TYPE_CHECKING:
    from feedwright.building.run import Built

OUT_OF_TIME = 130
"""As for any run that was stopped before its end: nothing has failed, and it can be carried on."""


def build_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that become a BuildOptions."""
    options = [
        click.argument("globs", nargs=-1, metavar="[GLOB]..."),
        click.option("--python", "pythons", multiple=True, metavar="X.Y", help="Only this Python; may be repeated."),
        click.option(
            "--package", "packages", multiple=True, metavar="NAME", help="Only this, and its needs; may be repeated."
        ),
        click.option("--no-test", is_flag=True, help="Leave the tests for a later run, or for `feedwright test`."),
        click.option("--tag", default="", metavar="WORD", help="Put this into each build string."),
        click.option("--cuda-arch", default="", metavar="LIST", help='Such as "8.6 9.0+PTX", or native.'),
        click.option("--source", type=click.Path(exists=True, path_type=Path), help="A source folder or archive."),
        click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="[default: PROJECT/output]"),
        click.option(
            "--engine",
            type=click.Choice(list(ENGINES)),
            help="[default: conda-build, or rattler-build-tuned for a hand-written recipe.yaml]",
        ),
        click.option("--engine-version", default="", metavar="X.Y", help="Of conda-build-stock or rattler-build."),
        click.option("--keep-going", is_flag=True, help="Carry on with the other jobs when one fails."),
        click.option("--release", is_flag=True, help="Compress as the feedstock does."),
        click.option("--locked", is_flag=True, help="Use exactly the packages that `feedwright lock` recorded."),
        click.option("--accept", multiple=True, metavar="RULE", help="Take this audit rule's errors as warnings."),
        click.option(
            "--time-limit",
            callback=lambda _context, _option, text: None if text is None else parse_duration(text),
            metavar="TIME",
            help=f"Such as 5h30m. Stop within it, write a checkpoint, and exit with {OUT_OF_TIME}.",
        ),
        click.option(
            "--checkpoint",
            type=click.Path(dir_okay=False, path_type=Path),
            help=f"Carry on from this file, and write it anew. [default: only write OUTPUT/{CHECKPOINT_NAME}]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def options_named(*names: str) -> list[click.Parameter]:
    """Returns some of those options, by their names in BuildOptions."""
    return [option for option in click.command()(build_options(lambda: None)).params if option.name in names]


@click.command()
@build_options
@click.option("--scheduler", metavar="ADDRESS", help="Build on the workers of this Dask scheduler.")
@click.option("--dry-run", is_flag=True, help="Show the packages in the order of building, and stop.")
@output.json_option
@project_options
def command(folder: Path, /, scheduler: str | None, dry_run: bool, as_json: bool, **chosen: Any) -> int:
    project, options = open_project(folder), BuildOptions(**chosen)
    return (_dry_run if dry_run else run)(project, options, as_json, scheduler)


def _dry_run(project: Project, options: BuildOptions, as_json: bool, scheduler: str | None) -> int:
    from feedwright.building.plan import plan

    with output.progress() as report:
        order = plan(project, options.settled(project), report, here=scheduler is None).order()
    after = {node: sorted({other.name for other in needed}) for node, needed in order.items()}
    if as_json:
        output.json([{**node._asdict(), "after": names} for node, names in after.items()])
    else:
        output.table(("job", "package", "python", "variant", "after"), [(*n, ", ".join(a)) for n, a in after.items()])
    return 0


def run(project: Project, options: BuildOptions, as_json: bool, scheduler: str | None = None) -> int:
    with output.progress() as report:
        if scheduler is None:
            from feedwright.building.run import build

            built = build(project, options, report)
        else:
            from feedwright.cluster import run as cluster

            built = cluster.build(project, scheduler, options, report)
    return summarize(built, as_json)


def summarize(built: "Built", as_json: bool) -> int:
    report = built.report
    if as_json:
        output.json(report)
    elif report.outputs:
        rows = [
            (
                Path(one.file).name,
                output.size(one.size),
                "-" if one.core_objects_recompiled is None else one.core_objects_recompiled,
                one.tests,
                "unchanged" if one.reused else "built",
            )
            for one in report.outputs
        ]
        output.table(("package", "size", "core recompiled", "tests", ""), rows)
    if "--source" in report.narrowed and report.outputs and not any(one[:5] == "--tag" for one in report.narrowed):
        output.note("these files are named like those of the recipe's own source; --tag WORD tells them apart")
    if untested := sum(one.tests == "not run" for one in report.outputs):
        output.note(f"untested: {output.count(untested, 'package')}; `feedwright test PACKAGE...` runs their tests")
    if warned := sum(len(one.findings) for one in report.outputs):
        output.note(f"the audit has {output.count(warned, 'warning')}; they are in report.json")
    hits, misses = sum(job.cache_hits for job in report.jobs), sum(job.cache_misses for job in report.jobs)
    if hits + misses:
        output.note(
            f"compiled {output.count(misses, 'object')}; {hits} came from the cache ({hits / (hits + misses):.0%})"
        )
    if uncached := sorted({kind for job in report.jobs for kind in job.uncached}):
        output.note(f"the compiler cache does not serve {', '.join(uncached)}, so each run compiles those parts again")
    for error in built.errors:
        output.error(error)
    output.note(f"{report.status} in {report.seconds:.1f} s; the channel is {Place(str(built.folder))}")
    if report.checkpoint:
        output.note(f"to carry on, here or on another machine, add --checkpoint {Place(report.checkpoint)}")
    return exit_status(built)


def exit_status(built: "Built") -> int:
    if built.errors:
        return built.errors[0].exit_status
    return {"succeeded": 0, "out of time": OUT_OF_TIME}.get(built.report.status, BuildError.exit_status)
