"""Renders a recipe.yaml with py-rattler-build, in feedwright's own Python."""

import json
import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from rattler_build import PlatformConfig, RattlerBuildError, RenderConfig, RenderedVariant, Stage0Recipe, VariantConfig


@cache
def _parsed(text: str, file: Path) -> Stage0Recipe:
    with tempfile.TemporaryDirectory() as scratch:
        recipe = Stage0Recipe.from_yaml(text, recipe_dir=scratch)
    recipe._recipe_path = file  # it would write the text there if it were told the folder
    return recipe


def _variants(content: dict[str, Any]) -> VariantConfig:
    return VariantConfig({key: values for key, values in content.items() if key != "zip_keys"}, content.get("zip_keys"))


def _is_skipped(recipe: Stage0Recipe, one: RenderedVariant, variants: dict[str, Any], config: RenderConfig) -> bool:
    """py-rattler-build drops the skipped ones among several outputs, but returns a single one without a sign.

    So the conditions are put to it once more, as those of one output among several.
    """
    written = recipe.to_dict()
    if "outputs" in written or not (conditions := written["build"].get("skip")):
        return False
    output = {"package": {"name": "probe", "version": "1"}, "build": {"skip": conditions}}
    probe = json.dumps({"context": one.recipe.context, "outputs": [output]}, ensure_ascii=False)
    chosen = {key: [one.variant.get(key, values[0])] for key, values in variants.items() if key != "zip_keys"}
    return not _parsed(probe, recipe.recipe_path).render(_variants(chosen), config)


def packages(text: str, file: Path, job: dict[str, Any]) -> list[RenderedVariant]:
    """Returns each package of a job once, after those that it is built on."""
    recipe, found = _parsed(text, file), dict[str, RenderedVariant]()
    platforms = PlatformConfig(target_platform=job["platform"], build_platform=job["built_on"], experimental=True)
    config = RenderConfig(platforms)
    for variants in job["slices"]:
        rendered = recipe.render(_variants(variants), config)
        for number, one in enumerate(rendered):
            identity = json.dumps([one.recipe.package.to_dict(), one.variant], sort_keys=True)
            if identity not in found and not _is_skipped(recipe, one, variants, config):
                one._siblings = [*rendered, *rendered[:number]]  # as in the program, a pin means the latest before it
                found[identity] = one
    return list(found.values())


def _failure(text: str, file: Path) -> str:
    try:
        _parsed.__wrapped__(text, file)
    except RattlerBuildError as error:
        return str(error)
    return ""


def _cuts_section(lines: list[str], end: int) -> bool:
    """Says whether the first lines end in a key whose content follows, and which they would show as empty."""
    before, after = ([line for line in part if re.match(r"\s*[^\s#]", line)] for part in (lines[:end], lines[end:]))
    key = re.fullmatch(r"([ -]*)[\w-]+:\s*(#.*)?", before[-1]) if before and after else None
    return bool(key and re.match(rf" {{{len(key[1])}}}[ -]", after[0]))


def explained(error: Exception, text: str, file: Path) -> tuple[str, int]:
    """Returns an error's message, and its line or 0."""
    said = str(error)
    if said == _failure(text, file):  # this has no line, so it is the first at which the text fails like this
        if in_yaml := re.search(r"YAML: (\d+):\d+: (.*)", said, re.DOTALL):
            return in_yaml[2], int(in_yaml[1])
        lines = text.split("\n")
        whole = "unknown field" not in said  # a key is unknown with or without its content
        ends = (end for end in range(1, len(lines) + 1) if not (whole and _cuts_section(lines, end)))
        return said, next((end for end in ends if _failure("\n".join(lines[:end]), file) == said), 0)
    line = re.search(r"\bline: (\d+)", said)
    texts = re.findall(r'\b(?:message|reason|suggestion): (?:Some\()?"((?:[^"\\]|\\.)*)"', said)
    message = ". ".join(re.sub(r"\\(.)", lambda found: found[1].replace("n", " "), one) for one in texts)
    return message or said.removeprefix("Render error: "), int(line[1]) if line else 0


def _answer(task: tuple[str, Path, dict[str, Any]]) -> dict[str, Any]:
    try:
        found = packages(*task)
    except RattlerBuildError as error:
        return dict(zip(("error", "line"), explained(error, *task[:2]), strict=True))
    return {
        "packages": [
            {
                "recipe": one.recipe.to_dict(),
                "variant": one.variant,
                "hash": one.hash_info.hash if one.hash_info else "",
            }
            for one in found
        ]
    }


def main() -> None:
    request = json.load(sys.stdin)
    tasks = [(request["text"], Path(request["file"]), job) for job in request["jobs"]]
    workers = min(request["workers"], len(tasks))
    if workers > 1 and sys.platform == "linux":  # elsewhere, forking is missing or unsafe
        with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
            answers = list(pool.map(_answer, tasks))
    else:
        answers = list(map(_answer, tasks))
    Path(sys.argv[1]).write_text(json.dumps(answers), encoding="utf-8")
