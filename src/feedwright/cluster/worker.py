"""What runs inside a Dask worker. `host` is a task; the client makes the other calls while it lasts."""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from feedwright.building.reuse import storage
from feedwright.cluster.messages import BUNDLE, EVENTS, PIECE_BYTES, STDERR, Machine, Order
from feedwright.system import machine
from feedwright.system.cache import cache_dir
from feedwright.system.files import remove
from feedwright.system.processes import Children

LEASE_SECONDS = 120.0
"""A job whose client has been silent for so long is ended."""
_TICK_SECONDS = 0.05


@dataclass
class _Guest:
    folder: Path
    heard: float = field(default_factory=time.monotonic)
    order: Order | None = None
    stopping: bool = False
    ended: bool = False
    left: threading.Event = field(default_factory=threading.Event)

    def still_here(self) -> bool:
        """After a short wait."""
        return not self.left.wait(_TICK_SECONDS) and time.monotonic() - self.heard < LEASE_SECONDS


_guests: dict[str, _Guest] = {}


def _guest(ticket: str) -> _Guest:
    if ticket not in _guests:
        raise TimeoutError("the worker gave the job up, having heard nothing from this machine")
    _guests[ticket].heard = time.monotonic()
    return _guests[ticket]


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Dask logs each call, and these are made all through a build."""
    return record.args not in (("news",), ("put",), ("get",), ("admitted",))


def describe(project_key: str, dask_worker: Any) -> Machine:
    """The worker's `memory_limit` is no guide: by default it is a share of the machine, by its number of threads."""
    from distributed.system import MEMORY_LIMIT

    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    memory = min(MEMORY_LIMIT, dask_worker.state.total_resources.get("MEMORY", MEMORY_LIMIT))
    marks = (cache_dir("cluster") / project_key).glob("jobs/*")
    return Machine(machine.native_platform(), int(memory), frozenset(mark.name for mark in marks))


def host(ticket: str, project_key: str, memory: int) -> None:
    """Gives the machine to one job. Ends at once if another has it: each job uses all the cores."""
    try:
        slot = FileLock(cache_dir("locks") / "worker.lock").acquire(timeout=0)
    except Timeout:
        return
    # The same path each time, since a job's journal goes by the path of its project.
    guest = _Guest(cache_dir("cluster") / project_key / "job")
    with slot:
        with storage.in_use():
            remove(guest.folder)
            guest.folder.mkdir(parents=True)
            (guest.folder / EVENTS).touch()
            _guests[ticket] = guest
            try:
                while guest.still_here():
                    if guest.order and not guest.ended:
                        _run(guest, guest.order, memory)
                        guest.ended = True
            finally:
                del _guests[ticket]
                remove(guest.folder)
        storage.trim()


def _run(guest: _Guest, order: Order, memory: int) -> None:
    """In a process of its own, which has the job's variables, and which is killed if the worker is."""
    (marks := guest.folder.parent / "jobs").mkdir(exist_ok=True)
    (marks / order.job).touch()
    compilers = max(1, min(machine.compilers_at_once(order.memory_per_compiler), memory // order.memory_per_compiler))
    variables = {"CPU_COUNT": str(compilers), **os.environ, **order.variables}
    command = [sys.executable, "-P", "-m", "feedwright.cluster.job"]
    with (
        Children() as children,
        (guest.folder / STDERR).open("wb") as log,
        children.start(command, cwd=guest.folder, env=variables, stdin=subprocess.PIPE, stdout=log, stderr=log) as job,
    ):
        assert job.stdin
        with job.stdin:
            pickle.dump(order, job.stdin)
        asked = False
        while job.poll() is None and guest.still_here():
            if guest.stopping and not asked:
                job.terminate()
                asked = True


def admitted(ticket: str) -> bool:
    return ticket in _guests


def put(ticket: str, piece: bytes) -> None:
    with (_guest(ticket).folder / BUNDLE).open("ab") as file:
        file.write(piece)


def start(ticket: str, order: Order) -> None:
    _guest(ticket).order = order


def news(ticket: str, offset: int, stop: bool) -> tuple[bool, bytes]:
    """Whether the job has ended, and its events from `offset`. With `stop`, it is asked to end."""
    guest = _guest(ticket)
    guest.stopping |= stop
    return guest.ended, get(ticket, EVENTS, offset)


def get(ticket: str, name: str, offset: int) -> bytes:
    """A missing file reads as an empty one."""
    if not (path := _guest(ticket).folder / name).exists():
        return b""
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(PIECE_BYTES)


def leave(ticket: str) -> None:
    """Kills the job if it is running, and removes its files."""
    if guest := _guests.get(ticket):
        guest.left.set()
