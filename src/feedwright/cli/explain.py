from pathlib import Path

import click

from feedwright.cli import output
from feedwright.comparison.explain import explain
from feedwright.project import Project


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("id")
@click.argument("name")
@output.json_option
@click.pass_obj
def command(folder: Path, id: str, name: str, as_json: bool) -> None:
    with output.progress() as report:
        origins = explain(Project.open(folder), id, name, report)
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
