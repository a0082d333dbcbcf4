"""The v1 format: recipe.yaml, with the core in a staging output, and the same scripts as v0."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from feedwright.emit import v0
from feedwright.emit.common import Inputs, Reasons, by_shell, document, heading, indent, rows, script_actions, section
from feedwright.emit.v1_text import as_jinja, chosen, explicit_spec, listed, literal, optional, quoted, template
from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.flat import FlatOutput, FlatPytest, FlatRecipe, keys_of
from feedwright.model.items import Entry
from feedwright.model.recipe import ABOUT_FIELDS
from feedwright.resolve import NO_TEST, bracketed

_ABOUT = {"home": "homepage", "dev_url": "repository", "doc_url": "documentation"}
_MACOS_KEYS = ("CONDA_BUILD_SYSROOT", "MACOSX_DEPLOYMENT_TARGET")


def _specs(output: FlatOutput, path: str) -> list[str]:
    return listed([entry.holding(explicit_spec(entry.value, path)) for entry in output.lists.get(path, [])])


def _ignored(output: FlatOutput) -> list[str]:
    def names(path: str) -> list[str]:
        return listed([entry.holding(entry.value.split()[0]) for entry in output.lists.get(path, [])])

    by_name, from_package = names("build.ignore_run_exports"), names("build.ignore_run_exports_from")
    return section("ignore_run_exports", section("by_name", by_name) + section("from_package", from_package))


def _script(flat: FlatRecipe, output: FlatOutput, scripts: Mapping[str, str]) -> list[str]:
    """A script gets only the variant keys that the recipe names, and in staging not even those."""
    text = "\n".join(scripts.values())
    actions = [*script_actions(flat, windows=False), *(script_actions(flat, windows=True) if flat.windows else ())]
    named = {*keys_of(actions), *_step_keys(text)}
    env = {key: f"${{{{ {optional(key)} }}}}" for key in sorted(named)}
    if output.role == "core":
        env |= {key: f"${{{{ {optional(key)} }}}}" for key in _MACOS_KEYS}
        env |= {"PKG_NAME": chosen(output.names), "PKG_VERSION": "${{ package_version }}"}
        env |= {"PKG_BUILDNUM": "${{ package_build }}"}
    if "CONDA_PY" in text and output.role != "core":
        env["CONDA_PY"] = template(str(t.Known("python")))
    passed = output.lists.get("build.script_env", [])
    for name in dict.fromkeys(entry.value.partition("=")[0] for entry in passed if "=" in entry.value):
        env[name] = chosen([e.holding(e.value.partition("=")[2]) for e in passed if e.value.startswith(f"{name}=")])
    # As secrets, the caller's values stay out of the recipe that is stored in the package.
    secrets = dict.fromkeys(f"- {quoted(entry.value)}" for entry in passed if "=" not in entry.value)
    file = "${{ 'build.bat' if win else 'build.sh' }}" if flat.windows else "build.sh"
    lines = section("env", [f"{name}: {quoted(value)}" for name, value in env.items()])
    return section("script", [f"file: {file}", *lines, *section("secrets", list(secrets))])


def _step_keys(text: str) -> set[str]:
    """Returns the lower-case variables that steps read and never set, which must be variant keys."""
    own = re.findall(r"\b([a-z]\w*)\+?=|\bfor (\w+) in\b|\b(?:local|read)\b([^\n=]*)", text)
    known = {"target_platform", "build_platform", *re.findall(r"\w+", " ".join(" ".join(one) for one in own))}
    return set(re.findall(r"(?<!\\)\$\{?([a-z][a-z0-9_]+)\b", text)) - known


def _options(output: FlatOutput) -> list[str]:
    declared = output.declared.value
    allowed = output.lists.get("build.missing_dso_whitelist", [])
    linking = section("missing_dso_allowlist", listed([e.holding(re.sub(r"^\*/", "**/", e.value)) for e in allowed]))
    linking += section("rpath_allowlist", listed(output.lists.get("build.runpath_whitelist", [])))
    lines = []
    for key, value in declared.options.items():
        match key:
            case "noarch":
                lines += [f"noarch: {quoted(template(str(value)))}"]
            case "merge_build_host":
                lines += [f"merge_build_and_host_envs: {str(value).lower()}"]
            case "binary_relocation":
                linking += [f"binary_relocation: {str(value).lower()}"]
            case "detect_binary_files_with_prefix":
                lines += section("prefix_detection", [f"ignore_binary_files: {str(not value).lower()}"])
            case _:
                raise ModelError(f"the option {key} has no counterpart in a v1 recipe", declared.place)
    return lines + section("dynamic_linking", linking)


def _words(entries: Sequence[Entry[str]], joiner: str) -> Iterator[str]:
    """Yields the lines of a folded scalar. A condition is Jinja here, since `if:` cannot go inside a command."""
    for comments, words, condition in rows(entries, "{#-"):
        yield from (f"{line.replace('#}', '# }')} #}}" for line in comments if line)
        text = " ".join(f"{joiner}{word}" for word in words)
        yield text if condition == c.ALWAYS else f"${{{{ {literal(text)} if {as_jinja(condition)} }}}}"


def _command(entry: Entry[Any]) -> list[str]:
    if not isinstance(run := entry.value, FlatPytest):
        return [f"- {quoted(template(entry.value, entry.place))}"]
    skips = [skip.holding(bracketed(skip.value)) for skip in run.skips]
    selection = [f'-k "not ({NO_TEST}', *_words(skips, "or "), ')"'] if skips else []
    options = [template(run.options.strip(), entry.place)] if run.options.strip() else []
    return ["- >-", *indent(["pytest", *_words(run.files, ""), *selection, *options])]


def _tests(flat: FlatRecipe, output: FlatOutput) -> list[str]:
    def of(name: str) -> list[str]:
        return listed(output.lists.get(f"test.{name}", []))

    tests = [section("python", [*section("imports", of("imports")), "pip_check: false"])] if of("imports") else []
    if commands := by_shell(output.lists.get("test.commands", []), flat):
        needs = section("requirements", section("run", _specs(output, "test.requires")))
        files = section("files", section("recipe", of("files")) + section("source", of("source_files")))
        tests.append([*needs, *files, *section("script", section("content", listed(commands, _command)))])
    return section("tests", [line for test in tests for line in _item(test)])


def _item(lines: Sequence[str]) -> list[str]:
    return [f"- {lines[0]}", *indent(lines[1:])]


def _staging(flat: FlatRecipe, name: str, scripts: Mapping[str, str]) -> list[str]:
    core = flat.outputs[0]
    needs = [line for key in ("build", "host") for line in section(key, _specs(core, f"requirements.{key}"))]
    build = section("build", _script(flat, core, scripts))
    return _item([*section("staging", [f"name: {name}"]), *build, *section("requirements", needs + _ignored(core))])


def _compatible_hosts(core: FlatOutput) -> FlatOutput:
    """pin_compatible does not see the staging output's host, so the package needs those that it names again."""
    hosts = []
    for user in (entry for name in ("run", "run_constrained") for entry in core.lists.get(f"requirements.{name}", [])):
        for pin in (piece for piece in t.pieces(user.value) if isinstance(piece, t.Pin) and not piece.sibling):
            named = (
                e
                for e in core.lists.get("requirements.host", [])
                if e.value.split()[0] in (pin.package, "cuda-version")
            )
            hosts += [Entry(entry.value, (user.condition & entry.condition,)) for entry in named]
    return replace(core, lists={"requirements.host": hosts})


def _package(flat: FlatRecipe, output: FlatOutput, staging: str, scripts: Mapping[str, str]) -> list[str]:
    lines = section("package", [f"name: {quoted(chosen(output.names))}"])
    build = ["number: ${{ package_build }}"]
    build += [f"string: {quoted(chosen(output.strings))}"] if output.strings else []
    if output.declared.path:
        build += section("skip", [f"- {quoted(as_jinja(~output.declared.condition))}"])
    needs = {key: _specs(output, f"requirements.{key}") for key in ("build", "host", "run")}
    if output.role == "core":
        lines += [f"inherit: {staging}"]
        staged = [*output.lists.get("requirements.build", []), *output.lists.get("requirements.host", [])]
        keys = keys_of([*staged, *flat.setup, *output.steps])
        build += section("variant", section("use_keys", [f"- {key}" for key in keys]))
        needs |= {"build": [], "host": _specs(_compatible_hosts(output), "requirements.host")}
    else:
        if output.role == "python":  # the anchor Python's run exports must not reach a package for another
            lines += section("inherit", [f"from: {staging}", "run_exports: false"])
        build += _script(flat, output, scripts) if output.has_script else []
    needs["run_constraints"] = _specs(output, "requirements.run_constrained")
    needs["run_exports"] = _specs(output, "build.run_exports")
    requirements = [line for key, specs in needs.items() for line in section(key, specs)]
    lines += section("build", build + _options(output))
    lines += section("requirements", requirements if output.role == "core" else requirements + _ignored(output))
    return [*Reasons().before([output.declared]), *_item(lines + _tests(flat, output))]


def _url(flat: FlatRecipe) -> str:
    url = re.sub(r"\.(replace|split)\(", r" | \1(", flat.release.url).replace("{{", "${{")
    if re.search(r"\{\{[^}]*\.\w+\(|\{%", url):
        raise ModelError(f"the source URL {flat.release.url} uses Jinja that a v1 recipe does not have")
    return quoted(url)


def _context(flat: FlatRecipe) -> list[str]:
    lines = [f'version: "{flat.release.version}"', f"build_number: {flat.release.build}"]
    if flat.recipe.candidates and not flat.release.path:
        candidate = template(flat.recipe.candidates.url).replace("package_version", "version")
        lines += [f"release_url: {_url(flat)}", f"candidate_url: {quoted(candidate)}"]
    lines += ["package_version: ${{ version | replace('-', '.') }}"]
    lines += [line for offset in flat.build_offsets for line in Reasons().before([offset])]
    offsets = "".join(f" + ({e.value} if {as_jinja(e.condition)} else 0)" for e in flat.build_offsets)
    return section("context", [*dict.fromkeys(lines), f"package_build: ${{{{ build_number{offsets} }}}}"])


def _source(flat: FlatRecipe, inputs: Inputs) -> list[str]:
    if flat.release.path:
        lines = [f"path: {quoted(template(flat.release.path))}", "use_gitignore: false"]
    else:
        url = "${{ candidate_url if 'rc' in version else release_url }}" if flat.recipe.candidates else _url(flat)
        lines = [f"url: {url}", f"sha256: {flat.release.sha256}"]
    patches = [entry.holding(inputs.patch_name(entry.value)) for entry in flat.patches]
    return section("source", lines + section("patches", listed(patches)))


def _skip(flat: FlatRecipe) -> list[str]:
    skips = [as_jinja(flat.skip)] if flat.skip != c.NEVER else []
    if flat.recipe.candidates:
        skips.append(f"('rc' in version) != ({as_jinja(c.Equals(flat.recipe.candidates.key, 'True'))})")
    return section("skip", [f"- {quoted(skip)}" for skip in skips])


def render(flat: FlatRecipe, inputs: Inputs) -> dict[str, str]:
    recipe, scripts = flat.recipe, v0.scripts(flat, inputs, "build.bat")
    name = flat.outputs[0].names[0].value
    staging = f"{name}-staging"
    outputs = _staging(flat, staging, scripts)
    outputs += [line for output in flat.outputs for line in ("", *_package(flat, output, staging, scripts))]
    stated = {_ABOUT.get(key, key): getattr(recipe.about, key) for key in ABOUT_FIELDS}
    about = [f"{key}: {quoted(template(text, recipe.about.place))}" for key, text in stated.items() if text]
    extra = section("recipe-maintainers", [f"- {quoted(one)}" for one in flat.release.maintainers])
    extra += [f"{quoted(key)}: {quoted(template(text, recipe.place))}" for key, text in recipe.extra.items()]
    blocks = [
        [*heading(), "schema_version: 1"],
        _context(flat),
        section("recipe", [f"name: {name}", "version: ${{ package_version }}"]),
        _source(flat, inputs),
        section("build", ["number: ${{ package_build }}", *_skip(flat)]),
        section("outputs", outputs),
        section("about", about + section("license_file", listed(flat.license_files))),
        section("extra", extra),
    ]
    return {"recipe.yaml": document(blocks), **scripts}
