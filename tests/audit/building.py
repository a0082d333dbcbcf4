"""Makes package files for the tests of audit and smoke."""

import bz2
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import zstandard

from feedwright.system.tools import Tool

GCC = Tool("test-binaries", ("gcc 14.*", "sysroot_linux-64 2.28", "patchelf"))


class Link(NamedTuple):
    target: str


class Mode(NamedTuple):
    content: bytes | str
    mode: int


@cache
def compiled(name, *flags, source="int f(void) { return 1; }", needs=(), rpath="$ORIGIN"):
    """A shared library called `name`, or a program if the source has a main, linked to stand-ins for `needs`."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "code.c").write_text(source)
        for needed in needs:
            Path(scratch, needed).write_bytes(compiled(needed))
        kind = [] if "main" in source else ["-shared", "-fPIC", f"-Wl,-soname,{name}"]
        link = ["-Wl,--no-as-needed", *(f"./{needed}" for needed in needs)]
        subprocess.run([GCC.program("gcc"), "code.c", "-o", "out", *kind, *flags, *link], cwd=scratch, check=True)
        # As a build does, since conda's gcc adds its own folder.
        subprocess.run([GCC.program("patchelf"), "--force-rpath", "--set-rpath", rpath, "out"], cwd=scratch, check=True)
        return Path(scratch, "out").read_bytes()


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, value in files.items():
            header = tarfile.TarInfo(name)
            if isinstance(value, Link):
                header.type, header.linkname = tarfile.SYMTYPE, value.target
            content = _content(value)
            header.size = len(content)
            header.mode = value.mode if isinstance(value, Mode) else 0o755 if name.startswith("bin/") else 0o644
            archive.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def _content(value):
    value = b"" if isinstance(value, Link) else value.content if isinstance(value, Mode) else value
    return value.encode() if isinstance(value, str) else value


def conda(path, info, payload):
    """A .conda file from two tar archives."""
    with zipfile.ZipFile(path, "w") as outer:
        outer.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        outer.writestr(f"pkg-{path.stem}.tar.zst", zstandard.compress(payload))
        outer.writestr(f"info-{path.stem}.tar.zst", zstandard.compress(info))
    return path


def package(folder, name, files=(), *, version="1.0", build="0", suffix=".conda", placeholders=(), **index):
    """`files` maps paths, under info/ too, to text, bytes, a Link or a Mode."""
    files = dict(files)
    payload = {path: value for path, value in files.items() if not path.startswith("info/")}
    entries = [
        {
            "_path": path,
            "path_type": "softlink" if isinstance(value, Link) else "hardlink",
            "sha256": hashlib.sha256(_content(value)).hexdigest(),
            "size_in_bytes": len(_content(value)),
            **({"prefix_placeholder": placeholders[path], "file_mode": "text"} if path in placeholders else {}),
        }
        for path, value in payload.items()
    ]
    index = {"name": name, "version": version, "build": build, "build_number": 0, "subdir": "linux-64", **index}
    info = {
        "info/index.json": json.dumps({"depends": [], **index}),
        "info/paths.json": json.dumps({"paths": entries, "paths_version": 1}),
        **{path: value for path, value in files.items() if path not in payload},
    }
    path = Path(folder, f"{name}-{version}-{build}{suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".conda":
        return conda(path, tar(info), tar(payload))
    path.write_bytes(bz2.compress(tar(info | payload)))
    return path


def kinds(findings):
    return sorted(f"{finding.severity}[{finding.rule}]" for finding in findings)
