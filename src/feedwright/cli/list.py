from pathlib import Path

import click

from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.resolve import python_label


@click.command()
@click.argument("globs", nargs=-1, metavar="[GLOB]...")
@click.option("--changed-since", metavar="REV", help="Only the jobs that differ from that git revision.")
@output.json_option
@project_options
def command(folder: Path, globs: tuple[str, ...], changed_since: str | None, as_json: bool) -> None:
    with output.progress() as report:
        if changed_since is None:
            jobs = open_project(folder).jobs(globs, report)
        else:
            from feedwright.ci.matrix import affected_jobs

            jobs = affected_jobs(open_project(folder), changed_since, globs, report)
    if not as_json:
        for job in jobs:
            output.line(job.id)
        return
    output.json(
        [
            {
                "id": job.id,
                "platform": job.platform,
                "build_platform": job.build_platform,
                "pythons": list(dict.fromkeys(map(python_label, job.pythons))),
                "config": job.config,
                "variant": job.variant,
            }
            for job in jobs
        ]
    )
