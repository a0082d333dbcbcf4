"""Runs checks in an installed environment."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from feedwright.smoke_tests.plan import Trial
from feedwright.smoke_tests.results import Result, Status
from feedwright.system.files import tail
from feedwright.system.package_tests import run_activated
from feedwright.system.processes import Children, Command

_SHOWN_LINES = 20


@dataclass(frozen=True)
class Installed:
    trial: Trial
    folder: Path
    log: Path
    children: Children
    timeout: float
    variables: Mapping[str, str] = field(default_factory=dict)
    """These are added for the package's own tests."""

    @property
    def prefix(self) -> Path:
        return self.folder / "env"

    def run(self, commands: Sequence[Command], env: Mapping[str, str] = {}) -> int | None:
        """Returns the exit status, or None if the time ran out."""
        with self.log.open("ab") as log:
            try:
                return run_activated(
                    commands, self.prefix, self.folder, self.children, log, env=env, timeout=self.timeout
                )
            except subprocess.TimeoutExpired:
                return None

    def result(self, check: str, status: Status, seconds: float = 0, detail: str = "") -> Result:
        package = self.trial.subjects[0].path.name
        return Result(package, self.trial.label, check, status, round(seconds, 2), detail, self.log)

    def ended(self, check: str, status: int | None, start: float) -> Result:
        seconds = time.monotonic() - start
        if status is None:
            return self.result(check, "timed out", seconds, f"stopped after {self.timeout:g} s")
        if status:
            said = "\n".join(tail(self.log).strip().splitlines()[-_SHOWN_LINES:])
            return self.result(check, "failed", seconds, f"{said}\nexit status {status}".strip())
        return self.result(check, "passed", seconds)
