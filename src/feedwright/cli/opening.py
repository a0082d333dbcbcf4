"""The options that every verb on a project has, and the project that they open."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from feedwright.cli import output
from feedwright.errors import Place
from feedwright.project import Project
from feedwright.project.local_variants import LocalVariants


def _keep(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> None:
    context.meta[f"feedwright.{option.name}"] = given


def project_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command is given the project's folder, for `open_project`."""
    for name, metavar, text in (
        ("--channel", "CHANNEL", "A channel to search before the recipe's own."),
        ("--variant-file", "FILE", "A variant file, or a distribution's whole pinning."),
        ("--variant", "KEY=VALUE", "This value, even if the matrix lacks it."),
    ):
        repeated = f"{text[:-1]}; may be repeated."
        option = click.option(name, multiple=True, metavar=metavar, help=repeated, expose_value=False, callback=_keep)
        command = option(command)
    return click.pass_obj(command)


def local_variants() -> LocalVariants:
    given = click.get_current_context().meta
    local = LocalVariants.parse(*(given[f"feedwright.{name}"] for name in ("variant_file", "variant", "channel")))
    for path in local.pinnings:
        output.note(f"{Place(str(path))} is a whole pinning: it stands in for .ci_support, beneath the recipe's file")
    return local


def open_project(folder: Path) -> Project:
    return Project.open(folder, local_variants())
