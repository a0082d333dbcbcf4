from collections.abc import Iterable
from pathlib import Path

import click

from feedwright.cli import output
from feedwright.cli.opening import open_project, project_options
from feedwright.errors import Place
from feedwright.model.archs import covered_gpus, listed_archs
from feedwright.resolved import ResolvedJob, ResolvedOutput, Script

_COVERAGE = {"native": "GPUs covered natively", "ptx": "GPUs covered by PTX only", "none": "GPUs not covered"}


@click.command()
@click.argument("id")
@output.json_option
@project_options
def command(folder: Path, id: str, as_json: bool) -> None:
    with output.progress() as report:
        found = open_project(folder).resolve_one(id, report)
    archs = listed_archs(found.environment)
    gpus = covered_gpus(archs, found.job.platform) if archs else {}
    if as_json:
        output.json({**vars(found), "gpus": gpus})
        return
    _show(found)
    for kind, names in gpus.items():
        _block(_COVERAGE[kind], names)


def _block(title: str, lines: Iterable[str], depth: int = 0) -> None:
    if shown := [f"{'  ' * (depth + 1)}{line}" for line in lines]:
        output.line("\n".join([f"{'  ' * depth}{title}:" if depth else f"\n{title}:", *shown]))


def _values(one: ResolvedOutput) -> dict[str, list[str]]:
    values = {path: [fact.value for fact in facts] for path, facts in {**one.lists, **one.options}.items()}
    scripts = (part for part in one.script if isinstance(part, Script) and part.file)
    return values | {"script": [str(Place(part.file) if part.text is None else part.place) for part in scripts]}


def _show(resolved: ResolvedJob) -> None:
    job = resolved.job
    output.line(f"{job.id}, built on {job.build_platform}")
    _block("variant", (f"{key}: {', '.join(values)}" for key, values in sorted(job.values.items())))
    for source in resolved.sources:
        _block("source", filter(None, [*source.urls, source.sha256, source.path, source.git_url, source.git_rev]))
        _block("patches", (patch.name for patch in source.patches))
    _block("environment", (f"{name}={fact.value}" for name, fact in resolved.environment.items()))
    first: dict[str, ResolvedOutput] = {}
    for one in resolved.parts:
        title = f"{one.name} {one.version} {one.build_string}" if one.build_string else f"{one.name} (staging)"
        output.line(f"\n{title} for {one.label}" if one.variant else f"\n{title}")
        shown = first.setdefault(one.name if one.build_string else title, one)
        if shown is not one:
            output.line(f"  as {shown.build_string}, but for:")
        usual, own = _values(shown), _values(one)
        for path in usual | own:
            values = own.get(path, [])
            if shown is not one:
                before = usual.get(path, [])
                values = [
                    *(f"- {v}" for v in before if v not in values),
                    *(f"+ {v}" for v in values if v not in before),
                ]
            _block(path, (value if len(value) <= 200 else f"{value[:200]}..." for value in values), 1)
