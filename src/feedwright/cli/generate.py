from pathlib import Path

import click

from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.emit import FORMATS
from feedwright.errors import Place, StaleError
from feedwright.generation import generate


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the files are not current.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write a complete recipe folder here.")
@click.option("--format", type=click.Choice(list(FORMATS)), help="Convert to v0 (meta.yaml) or v1 (recipe.yaml).")
@click.option("--discard-edits", is_flag=True, help="Overwrite hand edits to generated files.")
@click.option("--absorb", is_flag=True, help="Take hand edits of the recipe file into the model first.")
@output.json_option
@project_options
def command(
    folder: Path, check: bool, out: Path | None, format: str | None, discard_edits: bool, absorb: bool, as_json: bool
) -> int:
    if absorb:
        if check or out or format or discard_edits:
            raise click.UsageError("--absorb goes with no other option but --json")
        from feedwright.cli.generate_absorb import absorb_edits

        return absorb_edits(folder, as_json)
    with output.progress() as report:
        project = open_project(folder)
        done = generate(project, check=check, out=out, format=format, discard_edits=discard_edits, report=report)
    if as_json:
        output.json(done)
    elif not done.changed:
        output.note(f"{output.count(len(done.files), 'file')} current")
    elif check:
        raise StaleError(f"not current: {', '.join(done.changed)}", hint="run `feedwright generate`")
    else:
        for name in done.changed:
            output.line(f"{'wrote' if name in done.files else 'removed'} {Place(str(done.folder / name))}")
    return int(check and bool(done.changed))
