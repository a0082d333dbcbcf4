"""Builds one job with conda-build, for the tuned engine."""

import copy
import glob
import os
import shutil
import traceback
from typing import Any

import conda_package_handling.api
from conda_build import build, metadata, render, utils
from conda_build.config import CondaPkgFormat, Config
from conda_package_streaming import package_streaming

from . import allowlists, hooks, listings, local_tag, many_files, speedups
from .link import Link
from .replacing import only_what_exists

_PER_PYTHON = ("python", "numpy", "python_impl", "is_python_min", "is_freethreading", "zip_keys")


def _file_of(m: Any) -> str:
    return str(os.path.basename(render.bldpkg_path(m)))


def _describe(declared: dict[str, Any], m: Any) -> dict[str, Any]:
    """What feedwright needs in order to solve for an output, and to know whether it is already built."""
    recipe = copy.deepcopy(m.meta)
    test = recipe.pop("test", None) or {}
    recipe.pop("outputs", None)
    # Where a source lies does not count: feedwright has a digest of its content.
    recipe["source"] = [{k: v for k, v in one.items() if k != "path"} for one in m.get_section("source")]
    recipe.get("extra", {}).pop("parent_recipe", None)
    recipe["requirements"] = {name: sorted(specs or ()) for name, specs in (recipe.get("requirements") or {}).items()}
    used = m.get_used_vars()
    host, tools = m.ms_depends("host"), m.ms_depends("build")
    apart = m.is_cross and not m.build_is_host
    return {
        "index": m.info_index(),
        "file": _file_of(m),
        "host": hooks.spec_texts(host if apart else []),
        "build": hooks.spec_texts(tools if apart else [*tools, *host]),
        "pip": not m.config.disable_pip,
        "python": m.config.variant["python"] if "python" in used else "",
        "test": {**test, "requires": sorted(test.get("requires") or ())},
        "definition": {
            "recipe": recipe,
            "output": {key: declared.get(key) for key in ("script", "script_interpreter", "files", "type", "target")},
            "variant": {k: v for k, v in m.config.variant.items() if k in used or k not in _PER_PYTHON},
        },
    }


def _describe_top(top: Any, outputs: list[tuple[dict[str, Any], Any]]) -> dict[str, Any]:
    """The top level, which need not be an output. If it is not, conda-build would solve for it only as it builds."""
    if named := [output for output in outputs if output[1].name() == top.name()]:
        return _describe(*named[0])
    m = top.copy()
    for section in ("build", "host"):
        utils.insert_variant_versions(m.meta.get("requirements", {}), m.config.variant, section)
    render.add_upstream_pins(m, False, None, [])
    return _describe({}, m)


def _refresh(m: Any, package: str) -> str:
    """The package with the present recipe and tests in its info folder, and all else as it was."""
    prefix, tests = m.config.host_prefix, os.path.join(m.config.info_dir, "test")
    shutil.rmtree(prefix)
    umask, package_streaming.UMASK = package_streaming.UMASK, 0  # the files are to keep their modes
    conda_package_handling.api.extract(package, prefix)
    package_streaming.UMASK = umask
    before = os.path.join(m.config.build_folder, "tests-before")
    utils.rm_rf(before)
    os.makedirs(tests, exist_ok=True)
    os.rename(tests, before)
    utils.rm_rf(os.path.join(m.config.info_dir, "recipe"))
    build.copy_recipe(m)
    build.create_all_test_files(m, tests)
    for pattern in utils.ensure_list(m.get_value("test/source_files", [])):
        for path in glob.glob(pattern, root_dir=before):
            utils.copy_into(os.path.join(before, path), os.path.join(tests, path), locking=False, clobber=True)
    folder, name = os.path.split(render.bldpkg_path(m))
    os.makedirs(folder, exist_ok=True)
    level = (".tar.zst", "zstd", f"zstd:compression-level={m.config.zstd_compression_level}")
    files = sorted(utils.prefix_files(prefix))
    options = {"compression_tuple": level} if name.endswith(".conda") else {}
    conda_package_handling.api.create(prefix, files, name, out_folder=folder, **options)
    shutil.rmtree(prefix)
    return str(os.path.join(folder, name))


def _build(ask: Link) -> None:
    settings = ask("settings")
    config = Config(
        **settings["config"], conda_pkg_format=CondaPkgFormat.V1 if settings["tarballs"] else CondaPkgFormat.V2
    )
    plan: dict[str, Any] = {}
    outputs: list[Any] = []
    with only_what_exists():
        speedups.apply()
        build.UnicodeDammit = metadata.UnicodeDammit
        allowlists.honour_in_builds()
        listings.apply()
        many_files.apply()
        hooks.install(ask, config)
        if settings["tag"]:
            local_tag.apply_to_conda_build(settings["tag"])
        build.render_metadata_tuples = lambda *_: []  # used only to print the recipe, which it renders once more
        build.is_package_built = lambda m, env: _file_of(m) not in plan["build"]
        build.expand_outputs = lambda _: outputs
    tops = render.render_recipe(settings["recipe"], config, permit_unsatisfiable_variants=False, bypass_env_check=True)
    groups = [
        (top, [one for one in render.expand_outputs([top]) if not one[1].skip()]) for top in tops if not top[0].skip()
    ]
    described = [(_describe_top(top[0], outputs), [_describe(*one) for one in outputs]) for top, outputs in groups]
    plan = ask("plan", groups=described)

    def bundle(output: dict[str, Any], m: Any, *arguments: Any) -> list[str]:
        ask("output_starts", file=_file_of(m))
        with many_files.choosing(output):
            made: list[str] = build.bundle_conda(output, m, *arguments)
        ask("packaged", path=made[0])
        plan["build"].remove(_file_of(m))
        return made

    build.bundlers |= dict.fromkeys(("conda", "conda_v2", CondaPkgFormat.V1, CondaPkgFormat.V2), bundle)
    for (top, download, reparse), outputs in groups:
        outputs.sort(key=lambda one: plan["order"].index(_file_of(one[1])))
        for _, m in outputs:
            if kept := plan["refresh"].pop(_file_of(m), None):
                utils.rm_rf(config.host_prefix)
                ask("packaged", path=_refresh(m, kept))
        if any(_file_of(m) in plan["build"] for _, m in outputs):
            for folder in (config.work_dir, config.host_prefix, top.config.build_prefix):
                utils.rm_rf(folder)
            build.build(top, {}, need_source_download=download, need_reparse_in_env=reparse, notest=True)


def main() -> None:
    ask = Link()
    try:
        _build(ask)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        ask("failed", message=str(error) or type(error).__name__)
    ask("finished")
