import click

from feedwright.building.doctor import examine
from feedwright.cli import output
from feedwright.errors import MachineError


@click.command()
@output.json_option
def command(as_json: bool) -> int:
    health = examine()
    if as_json:
        output.json(health)
        return MachineError.exit_status * bool(health.problems)
    at_once, used = health.compilers_at_once, sum(health.cache_parts.values())
    rows = [
        ("platform", health.platform),
        ("cores", health.cores),
        ("free memory", output.size(health.free_memory)),
        ("compilers at once", f"{at_once['cpu']}, or {at_once['cuda']} with CUDA"),
        ("free disk", output.size(health.free_disk)),
        ("cache", f"{health.cache}: {output.size(used)} of {output.size(health.cache_limit)}"),
        *((f"  {name}", output.size(size)) for name, size in health.cache_parts.items() if size >= 10**6),
        *(("installed" if there else "on first use", specs) for specs, there in health.tools.items()),
        *(("damaged", f"{path} (made again on its next use)") for path in health.damaged),
    ]
    output.table((), rows)
    if health.problems:
        raise MachineError(health.problems[0], details=health.problems[1:])
    return 0
