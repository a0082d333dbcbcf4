"""Makes a staged recipe build for the architectures that --cuda-arch names.

Each script starts with the list in the variables that build systems read, and each assignment to one of them is
rewritten. That cannot reach a list in the project's own source, so the GPU code of the packages has the last word.
"""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from feedwright.building.report import Package
from feedwright.model.archs import VARIABLES, Arch, format_archs, preset_variables
from feedwright.system.files import replacing, write_files

_SUBSTITUTION = r"\$\((?:[^()\n]|\([^()\n]*\))*\)|\$?\{\{.*?\}\}|\$\{[^}\n]*\}"
_ASSIGNMENT = re.compile(
    rf"""(?:\b|(?<=-D))(?P<name>{"|".join(VARIABLES)})(?P<type>:[A-Z]+)?\+?=(?:
        (?P<quote>\\?["'])(?=[\w$%!{{-]|;\d)(?>{_SUBSTITUTION}|.)*?(?P=quote)
        # Unquoted, a list goes on only with a word that can be an architecture, and not with the next command.
      | (?:{_SUBSTITUTION}|\$\w+|%\w+%|!\w+!|-gencode[ =]arch=\w+,code=\w+|[\w.+,-]
          |\\?;(?=[\d$%!])|\ (?=\d+\.\d|-gencode))+
    )""",
    re.VERBOSE,
)


def replace_archs(recipe: Path, chosen: Sequence[Arch]) -> None:
    """Edits the recipe's folder in place. conda-build's presets come from the variant, which `plan` extends."""
    scripts = (path for path in recipe.rglob("*") if path.suffix in (".sh", ".bash", ".bat"))
    for file in (*scripts, recipe / "meta.yaml", recipe / "recipe.yaml"):
        if file.is_file() and not file.is_symlink():
            is_bash = file.suffix != ".bat" and (file.suffix != ".yaml" or sys.platform != "win32")
            text = with_archs(file.read_bytes().decode("latin-1"), chosen, is_bash=is_bash)
            write_files({file: text.encode("latin-1")})  # the user's copy may be read-only
    if (recipe / "recipe.yaml").exists():
        _preset_in_v1(recipe / "recipe.yaml", preset_variables(chosen))


def doubt_about(packages: Sequence[Package]) -> str:
    """Why a job's packages do not show that the list reached nvcc. It is empty if they do."""
    if not any(package.gpu_code for package in packages):
        return "no program or shared library in the packages has GPU code"
    found = (finding.message for package in packages for finding in package.findings if finding.rule == "gpu-code")
    return next(found, "")


def with_archs(text: str, chosen: Sequence[Arch], *, is_bash: bool) -> str:
    """The script or recipe with `chosen` as the value of each assignment, and at the end of CMAKE_ARGS."""

    def assignment(found: re.Match[str]) -> str:
        value, quote = format_archs(chosen, found["name"]), found["quote"] or ""
        before = text[: found.start()]
        line = before.rpartition("\n")[2]
        in_script_env = re.findall(r"^ *(\w+):", before, re.MULTILINE)[-1:] == ["script_env"]
        in_v1_env = re.match(r" +[A-Z_]+: ", line)
        is_literal = in_script_env or in_v1_env or quote == "'" or line.count("'") % 2
        if is_bash and not is_literal and re.search("[; ]", value):
            # As a default value, the list stays one word of the command, with or without quotes around it.
            value = f"${{NEVER_SET-{value}}}"
        return f"{found['name']}{found['type'] or ''}={quote}{value}{quote}"

    edited = _ASSIGNMENT.sub(assignment, text)
    # A project that picks a list of its own unless one is defined, as LightGBM does, never sees CUDAARCHS.
    # The compilers' activation would overwrite a preset CMAKE_ARGS, so the option is added where that is read.
    option = f"-DCMAKE_CUDA_ARCHITECTURES={format_archs(chosen, 'CMAKE_CUDA_ARCHITECTURES')}"
    if is_bash:
        return re.sub(r"\$CMAKE_ARGS\b|\$\{CMAKE_ARGS(:?-)?\}", f"${{CMAKE_ARGS+$CMAKE_ARGS {option}}}", edited)
    return re.sub(r"([%!])CMAKE_ARGS\1", rf"\g<0> {option}", edited)


def _preset_in_v1(file: Path, variables: Mapping[str, str]) -> None:
    """rattler-build gives a script only the variables that the recipe names for it."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, sys.maxsize
    recipe = yaml.load(file)
    if "outputs" not in recipe:  # then build.sh runs without being named
        recipe.setdefault("build", {}).setdefault("script", {})
    names = {path.relative_to(file.parent).as_posix() for path in file.parent.rglob("*")}
    for build in list(_builds_with_script(recipe)):
        if not isinstance(script := build["script"], dict):
            only = script[0] if isinstance(script, list) and len(script) == 1 else script
            is_file = isinstance(only, str) and not names.isdisjoint({only, f"{only}.sh", f"{only}.bat"})
            build["script"] = {"file": only} if is_file else {"content": script}
        build["script"].setdefault("env", {}).update(variables)
    with replacing(file) as draft:
        yaml.dump(recipe, draft)


def _builds_with_script(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        if isinstance(build := node.get("build"), dict) and "script" in build:
            yield build
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _builds_with_script(child)
