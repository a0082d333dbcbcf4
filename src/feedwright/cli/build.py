from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from feedwright.build.options import ENGINES, BuildOptions
from feedwright.cli import output
from feedwright.errors import Place
from feedwright.project import Project

if TYPE_CHECKING:
    from feedwright.build.run import Built


def build_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that become a BuildOptions."""
    options = [
        click.argument("globs", nargs=-1, metavar="[GLOB]..."),
        click.option("--python", "pythons", multiple=True, metavar="X.Y", help="Only this Python; may be repeated."),
        click.option("--cuda-arch", default="", metavar="LIST", help='Such as "8.6 9.0+PTX", or native.'),
        click.option("--source", type=click.Path(exists=True, path_type=Path), help="A source folder or archive."),
        click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="[default: PROJECT/output]"),
        click.option("--engine", type=click.Choice(list(ENGINES)), default="conda-build", show_default=True),
        click.option("--keep-going", is_flag=True, help="Carry on with the other jobs when one fails."),
        click.option("--release", is_flag=True, help="Compress as the feedstock does."),
        click.option("--locked", is_flag=True, help="Use exactly the packages that `feedwright lock` recorded."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@build_options
@click.option("--dry-run", is_flag=True, help="Show the packages in the order of building, and stop.")
@output.json_option
@click.pass_obj
def command(folder: Path, /, dry_run: bool, as_json: bool, **chosen: Any) -> int:
    project, options = Project.open(folder), BuildOptions(**chosen)
    return _dry_run(project, options, as_json) if dry_run else run(project, options, as_json)


def _dry_run(project: Project, options: BuildOptions, as_json: bool) -> int:
    from feedwright.build.plan import plan

    with output.progress() as report:
        order = plan(project, options, report).order()
    after = {node: sorted({other.name for other in needed}) for node, needed in order.items()}
    if as_json:
        output.json([{**node._asdict(), "after": names} for node, names in after.items()])
    else:
        output.table(
            ("job", "package", "python", "after"), [(*node, ", ".join(names)) for node, names in after.items()]
        )
    return 0


def run(project: Project, options: BuildOptions, as_json: bool) -> int:
    from feedwright.build.run import build

    with output.progress() as report:
        built = build(project, options, report)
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
    if warned := sum(len(one.findings) for one in report.outputs):
        output.note(f"the audit has {output.count(warned, 'warning')}; they are in report.json")
    hits, misses = sum(job.cache_hits for job in report.jobs), sum(job.cache_misses for job in report.jobs)
    if hits + misses:
        output.note(
            f"compiled {output.count(misses, 'object')}; {hits} came from the cache ({hits / (hits + misses):.0%})"
        )
    for error in built.errors:
        output.error(error)
    output.note(f"{report.status} in {report.seconds:.1f} s; the channel is {Place(str(built.folder))}")
    return 0 if report.status == "succeeded" else built.errors[0].exit_status if built.errors else 7
