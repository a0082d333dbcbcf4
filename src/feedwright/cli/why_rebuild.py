from dataclasses import asdict
from pathlib import Path

import click

from feedwright.cli import output
from feedwright.rebuilds import why_rebuild

_MOST_CAUSES = 20


@click.command()
@click.argument("build_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@output.json_option
def command(build_dir: Path, as_json: bool) -> int:
    """Say what a re-configure of a CMake and ninja tree would compile again, and why.

    Run it in the environment that the next build would have. It compiles nothing, leaves the tree as it was, and
    exits with 1 if anything would compile.
    """
    found = why_rebuild(build_dir)
    if as_json:
        output.json({"format_version": 1, **asdict(found)})
    else:
        output.line(f"{found.would_compile} of {output.count(found.objects, 'object')} would be compiled")
        for cause in found.causes[:_MOST_CAUSES]:
            output.line(f"  {output.count(len(cause.objects), 'object')} of {', '.join(cause.targets)}: {cause.reason}")
            for advice in cause.advice:
                output.line(f"    {advice}")
        if rest := found.causes[_MOST_CAUSES:]:
            output.line(f"  and {output.count(len(rest), 'more cause')}; --json lists them all")
        for text in found.ignored:
            output.note(f"warning: {text}")
    return int(found.would_compile > 0)
