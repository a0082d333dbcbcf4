"""A hand-written recipe.yaml, resolved to the same plain values as a model. rattler-build says what it means."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from feedwright import resolve
from feedwright.errors import Place
from feedwright.events import Reporter, silent
from feedwright.project.skips import skips_of
from feedwright.project.v1_render import Package, render
from feedwright.project.v1_text import Names, RecipeText, typed
from feedwright.project.written_scripts import script_of, with_roles
from feedwright.resolved import (
    HASH_PLACEHOLDER,
    PROFILE_KEY,
    Export,
    Fact,
    Facts,
    Job,
    ResolvedJob,
    ResolvedOutput,
    ResolvedPatch,
    ResolvedSource,
    Script,
)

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


_ABOUT = {"homepage": "home", "repository": "dev_url", "documentation": "doc_url"}
_NOT_OPTIONS = re.compile(
    r"(schema_version|context|package|name|about|extra|staging_caches|build\.(number|string)|build\.script\.env"
    r"|source\.(url|sha256|path|git|rev|tag|branch|target_directory|patches)|requirements\.(build|host|run))(\..*)?"
    r"|build\.script(\.content|\.file)?|requirements\.(run_constraints|run_exports\.(weak|strong))\..*"
)
"""Other fields of the resolved job hold these, and the paths of its lists."""
_SECRETS = ("build.script.secrets", "staging_caches.build.script.secrets", "tests.script.secrets")
_SCRIPTS = ("build.script", "build.script.content", "tests.script", "tests.script.content")
_SUFFIXES = {"bash": ".sh", "cmd": ".bat", "cmd.exe": ".bat", "python": ".py", "nu": ".nu", "nushell": ".nu"}


def resolve_v1(recipe_dir: Path, jobs: Sequence[Job], report: Reporter = silent) -> list[ResolvedJob]:
    """Returns the jobs that the recipe does not skip."""
    file = recipe_dir / "recipe.yaml"
    answers, text = render(file, jobs, report), RecipeText(file)
    return [_job(job, rendered, text, file) for job, rendered in zip(jobs, answers, strict=True) if rendered]


def _job(job: Job, rendered: Sequence[Package], text: RecipeText, file: Path) -> ResolvedJob:
    packages: list[_Package] = []
    packages += (_Package(one, job, text, file, packages) for one in rendered)
    names = [package.name for package in packages]
    staging: list[ResolvedOutput] = []
    for one in (package.staged(part) for package in packages for part in package.staging):
        if not any(replace(one, variant=other.variant) == other and one.script == other.script for other in staging):
            staging.append(one)
    reads = text.variables_read(job)
    secrets = (name for one in rendered for path in _SECRETS for name in _at(one.recipe, path))
    resolved = ResolvedJob(
        job,
        tuple(dict.fromkeys(source for package in packages for source in package.sources())),
        tuple(package.output() for package in sorted(packages, key=lambda one: names.index(one.name))),
        variables=tuple(sorted({*reads, *secrets})),
        volatile=text.is_volatile,
        staging=tuple(staging),
        used_keys=frozenset(key for package in packages for key in package.variant),
        profile=next(packages[0].facts(packages[0].recipe, f"extra.{PROFILE_KEY}"), None),
    )
    heirs = {package.name for package in packages for part in package.staging if part["name"] == staging[0].name}
    return with_roles(resolved, file.parent, heirs)


def _leaves(data: Any, path: str = "") -> Iterator[str]:
    """Yields the dotted path of each plain value, looking through lists."""
    if isinstance(data, dict):
        yield from (leaf for key, value in data.items() for leaf in _leaves(value, f"{path}.{key}".lstrip(".")))
    elif isinstance(data, list):
        yield from (leaf for item in data for leaf in _leaves(item, path))
    elif data is not None:
        yield path


def _at(data: Any, path: str) -> list[Any]:
    """Returns the values at a dotted path, looking through lists."""
    if isinstance(data, list):
        return [value for item in data for value in _at(item, path)]
    if not path:
        return [] if data is None else [data]
    key, _, rest = path.partition(".")
    return _at(data.get(key), rest) if isinstance(data, dict) else []


class _Package:
    def __init__(self, rendered: Package, job: Job, text: RecipeText, file: Path, siblings: list["_Package"]) -> None:
        self.recipe, self.job, self.text, self.file, self.siblings = rendered.recipe, job, text, file, siblings
        self.name, self.version = self.recipe["package"]["name"], self.recipe["package"]["version"]
        self.variant = {key: str(value) for key, value in rendered.variant.items()}
        self.string = self.recipe["build"]["string"].replace(f"h{rendered.hash}", HASH_PLACEHOLDER)
        self.exactly = f"{self.version} {self.recipe['build']['string']}"
        known = typed(job.variant, job) | rendered.variant | self.recipe.get("context", {})
        self.names = Names.of(job.platform, job.build_platform, **known)
        self._entries: dict[tuple[str, str], list[Any]] = {}
        self.inner = {key: self.variant[key] for axis in job.axes for key in axis[0] if key in self.variant}
        # A package that only takes its files from a staging output is built as that is.
        self.staging = self.recipe.get("staging_caches", [])
        self.parts = [self.recipe] if self.recipe["build"].get("script") else [*self.staging, self.recipe]

    def _written(self, part: Any, path: str) -> list[Fact]:
        """Returns the values as the file has them, in the output's own entry and at the top level."""
        kind, name = ("package", self.name) if part is self.recipe else ("staging", part["name"])
        if (kind, name) not in self._entries:
            self._entries[kind, name] = [
                node
                for node, _ in self.text.find(self.text.root, "outputs", self.names)
                if any(self.names.render(f.value) == name for _, f in self.text.find(node, f"{kind}.name", self.names))
            ]
        found = (self.text.find(node, path, self.names) for node in (self.text.root, *self._entries[kind, name]))
        return [fact for facts in found for _, fact in facts if fact.value]

    def facts(self, part: Any, path: str) -> Iterator[Fact]:
        values = [value for value in _at(part, path) if not isinstance(value, dict) or path.startswith("requirements.")]
        written = self._written(part, path) or self._written(part, path.removesuffix(".weak")) if values else []
        script = path.removesuffix(".content")
        if script in _SCRIPTS and self.job.script_suffix == ".bat" and not _at(part, f"{script}.interpreter"):
            values = [self.names.for_cmd(value) if isinstance(value, str) else value for value in values]
        for index, value in enumerate(values):
            same = (fact for fact in written if fact.value.split()[:1] == str(value).split()[:1])
            fact = written[index] if len(written) == len(values) else next(same, Fact("", Place(str(self.file))))
            yield replace(fact, value=self._spelled(value, path))

    def _spelled(self, value: Any, path: str) -> str:
        """Spells a value as meta.yaml would have it."""
        if isinstance(value, dict):
            ((kind, pin),) = value.items()
            lower = "" if pin.get("lower_bound") == "x.x.x.x.x.x" else pin.get("lower_bound") or ""
            name, exact, upper = pin["name"], pin.get("exact", False), pin.get("upper_bound") or ""
            if kind == "pin_compatible":
                return resolve.compatible_pin(name, exact, upper, lower)
            named = [one for one in self.siblings if one.name == name] or [self]
            # An exact pin is a key of the variant, so the package is built once for each build that it pins.
            pinned = [one for one in named if self.variant.get(name) == one.exactly]
            other = max(pinned or named, key=lambda one: len(one.variant.items() & self.variant.items()))
            bounds = f"{other.version} {other.string}" if exact else resolve.bounds(other.version, upper, lower)
            return f"{name} {bounds}".strip()
        if not isinstance(value, str):
            return json.dumps(value)
        if "script" in path.split("."):
            return self.names.render(value).strip()
        if path in ("requirements.build", "requirements.host") and (pin := self.variant.get(value.replace("-", "_"))):
            return resolve.with_wildcard(f"{value} {pin}")
        exact = r" ==(?=\S+( |$))" if path.endswith("constraints") else r" ==(?=\S+ )"
        return re.sub(r"^\*\*/", "*/", re.sub(exact, " ", value))

    def _lists(self, parts: Sequence[Any]) -> dict[str, Facts]:
        lists = {
            name: tuple(fact for part in parts for path in paths for fact in self.facts(part, path))
            for name, paths in _PATHS.items()
        }
        lists["test.skips"] = tuple(
            replace(command, value=skip, why="")
            for command in lists["test.commands"]
            for skip in skips_of(command.value)
            if skip != resolve.NO_TEST
        )
        return {path: facts for path, facts in lists.items() if facts}

    def _options(self, part: Any) -> dict[str, Facts]:
        """Returns all that no other field holds, so that no edit goes unseen."""
        held = {path for paths in _PATHS.values() for path in paths}
        paths = (path for path in dict.fromkeys(_leaves(part)) if path not in held and not _NOT_OPTIONS.fullmatch(path))
        options = {re.sub(r"^tests\.", "test.", path): tuple(self.facts(part, path)) for path in paths}
        groups = [[one.get("requirements"), one.get("files")] for one in part.get("tests", ()) if "script" in one]
        if len(groups) > 1:  # the lists do not show which test has which environment
            options["test.groups"] = tuple(Fact(json.dumps(group)) for group in groups)
        if any("${{" in fact.value for path in _SCRIPTS for fact in self.facts(part, path)):
            # A script has Jinja that only rattler-build can read, so any value of the context may be in it.
            options["context"] = (Fact(json.dumps(self.recipe.get("context", {}))),)
        return options

    def _script(self, part: Any) -> Iterator[Script | Export]:
        stated = part.get("build", {}).get("script", {})  # a staging output need not have the section
        settings = stated if isinstance(stated, dict) else {"content": stated}
        for name, value in settings.get("env", {}).items():
            if value not in self.job.values.get(name, ()):  # the script is read with the keys in place
                yield Export(name, value, place=next(self.facts(part, f"build.script.env.{name}")).place)
        suffix = _SUFFIXES.get(named, f".{named}") if (named := settings.get("interpreter")) else self.job.script_suffix
        lines = [fact for path in _SCRIPTS[:2] for fact in self.facts(part, path)]
        if "file" in settings:
            file, place = Path(self._path(settings["file"])), next(self.facts(part, "build.script.file")).place
            yield Script(str(file if file.suffix else file.with_suffix(suffix)), file.suffix or suffix, place=place)
        elif len(lines) == 1 and os.path.isfile(self._path(lines[0].value + suffix)):
            yield Script(self._path(lines[0].value + suffix), suffix, place=lines[0].place)
        elif lines:
            yield script_of(lines, self.file, suffix)
        elif "content" not in settings and os.path.isfile(self._path(f"build{suffix}")):
            yield Script(self._path(f"build{suffix}"), suffix)

    def output(self) -> ResolvedOutput:
        about = {
            _ABOUT.get(key, key): tuple(self.facts(self.recipe, f"about.{key}")) for key in self.recipe.get("about", ())
        }
        return ResolvedOutput(
            self.name,
            self.version,
            self.recipe["build"].get("number", 0),
            self.string,
            resolve.python_label(self.variant) if "python" in self.variant else "",
            self._lists(self.parts),
            self.inner,
            options=self._options(self.recipe),
            about=about,
            script=tuple(self._script(self.recipe)),
        )

    def staged(self, part: Any) -> ResolvedOutput:
        lists, script = self._lists([part]), tuple(self._script(part))
        return ResolvedOutput(
            part["name"], "", 0, "", "", lists, self.inner, options=self._options(part), script=script
        )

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
