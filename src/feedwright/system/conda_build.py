"""How the pinned conda-build and py-rattler-build are started."""

import json
import os
import sys
from collections.abc import Mapping
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from feedwright.events import Reporter, silent
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, write_files
from feedwright.system.tools import CONDA_BUILD, Tool

BUILD_VARIABLES = """
    CFLAGS CXXFLAGS LDFLAGS MAKEFLAGS CMAKE_GENERATOR QEMU_LD_PREFIX QEMU_UNAME
    CONDA_BUILD_SYSROOT SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
""".split()  # noqa: SIM905
"""These say how to build."""
MACHINE_VARIABLES = """
    PATH HOME USER LOGNAME LANG LC_ALL SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE APPDATA LOCALAPPDATA
    PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROCESSOR_ARCHITECTURE
""".split()  # noqa: SIM905
"""These say what the machine has, and so they too can change a package."""
_SESSION_VARIABLES = """
    TMPDIR TEMP TMP TERM DISPLAY NUMBER_OF_PROCESSORS SSH_AUTH_SOCK GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR
    REQUESTS_CA_BUNDLE CURL_CA_BUNDLE HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy
""".split()  # noqa: SIM905
"""These lead to scratch space, a screen or the network. They differ from shell to shell, and do not count."""


def engine_environment(settings: Mapping[str, object] = {}) -> dict[str, str]:
    """An engine gets few of the caller's variables: they may hold secrets, and one named like a variant key wins.

    `settings` go into its condarc.
    """
    # Without `always_copy`, a script that writes into its prefix would write into conda's package cache.
    fixed = {"channels": [], "auto_activate": False, "anaconda_upload": False, "always_copy": True}
    text = "".join(f"{key}: {json.dumps(value)} #!final\n" for key, value in {**settings, **fixed}.items()).encode()
    condarc = cache_dir("tools") / f"condarc-{digest(text)[:8]}.yml"
    if not condarc.exists() or condarc.read_bytes() != text:
        write_files({condarc: text})
    passed_on = (*BUILD_VARIABLES, *MACHINE_VARIABLES, *_SESSION_VARIABLES)
    return {name: os.environ[name] for name in passed_on if name in os.environ} | {
        "CONDARC": str(condarc),
        "CONDA_PKGS_DIRS": str(cache_dir("conda-packages")),
        # The order of outputs, and the Python that the top level gets, follow the order of sets.
        "PYTHONHASHSEED": "0",
        "PYTHONNOUSERSITE": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
    }


def adapter_command(module: str, report: Reporter = silent, tool: Tool = CONDA_BUILD) -> list[str]:
    """Runs `main()` of a module in feedwright/adapter."""
    return [str(tool.program("python", report)), "-P", _launcher(), module]


def own_adapter_command(module: str) -> list[str]:
    """Runs such a module in our own Python, which finds py-rattler-build where we do, whatever its variables."""
    return [sys.executable, "-P", _launcher(), f"--path={_rattler_build_folder().parent}", module]


def rattler_build_release() -> list[str]:
    """Returns what changes with the release of py-rattler-build. Asking for its version would take much longer."""
    return [path.name for path in _rattler_build_folder().parent.glob("py_rattler_build-*")]


def _rattler_build_folder() -> Path:
    found = find_spec("rattler_build")
    assert found and found.origin
    return Path(found.origin).parent


def _launcher() -> str:
    return str(files("feedwright.adapter") / "launch.py")
