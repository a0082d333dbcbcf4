from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from feedwright.building.options import BuildOptions
from feedwright.cli import build, output
from feedwright.cli.compare import show_packages
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import MachineError, Place

if TYPE_CHECKING:
    from feedwright.rehearsing.report import RehearsedJob


@click.command()
@build.build_options
@click.option("--no-compare", is_flag=True, help="Do not download the published builds to compare with.")
@output.json_option
@project_options
def command(folder: Path, /, no_compare: bool, as_json: bool, **chosen: Any) -> int:
    """Run the whole recipe with stand-ins for the compiles, to find its faults in minutes.

    It makes no package, and writes no checkpoint. Its report and logs go to OUTPUT/rehearsal.
    """
    from feedwright.rehearsing.run import rehearse

    with output.progress() as report:
        rehearsed = rehearse(open_project(folder), BuildOptions(**chosen), report, compare=not no_compare)
    summary = rehearsed.report
    if as_json:
        output.json(summary)
    else:
        for job in summary.jobs:
            _show(job)
    if not summary.jobs:
        details = [", ".join(summary.not_rehearsed)]
        raise MachineError("a job is rehearsed only for Linux, on a machine that can build it", details=details)
    if summary.not_rehearsed:
        output.note(f"not rehearsed on this machine: {', '.join(summary.not_rehearsed)}")
    for error in rehearsed.errors:
        output.error(error)
        output.annotate_error(error)
    output.note(
        f"{summary.status} in {summary.seconds:.1f} s; the report and logs are in {Place(str(rehearsed.folder))}"
    )
    if rehearsed.errors:
        return rehearsed.errors[0].exit_status
    return build.OUT_OF_TIME if summary.status == "out of time" else 0


def _show(job: "RehearsedJob") -> None:
    from feedwright.rehearsing.report import NEEDS_REAL

    output.line(click.style(f"{job.id}: {job.verdict}", bold=True))
    verdicts = Counter((step.output, step.verdict) for step in job.steps)
    costs = {cost.output: (cost.objects, cost.for_python, cost.again) for cost in job.costs}
    rows = [
        (name, *(verdicts[name, one] for one in ("passed", "failed", NEEDS_REAL)), *costs.get(name, (0, 0, 0)))
        for name in dict.fromkeys(step.output for step in job.steps if step.output)
    ]
    if rows:
        output.table(("output", "passed", "failed", "need the real build", "objects", "for Python", "twice"), rows)
    open_steps = {(step.place, step.command or step.kind): step for step in job.steps if step.verdict == NEEDS_REAL}
    for (place, what), step in open_steps.items():
        output.line(f"{NEEDS_REAL}: {f'{place}: ' if place else ''}{what}")
        for line in step.details:
            output.line(f"  {line}")
    if job.not_reached:
        output.line(f"not reached: {', '.join(job.not_reached)}")
    for cost in (cost for cost in job.costs if cost.again):
        output.line(f"warning: {cost.output} would compile {output.count(cost.again, 'object')} a second time")
        for cause in cost.causes:
            output.line(f"  {cause}")
    for rule, message in dict.fromkeys((finding.rule, finding.message) for finding in job.findings):
        output.line(f"warning[{rule}]: {message}")
    for comparison in job.published:
        show_packages(comparison)
    output.line(
        f"real compiler: {job.parsed} parsed, {job.preprocessed} preprocessed, {job.compiled} compiled to be run"
    )
