"""Finding the macOS SDK, among folders that are made here. Nothing runs on macOS."""

import json
import os
import plistlib
import sys
from dataclasses import replace

import pytest
from recipe.pytorch_project import at, run
from support import feedwright, write

from feedwright.building.environments.macos_sdk import with_sdk
from feedwright.errors import MachineError
from feedwright.project.matrix import variant_file
from feedwright.system.tools import CONDA_BUILD

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="this machine's own SDKs would be found")
XCODE = "Xcode.app/Contents/Developer/Platforms/MacOSX.platform/Developer/SDKs"


@pytest.fixture(autouse=True)
def no_sdk_is_named(monkeypatch):
    for name in ("CONDA_BUILD_SYSROOT", "SDKROOT", "OSX_SDK_DIR", "DEVELOPER_DIR"):
        monkeypatch.delenv(name, raising=False)


def sdk(folder, version, system="macosx", file="SDKSettings.json"):
    settings = {"CanonicalName": f"{system}{version}", "Version": version}
    return write(folder, {file: json.dumps(settings) if file.endswith("json") else plistlib.dumps(settings)})


def job(wanted="14.5", id="osx-arm64-cpu-generic"):
    resolved = at().resolve_one(id)
    return replace(resolved, job=replace(resolved.job, variant={**resolved.job.variant, "MACOSX_SDK_VERSION": wanted}))


def sysroot(resolved):
    return with_sdk(resolved).job.variant.get("CONDA_BUILD_SYSROOT")


@pytest.mark.parametrize(
    ("wanted", "name"), [("14.5", "a"), ("14", "a"), ("14.0", "b"), ("10.15", "old"), ("15.2", "MacOSX14.5")]
)
def test_the_settings_file_decides_and_not_the_name(tmp_path, monkeypatch, wanted, name):
    sdk(tmp_path / "0.sdk", "14.5", system="iphoneos")
    sdk(tmp_path / "b.sdk", "14.0")
    sdk(tmp_path / "a.sdk", "14.5")
    sdk(tmp_path / "old.sdk", "10.15.6", file="SDKSettings.plist")
    sdk(tmp_path / "MacOSX14.5.sdk", "15.2")
    write(tmp_path, {"torn.sdk/SDKSettings.json": "[", "torn.sdk/SDKSettings.plist": "<?xml version='1.0'?><plist"})
    monkeypatch.setenv("OSX_SDK_DIR", str(tmp_path))
    assert sysroot(job(wanted)) == str(tmp_path / f"{name}.sdk")


def test_the_users_sdk_comes_first_if_it_has_the_version(tmp_path, monkeypatch):
    xcodes = sdk(tmp_path / XCODE / "MacOSX.sdk", "14.5")
    write(tmp_path, {"bin/xcode-select": f"#!/bin/sh\necho {tmp_path}/Xcode.app/Contents/Developer\n"})
    (tmp_path / "bin/xcode-select").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CONDA_BUILD_SYSROOT", str(sdk(tmp_path / "my sdk", "13.3")))
    assert sysroot(job()) == str(xcodes)
    assert sysroot(job("")) == str(tmp_path / "my sdk")
    sdk(tmp_path / "my sdk", "14.5")
    assert sysroot(job()) == str(tmp_path / "my sdk")


def test_a_refusal_lists_what_there_is(tmp_path, monkeypatch):
    sdk(tmp_path / XCODE / "MacOSX.sdk", "14.50")
    monkeypatch.setenv("DEVELOPER_DIR", str(tmp_path / "Xcode.app"))
    monkeypatch.setenv("CONDA_BUILD_SYSROOT", str(tmp_path / "absent"))
    with pytest.raises(MachineError, match=r"needs the macOS 14\.5 SDK") as refusal:
        with_sdk(job())
    found = (f"{tmp_path}/absent is not a macOS SDK", f"{tmp_path / XCODE}/MacOSX.sdk is 14.50")
    assert refusal.value.details == found
    assert "OSX_SDK_DIR" in refusal.value.hint


def test_no_sdk_is_needed_without_a_compiler_for_macos_or_without_a_version():
    assert sysroot(job(id="linux-64-cpu-mkl")) is None
    assert sysroot(replace(job(), outputs=job().outputs[-1:])) is None
    assert sysroot(job("")) is None


def test_conda_build_gives_it_to_the_script(tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_BUILD_SYSROOT", str(sdk(tmp_path / "sdk", "14.5")))
    chosen = with_sdk(job()).job
    variants = variant_file(replace(chosen, pythons=chosen.pythons[:1]))
    code = f"""from conda_build import api, environ
options = dict(finalize=False, bypass_env_check=True, platform="osx", arch="arm64", croot="croot")
print(environ.get_dict(api.render("recipe", variants={variants!r}, **options)[0][0])["CONDA_BUILD_SYSROOT"])"""
    write(tmp_path, {"recipe/meta.yaml": "package:\n  name: a\n  version: 1\n"})
    assert run(CONDA_BUILD.program("python"), "-c", code, cwd=tmp_path).splitlines()[-1] == str(tmp_path / "sdk")


def test_a_build_refuses_before_it_starts(tmp_path):
    meta = "package:\n  name: a\n  version: 1\nrequirements:\n  build:\n    - {{ compiler('c') }}\n"
    variant = "target_platform:\n- osx-64\nc_compiler:\n- clang\nMACOSX_SDK_VERSION:\n- '11.0'\n"
    settings = "build_platform:\n  osx_64: linux_64\n"
    write(tmp_path, {"recipe/meta.yaml": meta, ".ci_support/osx.yaml": variant, "conda-forge.yml": settings})
    assert "needs the macOS 11.0 SDK" in feedwright("-C", tmp_path, "build", expect=5).stderr
    assert not (tmp_path / "output").exists()
    sdk(tmp_path / "SDKs/MacOSX11.0.sdk", "11.0")
    feedwright("-C", tmp_path, "build", "--dry-run", env=os.environ | {"OSX_SDK_DIR": str(tmp_path / "SDKs")})
