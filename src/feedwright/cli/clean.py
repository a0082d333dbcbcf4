import click

from feedwright.building.reuse import storage
from feedwright.cli import output


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also remove the installed tools and the channel index.")
@output.json_option
def command(everything: bool, as_json: bool) -> None:
    freed = storage.clean(everything=everything)
    if as_json:
        output.json({"freed_bytes": freed})
    else:
        output.line(f"freed {output.size(freed)}")
