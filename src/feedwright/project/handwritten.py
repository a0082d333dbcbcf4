"""A hand-written recipe, resolved to the same plain values as a model. conda-build says what it means."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from feedwright.errors import Place
from feedwright.events import Reporter, silent
from feedwright.model.flat import LISTS
from feedwright.project import skips
from feedwright.project.handwritten_render import Placed, Rendered, RenderedOutput, Renderer
from feedwright.project.handwritten_text import read_lines
from feedwright.project.written_scripts import script_of, with_roles
from feedwright.resolve import python_label
from feedwright.resolved import Fact, Job, ResolvedJob, ResolvedOutput, ResolvedPatch, ResolvedSource, Script
from feedwright.system.files import read_text

LIST_PATHS = tuple(f"{section}.{name}" for section, names in LISTS.items() for name in names)
_SOURCE_FIELDS = ("url", "sha256", "path", "git_url", "git_rev", "git_tag", "git_branch", "folder", "patches")


def resolve_handwritten(
    recipe_dir: Path, jobs: Sequence[Job], report: Reporter = silent, *, run_setup_py: bool = False
) -> list[ResolvedJob]:
    """Returns the jobs that the recipe does not skip. Nothing is solved, and no script is run."""
    reader, answers = _Reader(recipe_dir), Renderer(recipe_dir, report, run_setup_py).render(jobs)
    return [reader.job(job, rendered) for job, rendered in zip(jobs, answers, strict=True) if rendered.outputs]


class _Reader:
    def __init__(self, recipe_dir: Path) -> None:
        self.recipe_dir, self.file = recipe_dir, str(recipe_dir / "meta.yaml")
        self.lines = read_lines(read_text(Path(self.file)))
        self.fact = cache(self._fact)
        self.skips = cache(self._skips)
        self.lines_with: dict[str, list[int]] = {}
        for line in self.lines:
            for word in set(re.findall(r"\w+", line.code)):
                self.lines_with.setdefault(word, []).append(line.number)

    def _fact(self, value: str, number: int) -> Fact:
        if not 0 < number <= len(self.lines):
            return Fact(value, Place(self.file))
        return Fact(value, Place(self.file, number), self.lines[number - 1].condition, self.lines[number - 1].why)

    def job(self, job: Job, rendered: Rendered) -> ResolvedJob:
        names = [one.name for one in rendered.outputs]
        pythons = [python.get("python") for python in job.pythons]

        def order(one: RenderedOutput) -> tuple[int, int]:
            return names.index(one.name), pythons.index(one.python) if one.python in pythons else 0

        resolved = ResolvedJob(
            job,
            tuple(map(self.source, rendered.sources)),
            tuple(self.output(one, job) for one in sorted(rendered.outputs, key=order)),
            variables=tuple(rendered.variables),
            volatile=rendered.volatile,
            staging=tuple(self.output(one, job) for one in rendered.staging),
            used_keys=frozenset(rendered.keys),
            profile=self.fact(*rendered.profile[0]) if rendered.profile else None,
            unread=tuple(rendered.unread),
        )
        return with_roles(resolved, self.recipe_dir)

    def output(self, output: RenderedOutput, job: Job) -> ResolvedOutput:
        options = {path: tuple(self.fact(*one) for one in placed) for path, placed in output.lists.items()}
        lists = {path.removesuffix(".weak"): options.pop(path) for path in output.lists if path.startswith(LIST_PATHS)}
        about = {path.removeprefix("about."): options.pop(path) for path in output.lists if path.startswith("about.")}
        commands, reached = output.lists.get("test.commands", []), frozenset(output.reached)
        if found := [skip for command in commands if "-k" in command[0] for skip in self.skips(*command, reached)]:
            lists["test.skips"] = tuple(found)
        named, inline = options.pop("script", ()), options.pop("build.script", ())
        default = self.recipe_dir / ("bld.bat" if job.script_suffix == ".bat" else "build.sh")
        script = [Script(str(default), default.suffix)] if output.top_level and default.is_file() else []
        if named:
            script.append(
                Script(str(self.recipe_dir / named[0].value), Path(named[0].value).suffix, place=named[0].place)
            )
        elif inline:
            script.append(script_of(inline, Path(self.file), job.script_suffix))
        return ResolvedOutput(
            output.name,
            output.version,
            output.number,
            output.string,
            python_label(output.variant) if output.python else "",
            lists,
            {key: output.variant[key] for axis in job.axes for key in axis[0] if key in output.keys},
            options=options,
            about=about,
            script=tuple(script),
        )

    def _skips(self, command: str, number: int, reached: frozenset[int]) -> list[Fact]:
        """Jinja has joined these from many lines, so each is looked for in the lines that it reached."""
        facts = []
        seen: Counter[str] = Counter()
        for skip in skips.skips_of(command):
            for one in [skip] if any(self._holding(skip, reached)) else skips.alternatives(skip):
                found = [*self._holding(one, reached)] or [*self._holding(one.split(" and ")[-1], reached)] or [number]
                facts.append(self.fact(one, found[min(seen[one], len(found) - 1)]))
                seen[one] += 1
        return facts

    def _holding(self, skip: str, reached: frozenset[int]) -> Iterator[int]:
        """Yields the lines that hold it as a whole alternative."""
        for number in self.lines_with.get(max(re.findall(r"\w+", skip) or [""], key=len), ()):
            before, found, after = self.lines[number - 1].code.partition(skip)
            joined = before.endswith(" and ") or after.startswith(" and ")
            if number in reached and found and not joined:
                yield number

    def source(self, source: dict[str, Placed]) -> ResolvedSource:
        def one(key: str) -> str:
            return source[key][0][0] if source.get(key) else ""

        patches = (
            ResolvedPatch(f.value, os.path.normpath(self.recipe_dir / f.value), False, f.place, f.condition, f.why)
            for f in (self.fact(*placed) for placed in source.get("patches", []))
        )
        line = next((source[key][0][1] for key in ("sha256", "path", "url", "git_url") if source.get(key)), 0)
        return ResolvedSource(
            tuple(
                url if "://" in url else (self.recipe_dir / os.path.expanduser(url)).resolve().as_uri()
                for url, _ in source.get("url", [])
            ),
            one("sha256"),
            one("path") and os.path.normpath(self.recipe_dir / os.path.expanduser(one("path"))),
            one("git_url"),
            one("git_rev") or one("git_tag") or one("git_branch"),
            one("folder"),
            tuple(patches),
            Place(self.file, line or None),
            tuple((key, one(key)) for key in source if key not in _SOURCE_FIELDS and one(key)),
        )
