"""A hand-written recipe.yaml, resolved to the same plain values as a model. rattler-build says what it means."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from feedwright import resolve, scripts
from feedwright.errors import Place
from feedwright.events import Reporter, silent
from feedwright.project.skips import skips_of
from feedwright.project.v1_render import render
from feedwright.project.v1_text import Names, RecipeText
from feedwright.resolved import HASH_PLACEHOLDER, Fact, Job, ResolvedJob, ResolvedOutput, ResolvedPatch, ResolvedSource

_PATHS = {
    "requirements.build": ["requirements.build"],
    "requirements.host": ["requirements.host"],
    "requirements.run": ["requirements.run"],
    "requirements.run_constrained": ["requirements.run_constraints"],
    "build.run_exports": ["requirements.run_exports.weak"],
    "build.run_exports.strong": ["requirements.run_exports.strong"],
    "build.ignore_run_exports": ["requirements.ignore_run_exports.by_name"],
    "build.ignore_run_exports_from": ["requirements.ignore_run_exports.from_package"],
    "build.missing_dso_whitelist": ["build.dynamic_linking.missing_dso_allowlist"],
    "build.runpath_whitelist": ["build.dynamic_linking.rpath_allowlist"],
    "build.script_env": ["build.script.secrets"],
    "test.requires": ["tests.requirements.build", "tests.requirements.run"],
    "test.imports": ["tests.python.imports"],
    "test.files": ["tests.files.recipe"],
    "test.source_files": ["tests.files.source"],
    "test.commands": ["tests.script", "tests.script.content"],
}
"""From a list of meta.yaml to where a v1 recipe has it."""


def resolve_v1(recipe_dir: Path, jobs: Sequence[Job], report: Reporter = silent) -> list[ResolvedJob]:
    """The jobs that the recipe does not skip."""
    file = recipe_dir / "recipe.yaml"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = list(pool.map(lambda job: render(file, job, report), jobs))
    text = RecipeText(file)
    resolved = []
    for job, rendered in zip(jobs, answers, strict=True):
        packages: list[_Package] = []
        packages += (_Package(one, job, text, file, packages) for one in rendered)
        names = [package.name for package in packages]
        outputs = tuple(package.output() for package in sorted(packages, key=lambda one: names.index(one.name)))
        resolved += [ResolvedJob(job, tuple(first.sources()), outputs, first.environment()) for first in packages[:1]]
    return resolved


def _at(data: Any, path: str) -> list[Any]:
    """The values at a dotted path, looking through lists."""
    if isinstance(data, list):
        return [value for item in data for value in _at(item, path)]
    if not path:
        return [] if data is None else [data]
    key, _, rest = path.partition(".")
    return _at(data.get(key), rest) if isinstance(data, dict) else []


class _Package:
    def __init__(self, rendered: Any, job: Job, text: RecipeText, file: Path, siblings: list["_Package"]) -> None:
        self.recipe, self.job, self.text, self.file, self.siblings = rendered["recipe"], job, text, file, siblings
        self.name, self.version = self.recipe["package"]["name"], self.recipe["package"]["version"]
        settings = rendered["build_configuration"]
        self.variant = {key: str(value) for key, value in settings["variant"].items()}
        self.string = self.recipe["build"]["string"].replace(f"h{settings['hash']['hash']}", HASH_PLACEHOLDER)
        self.names = Names.of(job.platform, job.build_platform, **settings["variant"] | self.recipe.get("context", {}))
        # A package that only takes its files from a staging output is built as that is.
        self.staging = self.recipe.get("staging_caches", [])
        self.parts = [self.recipe] if self.recipe["build"].get("script") else [*self.staging, self.recipe]

    def _written(self, part: Any, path: str) -> list[Fact]:
        """The values as the file has them, in the output's own entry and at the top level."""
        kind, name = ("package", self.name) if part is self.recipe else ("staging", part["name"])
        own = [
            node
            for node, _ in self.text.find(self.text.root, "outputs", self.names)
            if any(self.names.render(f.value) == name for _, f in self.text.find(node, f"{kind}.name", self.names))
        ]
        found = (self.text.find(node, path, self.names) for node in (self.text.root, *own))
        return [fact for facts in found for _, fact in facts if fact.value]

    def _facts(self, part: Any, path: str) -> Iterator[Fact]:
        values = [value for value in _at(part, path) if isinstance(value, str) or "script" not in path]
        written = self._written(part, path) or self._written(part, path.removesuffix(".weak")) if values else []
        for index, value in enumerate(values):
            same = (fact for fact in written if fact.value.split()[:1] == str(value).split()[:1])
            fact = written[index] if len(written) == len(values) else next(same, Fact("", Place(str(self.file))))
            yield replace(fact, value=self._spelled(value, path))

    def _spelled(self, value: Any, path: str) -> str:
        """As meta.yaml would have it."""
        if isinstance(value, dict):
            ((kind, pin),) = value.items()
            lower = "" if pin.get("lower_bound") == "x.x.x.x.x.x" else pin.get("lower_bound") or ""
            name, exact, upper = pin["name"], pin.get("exact", False), pin.get("upper_bound") or ""
            if kind == "pin_compatible":
                return resolve.compatible_pin(name, exact, upper, lower)
            named = [one for one in self.siblings if one.name == name] or [self]
            other = max(named, key=lambda one: len(one.variant.items() & self.variant.items()))
            bounds = f"{other.version} {other.string}" if exact else resolve.bounds(other.version, upper, lower)
            return f"{name} {bounds}".strip()
        if "script" in path:
            return self.names.render(value).strip()
        if path in ("requirements.build", "requirements.host") and (pin := self.variant.get(value.replace("-", "_"))):
            return resolve.with_wildcard(f"{value} {pin}")
        exact = r" ==(?=\S+( |$))" if path.endswith("constraints") else r" ==(?=\S+ )"
        return re.sub(r"^\*\*/", "*/", re.sub(exact, " ", value))

    def output(self) -> ResolvedOutput:
        lists = {
            name: tuple(fact for part in self.parts for path in paths for fact in self._facts(part, path))
            for name, paths in _PATHS.items()
        }
        lists["test.skips"] = tuple(
            replace(command, value=skip, why="")
            for command in lists["test.commands"]
            for skip in skips_of(command.value)
            if skip != resolve.NO_TEST
        )
        python = resolve.python_label(self.variant) if "python" in self.variant else ""
        number = self.recipe["build"].get("number", 0)
        variant = {key: self.variant[key] for axis in self.job.axes for key in axis[0] if key in self.variant}
        filled = {path: facts for path, facts in lists.items() if facts}
        return ResolvedOutput(self.name, self.version, number, self.string, python, filled, variant)

    def sources(self) -> Iterator[ResolvedSource]:
        for part in (*self.staging, self.recipe):
            written = {self.names.render(fact.value): fact for fact in self._written(part, "source.patches")}
            places = (fact.place for key in ("sha256", "path", "git") for fact in self._written(part, f"source.{key}"))
            for source in _at(part, "source"):
                facts = [(name, written.get(name, Fact(name))) for name in source.get("patches", [])]
                yield ResolvedSource(
                    tuple(_at(source, "url")),
                    source.get("sha256", ""),
                    self._path(source["path"]) if "path" in source else "",
                    source.get("git", ""),
                    str(source.get("rev") or source.get("tag") or source.get("branch") or ""),
                    source.get("target_directory", ""),
                    tuple(
                        ResolvedPatch(name, self._path(name), False, f.place, f.condition, f.why) for name, f in facts
                    ),
                    next(places, Place(str(self.file))),
                )

    def _path(self, name: str) -> str:
        return os.path.normpath(self.file.parent / name)

    def environment(self) -> dict[str, Fact]:
        part = self.parts[0]
        script, suffix = part["build"].get("script"), self.job.script_suffix
        given = script.get("env", {}) if isinstance(script, dict) else {}
        content = [
            one for one in (*_at(script, ""), *_at(script, "content"), *_at(script, "file")) if isinstance(one, str)
        ]
        known = {"PKG_NAME": self.name, "PKG_VERSION": self.version, **given}
        known.pop("PKG_BUILDNUM", None)
        told = {*self.variant, *self.job.variant, "PKG_NAME", "PKG_VERSION", "PKG_BUILDNUM", "CONDA_PY"}
        stated = {name: Fact(value, Place(str(self.file))) for name, value in given.items() if name not in told}
        name = (content or ["build"])[0]
        for file in (self._path(name), self._path(name + suffix)) if len(content) <= 1 else ():
            if os.path.isfile(file):
                return stated | scripts.exported(Path(file), self.job, known)
        with TemporaryDirectory() as scratch:
            inline = Path(scratch, f"inline{suffix}")
            inline.write_text(self.names.render("\n".join(content)), encoding="utf-8")
            exported = scripts.exported(inline, self.job, known)
        return stated | {name: replace(fact, place=self.text.place_of(f"{name}=")) for name, fact in exported.items()}
