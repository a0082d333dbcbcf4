"""What this machine is and has."""

import platform
import sys

INDEX_LIFETIME_SECONDS = 20 * 60
"""How long a channel's index, and so a solve, is taken as current."""


def native_platform() -> str:
    system = {"darwin": "osx", "win32": "win"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return f"{system}-{'64' if machine in ('x86_64', 'amd64') else machine}"
