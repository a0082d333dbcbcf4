"""Files from the network, verified and kept by their checksum."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from feedwright.errors import InputError, MachineError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.system import seals
from feedwright.system.cache import cache_dir
from feedwright.system.files import sha256_of


def download(urls: Sequence[str], sha256: str = "", place: Place | None = None, report: Reporter = silent) -> Path:
    """The file at the first URL that answers. With no checksum it is fetched again each time."""
    if kept := already_downloaded(urls, sha256):
        return kept
    name, store = _file_name(urls[0]), cache_dir("downloads")
    report(Event("progress", "downloading", name))
    with TemporaryDirectory(dir=store, suffix=".partial") as scratch:
        draft = Path(scratch, name)
        _fetch(urls, draft, place)
        found = sha256_of(draft)
        if sha256 and found != sha256.lower():
            raise InputError(
                f"the checksum of {name} is wrong",
                place,
                details=[f"the recipe says {sha256}", f"the file has    {found}"],
                hint="correct the URL or the sha256",
            )
        (store / found).mkdir(exist_ok=True)
        draft.replace(store / found / name)
        seals.seal(store / found / name)
    report(Event("done", "downloaded", name))
    return store / found / name


def already_downloaded(urls: Sequence[str], sha256: str) -> Path | None:
    return _kept(sha256, _file_name(urls[0])) if urls and sha256 else None


def _file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path)).name


def _kept(sha256: str, name: str) -> Path | None:
    file = cache_dir("downloads") / sha256.lower() / name
    if seals.is_intact(file):
        return file
    if not (file.is_file() and sha256_of(file) == sha256.lower()):
        return None
    seals.seal(file)
    return file


def _fetch(urls: Sequence[str], target: Path, place: Place | None) -> None:
    import asyncio
    import shutil
    from urllib.request import url2pathname

    from rattler.package_streaming import download_to_path

    from feedwright.system.channels import client, without_credentials

    problems = []
    for url in urls:
        try:
            if url.startswith("file:"):
                shutil.copyfile(url2pathname(urlsplit(url).path), target)
            else:
                asyncio.run(download_to_path(client(), url, target))
        except Exception as error:  # py-rattler raises several unrelated types here
            problems.append(without_credentials(f"{url}: {str(error).splitlines()[0]}"))
        else:
            return
    raise MachineError("cannot download the file", place, details=problems, hint="check the URL and the network")


def published_package(
    platform: str, file_name: str, sha256: str = "", place: Place | None = None, report: Reporter = silent
) -> Path:
    """A package file from conda-forge, through the user's mirror."""
    if sha256 and (kept := _kept(sha256, file_name)):
        return kept
    from feedwright.system.mirrors import locate

    return download([f"{locate('conda-forge').base_url.rstrip('/')}/{platform}/{file_name}"], sha256, place, report)
