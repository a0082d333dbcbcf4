from pathlib import Path

import click

from feedwright.adoption import adopt
from feedwright.cli import output
from feedwright.cli.adopt_handover import adopt_handover_only
from feedwright.cli.diff import show
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import Place


@click.command()
@click.option("--handover/--no-handover", default=True, help="Use the checked hand-over where the script allows it.")
@click.option("--handover-only", is_flag=True, help="Write no model: put the hand-over in the scripts, or renew it.")
@click.option("--discard-edits", is_flag=True, help="With --handover-only, overwrite a helper that was edited.")
@click.option("--force", is_flag=True, help="Write the model even if it is not exact.")
@output.json_option
@project_options
def command(folder: Path, handover: bool, handover_only: bool, discard_edits: bool, force: bool, as_json: bool) -> int:
    if (handover_only and not handover) or (discard_edits and not handover_only):
        raise click.UsageError("--handover-only excludes --no-handover, and --discard-edits needs it")
    if handover_only:
        return adopt_handover_only(folder, discard_edits, as_json)
    with output.progress() as report:
        done = adopt(open_project(folder), handover=handover, force=force, report=report)
    if as_json:
        output.json({"format_version": 1, **vars(done)})
        return int(bool(done.left_over))
    differences = output.count(len(done.left_over), "difference")
    output.line(f"compared with the recipe in {output.count(len(done.jobs), 'job')}: {differences} left over")
    show(done.left_over)
    for path in done.files:
        output.line(f"wrote {Place(str(path))}")
    for note in done.notes:
        output.line(f"note: {note}")
    if not done.files:
        output.line("nothing was written; reword those lines, or add --force to get the model and mend it")
    else:
        first = "settle these in the model and delete its `left_over`" if done.left_over else "read the model"
        output.line(f"next: {first}, then run `feedwright generate`")
    return int(bool(done.left_over))
