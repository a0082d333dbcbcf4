"""Child processes that never outlive the run."""

import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from feedwright.system import guard

Command = Sequence[str | Path]


class Cancelled(Exception):
    """The run was stopped, so this thread's work is not wanted any more."""


class Children:
    """Starts processes from any thread. Leaving the block, or `stop()`, ends them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[int] = set()
        self._guard: subprocess.Popen[bytes] | None = None
        self.stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._guard:
            self._guard.communicate()

    def stop(self) -> None:
        with self._lock:
            self.stopped.set()
            if self._running:
                guard.kill_trees(self._running)

    @contextmanager
    def start(self, command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Takes Popen's options. What is left of the process's tree is killed when the block ends."""
        with self._lock:
            if self.stopped.is_set():
                raise Cancelled
            options.setdefault("stdin", subprocess.DEVNULL)
            process = subprocess.Popen(command, start_new_session=True, **options)
            self._running.add(process.pid)
            self._tell_guard(f"+{process.pid}")
        try:
            yield process
        finally:
            guard.kill_trees([process.pid])
            process.wait()
            with self._lock:
                self._running.discard(process.pid)
                self._tell_guard(f"-{process.pid}")
        if self.stopped.is_set():
            raise Cancelled

    def run(
        self,
        command: Command,
        log: IO[bytes],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> int:
        """Runs a command with its output in `log`, and returns its exit status. May raise TimeoutExpired."""
        with self.start(command, stdout=log, stderr=subprocess.STDOUT, cwd=cwd, env=env) as process:
            return process.wait(timeout)

    def _tell_guard(self, line: str) -> None:
        if self._guard is None:
            command = [sys.executable, "-P", guard.__file__]
            self._guard = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        assert self._guard.stdin
        self._guard.stdin.write(f"{line}\n".encode())
