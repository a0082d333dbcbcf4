"""One job on one worker, from the client's side: send, follow, and bring back."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from feedwright.building.delivery.channel import OutputChannel
from feedwright.building.monitoring import logs
from feedwright.building.report import Package
from feedwright.cluster import worker
from feedwright.cluster.bundle import Bundle
from feedwright.cluster.messages import OUTCOME, OUTPUT, PIECE_BYTES, STDERR, Order, Outcome
from feedwright.cluster.workers import Workers
from feedwright.events import Event, Reporter
from feedwright.system.files import replacing, sha256_of

_POLL_SECONDS = 0.25
_PACKAGE_FILE = re.compile(r"\w[\w-]*/\w[\w.+!-]*\.(conda|tar\.bz2)", re.ASCII)


class Busy(Exception):
    """The worker has another client's job."""


class Lost(Exception):
    """The job came to no result there, and may do so elsewhere."""


@dataclass
class Shared:
    """The same for each attempt of a run."""

    workers: Workers
    bundle: Bundle
    channel: OutputChannel
    names: list[str]
    """Of the packages, each after those that it needs."""
    report: Reporter
    stopping: threading.Event = field(default_factory=threading.Event)


class Attempt:
    def __init__(self, shared: Shared, order: Order, address: str) -> None:
        self._shared, self._order, self.address = shared, order, address
        self._client, self._ticket = shared.workers.client, f"{order.job}-{os.urandom(8).hex()}"
        self._abandoned = threading.Event()
        # As a task, so that the scheduler knows the worker to be in use and does not retire it.
        arguments = (self._ticket, shared.workers.project_key, shared.workers.usable[address].memory)
        self._task = self._client.submit(worker.host, *arguments, key=self._ticket, workers=[address])

    def run(self) -> Outcome:
        """Raises Busy or Lost."""
        task = self._task
        try:
            while not self._call(worker.admitted):
                if task.status == "finished":
                    raise Busy
                if task.done():
                    raise Lost(f"the cluster cannot start feedwright's task: {task.exception()!r}")
                if self._shared.stopping.wait(_POLL_SECONDS / 5):
                    return Outcome()
            return self._collect() if self._send() and self._follow() else Outcome()
        finally:
            with suppress(Exception):  # the worker may be gone, and then there is nothing to clear up
                self._call(worker.leave)
                task.result(timeout=10)
            task.release()

    def abandon(self, *, tell_worker: bool) -> None:
        """From any thread. After this, nothing more comes of it."""
        self._abandoned.set()
        self._task.release()  # or Dask would run it again, on a worker that comes back at this address
        if tell_worker:
            with suppress(Exception):  # its lease then ends the job
                self._client.run(worker.leave, self._ticket, workers=[self.address], callback_timeout=5)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._abandoned.is_set():
            raise Lost("abandoned")
        try:
            return self._client.run(function, self._ticket, *arguments, workers=[self.address])[self.address]
        except Exception as error:  # whatever the worker, or the way to it, may raise
            raise Lost(str(error) or repr(error)) from None

    def _send(self) -> bool:
        file, job = self._shared.bundle.file, self._order.job
        self._shared.report(Event("note", f"goes to {self.address}", job))
        with file.open("rb") as stream:
            while piece := stream.read(PIECE_BYTES):
                if self._shared.stopping.is_set():
                    return False
                self._shared.report(Event("progress", "sending the project", job, stream.tell(), file.stat().st_size))
                self._call(worker.put, piece)
        self._call(worker.start, self._order)
        return True

    def _follow(self) -> bool:
        """False if the job was stopped before it could leave a result."""
        offset, ended = 0, False
        while not ended:
            self._abandoned.wait(_POLL_SECONDS)
            ended, text = self._call(worker.news, offset, self._shared.stopping.is_set())
            for line in text.split(b"\n")[:-1]:
                offset += len(line) + 1
                event = msgspec.json.decode(line, type=Event)
                if event.subject != self._order.job:  # such as a tool that each worker installs
                    self._shared.report(event._replace(subject=f"{event.subject} on {self.address}".lstrip()))
                elif event.kind != "done":
                    self._shared.report(event)
        if self._call(worker.get, OUTCOME, 0):
            return True
        if self._shared.stopping.is_set():
            return False
        said = logs.tidy(b"".join(self._pieces(STDERR)).decode(errors="replace").splitlines()[-1:])
        raise Lost(f"its process ended early: {said[0] if said else 'was it killed for want of memory?'}")

    def _pieces(self, name: str) -> Iterator[bytes]:
        offset = 0
        while not offset % PIECE_BYTES and (piece := self._call(worker.get, name, offset)):
            offset += len(piece)
            yield piece

    def _fetch(self, name: str, target: Path) -> None:
        with replacing(target) as draft, draft.open("wb") as file:
            file.writelines(self._pieces(f"{OUTPUT}/{name}"))

    def _collect(self) -> Outcome:
        outcome, names = msgspec.json.decode(b"".join(self._pieces(OUTCOME)), type=Outcome), self._shared.names
        worked = outcome.report and any(job.log for job in outcome.report.jobs)
        for log in (Path(name).name for name in outcome.logs if worked):
            self._fetch(f"logs/{log}", self._shared.channel.folder / "logs" / log)
        packages = outcome.report.outputs if outcome.report else []
        for package in sorted(packages, key=lambda one: (*names, one.name).index(one.name)):
            self._receive(package)
        return outcome

    def _receive(self, package: Package) -> None:
        channel, job = self._shared.channel, self._order.job
        if not _PACKAGE_FILE.fullmatch(package.file):
            raise Lost(f"{package.file!r} is not the name of a package")
        if channel.holds(package):
            return
        self._shared.report(Event("progress", f"fetching {Path(package.file).name}", job))
        with TemporaryDirectory(dir=self._shared.bundle.file.parent) as folder:
            self._fetch(package.file, file := Path(folder, "package"))
            if sha256_of(file) != package.sha256:
                raise Lost(f"{package.file} came back with another sha256 than it was built with")
            if withdrawn := channel.publish(file, package, rebuilt=True):
                self._shared.report(
                    Event("note", f"withdrew what was built on the old one: {', '.join(withdrawn)}", job)
                )
