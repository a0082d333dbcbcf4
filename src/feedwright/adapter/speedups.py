"""Keeps conda-build from repeating work. Each function that is remembered here depends on its arguments alone."""

import pickle
import re
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

import jinja2
import yaml
from conda.plugins.manager import CondaPluginManager
from conda_build import jinja_context, metadata, render, variants


@cache
def apply() -> None:
    """Call it before conda-build reads a recipe. Only `_match_variants_exactly` changes a result."""
    # Reading one requirement would import every solver that is installed, and none of them is used.
    CondaPluginManager.load_entrypoints = lambda *_, **__: 0
    _compile_templates_once()
    _parse_yaml_once()
    _decode_once()
    metadata.Expr = _checked_once(metadata.Expr)
    metadata.MatchSpec = _match_specs_once(metadata.MatchSpec)
    metadata.output_re = SimpleNamespace(findall=_copying(metadata.output_re.findall))
    metadata.find_used_variables_in_text = _only_named_keys(variants.find_used_variables_in_text)
    metadata.deepfreeze = _by_repr(metadata.deepfreeze)
    _check_requirements_once()
    _scan_scripts_once()
    _match_variants_exactly()
    # conda-build builds a pattern for each variant key in several places, and the default of 512 thrashes.
    re._MAXCACHE = 8192  # type: ignore[attr-defined]


def copied(value: Any) -> Any:
    """A deep copy of what YAML loads, several times faster than `copy.deepcopy`. Aliases stay shared."""
    return pickle.loads(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def _copying(function: Any) -> Any:
    remembered = lru_cache(256)(function)
    return lambda text: copied(remembered(text))


def _by_repr(function: Any) -> Any:
    """For a function of one variant, whose result is immutable."""
    known: dict[str, Any] = {}
    return lambda value: known[key] if (key := repr(value)) in known else known.setdefault(key, function(value))


def _check_requirements_once() -> None:
    depends = metadata.MetaData.ms_depends
    known: dict[tuple[object, ...], list[Any]] = {}

    def ms_depends(self: Any, typ: str = "run") -> Any:
        if not (specs := self.get_value(f"requirements/{typ}", [])):
            return []
        crossing = self.config.host_subdir != self.config.build_subdir
        key = (repr(specs), typ, self.name(), crossing, bool(self.undefined_jinja_vars))
        if key not in known:
            known[key] = depends(self, typ)
        return list(known[key])

    metadata.MetaData.ms_depends = ms_depends


def _match_variants_exactly() -> None:
    """conda-build picks variants by substring, so it would package the build for `*_cp314t` as `*_cp314` too."""
    pick = render.filter_by_key_value
    render.filter_by_key_value = lambda variants, key, value, why: pick(
        variants, key, [value] if isinstance(value, str) else value, why
    )


def _scan_scripts_once() -> None:
    def by_content(find: Any) -> Any:
        known: dict[tuple[object, ...], set[str]] = {}

        def found(variant: Any, path: str) -> set[str]:
            if (key := (frozenset(variant), Path(path).read_bytes())) not in known:
                known[key] = find(variant, path)
            return set(known[key])

        return found

    metadata.find_used_variables_in_shell_script = by_content(metadata.find_used_variables_in_shell_script)
    metadata.find_used_variables_in_batch_script = by_content(metadata.find_used_variables_in_batch_script)


def _compile_templates_once() -> None:
    original = jinja2.Environment.compile
    # Strict, so that nothing undefined is folded into the code: the caller's kind of Undefined decides when it runs.
    plain = jinja2.Environment(undefined=jinja2.StrictUndefined, optimized=False)

    @lru_cache(256)
    def compiled(source: str, name: str | None, filename: str | None) -> CodeType:
        return original(plain, source, name, filename)

    def compile(self: Any, source: Any, name: Any = None, filename: Any = None, *args: Any, **options: Any) -> Any:
        if isinstance(self.loader, jinja_context.FilteredLoader) and isinstance(source, str) and not (args or options):
            return compiled(source, name, filename)
        return original(self, source, name, filename, *args, **options)

    jinja2.Environment.compile = compile  # type: ignore[method-assign]


def _parse_yaml_once() -> None:
    metadata.yamlize = _copying(metadata.yamlize)
    safe_load = _copying(lambda text: yaml.load(text, Loader=yaml.CSafeLoader))
    metadata.yaml = SimpleNamespace(
        **vars(yaml) | {"safe_load": lambda text: safe_load(text) if isinstance(text, str) else yaml.safe_load(text)}
    )


def _decode_once() -> None:
    guess = metadata.UnicodeDammit

    @lru_cache(32)
    def decoded(data: bytes) -> Any:
        return SimpleNamespace(unicode_markup=data.decode()) if data.isascii() else guess(data)

    metadata.UnicodeDammit = decoded


def _checked_once(expression: Any) -> Any:
    """The model that selectors are checked against is always the same one."""
    checked = lru_cache(4096)(lambda text: expression(text, model=metadata.evalidate_model()))
    return lambda text, model: checked(text)


def _match_specs_once(kind: Any) -> Any:
    """A MatchSpec is immutable."""
    parsed = lru_cache(4096)(kind)
    return lambda spec, **fields: parsed(spec) if isinstance(spec, str) and not fields else kind(spec, **fields)


def _only_named_keys(find: Any) -> Any:
    """It scans every line for every key. One that is not in the text can count only as a compiler's or a CDT's."""

    @lru_cache(1024)
    def found(keys: tuple[str, ...], text: str, selectors_only: bool = False) -> Any:
        words = text.replace("-", "_")
        implied = re.compile(r".*_(compiler|stdlib)|cdt_|CONDA_BUILD_SYSROOT")
        return find(tuple(key for key in keys if key in words or implied.match(key)), text, selectors_only)

    return found
