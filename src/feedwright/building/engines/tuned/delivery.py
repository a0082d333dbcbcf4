"""Takes each package from made to published, beside whatever compiles next."""

import threading
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from feedwright.building.engines import acceptance
from feedwright.building.engines.tuned.outputs import Output
from feedwright.building.engines.tuned.solver import Solver
from feedwright.building.engines.tuned.testing import run_package_tests, unpack_info
from feedwright.building.monitoring.logs import Handover
from feedwright.building.reuse.journal import Journal, Made
from feedwright.building.reuse.keys import MACHINE_READ, as_text, readable
from feedwright.building.staging.reads import ReadWatch
from feedwright.building.work import Work
from feedwright.inputs.manifest import counted
from feedwright.system.files import digest
from feedwright.system.processes import Cancelled
from feedwright.system.trees import hashed, scan


class Delivery:
    def __init__(self, work: Work, journal: Journal, solver: Solver, outputs: dict[str, Output]) -> None:
        self._work, self._journal, self._solver, self._outputs = work, journal, solver, outputs
        self._made: list[str] = []
        self._testing: set[str] = set()
        self._published: set[str] = set()
        self.lanes = dict.fromkeys(outputs, work)
        """Each lane tests its packages one by one."""
        self._pools = defaultdict[Work, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1))
        self._changed = threading.Condition()
        self.to_build: list[str] = []
        self.to_refresh: dict[str, str] = {}
        self._current: list[str] = []
        self._accepted: set[str] = set()
        self._readable = readable(work)
        intact = {file: journal.intact(file) for file in outputs}
        stale = {file for file, made in intact.items() if not (made and self._is_current(made, outputs[file]))}
        for file in reversed(outputs):
            stale.update(outputs[file].builds_on if file in stale else ())
        for file, output in outputs.items():
            made = intact[file]
            if not made or file in stale:
                self.to_build.append(file)
            elif made.keys.recipe != output.keys.recipe:
                self.to_refresh[file] = str(journal.store / file)
            else:
                self._current.append(file)
        # A package is made from its kept siblings too, and so from all that they read.
        self._read = {name for file, made in intact.items() if made and file not in stale for name in made.read}

    def _is_current(self, made: Made, output: Output) -> bool:
        return made.keys.build == output.keys.build and made.read.items() <= self._readable.items()

    @property
    def needs_engine(self) -> bool:
        return bool(self.to_build or self.to_refresh)

    def start_over(self) -> None:
        """Takes no package as built."""
        self.to_build, self.to_refresh, self._current = list(self._outputs), {}, []

    def start(self) -> None:
        for file in self._current:
            self._kept(file, self._journal.content.made[file])

    def wait_for(self, files: Collection[str]) -> None:
        """Returns once these packages are made, and raises if the job ends first."""
        with self._changed:
            while not self._changed.wait_for(lambda: set(files) <= set(self._made), timeout=0.1):
                if self._work.error or self._work.run.children.stopped.is_set():
                    raise Cancelled

    def packaged(self, path: Path, count: Handover | None, read: set[str]) -> None:
        with self._changed:
            self._read |= {*map(as_text, read), MACHINE_READ}
            contents = {name: self._readable[name] for name in sorted(self._read)}
        output, stored = self._outputs[path.name], self._journal.store / path.name
        self._journal.store.mkdir(exist_ok=True)
        path.replace(stored)
        package = acceptance.describe(self._work, stored, output.python, count)
        if path.name in self.to_refresh:
            made = self._journal.content.made[path.name]
            package = replace(made.package, sha256=package.sha256, size=package.size)
            beside = {name: content for name, content in contents.items() if name.startswith("../")}
            self._kept(path.name, replace(made, package=package, read=made.read | beside))
        else:
            keys = output.keys if self._work.trusted else replace(output.keys, build="")
            self._record(path.name, Made(keys, package, read=contents))

    def _kept(self, file: str, made: Made) -> None:
        keys = replace(self._outputs[file].keys, test=made.keys.test)
        self._record(file, replace(made, keys=keys, package=replace(made.package, reused=True)))

    def _record(self, file: str, made: Made) -> None:
        with self._changed:
            self._journal.content.made[file] = made
            self._journal.save()
            self._solver.built(self._journal.store / file)
            self._made.append(file)
            for name in self._made:
                if name not in self._testing and set(self._siblings(name, "test")) <= set(self._made):
                    self._testing.add(name)
                    self._pools[self.lanes[name]].submit(self._accept, name)
            self._changed.notify_all()

    def _siblings(self, file: str, kind: str) -> list[str]:
        output = self._outputs[file]
        records = output.in_tests if kind == "test" else output.environments[kind]
        return [record.file_name for record in records if self._solver.is_sibling(record) and record.file_name != file]

    def _accept(self, file: str) -> None:
        work, store = self.lanes[file], self._journal.store
        made, output = self._journal.content.made[file], self._outputs[file]
        if work.run.children.stopped.is_set() or work.error:  # a failed test's environment is kept as it is
            return
        try:
            info = unpack_info(work, store / file)
            siblings = [self._journal.content.made[name] for name in self._siblings(file, "test")]
            tests = "".join(counted(hashed(scan(info / name))) for name in ("test", "tests") if (info / name).is_dir())
            key = digest(output.keys.test, tests, [one.read | {MACHINE_READ: ""} for one in siblings])
            with_recipe = digest(key, output.keys.recipe)
            is_owed = made.package.tests == "not run" and work.runs_tests
            is_owed |= made.package.name in work.stops_at_tests
            if is_owed or not (made.accepted and made.keys.test in (key, with_recipe)):
                made.accepted = False
                copy = {str(path): path for path in (info / "recipe").rglob("*") if path.is_file()}
                with (
                    work.phase("test", f"testing {output.title}", quiet=bool(work.compiling)),
                    ReadWatch(copy) as reads,
                ):
                    made.package.tests = run_package_tests(work, self._solver, output, store / file)
                    made.keys = replace(made.keys, test=with_recipe if reads.opened() else key)
                    foreign = [record for record in output.environments["run"] if not self._solver.is_sibling(record)]
                    needed = [store / name for name in self._siblings(file, "run")]
                    made.package.findings = acceptance.audited(work, store / file, needed, foreign)
                made.accepted = True
                self._journal.save()
            with self._changed:
                self._accepted.add(file)
                self._publish_ready()
        except Exception as error:
            work.fail(error)

    def _publish_ready(self) -> None:
        """A package goes in after the siblings that it needs."""
        for _ in self._made:
            for file in [name for name in list(self._made) if name not in self._published]:
                made, stored = self._journal.content.made[file], self._journal.store / file
                needed = [name for name in self._siblings(file, "run") if file not in self._siblings(name, "run")]
                if file in self._accepted and set(needed) <= self._published:
                    same_files = made.published and file in self.to_refresh
                    acceptance.publish(self._work, stored, made.package, rebuilt=not same_files)
                    made.published = True
                    self._journal.save()
                    self._published.add(file)

    def finish(self) -> None:
        """Waits for the tests that are under way. Their failures have gone to `Work.fail`."""
        for pool in list(self._pools.values()):
            pool.shutdown()

    @property
    def complete(self) -> bool:
        return self._published == set(self._outputs)
