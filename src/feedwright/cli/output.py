"""All that the command prints: data to stdout, progress and errors to stderr."""

import math
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from feedwright.cli.providers import provider
from feedwright.errors import FeedwrightError
from feedwright.events import Event, Reporter
from feedwright.system.units import count as count
from feedwright.system.units import duration
from feedwright.system.units import size as size

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from feedwright.findings import Finding

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_COLOURS = {"error": "red", "warning": "yellow", "style": "cyan"}
_ECHOES_SHOWN = 3
_HEARTBEAT_SECONDS = 60
_SILENT_SECONDS = 2.5


def line(text: str = "") -> None:
    click.echo(provider().defused(text))


def note(text: str) -> None:
    click.echo(provider().defused(text), err=True)


def json(value: object) -> None:
    from feedwright.system.stored import encode

    click.echo(provider().defused_json(encode(value).decode()).encode(), nl=False)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns that never wrap, so that grep and cut work on them."""
    cells = [[str(cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        text = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        click.secho(provider().defused(text), bold=bool(header) and number == 0)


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
        for label, text in _details(finding):
            if text:
                line(f"  {label}: {text}")
    style = sum(finding.severity == "style" for finding in found)
    counted = f"{count(errors, 'error')}, {count(len(found) - errors - style, 'warning')}"
    note(f"{counted}, {style} of style" if style else counted)
    return int(errors > 0)


def _details(finding: "Finding") -> Iterator[tuple[str, object]]:
    yield "at", finding.place
    yield "in", finding.where or ", ".join(finding.subjects)
    for message, place in finding.also[:_ECHOES_SHOWN]:
        if place == finding.place or message == finding.message:
            yield "also", message if place == finding.place else place
        else:
            yield "also", f"{message} ({place})" if place else message
    if hidden := finding.also[_ECHOES_SHOWN:]:
        yield "also", f"{len(hidden)} more, which --json lists"
    yield "fix", f"{finding.fix} (--fix does this)" if finding.edits else finding.fix


def error(problem: FeedwrightError) -> None:
    note(f"{_tag('error', problem.label)}: {problem}")


def fail(problem: FeedwrightError) -> NoReturn:
    error(problem)
    sys.exit(problem.exit_status)


def _commands(lines: Sequence[str]) -> None:
    for text in lines:
        click.echo(text, err=True)


@contextmanager
def fold(title: str) -> Iterator[None]:
    """What is printed meanwhile is folded away in a CI provider's log. Folds do not nest."""
    before, after = provider().fold(title)
    _commands(before)
    try:
        yield
    finally:
        _commands(after)


def annotate(finding: "Finding") -> None:
    details = (f"{label}: {text}" for label, text in _details(finding) if text and label != "at")
    message = "\n".join([finding.message, *details])
    _commands(provider().annotation(finding.severity, finding.rule, message, finding.place))


def annotate_error(problem: FeedwrightError) -> None:
    _commands(provider().annotation("error", problem.label, str(problem), problem.place))


def summary(file: Path) -> None:
    _commands(provider().summary(file))


def _standing(event: Event) -> str:
    """Returns how far the work is, in brackets, or nothing."""
    if not event.unit:
        return f" ({event.completed}/{event.total})" if event.total else ""
    parts = [count(event.completed, event.unit)] if event.completed else []
    if event.total:
        parts = [f"{event.completed:,} of {count(event.total, event.unit)}"]
    if event.seconds_left:
        step = 60 if event.seconds_left > 120 else 5  # it is no more exact than this
        parts.append(f"about {duration(math.ceil(event.seconds_left / step) * step)} left")
    return f" ({', '.join(parts)})" if parts else ""


class _Display:
    """Bars on a terminal; elsewhere, a line each time that a subject's message changes, and its count each minute."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._said: dict[str, tuple[str, float]] = {}
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._heard: dict[str, float] = {}

    def __call__(self, event: Event) -> None:
        text = f"{event.subject}: {event.message}" if event.subject else event.message
        with self._lock:
            if event.kind == "progress" and sys.stderr.isatty() and not provider().reads_commands:
                self._draw(event, text)
                return
            # A job's scripts may run side by side, so each has a clock of its own. Its start has been said already.
            key = text if event.unit else event.subject
            said, when = self._said.setdefault(key, (text, time.monotonic()) if event.unit else ("", 0))
            repeated = event.kind == "progress" and said == text
            if repeated and not (_standing(event) and time.monotonic() - when >= _HEARTBEAT_SECONDS):
                return
            self._said[key] = text, time.monotonic()
            text += _standing(event) if repeated else ""
            if event.kind == "done":
                self._remove_bars(key for key in self._tasks if f"{key}: ".startswith(f"{event.subject}: "))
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
        key, now = text if event.unit else event.subject, time.monotonic()
        if event.unit:  # a script's bar takes over from its job's, and goes when the script is no longer heard of
            self._heard[key] = now
            self._remove_bars([event.subject] if key not in self._tasks else [])
        self._remove_bars(script for script, when in self._heard.items() if now - when > _SILENT_SECONDS)
        if key not in self._tasks:
            self._tasks[key] = self._bars.add_task(text)
        task = next(task for task in self._bars.tasks if task.id == self._tasks[key])
        task.description, task.total, task.completed = text, event.total or None, event.completed
        task.description += _standing(event) if event.unit else ""

    def _remove_bars(self, keys: Iterable[str]) -> None:
        for key in list(keys):
            if self._bars and key in self._tasks:
                self._bars.remove_task(self._tasks.pop(key))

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
