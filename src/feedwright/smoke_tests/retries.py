"""Runs a package's own tests, and again after a failure, to tell the broken from the flaky."""

import re
import shlex
import subprocess
import time
from collections.abc import Iterator

from feedwright.smoke_tests.installed import Installed
from feedwright.smoke_tests.results import Result
from feedwright.system.package_tests import run_tests

CHECK = "test suite"
_FAILED_TEST = re.compile(
    r"(?:FAILED|ERROR) (?:\[[\d.]+s\] )?(\S+\.py(?:::[^\s\[]+(?:\[.*?\](?= - |$))?)?)(?: - .*)?"  # pytest
    r"|(?:FAIL|ERROR): (\w+ \([\w.]+\)).*"  # unittest
)
_STOPPED_EARLY = re.compile(r"!+ .*(?:stopping after|Interrupted|KeyboardInterrupt|Exit).*")


def run_with_retries(site: Installed, retries: int, test_timeout: float | None) -> Iterator[Result]:
    cache, start = site.folder / "pytest-cache", time.monotonic()
    failures: dict[str, int] = {}
    only_failed, attempts = False, 0
    while True:
        attempts += 1
        given = site.variables.get("PYTEST_ADDOPTS", "")
        options = f"{given} --color=no -o {shlex.quote(f'cache_dir={cache}')}{' --last-failed' * only_failed}"
        env = {"PYTEST_ADDOPTS": options} | ({"PYTEST_TIMEOUT": str(test_timeout)} if test_timeout else {})
        status, failed, stopped_early = _attempt(site, {**site.variables, **env})
        for test in failed:
            failures[test] = failures.get(test, 0) + 1
        if not status or attempts > retries:
            break
        # After an early stop some tests have not run at all, and the retry must reach them.
        only_failed = not stopped_early and (cache / "v/cache/lastfailed").is_file()

    whole = site.ended(CHECK, status, start)
    if status == 0 and attempts > 1:
        yield site.result(CHECK, "flaky", whole.seconds, f"passed on attempt {attempts}")
    elif status and failed:
        yield site.result(CHECK, "failed", whole.seconds, f"exit status {status} on attempt {attempts}")
    else:
        yield whole
    # A retry that crashed, hung or stopped early says nothing about the tests that it does not name.
    settled = status == 0 or (status is not None and failed and not stopped_early)
    for test, count in failures.items():
        if status == 0 and attempts == 1:
            break  # the script expects these failures
        if status != 0 and (test in failed or not settled):
            again = "failed again on retry" if count > 1 else "failed once, and no retry settled it"
            yield site.result(test, "failed", detail=again)
        else:
            yield site.result(test, "flaky", detail="passed on retry")


def _attempt(site: Installed, env: dict[str, str]) -> tuple[int | None, list[str], bool]:
    """Returns the exit status or None, the tests that failed, and whether pytest stopped before it had run all."""
    info, tools = site.trial.subjects[0].info, site.folder / "tools" if site.trial.tool_records else None
    with site.log.open("ab") as log:
        begins = log.tell()
        try:
            status = run_tests(
                info,
                site.prefix,
                site.folder,
                site.children,
                log,
                test=site.trial.test,
                tools=tools,
                env=env,
                timeout=site.timeout,
            )
        except subprocess.TimeoutExpired:
            status = None
    failed, stopped_early = {}, False
    with site.log.open("rb") as written:
        written.seek(begins)
        for line in (raw.decode(errors="replace").rstrip() for raw in written):
            stopped_early |= bool(_STOPPED_EARLY.fullmatch(line))
            if found := _FAILED_TEST.fullmatch(line):
                failed[found[1] or found[2]] = True
    return status, list(failed), stopped_early
