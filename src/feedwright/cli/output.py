"""All that the command prints: data to stdout, progress and errors to stderr."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import click

from feedwright.errors import FeedwrightError
from feedwright.events import Event, Reporter

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from feedwright.findings import Finding

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_COLOURS = {"error": "red", "warning": "yellow"}


def line(text: str = "") -> None:
    click.echo(text)


def note(text: str) -> None:
    click.echo(text, err=True)


def json(value: object) -> None:
    from feedwright.world.stored import encode

    click.echo(encode(value), nl=False)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns that never wrap, so that grep and cut work on them."""
    cells = [[str(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        click.secho(text, bold=bool(header) and number == 0)


def _tag(severity: str, name: str) -> str:
    return click.style(f"{severity}[{name}]", fg=_COLOURS[severity], bold=True)


def findings(found: Sequence["Finding"], as_json: bool = False) -> int:
    """Prints findings, and returns the exit status that they call for."""
    errors = sum(finding.severity == "error" for finding in found)
    if as_json:
        json({"format_version": 1, "findings": found})
        return int(errors > 0)
    for finding in found:
        line(f"{_tag(finding.severity, finding.rule)}: {finding.message}")
        for label, text in (("at", finding.place), ("in", ", ".join(finding.subjects)), ("fix", finding.fix)):
            if text:
                line(f"  {label}: {text}")
    note(f"{count(errors, 'error')}, {count(len(found) - errors, 'warning')}")
    return int(errors > 0)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    """Bytes, in decimal units."""
    for unit in ("B", "kB", "MB"):
        if number < 1000:
            return f"{number:.0f} {unit}"
        number /= 1000
    return f"{number:.1f} GB"


def error(problem: FeedwrightError) -> None:
    note(f"{_tag('error', problem.label)}: {problem}")


def fail(problem: FeedwrightError) -> NoReturn:
    error(problem)
    sys.exit(problem.exit_status)


class _Display:
    """Bars on a terminal; elsewhere, a line each time that a subject's message changes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._said: dict[str, str] = {}
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def __call__(self, event: Event) -> None:
        text = f"{event.subject}: {event.message}" if event.subject else event.message
        with self._lock:
            if event.kind == "progress" and sys.stderr.isatty():
                self._draw(event, text)
                return
            if event.kind == "progress" and self._said.get(event.subject) == text:
                return
            self._said[event.subject] = text
            if self._bars and event.kind == "done" and event.subject in self._tasks:
                self._bars.remove_task(self._tasks.pop(event.subject))
            text = f"warning: {text}" if event.kind == "warning" else text
            if self._bars:
                self._bars.console.print(text, markup=False, highlight=False, soft_wrap=True)
            else:
                note(text)

    def _draw(self, event: Event, text: str) -> None:
        if self._bars is None:
            from rich import progress
            from rich.console import Console

            self._bars = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=20),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=4,
            )
            self._bars.start()
        if event.subject not in self._tasks:
            self._tasks[event.subject] = self._bars.add_task(text)
        task = next(task for task in self._bars.tasks if task.id == self._tasks[event.subject])
        task.description, task.total, task.completed = text, event.total or None, event.completed

    def close(self) -> None:
        if self._bars:
            self._bars.stop()


@contextmanager
def progress() -> Iterator[Reporter]:
    display = _Display()
    try:
        yield display
    finally:
        display.close()
