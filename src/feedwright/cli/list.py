from pathlib import Path

import click

from feedwright.cli import output
from feedwright.project import Project
from feedwright.resolve import python_label


@click.command()
@click.argument("globs", nargs=-1, metavar="[GLOB]...")
@click.option("--changed-since", metavar="REV", help="Only the jobs that differ from that git revision.")
@output.json_option
@click.pass_obj
def command(folder: Path, globs: tuple[str, ...], changed_since: str | None, as_json: bool) -> None:
    with output.progress() as report:
        if changed_since is None:
            jobs = Project.open(folder).jobs(globs, report)
        else:
            from feedwright.ci.matrix import affected_jobs

            jobs = affected_jobs(Project.open(folder), changed_since, globs, report)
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
