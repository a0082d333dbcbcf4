"""Hands rattler-build the archives that feedwright has downloaded, so that none is fetched twice or needs a network."""

import re
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rattler_build import Stage0Recipe, ToolConfiguration

from .link import Link

_ARCHIVE = re.compile(r"[\w.+-]+\.(tar(\.\w+)?|tgz|tbz2?|txz|zip|7z)")


def _entry(cache: Path, url: str, source: dict[str, Any]) -> Path:
    """Rust hashes with the SipHash that Python has under PYTHONHASHSEED=0. If not, rattler-build only downloads."""
    texts = [url, *(source[key].lower() for key in ("sha256", "md5") if key in source)]
    key = hash(b"".join(text.encode() + b"\xff" for text in texts)) % 2**64
    return cache / ".metadata" / f"{key:x}.json"


def provide(ask: Link, source: dict[str, Any], output: Path) -> None:
    """Has rattler-build unpack our file into the cache of `output`, and files the result under the real address."""
    url = source["url"] if isinstance(source.get("url"), str) else next(iter(source.get("url", ())), "")
    cache, name = (output / "src_cache").resolve(), urlsplit(url).path.rpartition("/")[2]
    # Without a suffix, it is the server that says whether the file is an archive.
    if "sha256" not in source or "attestation" in source or not _ARCHIVE.fullmatch(name):
        return
    if _entry(cache, url, source).exists() or not (kept := ask("download", url=url)):
        return
    with tempfile.TemporaryDirectory(dir=output) as folder:
        scratch = Path(folder)
        cache.mkdir(exist_ok=True)
        (scratch / "src_cache").symlink_to(cache)
        (scratch / name).symlink_to(kept)
        local: dict[str, Any] = {key: source[key] for key in ("sha256", "md5", "file_name") if key in source}
        local |= {"url": (scratch / name).as_uri(), "filter": ["nothing at all"]}
        stub = {"package": {"name": "source", "version": "0"}, "source": local}
        (rendered,) = Stage0Recipe.from_dict(stub, recipe_dir=scratch / "recipe").render()
        rendered.run_build(ToolConfiguration(test_strategy="skip"), scratch, [], no_include_recipe=True)
    if (made := _entry(cache, local["url"], source)).exists():
        made.replace(_entry(cache, url, source))
