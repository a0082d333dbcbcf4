"""One job on a worker, as a program: the order comes on stdin, and the current folder holds the bundle."""

import os
import pickle
import signal
import sys
from dataclasses import replace
from pathlib import Path

import msgspec

from feedwright.building.report import REPORT_NAME, Report
from feedwright.building.run import build
from feedwright.building.work import SHELL_HINT
from feedwright.cluster.bundle import unpack
from feedwright.cluster.messages import BUNDLE, EVENTS, OUTCOME, OUTPUT, TREE, Failure, Order, Outcome
from feedwright.errors import FeedwrightError, InputError, MachineError
from feedwright.events import Reporter
from feedwright.project import Project
from feedwright.system.files import sha256_of, write_files


def _build(order: Order, folder: Path, report: Reporter) -> FeedwrightError | None:
    if sha256_of(folder / BUNDLE) != order.bundle_sha256:
        raise MachineError(f"{order.job}: the project was damaged on its way to the worker")
    tree = folder / TREE
    unpack(folder / BUNDLE, tree)
    (folder / BUNDLE).unlink()
    local = replace(order.local, files=tuple(tree / file for file in order.local.files))
    project, source = Project.open(tree / order.project, local), order.options.source
    for one in () if source else project.for_building().resolve(order.options.globs, report)[0].sources:
        if one.path and not Path(one.path).is_relative_to(tree):
            hint = "write the path from the recipe's folder, or give it as --source"
            raise InputError(f"{one.path} would be the worker's own folder of that name", one.place, hint=hint)
    options = replace(order.options, source=source and tree / source, output=folder / OUTPUT)
    return next(iter(build(project, options, report).errors), None)


def _in_clients_terms(value: object, order: Order, folder: Path) -> bytes:
    """As JSON, with the client's paths in place of ours."""
    text = msgspec.json.encode(value)
    for ours, theirs in ((folder / OUTPUT, order.options.output), (folder / TREE, order.origin)):
        old, new = (msgspec.json.encode(str(path).rstrip("/"))[1:-1] for path in (ours, theirs))
        text = text.replace(old, new)
    return text


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order, folder, outcome = pickle.load(sys.stdin.buffer), Path.cwd(), Outcome()
    os.chdir(Path(__file__).parent)  # so that messages hold whole paths, not ones from the current folder
    with (folder / EVENTS).open("ab", buffering=0) as events:

        def report(event: object) -> None:
            events.write(_in_clients_terms(event, order, folder) + b"\n")

        try:
            if error := _build(order, folder, report):
                error.hint = error.hint.partition(SHELL_HINT)[0]  # the work tree is not on the client's machine
                outcome.failure = Failure.of(error)
        except FeedwrightError as error:
            outcome.failure = Failure.of(error)
        except OSError as error:
            outcome.failure = Failure.of(MachineError(f"{order.job}: on the worker: {error}"))
        except KeyboardInterrupt:
            pass
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if (written := folder / OUTPUT / REPORT_NAME).exists():
        outcome.report = msgspec.json.decode(written.read_bytes(), type=Report)
    outcome.logs = [log.name for log in sorted((folder / OUTPUT).glob("logs/*.log"))]
    write_files({folder / OUTCOME: _in_clients_terms(outcome, order, folder)})


if __name__ == "__main__":
    main()
