"""Checks that deactivating passes under `set -u` and gives the user's variables back."""

import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping

from feedwright.smoke_tests.installed import Installed
from feedwright.smoke_tests.results import Result
from feedwright.smoke_tests.subjects import Subject
from feedwright.system.environments import inherited_variables, on_path

_BOOKKEEPING = re.compile(r"(?i)backup|_bak|^_|(?:^|_)(?:old|prev|orig|save)|^(?:SHLVL|PWD)$")
_USERS_VALUE = "set-by-the-user"


class _Failed(Exception):
    pass


def round_trips(site: Installed) -> Iterator[Result]:
    for subject in site.trial.subjects if sys.platform != "win32" else ():
        if subject.scripts("deactivate.d"):
            check, start = f"deactivate {subject.index.name}", time.monotonic()
            try:
                introduced = _round_trip(site, subject, {})
                for names in [introduced, *([[name] for name in introduced] if 1 < len(introduced) <= 8 else [])]:
                    _round_trip(site, subject, dict.fromkeys(names, _USERS_VALUE))
            except _Failed as failure:
                yield site.result(check, "failed", time.monotonic() - start, str(failure))
            except subprocess.TimeoutExpired:
                yield site.ended(check, None, start)
            else:
                yield site.ended(check, 0, start)


def _round_trip(site: Installed, subject: Subject, preset: Mapping[str, str]) -> list[str]:
    """Returns the variables that activation brings in."""
    before = on_path(site.prefix, inherited_variables()) | {"CONDA_PREFIX": str(site.prefix), **preset}

    def sourced(folder: str) -> list[str]:
        return [f". {shlex.quote(str(site.prefix / script))}" for script in subject.scripts(folder)]

    dumps = site.folder / "active", site.folder / "inactive"
    dump_active, dump_inactive = (f"/usr/bin/env -0 >{shlex.quote(str(file))}" for file in dumps)
    lines = [*sourced("activate.d"), dump_active, "set -u", *sourced("deactivate.d")[::-1], dump_inactive]
    output = site.folder / "activation.log"
    dumps[1].unlink(missing_ok=True)
    with output.open("wb") as log:
        site.children.run(["bash", "-c", "\n".join(lines)], log, cwd=site.folder, env=before, timeout=site.timeout)
    when = f"when the user has set {', '.join(preset)}" if preset else "in a clean shell"
    if not dumps[1].exists():
        raise _Failed(f"it fails under `set -u` {when}: {output.read_text(errors='replace').strip()}")
    active, after = (
        dict(entry.partition("=")[::2] for entry in file.read_text(errors="replace").split("\0")) for file in dumps
    )
    for name in sorted(before.keys() | after.keys()):
        if before.get(name, "") != after.get(name, "") and not _BOOKKEEPING.search(name):
            raise _Failed(f"{when}, {name} was {before.get(name)!r} before activation and is {after.get(name)!r} after")
    return sorted(name for name in active.keys() - before.keys() if name and not _BOOKKEEPING.search(name))
