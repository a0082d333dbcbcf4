from pathlib import Path

import click

from feedwright.bumping import bump
from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import PatchError, Place


@click.command()
@click.argument("version")
@click.option(
    "--source", type=click.Path(exists=True, path_type=Path), help="The new release, as an archive or folder."
)
@click.option("--sha256", default="", help="The checksum of the new release, for when it cannot be downloaded.")
@output.json_option
@project_options
def command(folder: Path, version: str, source: Path | None, sha256: str, as_json: bool) -> int:
    with output.progress() as report:
        project = open_project(folder)
        done = bump(project, version, source=source, sha256=sha256, report=report)
    if as_json:
        output.json(done)
    else:
        output.line(f"version {done.previous} -> {done.version}, build number 0")
        for url, checksum in done.checksums.items():
            output.line(f"sha256 {checksum} for {url}")
        for name in done.changed:
            output.line(f"wrote {Place(str(project.recipe_dir / name))}")
        output.line(f"patches tried: {done.patches_tried}")
        output.findings(done.findings)
    return PatchError.exit_status if any(finding.severity == "error" for finding in done.findings) else 0
