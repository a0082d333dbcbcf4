from pathlib import Path

import click

from feedwright.adoption import adopt
from feedwright.cli import output
from feedwright.cli.diff import show
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import Place


@click.command()
@click.option("--handover/--no-handover", default=True, help="Use the checked hand-over where the script allows it.")
@output.json_option
@project_options
def command(folder: Path, handover: bool, as_json: bool) -> int:
    with output.progress() as report:
        done = adopt(open_project(folder), handover=handover, report=report)
    if as_json:
        output.json({"format_version": 1, **vars(done)})
        return int(bool(done.left_over))
    output.line(f"wrote {Place(str(done.files[-1]))} and {output.count(len(done.files) - 1, 'step')}")
    for note in done.notes:
        output.line(f"note: {note}")
    differences = output.count(len(done.left_over), "difference")
    output.line(f"compared with the recipe in {output.count(len(done.jobs), 'job')}: {differences} left over")
    show(done.left_over)
    first = "settle these in the model" if done.left_over else "read the model"
    output.line(f"next: {first}, then run `feedwright generate --discard-edits`")
    return int(bool(done.left_over))
