"""Gives the pinned conda-build the `*_allowlist` keys of 26.5. As there, such a key overrides its `*_whitelist`."""

from typing import Any

from conda_build import metadata

_NAMES = ("missing_dso", "runpath")


def honour_in_builds() -> None:
    """Makes the overlinking check read the new keys. The recipe that goes into the package stays as it was written."""
    get_value = metadata.MetaData.get_value
    new_keys = {f"build/{name}_whitelist": f"build/{name}_allowlist" for name in _NAMES}

    def get_either(self: Any, name: str, *arguments: Any, **options: Any) -> Any:
        value = get_value(self, name, *arguments, **options)
        return get_value(self, new_keys[name], value) if name in new_keys else value

    metadata.MetaData.get_value = get_either


def under_one_name(lists: dict[str, Any]) -> dict[str, Any]:
    """Returns an output's lists with the one that counts under its old key, which is where every verb looks."""
    old_paths = {f"build.{name}_allowlist": f"build.{name}_whitelist" for name in _NAMES}
    others = {path: values for path, values in lists.items() if path not in old_paths}
    return others | {old: lists[new] for new, old in old_paths.items() if new in lists}
