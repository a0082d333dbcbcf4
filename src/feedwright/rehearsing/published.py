"""Holds a rehearsed package against the last build of it that its channel has."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from pathlib import Path

from feedwright.auditing.differences import PackageComparison, compare_packages
from feedwright.building.work import Work
from feedwright.system.downloads import download
from feedwright.system.packages import package_index


def _flavour(build: str) -> str:
    """Returns a build string without its hash and its number."""
    return re.sub(r"h[0-9a-f]{7}|_?\d+$", "", build)


def against_published(work: Work, file: Path, own: Collection[str]) -> PackageComparison | None:
    """Takes the latest version that is no newer, and of that the latest build of the flavour that is most alike."""
    from rattler import Version

    index = package_index(file)
    listed = work.run.channels(work.job.channels).builds_of(index.name, index.subdir)
    if not (records := [record for record in listed if record.version <= Version(index.version)]):
        return None
    latest = max(record.version for record in records)
    closest = max(
        (record for record in records if record.version == latest),
        key=lambda record: (
            SequenceMatcher(None, _flavour(index.build), _flavour(str(record.build))).ratio(),
            record.build_number,
            len(set(record.depends) & set(index.depends)),
            record.file_name,
        ),
    )
    published = download([closest.url], (closest.sha256 or b"").hex(), report=work.run.report)
    return compare_packages(published, file, code=False, siblings=own)
