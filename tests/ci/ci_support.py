"""Reading a job's output as the CI providers' runners do, and reports to work on."""

import re

from feedwright.building.report import Job, Package, Phase, Report

HOSTILE = '<script>alert(1)</script> "><img src=x> ::stop-commands::x ##[error]y ##vso[task.complete]z | ``` [a](b)'


def commands(text):
    """The name of each command that either runner would act on."""
    lines = re.split(r"\r\n|\r|\n", text)
    found = (
        re.match(r"[\s\u200b\ufeff]*::([\w-]+).*?::", line) or re.search(r"##(?:vso)?\[([\w.-]+)", line)
        for line in lines
    )
    return [one[1] for one in found if one]


def package(name="core", job="linux-64-cpu", **changed):
    stated = {"version": "1.0", "build": "b_0", "file": f"linux-64/{name}-1.0-b_0.conda", "sha256": "0", "size": 1000}
    return Package(name=name, job=job, **stated | changed)


def report(jobs=None, **changed):
    built = Job(id="linux-64-cpu", status="built", seconds=10, phases=[Phase("compiling core", "compile", 0, 10)])
    stated = {"engine": "conda-build", "started": "2026-01-01T00:00:00+00:00", "seconds": 10.0, "status": "succeeded"}
    return Report(jobs=[built] if jobs is None else jobs, **stated | changed)
