"""Sends conda-build's solving, installing, activating and waiting to feedwright. The rest stays its own."""

import datetime
import os
import shutil
import subprocess
import sys
import time
from collections import namedtuple
from typing import IO, Any

from conda_build import build, environ, jinja_context, render, source, utils, windows

from .link import Link

Record = namedtuple("Record", "name version build url")


class _Stopped:
    """Gives each call the answer that it first had, since conda-build renders a recipe anew at each step of a build."""

    def __init__(self, inner: Any) -> None:
        self._inner, self._answers = inner, dict[str, Any]()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        return self._answers.setdefault(name, _Stopped(found)) if callable(found) else found

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._answers.setdefault(repr((arguments, options)), self._inner(*arguments, **options))


def install(ask: Link, config: Any) -> None:
    kept = {config.host_prefix, os.path.join(config.build_folder, "_build_env")}
    remove = utils.rm_rf

    def solve(prefix: str, specs: Any, env: str, subdir: str = "", disable_pip: bool = False, **_: Any) -> list[Record]:
        if env == "test":  # solved with the plan, where the siblings are known
            return []
        return [Record(*row) for row in ask("solve", specs=spec_texts(specs), platform=subdir, pip=not disable_pip)]

    def create(prefix: str, records: list[Record], subdir: str, **_: Any) -> None:
        ask("create", prefix=prefix, urls=[record.url for record in records], platform=subdir)

    def rm_rf(path: str) -> None:
        if str(path) in kept:
            ask("put_aside", prefix=str(path))
        elif os.path.lexists(path):
            remove(path)

    def locate(m: Any, records: list[Record], env: str, package_subset: list[Record]) -> dict[Record, tuple[str, str]]:
        return {one: (ask("run_exports", url=one.url), "-".join(one[:3])) for one in package_subset}

    def activate(script: IO[str], m: Any) -> None:
        prefixes = [m.config.host_prefix] * m.is_cross + [m.config.build_prefix]
        script.write(ask("activation", prefixes=list(dict.fromkeys(prefixes))))

    def download(url: str, path: str) -> None:
        if kept_file := ask("download", url=url):
            shutil.copyfile(kept_file, path)
        else:
            fetch(url, path)

    def run(command: Any, stats: dict[str, Any] | None = None, **options: Any) -> None:
        if stats is None:
            call(command, **options)
            return
        # conda-build asks for statistics on a recipe's scripts only, and polls for them every two seconds.
        variables = {str(name): str(value) for name, value in options.get("env", os.environ).items()}
        variables |= ask("script_starts", name=variables.get("PKG_NAME", ""))
        status = subprocess.call(list(map(str, command)), cwd=options["cwd"], env=variables)
        ask("script_ended", status=status)

    def copying_the_recipe(function: Any) -> Any:
        def bracketed(*arguments: Any, **options: Any) -> Any:
            ask("recipe_copy", begins=True)
            result = function(*arguments, **options)
            ask("recipe_copy", begins=False)
            return result

        return bracketed

    for name in ("copy_recipe", "create_all_test_files", "copy_test_source_files", "warn_on_use_of_SRC_DIR"):
        setattr(build, name, copying_the_recipe(getattr(build, name)))

    def with_one_clock(*arguments: Any, **options: Any) -> Any:
        return context(*arguments, **options) | clocks

    context, clocks = jinja_context.context_processor, {"time": _Stopped(time), "datetime": _Stopped(datetime)}
    jinja_context.context_processor = with_one_clock
    fetch, call = source.download, utils.check_call_env
    environ.get_package_records, environ.create_env = solve, create
    utils.rm_rf, render.execute_download_actions, source.download = rm_rf, locate, download
    utils.check_call_env = windows.check_call_env = run
    build.get_build_index = build._delegated_update_index = build.log_stats = lambda *_, **__: None
    if sys.platform != "win32":
        build._write_sh_activation_text = activate


def spec_texts(specs: Any) -> list[str]:
    """`spec` is the old, space-separated form, which is what conda-build and py-rattler read alike."""
    valid = (utils.ensure_valid_spec(spec) for spec in specs)
    return sorted({spec if isinstance(spec, str) else spec.conda_build_form() for spec in valid})
