"""Ends our children's process trees, even when we are killed outright.

Run as a script, it reads `+PID` and `-PID` lines until its parent's end of the pipe closes.
"""

import contextlib
import os
import sys
from collections.abc import Collection


def kill_trees(leaders: Collection[int]) -> None:
    """Kills these processes with all that they started. ninja gives each compile its own group, so go by session."""
    import psutil

    def members() -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if sys.platform == "win32":
                    if process.pid in leaders:
                        found += [process, *process.children(recursive=True)]
                elif os.getsid(process.pid) in leaders and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    for _ in range(100):  # a process may fork between the look and the kill
        alive = members()
        if not alive:
            return
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    if running:
        kill_trees(running)
