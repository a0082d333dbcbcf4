"""How the pinned conda-build is started."""

import json
import os
from collections.abc import Mapping
from importlib.resources import files

from feedwright.events import Reporter, silent
from feedwright.system.cache import cache_dir
from feedwright.system.files import digest, write_files
from feedwright.system.tools import CONDA_BUILD, Tool

_PASSED_ON = """
    PATH HOME USER LOGNAME LANG LC_ALL TMPDIR TERM DISPLAY CFLAGS CXXFLAGS LDFLAGS MAKEFLAGS CMAKE_GENERATOR
    SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO SSH_AUTH_SOCK
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy
    QEMU_LD_PREFIX QEMU_UNAME CONDA_BUILD_SYSROOT SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA
    PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE
"""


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
