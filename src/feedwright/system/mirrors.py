"""Where a channel's name leads, by the user's conda, mamba and pixi settings."""

import os
from pathlib import Path
from typing import Any

from rattler import Channel, ChannelConfig, Config

from feedwright.errors import InputError, Place
from feedwright.system.files import read_text
from feedwright.system.yaml_text import parse_yaml

_CONDARC_FILES = ("/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc", "~/.mambarc")


def _conda_settings() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name in (*_CONDARC_FILES, os.environ.get("CONDARC", "")):
        path = Path(name).expanduser()
        if path.is_file():
            found = parse_yaml(read_text(path), path)
            settings |= found if isinstance(found, dict) else {}
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        settings["channel_alias"] = alias
    return settings


def locate(name: str) -> Channel:
    """A channel by name, URL or absolute folder."""
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise InputError("no such channel folder", Place(name))
        return Channel(Path(name).as_uri())
    settings = _conda_settings()
    if mirrors := (settings.get("mirrored_channels") or {}).get(name):
        return Channel(mirrors[0])
    base = (settings.get("custom_channels") or {}).get(name) or settings.get("channel_alias")
    return Channel(name, ChannelConfig(base.rstrip("/") + "/") if base else None)


def network_config() -> Config:
    """Mirrors, proxies and certificates, from the files that pixi and rattler-build share."""
    return Config.load_from_default_locations("feedwright")
