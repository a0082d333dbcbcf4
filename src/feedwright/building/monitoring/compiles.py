"""Reads the compiler cache's statistics log as it grows. It has a line for each call, and then one for each outcome."""

import re
from collections import Counter
from pathlib import Path

_PROBE = re.compile(r"CMakeScratch|CMakeTmp|/Modules/|CMakeFiles/_?CMake|CompilerId|meson-private|\bconftest\d*\.")


class Tally:
    """This counts the compiles from the offset `start` on, but for the build system's own small probes."""

    def __init__(self, log: Path, start: int = 0) -> None:
        self._log, self._offset, self._is_probe = log, start, False
        self.outcomes: Counter[str] = Counter()

    def update(self) -> None:
        if not self._log.exists():
            return
        with self._log.open("rb") as file:
            file.seek(self._offset)
            for raw in file:
                if not raw.endswith(b"\n"):  # it is still being written
                    break
                self._offset += len(raw)
                line = raw.decode(errors="replace").strip()
                if line.startswith("#"):
                    self._is_probe, line = bool(_PROBE.search(line)), "call"
                self.outcomes[line] += not self._is_probe

    @property
    def hits(self) -> int:
        return self.outcomes["direct_cache_hit"] + self.outcomes["preprocessed_cache_hit"]

    @property
    def objects(self) -> int:
        return self.outcomes["call"] - self.outcomes["compile_failed"] - self.outcomes["called_for_link"]
