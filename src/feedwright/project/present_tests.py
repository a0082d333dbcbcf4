"""Puts a recipe's present tests in the place of those that a package was built with."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from feedwright.errors import InputError, Place
from feedwright.events import Event, Reporter
from feedwright.project import generated, renders
from feedwright.project.matrix import variant_file
from feedwright.project.package_origin import origin_of
from feedwright.project.project import Project
from feedwright.project.v1_render import render
from feedwright.project.v1_text import Names, typed
from feedwright.resolved import ResolvedJob, ResolvedOutput
from feedwright.system.conda_build import adapter_command
from feedwright.system.files import copy_folder, read_text, remove, write_files
from feedwright.system.machine import native_platform
from feedwright.system.packages import members, read_index, spec_name
from feedwright.system.yaml_text import parse_yaml

_REQUIREMENTS = "test_time_dependencies.json"
_DEFERRED_PIN = re.compile(r"\S+ ==0\.0pin\d+")
_INSTALLED_TEST_FILE = re.compile(r"etc/conda/test-files/[^/]+/\d+/(.+)")
_INTERPRETERS = {".sh": "bash", ".bat": "cmd", ".py": "python", ".nu": "nushell", ".pl": "perl", ".r": "rscript"}


def replace_tests(project: Project, package: Path, info: Path, report: Reporter) -> dict[str, str]:
    """Changes `info`, which is the package's info folder, unpacked. Returns the variables that the recipe gives tests.

    Test files of the source come from the package, so no source is fetched.
    """
    index = read_index(info)
    platform = native_platform() if index.subdir == "noarch" else index.subdir
    resolved, output = origin_of(info, project.for_building().resolve([f"{platform}-*"], report))
    report(Event("note", f"taking the tests of {f'{output.name} {output.label}'.strip()} in {resolved.job.id}"))
    if output.version != index.version:
        report(Event("warning", f"these tests are for {output.version}, and {package.name} is {index.version}"))
    stored, pinned = info.parent / "stored-tests", _stored_requirements(info)
    _gather_stored_files(package, info, stored)
    remove(info / "tests")
    passed = {name: os.environ[name] for name in resolved.variables if name in os.environ}
    if "v0" not in project.formats:
        _write_v1(project, resolved, output, info, stored, pinned)
        return passed
    _write_v0(project, resolved, output, info, pinned, report)
    for fact in output.lists.get("test.source_files", ()):
        _copy_from_package(stored, fact.value, info / "test", fact.place)
    entries = (fact.value.partition("=") for fact in output.lists.get("build.script_env", ()))
    return passed | {name: value for name, sign, value in entries if sign}


def _stored_requirements(info: Path) -> dict[str, str]:
    """Returns the specs by name. A pin of a sibling holds a hash, which only the build knew."""
    specs: list[Any] = []
    for path in (path for path in (info / "test" / _REQUIREMENTS, info / "tests/tests.yaml") if path.is_file()):
        for entry in parse_yaml(read_text(path), path) or ():
            needs = entry.get("requirements", {}) if isinstance(entry, dict) else {"run": [entry]}
            specs += (spec for listed in needs.values() for spec in listed)
    return {spec_name(spec): spec for spec in specs if isinstance(spec, str)}


def _gather_stored_files(package: Path, info: Path, folder: Path) -> None:
    """conda-build keeps test files in the info folder, and rattler-build among those that are installed."""
    if (info / "test").is_dir():
        (info / "test").rename(folder)
        return
    folder.mkdir()
    for member in members(package):
        if (found := _INSTALLED_TEST_FILE.fullmatch(member.path)) and member.symlink is None:
            (target := folder / found[1]).parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(iter(member.read, b""))
            target.chmod(0o755)


def _copy_matching(origin: Path, pattern: str, target: Path) -> bool:
    """Returns whether anything matched."""
    wanted = os.path.normpath(pattern)
    if os.path.isabs(wanted) or wanted.startswith(".."):
        return False
    found = [origin] if wanted == "." else list(origin.glob(f"{wanted}/*" if wanted.endswith("**") else wanted))
    for path in found:
        for file in [path] if path.is_file() else (file for file in path.rglob("*") if file.is_file()):
            if not (copy := target / file.relative_to(origin)).exists():  # the recipe's own file comes first
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, copy)
    return bool(found)


def _copy_from_package(stored: Path, pattern: str, target: Path, place: Place | None) -> None:
    if not _copy_matching(stored, pattern, target):
        hint = "only a build can add a file of the source to a package"
        raise InputError(f"the package holds no test file {pattern}", place, hint=hint)


def _write_v0(
    project: Project,
    resolved: ResolvedJob,
    output: ResolvedOutput,
    info: Path,
    pinned: Mapping[str, str],
    report: Reporter,
) -> None:
    recipe, job = project.recipe_dir, resolved.job
    if project.model_file:
        recipe = info.parent / "generated"
        copy_folder(project.recipe_dir, recipe, lambda path: path.name in (".git", "inherited", "recipe.yaml"))
        texts = generated.render(project, "v0", complete=True)
        write_files({recipe / name: generated.encoded(name, text) for name, text in texts.items()})
    wanted = {"name": output.name, "folder": str(info / "test")}
    request = {"recipe": str(recipe), "jobs": [{"built_on": job.platform, "variants": variant_file(job), **wanted}]}
    variables = {name: os.environ[name] for name in resolved.variables if name in os.environ}
    command = adapter_command("present_tests", report)
    answers = renders.ask("conda-build", command, project.meta_file, request, variables, renders.Answer, report)
    renders.raise_first_error(project.meta_file, [job], answers)
    if (listed := info / "test" / _REQUIREMENTS).exists():
        specs = json.loads(listed.read_bytes())
        names = (spec_name(spec) if _DEFERRED_PIN.fullmatch(spec) else "" for spec in specs)
        listed.write_text(json.dumps([pinned.get(n, n) or spec for n, spec in zip(names, specs, strict=True)]))


def _write_v1(
    project: Project, resolved: ResolvedJob, output: ResolvedOutput, info: Path, stored: Path, pinned: Mapping[str, str]
) -> None:
    """Writes info/tests/tests.yaml as rattler-build does: scripts as text, pins settled, and no `package_contents`."""
    job, place = resolved.job, Place(str(project.meta_file))
    rendered = next(one for one in render(project.meta_file, [job])[0] if one.recipe["package"]["name"] == output.name)
    known = typed(job.variant, job) | rendered.variant | rendered.recipe.get("context", {})
    names = Names.of(job.platform, job.platform, **_late_names(job.script_suffix) | known)
    tests = [dict(test) for test in rendered.recipe.get("tests", ()) if "package_contents" not in test]
    for number, test in enumerate(tests):
        if "script" not in test:
            continue
        test["script"] = _script(test["script"], project.recipe_dir, job.script_suffix, names, place)
        needs = test.get("requirements", {})
        test["requirements"] = {kind: [_spec(one, pinned) for one in specs] for kind, specs in needs.items()}
        if files := test.pop("files", None):
            (folder := info / "tests" / str(number)).mkdir(parents=True)
            for pattern in _included(files.get("recipe", ())):
                _copy_matching(project.recipe_dir, pattern, folder)
            for pattern in _included(files.get("source", ())):
                _copy_from_package(stored, pattern, folder, place)
            test["script"]["cwd"] = str(folder)
    if tests:
        write_files({info / "tests/tests.yaml": json.dumps(tests).encode()})


def _late_names(suffix: str) -> dict[str, str]:
    """A script's Jinja may name these, which are known only once its environment is there."""
    names = ("PYTHON", "PREFIX", "SP_DIR", "SRC_DIR", "RECIPE_DIR", "CPU_COUNT", "SHLIB_EXT", "PKG_NAME", "PKG_VERSION")
    return {name: f"%{name}%" if suffix == ".bat" else f"${{{name}}}" for name in names}


def _script(stated: Any, recipe_dir: Path, suffix: str, names: Names, place: Place) -> dict[str, Any]:
    script = dict(stated) if isinstance(stated, dict) else {"content": stated}
    content, name = script.get("content", ""), script.pop("file", "")
    if isinstance(content, str) and Path(content).suffix in (".sh", ".bat") and os.path.isfile(recipe_dir / content):
        name = content
    if name:
        file = recipe_dir / (name if Path(name).suffix else f"{name}{suffix}")
        return {"interpreter": _INTERPRETERS.get(file.suffix.lower(), "bash")} | script | {"content": read_text(file)}
    lines = [content] if isinstance(content, str) else content
    return script | {"content": "\n".join(names.render(line, place) for line in lines)}


def _spec(requirement: str | dict[str, Any], pinned: Mapping[str, str]) -> str:
    if isinstance(requirement, str):
        return requirement
    (pin,) = requirement.values()
    return pinned.get(pin["name"], str(pin["name"]))


def _included(globs: Iterable[str] | dict[str, list[str]]) -> Iterable[str]:
    return globs.get("include", ()) if isinstance(globs, dict) else globs
