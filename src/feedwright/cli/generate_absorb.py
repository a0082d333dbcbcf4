"""`generate --absorb`."""

from pathlib import Path

from feedwright.absorbing.apply import absorb
from feedwright.cli import output
from feedwright.cli.opening import open_project
from feedwright.errors import Place


def absorb_edits(folder: Path, as_json: bool) -> int:
    with output.progress() as report:
        done = absorb(open_project(folder), report=report)
    if as_json:
        output.json({"format_version": 1, **vars(done)})
        return 0
    for line in done.diff.splitlines():
        output.line(line)
    for note in done.notes:
        output.note(f"note: {note}")
    for name in done.generated.changed:
        output.note(f"wrote {Place(str(done.generated.folder / name))}")
    proved = f"the model means the same as the edited file in {output.count(len(done.jobs), 'job')}"
    output.note(proved if done.diff else "there is no edit to absorb")
    return 0
