"""How the pinned conda-build is started."""

import os
from importlib.resources import files

from feedwright.events import Reporter, silent
from feedwright.system.cache import cache_dir
from feedwright.system.files import write_files
from feedwright.system.tools import CONDA_BUILD, Tool

_PASSED_ON = """
    PATH HOME USER LOGNAME LANG LC_ALL TMPDIR TERM DISPLAY CFLAGS CXXFLAGS LDFLAGS MAKEFLAGS CMAKE_GENERATOR
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO SSH_AUTH_SOCK
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy
    QEMU_LD_PREFIX QEMU_UNAME CONDA_BUILD_SYSROOT SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA
    PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE
"""


def engine_environment() -> dict[str, str]:
    """Little of the caller's environment: it may hold secrets, and a variable named like a variant key overrides it."""
    condarc = cache_dir("tools") / "condarc"
    if not condarc.exists():
        write_files({condarc: b"channels: [] #!final\nauto_activate: false #!final\nanaconda_upload: false #!final\n"})
    return {name: os.environ[name] for name in _PASSED_ON.split() if name in os.environ} | {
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
    return [str(tool.program("python", report)), "-P", str(files("feedwright.adapter") / "launch.py"), module]
