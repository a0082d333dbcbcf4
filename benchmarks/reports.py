"""The page and `compare`, on made-up runs of PyTorch's size: 12 packages a job, each with 4 environments of 150.

Usage: python benchmarks/reports.py
"""

import tempfile
from pathlib import Path

from timing import feedwright, show

from feedwright.building.changes import differences, read_run
from feedwright.building.page import render_page
from feedwright.building.report import Job, Package, Phase, Pinned, Report
from feedwright.system import stored

KINDS = ("environment", "compile", "package", "test")


def made_up(jobs: int, version: str) -> Report:
    report = Report(engine="conda-build", started="2026-01-01T00:00:00+00:00", status="succeeded")
    pins = [Pinned(f"dependency-{n}", "1.0" if n % 15 else version, "h_0", "0" * 64) for n in range(150)]
    for id in (f"job-{number}" for number in range(jobs)):
        phases = [Phase(KINDS[n % 4], KINDS[n % 4], 600 * n, 600 * (n + 1)) for n in range(48)]
        solved = {f"output-{n}: {kind}": pins for n in range(12) for kind in ("build", "host", "run", "test")}
        report.jobs.append(Job(id=id, status="built", environments=solved, phases=phases))
        same = {"version": "1", "build": "0", "file": "linux-64/x.conda", "sha256": "", "size": 10**8, "job": id}
        report.outputs += [Package(name=f"output-{n}", **same) for n in range(12)]
    return report


def measure(jobs: int, folder: Path) -> None:
    files, report = [folder / "old.json", folder / "new.json"], made_up(jobs, "1.0")
    files[0].write_bytes(stored.encode(report))
    files[1].write_bytes(stored.encode(made_up(jobs, "2.0")))
    print(f"{jobs} jobs, {files[0].stat().st_size / 1e6:.0f} MB")
    show("the page", lambda: render_page(report, folder))
    show("compare, by library", lambda: differences(*map(read_run, files)))
    show("compare, by command", lambda: feedwright("compare", *files))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1, 16, 160):
            measure(count, Path(scratch))
