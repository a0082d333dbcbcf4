"""`adopt --handover-only`."""

from pathlib import Path

from feedwright.adoption.first_step.apply import adopt_handover
from feedwright.cli import output
from feedwright.cli.opening import open_project
from feedwright.errors import Place


def adopt_handover_only(folder: Path, discard_edits: bool, as_json: bool) -> int:
    with output.progress() as report:
        done = adopt_handover(open_project(folder), discard_edits=discard_edits, report=report)
    if as_json:
        output.json({"format_version": 1, **vars(done)})
        return 0
    for script in done.scripts:
        output.line(
            f"edited {Place(str(script.file))}: {output.count(script.added, 'line')} added, {script.removed} removed"
        )
    output.line(f"wrote {Place(str(done.helper))}" if done.helper_written else f"{Place(str(done.helper))} is current")
    if done.scripts:
        output.line(
            f"in {output.count(len(done.jobs), 'job')}, nothing else changes, and each compile goes through the helper"
        )
    return 0
