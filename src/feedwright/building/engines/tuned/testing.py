"""Runs a new package's tests in an environment that holds only what they ask for."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal

from feedwright.building.engines.tuned import lanes
from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.engines.tuned.solver import Records, Solver
from feedwright.building.environments import prefixes
from feedwright.building.monitoring.script_state import Recorder
from feedwright.building.work import Work
from feedwright.errors import SolveError
from feedwright.events import Event
from feedwright.system.files import remove
from feedwright.system.package_cache import unpacked
from feedwright.system.package_tests import package_tests, run_tests
from feedwright.system.packages import extract_info, spec_name
from feedwright.system.v1_tests import PackageTest, downstreams_of, listed_in

_PREFIX_LENGTH = 253
Around = Callable[[Path, Path], AbstractContextManager[dict[str, str]]]
"""Tests run inside this, which is given their environment and their log, and yields variables for them."""


def _scratch(work: Work) -> Path:
    return work.root / "testing/package"


def _log(work: Work, package: Path) -> Path:
    return work.log.with_name(f"{work.job.id}.{package.name.removesuffix('.conda').removesuffix('.tar.bz2')}.log")


def unpack_info(work: Work, file: Path) -> Path:
    remove(_scratch(work))
    extract_info(file, _scratch(work))
    return _scratch(work) / "info"


def run_package_tests(
    work: Work, solver: Solver, output: Output, file: Path, around: Around = lambda *_: nullcontext({})
) -> Literal["passed", "none", "not run"]:
    """`unpack_info` must have run for this file."""
    info, title = _scratch(work) / "info", f"the test environment of {output.title}"
    tests = package_tests(info)
    downstreams = output.finalized.test.get("downstreams") or downstreams_of(listed_in(info))
    if not tests and not downstreams:
        return "none"
    if not (work.runs_tests or output.finalized.index.name in work.stops_at_tests):
        return "not run"
    remove(_log(work, file))
    for test in tests:
        records = solver.current(output.environments["test"])
        if test.scripts or not set(map(spec_name, test.specs)) <= {record.name.normalized for record in records}:
            records = solver.solve(test.specs, work.job.platform, title, pip=output.finalized.pip, now=True)
        tools = (
            solver.solve(test.tool_specs, work.job.build_platform, title, False, now=True) if test.tool_specs else []
        )
        _run(work, test, records, tools, output.title, file, output.finalized.stated_variables, around)
    for name in downstreams:
        _run_downstream(work, solver, output, name, around)
    remove(_scratch(work) / "test_tmp")
    return "passed"


def _run_downstream(work: Work, solver: Solver, output: Output, spec: str, around: Around) -> None:
    specs, title = [output.finalized.index.exact_spec, spec], f"{spec}, downstream of {output.title}"
    try:
        records = solver.solve(specs, work.job.platform, title)
        solver.download([(records, work.job.platform)])
        folder = next(unpacked(record) for record in records if record.name.normalized == spec_name(spec))
        solved = [
            (
                test,
                solver.solve([*specs, *test.specs], work.job.platform, title),
                solver.solve(test.tool_specs, work.job.build_platform, title) if test.tool_specs else [],
            )
            # Only the Python of this package counts, whichever others the downstream package is tested with.
            for test in package_tests(folder / "info", any_python=True)
        ]
    except SolveError:  # as in conda-build
        work.run.report(Event("warning", f"{title}, cannot be installed with it and is not tested", work.job.id))
        return
    remove(_log(work, folder))
    for test, records, tools in solved:
        _run(work, test, records, tools, title, folder, {}, around)


def _run(
    work: Work,
    test: PackageTest,
    records: Records,
    tools: Records,
    title: str,
    package: Path,
    stated: dict[str, str],
    around: Around,
) -> None:
    scratch = _scratch(work)
    # As long as conda-build's, to catch a program that cannot be installed under a long path.
    padded = str(work.root / "testing/_test_env") + "_placehold" * 30 * (sys.platform != "win32")
    prefix = Path(padded[:_PREFIX_LENGTH])
    log = _log(work, package)
    variables = {**lanes.thread_variables(work), **work.passed_variables, **stated, "CPU_COUNT": str(work.cpu_count)}
    variables |= {name: value for name, value in work.job.variant.items() if name == "CONDA_BUILD_SYSROOT"}
    info = package / "info" if package.is_dir() else scratch / "info"
    prefixes.create(records, prefix, work.job.platform, may_give=True, tainted=work.tainted)
    if tool_prefix := (work.root / "testing/_tool_env" if tools else None):
        prefixes.create(tools, tool_prefix, work.job.build_platform)
    recorder = Recorder(work.main.root, "test", work.passed_variables)
    variables |= recorder.variables(stop=bool(work.stops_at_tests))
    with around(prefix, log) as added, log.open("ab") as stream:
        start = stream.tell()
        status = run_tests(
            info, prefix, scratch, work.run.children, stream, test=test, tools=tool_prefix, env=variables | added
        )
    can_enter = recorder.ended(status, title, [prefix, tool_prefix] if tool_prefix else [prefix])
    if status:
        error = work.failure(f"the tests of {title} failed", log, start)
        raise work.with_shell(error, "test") if can_enter else error
