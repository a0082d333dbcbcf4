"""A published package, and the recipe inside it."""

import shutil
from pathlib import Path

from feedwright.errors import InputError, MachineError, Place
from feedwright.events import Reporter
from feedwright.system.cache import cache_dir
from feedwright.system.files import sha256_of
from feedwright.system.seals import made_once

CHANNEL_PREFIX = "conda-forge::"


def package_file(name: str, report: Reporter) -> Path:
    """`name` is a file's path, or `conda-forge::SPEC` for the newest match, which is downloaded."""
    return _download(name, report) if name.startswith(CHANNEL_PREFIX) else Path(name)


def _download(spec: str, report: Reporter) -> Path:
    import asyncio

    from rattler import Gateway, Subdir

    from feedwright.system.channels import client, parse_spec
    from feedwright.system.downloads import published_package
    from feedwright.system.machine import native_platform
    from feedwright.system.mirrors import locate

    wanted, platform = parse_spec(spec.removeprefix(CHANNEL_PREFIX)), native_platform()
    query = Gateway(cache_dir("index"), client=client()).query(
        [locate("conda-forge")], [Subdir(platform), Subdir("noarch")], [wanted], False
    )
    try:
        records = [record for found in asyncio.run(query) for record in found]
    except Exception:  # py-rattler raises several unrelated types here
        raise MachineError("cannot reach conda-forge", hint="check the network, or name a package file") from None
    if not records:
        raise InputError(f"no {platform} package matches {spec}")
    # Every build of a release holds the same recipe, so take the newest, and a CPU build, which is a tenth of the size.
    best = max(records, key=lambda one: (one.version, "cuda" not in one.file_name, one.timestamp or 0))
    return published_package(best.subdir, best.file_name, (best.sha256 or b"").hex(), None, report)


def recipe_of(package: Path) -> Path:
    """A folder with the recipe as it was written, and the variant that the package was built with. Do not edit it."""
    return made_once(cache_dir("recipes") / sha256_of(package), lambda draft: _unpack(package, draft)) / "recipe"


def _unpack(package: Path, draft: Path) -> None:
    from feedwright.system.packages import extract_info

    extract_info(package, draft)
    found = draft / "info/recipe"
    original = found / "parent" if (found / "parent").is_dir() else found
    if not original.is_dir():
        raise InputError("this package holds no recipe", Place(str(package)))
    if (original / "meta.yaml.template").exists():
        (original / "meta.yaml.template").replace(original / "meta.yaml")
    if original != found and (found / "conda_build_config.yaml").exists():
        (found / "conda_build_config.yaml").replace(original / "conda_build_config.yaml")
    original.rename(draft / "recipe")
    shutil.rmtree(draft / "info")
