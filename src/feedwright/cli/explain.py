from pathlib import Path

import click

from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.comparison.explain import explain


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("id")
@click.argument("name")
@output.json_option
@project_options
def command(folder: Path, id: str, name: str, as_json: bool) -> None:
    with output.progress() as report:
        origins = explain(open_project(folder), id, name, report)
    if as_json:
        output.json({"format_version": 1, "origins": origins})
        return
    for origin in origins:
        output.line(click.style(origin.value, bold=True))
        scope = f"{', '.join(origin.outputs)} {origin.aspect}".strip() if origin.applies else "other jobs only"
        told = (("in", scope), ("at", origin.place), ("when", origin.condition or "always"), ("why", origin.why))
        for label, text in told:
            if text:
                output.line(f"  {label}: {text}")
