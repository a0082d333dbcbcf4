"""Inspecting finished packages without installing or running them."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from feedwright.auditing.contents import Package, read_package
from feedwright.auditing.environment import Dependencies, Environment, as_published, find_dependencies
from feedwright.auditing.rules import RULES, judge
from feedwright.auditing.rules.case import Case, Expected
from feedwright.events import Event, Reporter, silent
from feedwright.findings import Finding
from feedwright.system.packages import package_index

if TYPE_CHECKING:
    from rattler import RepoDataRecord

    from feedwright.system.channels import Channels

__all__ = ["RULES", "Expected", "audit"]


def audit(
    packages: Sequence[Path],
    *,
    siblings: Sequence[Path] = (),
    dependencies: Sequence["RepoDataRecord"] | None = None,
    expected: Expected | None = None,
    channels: Sequence[str] = ("conda-forge",),
    report: Reporter = silent,
) -> list[Finding]:
    """What is wrong with `packages`, errors first. Raises InputError for an archive that cannot safely be read.

    `siblings` are other packages of the same build; links and libraries may lead into them, and they are not reported
    on. `dependencies` is the solved run environment. Without it, each package's is solved against `channels`.
    """
    paths = list(dict.fromkeys(Path(path).absolute() for path in packages))
    given = {path: package_index(path) for path in (*paths, *(Path(path).absolute() for path in siblings))}

    # One archive at a time, since each takes 128 MB to decompress. Solving and the rules go on meanwhile.
    reader = ThreadPoolExecutor(1)

    @cache
    def reading(path: Path) -> Future[Package]:
        return reader.submit(read_package, path)

    @cache
    def opened_channels() -> "Channels":
        from feedwright.system.channels import Channels
        from feedwright.system.local_packages import with_home_channels

        return Channels(with_home_channels(paths, channels))

    def judged(path: Path, needs: Dependencies) -> list[Finding]:
        package, *related = (reading(file).result() for file in (path, *needs.siblings))
        return list(judge(Case(package, Environment(package, related, needs, given), expected or Expected())))

    merged: dict[Finding, list[str]] = {}
    try:
        for path in paths:
            reading(path)
        for path, needs in [(path, find_dependencies(path, given, dependencies, opened_channels)) for path in paths]:
            report(Event("progress", "auditing", path.name))
            found = judged(path, needs)
            in_doubt = dependencies is None and needs.others and any(map(_blames_dependencies, found))
            if in_doubt and (published := as_published(path, given[path], opened_channels())):
                found = judged(path, find_dependencies(path, given, published, opened_channels))
            for finding in found:
                merged.setdefault(finding, []).append(path.name)
            report(Event("done", "audited", path.name))
    finally:
        reader.shutdown(wait=False, cancel_futures=True)
    findings = (replace(finding, subjects=tuple(dict.fromkeys(names))) for finding, names in merged.items())
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _blames_dependencies(finding: Finding) -> bool:
    return finding.severity == "error" and finding.rule in ("missing-library", "dangling-link", "shared-file")
