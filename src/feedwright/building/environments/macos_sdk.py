"""Finds the macOS SDK that a job's MACOSX_SDK_VERSION asks for."""

import json
import os
import plistlib
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.parsers.expat import ExpatError

from feedwright.errors import MachineError
from feedwright.model.conditions import version_numbers
from feedwright.resolved import ResolvedJob
from feedwright.system.packages import spec_name

SYSROOT = "CONDA_BUILD_SYSROOT"
_XCODE_SDKS = "Platforms/MacOSX.platform/Developer/SDKs"
_USUAL_FOLDERS = (
    "opt/conda-sdks",
    "Library/Developer/CommandLineTools/SDKs",
    f"Applications/Xcode*.app/Contents/Developer/{_XCODE_SDKS}",
)


def with_sdk(resolved: ResolvedJob) -> ResolvedJob:
    """Adds the SDK to the job's variant, as conda-forge's CI does. From there it reaches compilers and scripts."""
    job = resolved.job
    tools = (fact.value for output in resolved.outputs for fact in output.lists.get("requirements.build", ()))
    if not job.platform.startswith("osx-") or not any(spec_name(one).endswith(f"_{job.platform}") for one in tools):
        return resolved
    named = [Path(one) for one in (os.environ.get(SYSROOT), job.variant.get(SYSROOT)) if one]
    if wanted := job.variant.get("MACOSX_SDK_VERSION"):
        sdk = _find(wanted, named, job.id)
    elif named:
        sdk = named[0]
    else:
        return resolved  # the compilers ask Xcode for its default
    return replace(resolved, job=replace(job, variant={**job.variant, SYSROOT: str(sdk.absolute())}))


def _find(wanted: str, named: list[Path], job_id: str) -> Path:
    """Returns the first SDK of that version. As in conda-forge's CI, a bare 14 stands for a release such as 14.5."""
    seen = {}
    for sdk in _candidates(named):
        seen[sdk] = version = _version_of(sdk)
        if version and f"{version}.0.".startswith(f"{wanted}."):
            return sdk
    found = (f"{sdk} is {version or 'not a macOS SDK'}" for sdk, version in seen.items() if version or sdk in named)
    hint = (
        f"copy MacOSX{wanted}.sdk from an Xcode or Command Line Tools release that has it, and name its parent folder "
        "in OSX_SDK_DIR. A feedstock's build-locally.py downloads it there. Or change MACOSX_SDK_VERSION"
    )
    raise MachineError(f"{job_id} needs the macOS {wanted} SDK, and it was not found", details=found, hint=hint)


def _candidates(named: list[Path]) -> Iterator[Path]:
    yield from named
    if sdk := os.environ.get("SDKROOT"):
        yield Path(sdk)
    for folder in _folders():
        yield from sorted(folder.glob("*.sdk"), key=lambda sdk: version_numbers(_version_of(sdk)), reverse=True)


def _folders() -> Iterator[Path]:
    if folder := os.environ.get("OSX_SDK_DIR"):
        yield Path(folder)
    developer = os.environ.get("DEVELOPER_DIR")
    if not developer and (select := shutil.which("xcode-select")):
        developer = subprocess.run([select, "-p"], capture_output=True, text=True, check=False).stdout.strip()
    if developer:
        yield from (Path(developer, inner) for inner in (_XCODE_SDKS, f"Contents/Developer/{_XCODE_SDKS}", "SDKs"))
    for pattern in _USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern))


def _version_of(sdk: Path) -> str:
    """Reads the SDK's own settings, since a name such as MacOSX14.sdk may be a link to any release."""
    for name, parse in (("SDKSettings.json", json.loads), ("SDKSettings.plist", plistlib.loads)):
        with suppress(OSError, ValueError, ExpatError, LookupError, TypeError):
            settings = parse((sdk / name).read_bytes())
            if str(settings["CanonicalName"]).startswith("macosx"):
                return str(settings["Version"])
    return ""
