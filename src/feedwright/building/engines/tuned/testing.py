"""Runs a new package's tests in an environment that holds only what they ask for."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.environments.prefixes import Prefixes, SharedFileEdited
from feedwright.building.environments.solver import Records, Solver
from feedwright.building.work import Work
from feedwright.errors import SolveError
from feedwright.events import Event
from feedwright.system.environments import unpacked
from feedwright.system.files import remove
from feedwright.system.package_tests import run_tests, test_requirements
from feedwright.system.packages import extract_info, spec_name

_PREFIX_LENGTH = 253


def _scratch(work: Work) -> Path:
    return work.root / "testing/package"


def run_package_tests(work: Work, solver: Solver, output: Output, file: Path) -> Literal["passed", "none", "not run"]:
    scratch = _scratch(work)
    remove(scratch)
    extract_info(file, scratch)
    specs, downstreams = test_requirements(scratch / "info"), output.finalized.test.get("downstreams") or ()
    try:
        if specs is None and not downstreams:
            return "none"
        if not work.can_test:
            return "not run"
        if specs is not None:
            records = solver.current(output.environments["test"])
            if not set(map(spec_name, specs)) <= {record.name.normalized for record in records}:
                records = solver.solve(specs, work.job.platform, f"the test environment of {output.title}")
            _run(work, records, output.title, file, output.finalized.stated_variables)
        for name in downstreams:
            _run_downstream(work, solver, output, name)
        return "passed"
    finally:
        remove(scratch)


def _run_downstream(work: Work, solver: Solver, output: Output, spec: str) -> None:
    specs, title = [output.finalized.index.exact_spec, spec], f"{spec}, downstream of {output.title}"
    try:
        records = solver.solve(specs, work.job.platform, title)
        solver.download([(records, work.job.platform)])
        folder = next(unpacked(record) for record in records if record.name.normalized == spec_name(spec))
        needed = test_requirements(folder / "info")
        records = solver.solve([*specs, *needed], work.job.platform, title) if needed else []
    except SolveError:  # as in conda-build
        work.run.report(Event("warning", f"{title}, cannot be installed with it and is not tested", work.job.id))
        return
    if records:
        _run(work, records, title, folder, {})


def _run(work: Work, records: Records, title: str, package: Path, stated: dict[str, str]) -> None:
    scratch = _scratch(work)
    # As long as conda-build's, to catch a program that cannot be installed under a long path.
    padded = str(work.root / "testing/_test_env") + "_placehold" * 30 * (sys.platform != "win32")
    prefix = Path(padded[:_PREFIX_LENGTH])
    log = work.log.with_name(f"{work.job.id}.{package.name.removesuffix('.conda').removesuffix('.tar.bz2')}.log")
    variables = {**work.passed_variables, **stated, "CPU_COUNT": str(work.cpu_count)}
    variables |= {name: value for name, value in work.job.variant.items() if name == "CONDA_BUILD_SYSROOT"}
    info = package / "info" if package.is_dir() else scratch / "info"
    kept = Prefixes(work.run.project.root)
    while True:
        with suppress(SharedFileEdited):  # the next try gets copies
            kept.create(records, prefix, work.job.platform)
            with log.open("wb") as stream:
                status = run_tests(info, prefix, scratch, work.run.children, stream, env=variables)
            kept.settle(prefix)
            break
    if status:
        raise work.failure(f"the tests of {title} failed", log)
