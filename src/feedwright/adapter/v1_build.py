"""Builds one job of a recipe.yaml with py-rattler-build, for the tuned engine. It asks what `build.py` asks."""

import hashlib
import json
import os
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rattler_build import RenderedVariant

from . import local_tag, v1_render
from .link import Link
from .v1_folders import Folders
from .v1_steps import Step

_BY_PLATFORM = re.compile(
    r"\$\{\{[^}]*\b(host_platform|ARCH|x86|x86_64|aarch64|arm64|armv[67]l|ppc64(le)?|s390x|riscv64|linux64)\b"
)


def _pinned_names(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and "pin_subpackage" in data:
        yield data["pin_subpackage"]["name"]
    elif isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _pinned_names(value)


def _draft(part: dict[str, Any], one: RenderedVariant) -> dict[str, Any]:
    """Describes a package, or the staging output that it is the first to need. feedwright adds the requirements."""
    recipe = one.recipe.to_dict()
    build, versions = recipe["build"], {other.recipe.package.name: other.recipe for other in (*one._siblings, one)}
    pinned = ((name, versions[name]) for name in _pinned_names(part) if name in versions)
    own = {key: value for key, value in part.items() if key not in ("tests", "staging_caches")}
    # Where a source lies does not count: feedwright has a digest of its content.
    own["source"] = [{key: value for key, value in one.items() if key != "path"} for one in part.get("source", ())]
    return {
        "host": [],
        "build": [],
        "pip": False,
        "test": {"listed": part.get("tests", [])},
        "definition": {
            "recipe": own,
            "output": {"script": None},
            "variant": one.variant,
            "context": recipe.get("context", {}),
            "pins": {name: [other.package.version, other.build.to_dict()["string"]] for name, other in pinned},
            "noarch": build.get("noarch"),
            "merged": build.get("merge_build_and_host_envs", False),
            "version_independent": build.get("python", {}).get("version_independent", False),
            # These are settled as the package is made.
            "tests": [[test.get("files"), test.get("package_contents")] for test in _settled_in_packaging(part)],
        },
    }


def _settled_in_packaging(recipe: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the tests up to the last such one, since a test's files are packaged under its number."""
    tests: list[dict[str, Any]] = recipe.get("tests", [])
    numbers = (number for number, test in enumerate(tests, 1) if test.keys() & {"files", "package_contents"})
    return tests[: max(numbers, default=0)]


def _describe(one: RenderedVariant, settings: dict[str, Any]) -> dict[str, Any]:
    recipe = one.recipe.to_dict()
    name, version, build = recipe["package"]["name"].lower(), recipe["package"]["version"], recipe["build"]
    index = {"name": name, "version": version, "build": build["string"], "build_number": build.get("number", 0)}
    return _draft(recipe, one) | {
        "index": index | {"subdir": one.variant["target_platform"]},
        "file": f"{name}-{version}-{build['string']}{'.tar.bz2' if settings['tarballs'] else '.conda'}",
        "python": str(one.variant.get("python", "")),
    }


def _describe_staging(staging: dict[str, Any], one: RenderedVariant) -> dict[str, Any]:
    """Its `file` is the same for all the packages that rattler-build would let share it."""
    needs = staging.get("requirements", {})
    bare = {
        re.sub(r"[.-]", "_", spec) for key in ("build", "host") for spec in needs.get(key, ()) if isinstance(spec, str)
    }
    pins = {key: value for key, value in one.variant.items() if re.sub(r"[.-]", "_", key) in bare}
    identity = hashlib.sha256(json.dumps([staging, pins], sort_keys=True).encode()).hexdigest()[:16]
    index = {"name": staging["name"], "version": "0", "build": "0"}
    return _draft(staging, one) | {"index": index, "file": f"staging-{identity}", "python": ""}


def _refuse_what_would_differ(one: RenderedVariant, job: dict[str, Any]) -> None:
    """py-rattler-build takes this machine for the host when it fills in a script's Jinja."""
    recipe = one.recipe.to_dict()
    parts = (recipe, *recipe.get("staging_caches", ()))
    scripts = [recipe.get("tests"), *(part.get("build", {}).get(key) for part in parts for key in ("script", "steps"))]
    if job["platform"] != job["built_on"] and (found := _BY_PLATFORM.search(json.dumps(scripts))):
        raise ValueError(
            f"in a cross build, py-rattler-build gives a script's Jinja the wrong `{found[1]}`.\n"
            "Read it in `context` or an `if:`, or add --engine rattler-build"
        )


def _build(ask: Link) -> None:
    settings = ask("settings")
    folders, file = Folders(Path(settings["scratch"])), Path(settings["recipe"], "recipe.yaml")
    folders.prepare(settings["sources"], settings["programs"])
    os.environ.update(settings["variables"])
    rendered: dict[str, RenderedVariant] = {}
    staging_of: dict[str, str] = {}
    stagings: dict[str, dict[str, Any]] = {}
    groups = []
    text = file.read_text(encoding="utf-8")
    if tag := settings["tag"]:
        text = local_tag.tagged_recipe(text, tag)
        local_tag.apply_to_rattler_build(tag)
    for one in v1_render.packages(text, file, settings["job"]):
        _refuse_what_would_differ(one, settings["job"])
        top = output = _describe(one, settings)
        if tag and f"local_{tag}" not in output["index"]["build"]:
            raise ValueError(f"cannot put the tag into {output['file']}; write its `string:` on a line of its own")
        if rendered.setdefault(output["file"], one) is not one:
            continue  # a stated build string leaves out what tells the two apart
        for staging in one.recipe.to_dict().get("staging_caches", ()):
            top = _describe_staging(staging, one)
            top = stagings.setdefault(top["file"], top)
            rendered.setdefault(top["file"], one)
            staging_of[output["file"]] = top["file"]
        groups.append((top, [output]))
    plan = ask("plan", groups=groups)
    for name in list(plan["refresh"]):  # a licence may be taken from the prefix, which only the script can fill
        if "${{" in json.dumps(rendered[name].recipe.to_dict().get("about", {}).get("license_file")):
            del plan["refresh"][name]
            plan["build"].append(name)
    waiting = [name for name in plan["order"] if name in plan["build"] or name in plan["refresh"]]
    while waiting:
        name = waiting.pop(0)
        staging, kept = staging_of.get(name, ""), plan["refresh"].get(name)
        users = [other for other in (name, *waiting) if staging_of.get(other) == staging]
        if staging and not folders.staged(staging).exists():
            is_dry = all(other in plan["refresh"] for other in users)
            title = stagings[staging]["index"]["name"]
            Step(ask, settings, folders, rendered[staging], staging, staging, title, is_dry=is_dry).run()
        ask("output_starts", file=name)
        step = Step(ask, settings, folders, rendered[name], name, staging, is_last_user=users == [name], kept=kept)
        step.run()
        ask("packaged", path=str(step.package))


def main() -> None:
    ask = Link()
    try:
        _build(ask)
    except Exception as error:
        traceback.print_exc()
        ask("failed", message=str(error) or type(error).__name__)
    ask("finished")
