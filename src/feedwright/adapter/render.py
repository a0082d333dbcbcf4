"""Renders jobs of a recipe without solving or downloading: a request as JSON on stdin, the answers in a file."""

import gc
import json
import logging
import multiprocessing
import os
import re
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from conda_build import api, jinja_context, metadata, render, source, utils, variants

from . import allowlists, speedups, tracing
from .replacing import only_what_exists
from .unread import empty, unread

_PINS: list[dict[str, Any]] = []
_PIN = re.compile(r"==0\.0pin(\d+)")
_NOT_FACTS = ("build.number", "build.string", "build.skip", "package.", "source.", "outputs.", "extra.")
_NEEDS_SOURCE = re.compile(r"\{[{%][^}]*\b(load_(file|setup|npm)|(GIT|HG)_)")
_LOOKED_UP: set[str] = set()


class _Environ(dict[str, str]):
    """This is Jinja's `environ`, which notes the names that a recipe looks up."""

    def __contains__(self, name: object) -> bool:
        _LOOKED_UP.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        _LOOKED_UP.add(str(name))
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class _Refused(BaseException):
    """Passes through conda-build, which would put off an error until it finalizes the recipe."""


def _deferred_pin(sibling: bool, *positional: str) -> Any:
    """A pin stands as a numbered version until every output is known."""

    def pin(_: Any, *args: Any, **options: Any) -> str:
        name, *rest = args or [options.get("subpackage_name") or options["package_name"]]
        given = dict(zip(positional, rest, strict=False)) | options
        wanted = {"sibling": sibling, "name": str(name)} | {key: given[key] for key in positional if key in given}
        if wanted not in _PINS:
            _PINS.append(wanted)
        return f"{name} ==0.0pin{_PINS.index(wanted)}"

    return pin


def prepare(recipe: str, run_setup_py: bool) -> None:
    speedups.apply()
    tracing.install()
    resolve = metadata.MetaData.parse_until_resolved

    def strictly(self: Any, *args: Any, **options: Any) -> None:
        try:
            resolve(self, *args, **options)
        except (SystemExit, Exception) as error:
            raise _Refused from error

    def no_setup_py(*_: Any, **__: Any) -> None:
        raise ValueError("load_setup_py_data would run the source's setup.py, which only build, lock and ci do")

    selectors, evaluate, names = metadata.get_selectors, metadata.eval_selector, {}

    def get_selectors(config: Any) -> dict[str, Any]:
        if (key := (config.host_subdir, config.build_subdir, repr(config.variant))) not in names:
            names[key] = selectors(config)
        return dict(names[key])

    def eval_selector(selector: str, *args: Any, **options: Any) -> Any:
        try:
            return evaluate(selector, *args, **options)
        except (Exception, _Refused) as error:  # conda-build comes back here with False for a name that it lacks
            lines = metadata._split_line_selector(Path(recipe, "meta.yaml").read_text("utf-8"))
            line = next((number for number, (one, _) in enumerate(lines, 1) if one == selector), 0)
            said = f"cannot read the selector: {type(error).__name__}: {error}"
            raise _Refused(error.args[0] if isinstance(error, _Refused) else said, line) from None

    metadata.eval_selector = eval_selector
    metadata.get_selectors = get_selectors  # nothing changes the environment here
    # Rendering imports this slow module for one function, which matters only when files are packaged.
    sys.modules["conda_build.build"] = SimpleNamespace(get_all_replacements=lambda _: [])  # type: ignore[assignment]
    metadata.MetaData.parse_until_resolved = strictly
    _offer_surroundings()
    # Asked only for an output's script, which the recipe as last parsed already holds.
    metadata.MetaData.get_rendered_outputs_section = lambda self, **_: tracing.declared_outputs(self)
    if not run_setup_py:
        jinja_context.load_setup_py_data = jinja_context.load_setuptools = no_setup_py
    jinja_context.pin_subpackage = _deferred_pin(True, "min_pin", "max_pin", "exact")
    jinja_context.pin_compatible = _deferred_pin(False, "lower_bound", "upper_bound", "min_pin", "max_pin", "exact")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


def _offer_surroundings() -> None:
    """Lets Jinja read the environment and, only if it asks to, the source."""
    context, provide = jinja_context.context_processor, source.provide

    def noting_variables(*args: Any, **options: Any) -> Any:
        names = context(*args, **options)
        return names | {"environ": _Environ(names["environ"])}

    def provide_quickly(meta: Any) -> Any:
        sources = meta.get_section("source")
        folder = Path(meta.path, os.path.expanduser(sources[0]["path"])) if "path" in [*sources, {}][0] else None
        # A lone folder is linked, unless a patch or setup.py would write into it.
        written = "load_setup" in Path(meta.meta_path).read_text("utf-8") or any(one.get("patches") for one in sources)
        if len(sources) > 1 or written or not (folder and folder.is_dir()):
            return provide(meta)
        (target := Path(meta.config.work_dir, sources[0].get("folder") or "")).mkdir(parents=True, exist_ok=True)
        for entry in folder.iterdir():
            (target / entry.name).symlink_to(entry)
        return meta.config.work_dir

    jinja_context.context_processor = noting_variables
    metadata.MetaData.needs_source_for_render = property(
        lambda self: bool(self.meta_path and _NEEDS_SOURCE.search(Path(self.meta_path).read_text("utf-8")))
    )
    source.provide = provide_quickly


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, str(key)))
    else:
        yield path, [one for one in (value if isinstance(value, list) else [value]) if one is not None]


def _placed(values: list[Any], node: Any, trace: tracing.Trace) -> list[tuple[str, int]]:
    """Returns each value with its line. conda-build has added versions to some, and dropped others."""
    written = [(one.value, trace.origins[one.start_mark.line]) for one in tracing.children(node)]
    placed, start = [], 0
    for value in (str(one).lower() if isinstance(one, bool) else str(one) for one in values):
        same = (i for i in range(start, len(written)) if f"{value} ".startswith(f"{written[i][0]} "))
        index = next(same, None)
        placed.append((value, written[0 if index is None else index][1] if written else 0))
        start = start if index is None else index + 1
    return placed


def _refuse_odd_tests(needs: Any, trace: tracing.Trace) -> None:
    """conda-build stumbles on these only once the package is built."""
    if needs and needs.value and isinstance(needs.value, str):
        raise _Refused("test/requires must be a list", trace.origins[needs.start_mark.line])
    for blank in (one for one in tracing.children(needs) if one is not needs and one.value == ""):
        raise _Refused("test/requires has an empty entry", trace.origins[blank.start_mark.line])


def _entry(meta: Any) -> dict[str, Any]:
    """Returns the output's own entry under `outputs`, if it has one."""
    return next((one for one in tracing.declared_outputs(meta) if one.get("name") == meta.name()), {})


def _is_top_level(meta: Any) -> bool:
    """An entry with the top level's name is built apart from it if it has a script or requirements of its own."""
    entry = _entry(meta)
    return not (
        meta.is_output or entry.get("script") or entry.get("requirements") or "script" in (entry.get("build") or ())
    )


def _lists(meta: Any, stated: dict[str, Any], own: Any) -> dict[str, list[tuple[str, int]]]:
    """Returns each value with its line. Folders of this rendering are named by their variables."""
    trace, config, lists = tracing.trace(meta), meta.config, {}
    folders = {config.host_prefix: "PREFIX", config.build_prefix: "BUILD_PREFIX", config.work_dir: "SRC_DIR"}
    notation = "%{}%" if config.host_subdir.startswith("win") else "${{{}}}"
    for path, values in _leaves(stated):
        unset = values == [False] and path[-1] in ("noarch", "noarch_python", "python_version_independent")
        if values and not unset and not f"{'.'.join(path)}.".startswith(_NOT_FACTS):
            spellings = ((own, path), (own, path[1:]), (own, path[:1] * (path[-1] == "run")), (trace.root, path))
            found = (tracing.child(parent, *keys) for parent, keys in spellings if keys)
            placed = _placed(values, next(filter(None, found), None), trace)
            for folder, name in (folders | {meta.path: "RECIPE_DIR"}).items():
                placed = [(value.replace(folder, notation.format(name)), line) for value, line in placed]
            lists[".".join(path)] = placed
    return allowlists.under_one_name(lists)


def _output(meta: Any) -> dict[str, Any]:
    trace = tracing.trace(meta)
    nodes = tracing.children(tracing.child(trace.root, "outputs"))
    own = next((one for one in nodes if getattr(tracing.child(one, "name"), "value", None) == meta.name()), None)
    _refuse_odd_tests(tracing.child(own or trace.root, "test", "requires"), trace)
    rest = {
        key: value for key, value in _entry(meta).items() if key in ("script", "script_interpreter", "files", "type")
    }
    lists = _lists(meta, {**meta.meta, **rest}, own)
    return _identity(meta) | {"string": _build_string(meta), "top_level": _is_top_level(meta), "lists": lists}


def _identity(meta: Any) -> dict[str, Any]:
    return {
        "name": meta.name(),
        "version": meta.version(),
        "number": int(meta.build_number()),
        "python": meta.config.variant["python"] if "python" in meta.get_used_vars() and not meta.noarch else "",
        "variant": {key: value for key, value in meta.config.variant.items() if isinstance(value, str)},
        "keys": sorted(meta.get_used_vars()),
        "reached": tracing.trace(meta).reached,
    }


def _top_level(meta: Any) -> dict[str, Any]:
    """Returns the top level in the form of an output, with only what it needs to be built."""
    recipe = tracing.declared(meta)
    needs = recipe.get("requirements") or {}
    needs = {kind: [str(one) for one in utils.ensure_list(needs.get(kind)) if one] for kind in ("build", "host")}
    for kind in needs:
        utils.insert_variant_versions(needs, meta.config.variant, kind)
    lists = _lists(meta, {"build": recipe.get("build") or {}, "requirements": needs}, None)
    return _identity(meta) | {"string": "", "top_level": True, "lists": lists}


def _build_string(meta: Any) -> str:
    meta.hash_dependencies = lambda: "h1234567" if meta.get_hash_contents() else ""
    return str(meta.build_id())


def _sources(meta: Any) -> Iterator[dict[str, Any]]:
    trace = tracing.trace(meta)
    nodes = tracing.children(tracing.child(trace.root, "source"))
    for stated, node in zip(utils.ensure_list(meta.get_section("source")), nodes, strict=False):
        yield {path[0]: _placed(values, tracing.child(node, *path), trace) for path, values in _leaves(stated)}


def _pinned(value: str, line: int, output: dict[str, Any], outputs: list[dict[str, Any]], declared: Any) -> str:
    def bounds(found: re.Match[str]) -> str:
        pin = _PINS[int(found[1])]
        min_pin, max_pin = pin.get("min_pin", "x.x.x.x.x.x"), pin.get("max_pin", "x")
        if not pin["sibling"]:
            limits = "".join(f" {key}={pin[key]}" for key in ("lower_bound", "upper_bound") if pin.get(key))
            shape = "exact" if pin.get("exact") else f"{pin.get('min_pin') or ''} {max_pin}".strip()
            return f"# pin_compatible {shape}{limits}"
        named = [one for one in outputs if one["name"] == pin["name"]]
        other = max(named, key=lambda one: len(one["variant"].items() & output["variant"].items()), default=None)
        if other is None and pin["name"] not in declared:
            raise _Refused(f"pin_subpackage names {pin['name']}, which is not an output", line)
        if other and pin.get("exact"):
            return f"{other['version']} {other['string']}"
        return str(utils.apply_pin_expressions((other or output)["version"], min_pin, max_pin))

    return _PIN.sub(bounds, value).strip() if "==0.0pin" in value else value


def _whole(metas: list[Any], tops: list[Any]) -> str:
    """Returns all that conda-build holds about each build and about the top level, without this run's folders."""
    builds = []
    for meta in (*metas, *tops):
        config, is_top = meta.config, any(meta is top for top in tops)
        content = dict(tracing.declared(meta) if is_top else meta.meta | {"entry": _entry(meta)})
        content.pop("outputs", None)  # each has a build of its own here
        content["variant"] = {key: config.variant.get(key) for key in meta.get_used_vars()}
        text = json.dumps(["top level" if is_top else meta.name(), content], default=str)
        for folder in (config.host_prefix, config.build_prefix, config.work_dir, config.croot, metas[0].path):
            text = text.replace(json.dumps(folder)[1:-1], "FOLDER") if folder else text
        builds.append(_PIN.sub(lambda pin: json.dumps(str(_PINS[int(pin[1])]))[1:-1], text))
    return f"[{', '.join(builds)}]"


def _top_level_keys(meta: Any) -> list[str]:
    """These are the keys by which conda-build repeats the top level, and conda-smithy splits the jobs."""
    meta.config.variants = variants.get_package_variants(meta)
    meta.config.variant = meta.config.variants[0]
    return sorted(meta.get_used_vars(force_top_level=True) - ({"python"} if meta.noarch else set()))


def config_for(recipe: str, job: dict[str, Any], scratch: str) -> Any:
    platform, arch = job["built_on"].split("-")
    scratch = tempfile.mkdtemp(dir=scratch)
    config = api.Config(platform=platform, arch=arch, croot=scratch, verbose=False, set_build_id=False)
    # conda-build's first parse reads its variants from files, and not from the argument.
    variants.find_config_files = lambda *_, **__: [recipe]
    variants.parse_config_file = lambda *_, **__: speedups.copied(job["variants"])
    return config


def outputs_of(recipe: str, config: Any) -> tuple[list[Any], list[Any]]:
    """Returns each variant of the top level, and the outputs of them all."""
    tops = render.render_recipe(recipe, config, no_download_source=False, bypass_env_check=True)
    return tops, [one[0] for one in render.render_metadata_tuples(tops, config, finalize=False, bypass_env_check=True)]


def _render(recipe: str, job: dict[str, Any], scratch: str) -> dict[str, Any]:
    config = config_for(recipe, job, scratch)
    if job["keys_only"]:
        return {"keys": _top_level_keys(metadata.MetaData(recipe, config))}
    tops, metas = outputs_of(recipe, config)
    if not metas:
        return {"outputs": [], "sources": []}
    order = [one.get("name") for one in tracing.declared_outputs(metas[0])]
    outputs = [_output(meta) for meta in metas]
    staging = (
        [] if any(one["top_level"] for one in outputs) else [_top_level(one) for one, *_ in tops if not one.skip()]
    )
    outputs.sort(key=lambda one: order.index(one["name"]) if one["name"] in order else -1)
    text, keys = Path(recipe, "meta.yaml").read_text("utf-8"), tuple(job["variants"])
    # The whole text counts, with the lines of other platforms.
    used = {key for selectors in (False, True) for key in metadata.find_used_variables_in_text(keys, text, selectors)}
    # An output's own script is searched for its hash only, and makes no further build.
    used.update(*(top.get_used_vars(force_global=True) for top, *_ in tops))
    for output in (*outputs, *staging):
        for path, placed in output["lists"].items():
            output["lists"][path] = [(_pinned(value, line, output, outputs, order), line) for value, line in placed]
        _LOOKED_UP.update(name for name, _ in output["lists"].get("build.script_env", ()) if "=" not in name)
    first = next((meta for meta in metas if not meta.is_output), metas[0])
    profile = tracing.child((trace := tracing.trace(first)).root, "extra", "feedwright-profile")
    return {
        "outputs": outputs,
        "staging": staging,
        "whole": _whole(metas, [top for top, *_ in tops if not top.skip()]),
        "sources": list(_sources(first)),
        "keys": sorted(used),
        "unread": [*unread(trace), *empty(trace, [one["name"] for one in outputs])],
        "profile": _placed([profile.value], profile, trace) if profile else [],
    }


def _nameless_output() -> int | None:
    """Returns the line of one, in what conda-build was last reading."""
    trace = tracing.latest()
    outputs = tracing.children(tracing.child(trace.root, "outputs"))
    nameless = (
        one for one in outputs if not any(getattr(tracing.child(one, key), "value", "") for key in ("name", "type"))
    )
    return next((trace.origins[one.start_mark.line] for one in nameless), None)


def _explained(error: BaseException) -> tuple[str, int]:
    """Returns a message, and the line of meta.yaml where that is known."""
    if isinstance(error, _Refused):
        return _explained(error.__cause__) if error.__cause__ else error.args
    cause: Any = getattr(error, "original", None) or error.__context__
    if mark := getattr(cause, "problem_mark", None):
        mark = cause.context_mark if "expected ':'" in cause.problem else mark  # YAML notices that only later
        lines = tracing.origins(tracing.Latest.marked)
        return f"not valid YAML: {cause.problem}", lines[min(mark.line, len(lines) - 1)] if lines else 0
    frames = traceback.extract_tb(getattr(cause, "__traceback__", None)) + traceback.extract_tb(error.__traceback__)
    if inside := [frame.lineno for frame in frames if frame.filename.endswith("meta.yaml") and frame.lineno]:
        lines = list(tracing.Latest.template_lines)
        said = getattr(cause, "message", None) or error
        return f"Jinja cannot render this: {said}", lines[min(inside[-1], len(lines)) - 1]
    if isinstance(error, FileNotFoundError) and error.filename:
        name, texts = os.path.basename(error.filename), tracing.Latest.marked.splitlines()
        naming = (
            line for line, text in zip(tracing.origins(tracing.Latest.marked), texts, strict=True) if name in text
        )
        return f"there is no {name}", next(naming, 0)
    with suppress(Exception):  # the recipe may not have got as far as YAML
        if line := _nameless_output():
            return "this output has no name", line
        for one in empty(tracing.latest(), None) if "'NoneType'" in str(error) else ():
            if one["section"] == "requirements" or one["key"] in (
                "script",
                "script_env",
                "patches",
            ):  # the others fail later
                return f"{'this item of ' * (one['kind'] == 'blank')}{one['key']} is empty", one["line"]
    return " ".join((str(error) or type(error).__name__).split()), 0


def _answer(task: tuple[str, dict[str, Any], str]) -> dict[str, Any]:
    _LOOKED_UP.clear()
    try:
        answer = _render(*task)
    except (Exception, SystemExit, _Refused) as error:
        answer = dict(zip(("error", "line"), _explained(error), strict=True))
    return answer | {"variables": sorted(_LOOKED_UP)}


def main() -> None:
    request = json.load(sys.stdin)
    with only_what_exists():
        prepare(request["recipe"], request["run_setup_py"])
    gc.freeze()  # so that forked workers share conda's modules, and never scan them
    with tempfile.TemporaryDirectory() as scratch:
        tasks = [(request["recipe"], job, scratch) for job in request["jobs"]]
        workers = min(request["workers"], len(tasks) // 2)
        if workers > 1 and sys.platform == "linux":  # elsewhere, forking is missing or unsafe
            with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
                answers = list(pool.map(_answer, tasks, chunksize=2))
        else:
            answers = list(map(_answer, tasks))
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump(answers, file)
    os._exit(0)  # tearing down conda's modules takes a tenth of a second
