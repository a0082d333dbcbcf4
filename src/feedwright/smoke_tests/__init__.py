"""Installs packages in new environments and tries them."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter, silent
from feedwright.project import Project
from feedwright.project.present_tests import replace_tests
from feedwright.smoke_tests import retries as retrying
from feedwright.smoke_tests.activation import round_trips
from feedwright.smoke_tests.consumer import consume
from feedwright.smoke_tests.installed import Installed
from feedwright.smoke_tests.plan import Planner, Trial
from feedwright.smoke_tests.probing import gpu_steps, probe
from feedwright.smoke_tests.results import Result
from feedwright.smoke_tests.subjects import Subject, open_subject
from feedwright.system.cache import cache_dir
from feedwright.system.channels import Channels
from feedwright.system.environments import install
from feedwright.system.files import remove
from feedwright.system.local_packages import with_home_channels
from feedwright.system.package_tests import package_tests
from feedwright.system.packages import spec_name
from feedwright.system.processes import Children

__all__ = ["SMOKE_SECONDS", "SUITE_SECONDS", "Result", "run_suite", "smoke"]
SMOKE_SECONDS = 10 * 60
SUITE_SECONDS = 6 * 60 * 60
_MOST_WORKERS = 8


def smoke(
    packages: Sequence[Path],
    *,
    imports: Sequence[str] = (),
    checks: Sequence[Path] = (),
    gpu: bool = False,
    channels: Sequence[str] = ("conda-forge",),
    timeout: float = SMOKE_SECONDS,
    workers: int | None = None,
    report: Reporter = silent,
) -> list[Result]:
    """Runs short checks with the oldest and newest NumPy and each BLAS. It adds `imports` and the files `checks`.

    A CUDA package is also tried on this machine's GPU. With `gpu`, the lack of one is a failure.
    """
    for file in checks:
        if not file.is_file():
            raise InputError("no such file", Place(str(file)))

    def work(site: Installed) -> Iterable[Result]:
        if site.trial.kind == "consumer":
            return consume(site)
        found = [*probe(site, imports, checks, gpu), *(round_trips(site) if site.trial.kind == "first" else ())]
        return [site.result("install", "passed"), *found]

    with _opened(packages, channels, report) as (_, planner, scratch):
        trials = list(planner.short_trials())
        if (imports or checks) and not any(trial.unsolved or trial.find("python") for trial in trials):
            raise InputError("Python checks were asked for, but none of these packages depends on Python")
        if gpu and not any(trial.unsolved or gpu_steps(trial) for trial in trials):
            raise InputError("a GPU check was asked for, but none of these packages is a CUDA build of torch")
        # Compiling takes longest, so it starts first.
        trials.sort(key=lambda trial: trial.kind != "consumer")
        return _run(trials, work, scratch, timeout, workers or min(os.cpu_count() or 1, _MOST_WORKERS), report)


def run_suite(
    packages: Sequence[Path],
    *,
    recipe: Project | None = None,
    variables: Mapping[str, str] = {},
    channels: Sequence[str] = ("conda-forge",),
    timeout: float = SUITE_SECONDS,
    test_timeout: float | None = None,
    retries: int = 1,
    workers: int | None = None,
    report: Reporter = silent,
) -> list[Result]:
    """Runs each package's own tests. `timeout` is for one attempt at a suite, `test_timeout` for one pytest test.

    With `recipe`, that project's present tests are run in place of the stored ones. `variables` are given to the tests.
    """
    with _opened(packages, channels, report) as (subjects, planner, scratch):
        trials, skipped, stated = [], [], {}
        for subject in subjects:
            if recipe:
                stated[subject] = replace_tests(recipe, subject.path, subject.info, report)
            else:
                stated[subject] = subject.stated_variables
            if not (tests := package_tests(subject.info)):
                skipped.append(Result(subject.path.name, "none", retrying.CHECK, "skipped", detail="it has no tests"))
            for number, test in enumerate(tests, 1):
                names = map(spec_name, (*test.specs, *subject.index.depends))
                timed = test_timeout and any(name.startswith("pytest") for name in names)
                title = f"test {number} of {len(tests)}" if tests[1:] else ""
                trials.append(planner.suite_trial(subject, test, title, ["pytest-timeout"] if timed else []))

        def work(site: Installed) -> Iterable[Result]:
            site = replace(site, variables={**stated[site.trial.subjects[0]], **variables})
            return retrying.run_with_retries(site, retries, test_timeout)

        # A long suite uses every core by itself.
        return [*_run(trials, work, scratch, timeout, workers or 1, report), *skipped]


@contextmanager
def _opened(
    packages: Sequence[Path], channels: Sequence[str], report: Reporter
) -> Iterator[tuple[list[Subject], Planner, Path]]:
    paths = list(dict.fromkeys(Path(package).absolute() for package in packages))
    # In the cache, so that environments are hard links into the package cache.
    with TemporaryDirectory(dir=cache_dir("smoke"), ignore_cleanup_errors=True) as scratch:
        report(Event("progress", "reading and solving", "packages"))
        subjects = [open_subject(path, Path(scratch, f"package-{number}")) for number, path in enumerate(paths)]
        yield subjects, Planner(subjects, Channels(with_home_channels(paths, channels))), Path(scratch)


def _run(
    trials: Sequence[Trial],
    work: Callable[[Installed], Iterable[Result]],
    scratch: Path,
    timeout: float,
    workers: int,
    report: Reporter,
) -> list[Result]:
    report(Event("done", f"environments to make: {len(trials)}", "packages"))
    logs = Path(mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=cache_dir("smoke", "logs")))

    def attempt(number: int, trial: Trial) -> list[Result]:
        name = trial.subjects[0].index.name
        if trial.unsolved:
            check = "install" if trial.kind != "consumer" else "install with a compiler"
            return [Result(trial.subjects[0].path.name, trial.label, check, "failed", detail=trial.unsolved)]
        site = Installed(trial, scratch / str(number), logs / f"{number}.log", children, timeout)
        subject = f"{number}. {name} ({'CMake consumer' if trial.kind == 'consumer' else trial.label})"
        site.log.touch()
        site.folder.mkdir()
        # A suite may write to installed files, which must not reach the package cache.
        install(trial.records, site.prefix, subject=subject, report=report)
        if trial.tool_records:
            install(trial.tool_records, site.folder / "tools", subject=subject, report=report)
        report(Event("progress", "running", subject))
        results = list(work(site))
        remove(site.folder)
        report(Event("done", "failed" if any(result.is_failure for result in results) else "passed", subject))
        return results

    with ThreadPoolExecutor(workers) as pool, Children() as children:
        return [result for results in pool.map(attempt, range(1, len(trials) + 1), trials) for result in results]
