"""Runs a new package's tests in an environment that holds only what they ask for."""

import sys
from pathlib import Path
from typing import Literal

from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.engines.tuned.solver import Records, Solver
from feedwright.building.environments import prefixes
from feedwright.building.monitoring.script_state import Recorder
from feedwright.building.work import Work
from feedwright.errors import SolveError
from feedwright.events import Event
from feedwright.system.files import remove
from feedwright.system.package_cache import unpacked
from feedwright.system.package_tests import run_tests, test_requirements
from feedwright.system.packages import extract_info, spec_name

_PREFIX_LENGTH = 253


def _scratch(work: Work) -> Path:
    return work.root / "testing/package"


def unpack_info(work: Work, file: Path) -> Path:
    remove(_scratch(work))
    extract_info(file, _scratch(work))
    return _scratch(work) / "info"


def run_package_tests(work: Work, solver: Solver, output: Output, file: Path) -> Literal["passed", "none", "not run"]:
    """`unpack_info` must have run for this file."""
    specs, downstreams = test_requirements(_scratch(work) / "info"), output.finalized.test.get("downstreams") or ()
    if specs is None and not downstreams:
        return "none"
    if not (work.runs_tests or output.finalized.index.name in work.stops_at_tests):
        return "not run"
    if specs is not None:
        records = solver.current(output.environments["test"])
        if not set(map(spec_name, specs)) <= {record.name.normalized for record in records}:
            records = solver.solve(specs, work.job.platform, f"the test environment of {output.title}")
        _run(work, records, output.title, file, output.finalized.stated_variables)
    for name in downstreams:
        _run_downstream(work, solver, output, name)
    remove(_scratch(work) / "test_tmp")
    return "passed"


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
    prefixes.create(records, prefix, work.job.platform)
    recorder = Recorder(work.root, "test", work.passed_variables)
    variables |= recorder.variables(stop=bool(work.stops_at_tests))
    with log.open("wb") as stream:
        status = run_tests(info, prefix, scratch, work.run.children, stream, env=variables)
    can_enter = recorder.ended(status, title, [prefix])
    if status:
        error = work.failure(f"the tests of {title} failed", log)
        raise work.with_shell(error, "test") if can_enter else error
