import os
from pathlib import Path
from typing import Any

import click

from feedwright.building.options import BuildOptions
from feedwright.cli import build, output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import FeedwrightError, InputError, Place
from feedwright.findings import Finding


@click.command()
@build.build_options
@click.option(
    "--rehearse/--no-rehearse",
    default=None,
    help="Rehearse first. [default: for PyTorch, or with a --time-limit of 30m or more]",
)
@output.json_option
@project_options
def command(folder: Path, /, globs: tuple[str, ...], rehearse: bool | None, as_json: bool, **chosen: Any) -> int:
    """Do all that one CI job needs: check, rehearse, build, audit, smoke-test and report.

    With no GLOB, the variable CONFIG names the job, by its id or its file in .ci_support. A run that no option
    narrows or changes, as --python and --variant do, is a release build.
    """
    from feedwright.building.page import all_findings, log_excerpt
    from feedwright.building.run import PAGE_NAME
    from feedwright.ci.run import ci
    from feedwright.ci.summary import SUMMARY_NAME

    try:
        project, options = open_project(folder), BuildOptions(globs=globs or _configured(), **chosen)
        with output.progress() as report:
            built = ci(project, options, report, output.fold, rehearses=rehearse)
    except FeedwrightError as error:
        output.annotate_error(error)
        raise
    for job in built.report.jobs:
        log, lines = log_excerpt(job, built.folder)
        if job.error and lines:
            with output.fold(f"the end of {log}"):
                output.note("\n".join(lines))
    found = all_findings(built.report)
    if found and not as_json:
        output.findings(found)
    for problem in built.errors:
        output.annotate_error(problem)
    for step in built.report.steps:
        if step.status == "out of time":
            output.annotate(Finding(step.status, "error", step.detail))
    for finding in found:
        output.annotate(finding)
    output.summary(built.folder / SUMMARY_NAME)
    if built.report.narrowed:
        output.note(f"narrowed by {' '.join(built.report.narrowed)}: this is not a release build")
    output.note(f"the report is {Place(str(built.folder / PAGE_NAME))}")
    return build.summarize(built, as_json)


def _configured() -> tuple[str, ...]:
    if (config := os.environ.get("CONFIG")) is None:
        return ()
    if not config.strip():  # a misspelt matrix key would otherwise build every job
        raise InputError("CONFIG is set, but empty", hint="name a job, or unset it to build all that this machine can")
    return (config.strip(),)
