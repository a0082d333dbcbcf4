"""What stands between a new package and the channel: its tests, and the audit."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace as replace_fields

from feedwright.auditing import Expected, audit
from feedwright.auditing.contents import read_package
from feedwright.building.delivery.secrets import refuse_leaks
from feedwright.building.monitoring.logs import Handover
from feedwright.building.report import Package
from feedwright.building.work import Work
from feedwright.errors import BuildError, Place
from feedwright.events import Event
from feedwright.findings import Finding
from feedwright.system.files import sha256_of
from feedwright.system.packages import package_index

if TYPE_CHECKING:
    from rattler import RepoDataRecord


def describe(work: Work, file: Path, python: str, counted: Handover | None) -> Package:
    index = package_index(file)
    package = Package(
        name=index.name,
        version=index.version,
        build=index.build,
        file=f"{index.subdir}/{file.name}",
        sha256=sha256_of(file),
        size=file.stat().st_size,
        job=work.job.id,
        python=python,
    )
    if work.run.plan.cuda_archs:
        targets = {target for binary in read_package(file).binaries.values() for target in binary.gpu_code}
        package.gpu_code = [str(target) for target in sorted(targets)]
    if counted:
        package.core_objects, package.slowest = counted.core_objects, counted.slowest
        package.core_objects_recompiled = counted.core_objects_compiled if counted.stage == "python" else 0
        package.python_objects_compiled = counted.python_objects_compiled
    return package


def audited(
    work: Work, file: Path, siblings: Sequence[Path], dependencies: "Sequence[RepoDataRecord] | None"
) -> list[Finding]:
    """Returns the warnings. An error keeps the package out of the channel."""
    refuse_leaks(file, work.passed_variables)
    expected = Expected(cuda_archs=work.cuda_archs)
    found = audit([file], siblings=siblings, dependencies=dependencies, expected=expected, channels=work.job.channels)
    found = [replace(one, severity="warning") if _is_tolerated(one, work) else one for one in found]
    if errors := [finding for finding in found if finding.severity == "error"]:
        raise BuildError(
            f"{work.job.id}: {file.name} fails the audit",
            details=[line for one in errors for line in (f"[{one.rule}] {one.message}", f"  fix: {one.fix}")],
            hint=f"the package is kept as {Place(str(file))}; to take it as it is, add --accept {errors[0].rule}",
        )
    return found


def _is_tolerated(finding: Finding, work: Work) -> bool:
    """No Python loads another's bytecode, which build tools often leave behind, so that stops no finished build."""
    is_bytecode = finding.rule == "foreign-bytecode" and bool(finding.place and finding.place.file.endswith(".pyc"))
    return is_bytecode or finding.rule in work.run.options.accept


def publish(work: Work, file: Path, package: Package, *, rebuilt: bool, held: bool = False) -> None:
    """`held` says that the channel is known to hold it."""
    run = work.run
    with run.publishing:
        first = run.delivered.setdefault(package.file, package)
        if first.job != package.job:  # replacing it would withdraw what that job built on it
            run.report(Event("warning", f"{first.job} also makes {file.name}, and its copy is kept", work.job.id))
            package = replace_fields(first, job=package.job)
        elif not (held or run.channel.holds(package)):
            withdrawn = run.channel.publish(file, package, rebuilt=rebuilt)
            run.report(Event("note", f"made {file.name}", work.job.id))
            if withdrawn:
                run.report(
                    Event("note", f"withdrew what was built on the old one: {', '.join(withdrawn)}", work.job.id)
                )
    if package.tests == "not run" and not work.can_test:
        run.report(Event("warning", f"{file.name} is untested: this machine cannot run it", work.job.id))
    work.packages.append(package)
