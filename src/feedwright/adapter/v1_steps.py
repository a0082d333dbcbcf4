"""Has rattler-build make one package or staging output, with feedwright's solves, environments and way to run scripts.

py-rattler-build does all in one call, and waits for us only while it hands over a line of its log. So certain lines
are the points at which we step in. It solves against a channel that holds just our answers, and finds them already
installed. Then the real environments take the place of those empty ones.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from rattler_build import RattlerBuildError, RenderedVariant, ToolConfiguration

from . import v1_info, v1_sources
from .link import Link
from .v1_folders import SCRIPT_MARK, Folders, change_times, link, move_files, relocate, remove, replace_in, swap

_ONLY_SCRIPT = re.compile(r"(?s)(\nset -x\n+)\(\n(.*)\)\s*")
_LIST_OF_FILES = ".rattler-build-package-files"
"""A script may name the package's files in this."""
_NAMES_AN_INTERPRETER = re.compile(r'"interpreter"|\.(py|nu|pl|r|rb|js|ps1)"', re.IGNORECASE)


def _record_file(prefix: Path, record: dict[str, Any]) -> Path:
    return prefix / "conda-meta" / "{name}-{version}-{build}.json".format(**record)


@dataclass
class Step:
    ask: Link
    settings: dict[str, Any]
    folders: Folders
    rendered: RenderedVariant
    file: str
    staging: str
    """This is the `file` of the staging output that it inherits from, or its own if it is one."""
    title: str = ""
    is_last_user: bool = False
    """No later package needs the staging output's work folder."""
    is_dry: bool = False
    """No script runs, since only the info folders of finished packages are wanted."""
    kept: str | None = None
    """This finished package gets the present recipe and tests."""

    def __post_init__(self) -> None:
        self._recipe = self.rendered.recipe.to_dict()
        self._ours, self._theirs = self.folders.ours, self.folders.theirs(self._recipe["package"]["name"].lower())
        self._errors: list[str] = []
        self._shows_stand_ins = self._script_is_due = False
        self._moved: list[tuple[Path, Path]] = []
        self._before: dict[str, int] = {}
        self._is_merged = self._recipe["build"].get("merge_build_and_host_envs", False)
        part = self._recipe["staging_caches"][0] if self.file == self.staging else self._recipe
        self._sources = part.get("source", [])
        self._stated_script = [part.get("build", {}).get(key) for key in ("script", "steps")]
        # rattler-build looks for a script's interpreter, even if we will not run it.
        in_bash = not _NAMES_AN_INTERPRETER.search(json.dumps(self._stated_script))
        self._needs_no_environments = bool(self.is_dry or self.kept) and in_bash
        self.package = self.folders.made / self.file

    def run(self) -> None:
        """Each has a process of its own, since rattler-build can be stopped halfway only by ending that."""
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                os._exit(1)
            return
        self._guarded(self._build)

    def _guarded(self, action: Callable[[], None]) -> None:
        """rattler-build would pass over an exception of ours."""
        try:
            action()
        except BaseException as error:
            self._move_back()
            if not isinstance(error, RattlerBuildError):
                traceback.print_exc()
            said = [re.sub(r"^(\w*Error: )+", "", str(error)), *self._errors]
            self.ask("failed", message="\n".join(dict.fromkeys(said)))
            os._exit(1)

    def _end(self) -> NoReturn:
        self._move_back()
        os._exit(0)

    def _move_back(self) -> None:
        while self._moved:
            swap(*self._moved.pop())

    def _build(self) -> None:
        folders, settings = self.folders, self.settings
        self._environments = self.ask("environments", file=self.file)
        for source in self._sources:
            v1_sources.provide(self.ask, source, folders.output)
        for folder in (folders.output / "bld", folders.channel, folders.temporary, folders.inherited):
            remove(folder)
            folder.mkdir()
        os.environ["TMPDIR"] = str(folders.temporary)
        offered = {one["fn"]: one for kind in ("build", "host") for one in self._environments[kind]["stand_ins"]}
        for subdir, records in ((settings["native"], offered), ("noarch", {})):
            (folders.channel / subdir).mkdir()
            listed = {
                key: {name: one for name, one in records.items() if name.endswith(suffix)}
                for key, suffix in (("packages", ".tar.bz2"), ("packages.conda", ".conda"))
            }
            (folders.channel / subdir / "repodata.json").write_text(json.dumps(listed))
        self.rendered.run_build(
            ToolConfiguration(keep_build=True, test_strategy="skip", use_zstd=False, use_bz2=False, use_sharded=False),
            folders.output,
            [folders.channel.as_uri()],
            self,  # type: ignore[arg-type]
            no_build_id=True,
            package_format="tar-bz2" if settings["tarballs"] else f"conda:{settings['compression']}",
        )
        raise ValueError(f"rattler-build has ended without {self.file}")

    def on_log(self, event: Any) -> None:
        self._guarded(lambda: self._hear(event.level, event.message.strip()))

    def _hear(self, level: str, line: str) -> None:
        if level == "error":
            self._errors.append(line)
        self._shows_stand_ins |= line.startswith(("Platform: ", "Could not find noarch/repodata.json"))
        if line == SCRIPT_MARK:
            self._script()
        elif line and (level != "info" or not self._shows_stand_ins):
            print(line, file=sys.stderr)
        if line.startswith("Staging cache key: "):
            self._find_staging(line.split()[-1])
        elif line.startswith("Finalized run dependencies"):
            self._pretend_installed("build", self._theirs.build)
        elif line.endswith("Successfully updated the build environment"):
            if self._theirs.host.exists():  # rattler-build would take a staging output's files for leftovers
                self._theirs.host.replace(self.folders.inherited)
            self._pretend_installed("host", self._theirs.host)
        elif line.endswith("Successfully updated the host environment"):
            self._make_environments()
        elif line.startswith(("Staging cache built with", "Copying done")) and self._script_is_due:
            raise ValueError("a script whose `env` replaces PATH cannot be run; add --engine rattler-build")
        elif line.startswith("Staging cache built with"):
            self._keep_staging()
        elif line in ("Writing test files", "Writing metadata for package"):
            if not any(test.get("files", {}).get("recipe") for test in self._recipe.get("tests", ())):
                self.ask("recipe_copy", begins=line == "Writing test files")
        elif line == "Copying recipe files":
            self.ask("recipe_copy", begins=True)
        elif line == "Files in package:":
            self.ask("recipe_copy", begins=False)
            self._finish_info()
        elif line.startswith("Skipping tests because"):  # it would go on to read the package again, for an index
            (self.folders.output / str(self.rendered.variant["target_platform"]) / self.file).rename(self.package)
            self._end()

    def _find_staging(self, key: str) -> None:
        """rattler-build's key differs with the package's name, so it would build the staging output for each."""
        self._cache = self.folders.output / "build_cache" / f"staging_{key}"
        if self.file != self.staging:
            link(self._cache, self.folders.staged(self.staging) / "cache")
        else:
            remove(self._cache)

    def _keep_staging(self) -> None:
        for name in self._before:
            if name.endswith(".pyc"):  # our environments come with bytecode that no package lists
                remove(self._cache / "prefix" / name)
        self._cache.rename(self.folders.staged(self.staging) / "cache")
        self._end()

    def _pretend_installed(self, kind: str, prefix: Path) -> None:
        (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
        for record in self._environments[kind]["stand_ins"]:
            _record_file(prefix, record).write_text(json.dumps(record | {"files": []}))

    def _make_environments(self) -> None:
        ours, theirs, self._shows_stand_ins, self._script_is_due = self._ours, self._theirs, False, True
        if self._needs_no_environments:
            return
        self._create("host", ours.host)
        # Without a script, only a few records are read there, so more packages than were asked for do no harm.
        present = (_record_file(ours.build, one).exists() for one in self._environments["build"]["records"])
        if self._is_merged:
            self.ask("put_aside", prefix=str(ours.build))
        elif self._stated_script != [[], None] or not (ours.build.exists() and all(present)):
            self._create("build", ours.build)
        link(theirs.host, ours.host)
        link(theirs.build, ours.host if self._is_merged else ours.build)
        self._before = change_times(ours.host)
        move_files(self.folders.inherited, ours.host, replace=False)

    def _create(self, kind: str, prefix: Path) -> None:
        wanted = self._environments[kind]
        self.ask("create", prefix=str(prefix), urls=wanted["urls"], platform=wanted["platform"])
        print(f"\nThe {kind} environment:", *(f"  {one['fn']}" for one in wanted["records"]), sep="\n", file=sys.stderr)

    def _script(self) -> None:
        ours, theirs, self._script_is_due = self._ours, self._theirs, False
        noted = os.fsdecode(self.folders.variables.read_bytes()).split("\0")
        self.folders.variables.unlink()
        text = (theirs.work / "conda_build.sh").read_text(encoding="utf-8")
        has_script = not (self.is_dry or self.kept or text.rstrip().endswith("\nset -x"))
        self._gather_source(has_script)
        remove(ours.work.with_name(_LIST_OF_FILES))
        if has_script:
            self._run_script(dict(entry.split("=", 1) for entry in noted if "=" in entry))
        if self.file == self.staging:  # rattler-build would copy the whole tree three times for each package
            ours.work.rename(self.folders.staged(self.staging) / "work")
            theirs.work.unlink()
            theirs.work.mkdir()
            return
        if self._needs_no_environments:
            return
        takes_old_files = self._recipe["build"].get("always_include_files")
        relocate(ours.host, theirs.host, {} if takes_old_files else self._before)
        if (listed := ours.work.with_name(_LIST_OF_FILES)).exists():
            replace_in(listed.rename(theirs.work.with_name(_LIST_OF_FILES)), bytes(ours.host), bytes(theirs.host))
        # The checks of linking resolve links, so the environments have to be where rattler-build expects them.
        for folder, place in [(ours.host, theirs.host)] + ([] if self._is_merged else [(ours.build, theirs.build)]):
            swap(folder, place)
            self._moved.append((place, folder))

    def _gather_source(self, has_script: bool) -> None:
        """Makes the work folder from the staging output's, if there is one, and what rattler-build has fetched."""
        ours, theirs, staged = self._ours.work, self._theirs.work, self.folders.staged(self.staging)
        inherits = self.staging not in ("", self.file)
        self._layout = self.ask("source_layout", folder=str(theirs)) if has_script else ""
        remove(ours)
        if not inherits:
            theirs.rename(ours)
        elif not (has_script or self.kept or self._recipe.get("source")):
            link(theirs, staged / "work")
            return
        else:
            self._layout += (staged / "layout").read_text()
            if self.is_last_user:
                (staged / "work").rename(ours)
            else:
                shutil.copytree(staged / "work", ours, symlinks=True)
            move_files(theirs, ours, replace=True)
        link(theirs, ours)
        if self.file == self.staging:
            staged.mkdir()
            (staged / "layout").write_text(self._layout)
        if self.kept:
            v1_info.restore_taken_files(Path(self.kept), ours)

    def _in_our_places(self, text: str) -> str:
        ours, theirs = self._ours, self._theirs
        build = ours.host if self._is_merged else ours.build
        for old, new in ((theirs.host, ours.host), (theirs.build, build), (theirs.work.parent, ours.work.parent)):
            text = text.replace(str(old), str(new))
        return text.replace(f"{self.folders.programs}{os.pathsep}", "")

    def _run_script(self, variables: dict[str, str]) -> None:
        work, platform = self._ours.work, self.settings["job"]["platform"]
        for file in (work / "build_env.sh", *work.glob("conda_build*.*")):
            text = self._in_our_places(os.fsdecode(file.read_bytes()))
            if (
                file.name == "build_env.sh" and platform != self.settings["native"]
            ):  # it takes this machine for the host
                for name, value in (("host_platform", platform), ("ARCH", platform.rpartition("-")[2])):
                    text = re.sub(rf"(?m)^export {name}=.*", f"export {name}={value}", text, count=1)
            if file.name == "conda_build.sh":  # in a subshell, the script's variables would be lost to `shell`
                text = _ONLY_SCRIPT.sub(r"\1\2", text)
            file.write_bytes(os.fsencode(text))
        variables = {name: self._in_our_places(value) for name, value in variables.items()}
        variables |= self.ask("script_starts", name=self.title, layout=self._layout)
        status = subprocess.call(["bash", work / "conda_build.sh"], cwd=work, env=variables)
        self.ask("script_ended", status=status)

    def _finish_info(self) -> None:
        (info,) = (index.parent for index in self.folders.temporary.glob("*/info/index.json"))
        staging = self.ask("environments", file=self.staging) if self.staging else None
        v1_info.tell_the_truth(info, self.settings, self._environments, staging)
        if self.kept:
            v1_info.refresh(Path(self.kept), info, self.package)
            self._end()
