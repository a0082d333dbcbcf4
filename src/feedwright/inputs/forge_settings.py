"""What conda-forge.yml says about a build, read as conda-forge's CI reads it."""

from typing import Literal

import msgspec

from feedwright.errors import InputError
from feedwright.project import Project
from feedwright.project.variants import key_place

_CI_COMPRESSION, _CONDA_BUILD_COMPRESSION = 16, 19


class ForgeSettings(msgspec.Struct, frozen=True):
    conda_build: dict[str, str | list[str]] = {}
    """CI puts each of these, such as `error_overlinking`, into conda-build's own configuration."""
    channel_priority: Literal["strict", "flexible", "disabled"] = "strict"
    test: str = "all"
    test_on_native_only: bool = False
    release_compression: int = _CONDA_BUILD_COMPRESSION

    @property
    def tests_cross_builds(self) -> bool:
        return self.test != "native" and not self.test_on_native_only

    @property
    def makes_tarballs(self) -> bool:
        return self.conda_build.get("pkg_format") in ("1", "tar")


def read_forge_settings(project: Project) -> ForgeSettings:
    file, settings = project.root / "conda-forge.yml", ForgeSettings()
    for key in ("conda_build", "channel_priority", "test", "test_on_native_only"):
        if (value := project.forge_settings.get(key, "")) not in ("", "null", "~"):
            try:
                stated = getattr(msgspec.convert({key: value}, ForgeSettings, strict=False), key)
            except msgspec.ValidationError as error:
                raise InputError(f"{key} is not valid: {error}", key_place(file, key)) from None
            settings = msgspec.structs.replace(settings, **{key: stated})
    level = str(settings.conda_build.get("zstd_compression_level", _CI_COMPRESSION))
    if not (level.isdigit() and 1 <= int(level) <= 22):
        raise InputError("zstd_compression_level must be a number from 1 to 22", key_place(file, "conda_build"))
    return msgspec.structs.replace(settings, release_compression=int(level)) if file.exists() else settings
