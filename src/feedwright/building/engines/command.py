"""Engines that are one command, which solves, builds and tests by itself."""

import subprocess
import threading
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from feedwright.building.engines import BaseEngine, acceptance
from feedwright.building.engines.watch import watching
from feedwright.building.environments.lock_file import installed_pins
from feedwright.building.monitoring import logs
from feedwright.building.work import Work
from feedwright.errors import InputError
from feedwright.events import Event
from feedwright.system.environments import on_path
from feedwright.system.files import remove
from feedwright.system.packages import Index, package_index, spec_name
from feedwright.system.processes import Command
from feedwright.system.tools import Tool


class CommandEngine(BaseEngine):
    tool: Tool

    @abstractmethod
    def command(self, work: Work, output: Path, test: bool) -> Command:
        """Leaves the packages in the platform folders of `output`."""

    def environment(self, work: Work) -> dict[str, str]:
        return on_path(self.tool.prefix, work.engine_variables | work.virtual_overrides)

    def start(self, works: Sequence[Work]) -> None:
        if self.run.options.locked:
            raise InputError("--locked needs the default engine: the others solve by themselves")
        if version := self.run.options.engine_version:
            # Only the engine is pinned, so that it gets the conda and the Python that fit it.
            unpinned = (spec for spec in self.tool.specs if " " not in spec)
            self.tool = Tool(self.tool.name, (f"{self.tool.name} {version}.*", *unpinned))
        self.tool.ensure(self.run.report)
        for work in works:
            work.result.environments[f"engine: {self.tool.name}"] = installed_pins(self.tool)
        self._one_at_a_time = threading.Lock()

    def build(self, work: Work) -> None:
        output, test = work.root / "made", work.runs_tests
        with self._one_at_a_time:
            for folder in (work.scratch, output):
                remove(folder)
                folder.mkdir()
            work.compiling = (f"running {self.tool.name}", 0)
            with work.phase("compile", work.compiling[0]), work.log.open("ab") as log:
                options = {
                    "stdout": log,
                    "stderr": subprocess.STDOUT,
                    "cwd": work.scratch,
                    "env": self.environment(work),
                }
                with (
                    self.run.children.start(self.command(work, output, test), **options) as process,
                    watching(work, process.pid, work.compiling[0]),
                ):
                    status = process.wait()
            if status:
                raise work.failure(f"{self.tool.name} failed")
            remove(work.scratch)
        self._accept(work, output, test)

    def _accept(self, work: Work, output: Path, tested: bool) -> None:
        folders = (output / work.job.platform, output / "noarch")
        made = {
            file: package_index(file)
            for folder in folders
            for kind in ("*.conda", "*.tar.bz2")
            for file in folder.glob(kind)
        }
        if not made:
            raise work.failure(f"{self.tool.name} made no package")
        position = {node.name: number for number, node in enumerate(self.run.plan.order()) if node.job == work.job.id}
        counts = logs.handover_reports(work.log)
        for note in (note for report in counts for note in report.notes):
            work.run.report(Event("warning", note, work.job.id))
        for file in sorted(made, key=lambda file: (position.get(made[file].name, 0), file.name)):
            index, python = made[file], _python_of(made[file], work)
            declared = [one for one in work.resolved.outputs if one.name == index.name]
            # A staging output has no name, and the core's report gives the anchor Python.
            is_core = index.name == work.resolved.outputs[0].name
            mine = (
                c for c in counts if (c.stage == "core" if is_core else (c.package, c.python) == (index.name, python))
            )
            package = acceptance.describe(work, file, python, next(mine, None))
            if counts and package.core_objects_recompiled is None:
                package.core_objects_recompiled = 0
            if any(path.startswith("test.") for one in declared for path in one.lists):
                package.tests = "passed" if tested else "not run"
            with work.phase("test", f"auditing {file.name}", quiet=True):
                package.findings = acceptance.audited(work, file, [other for other in made if other != file], None)
            acceptance.publish(work, file, package, rebuilt=True)
        remove(output)


def _python_of(index: Index, work: Work) -> str:
    labels = [output.python for output in work.resolved.outputs if output.name == index.name and output.python]
    threaded = any(spec_name(spec) == "python_abi" and spec.endswith("t") for spec in index.depends)
    pins = " ".join([index.build, *(spec for spec in index.depends if spec_name(spec).startswith("python"))])
    matching = (
        label
        for label in labels
        if label.endswith("t") == threaded
        and any(form in pins for form in (f"py{label.rstrip('t').replace('.', '')}", f">={label.rstrip('t')},"))
    )
    return next(matching, "")
