"""Has each Python of a test environment run `stand_ins/imports_ahead.py` before it loads a stand-in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from feedwright.system.files import remove

_AHEAD = Path(__file__).with_name("stand_ins") / "imports_ahead.py"
# This imports next to nothing until then, so that the test finds Python as it would be.
_HOOK = """\
import os, sys
def hook(event, arguments):
    if event in ("import", "ctypes.dlopen"):
        file = arguments[1 if event == "import" else 0]
        if isinstance(file, (str, os.PathLike)) and os.path.realpath(file) in stand_ins:
            stand_ins.clear()
            try:
                import runpy
                runpy.run_path(ahead)["look_ahead"](sys._getframe(1), facts)
            except (Exception, SystemExit):  # nothing is certain then, and the stand-in ends this process next
                pass
sys.addaudithook(hook)
"""


@contextmanager
def hooked(
    prefix: Path, own: Sequence[Path], stand_ins: Sequence[Path], events: Path, files_are_all: bool
) -> Iterator[None]:
    """`own` are the files of the job's packages. With `files_are_all`, no extension makes modules that have no file."""
    modules = [str(file.resolve()) for file in own if file.suffix in (".py", ".so")]
    facts = {"own": modules, "events": str(events), "files_are_all": files_are_all}
    names = {"stand_ins": {str(file.resolve()) for file in stand_ins}, "ahead": str(_AHEAD), "facts": facts}
    line = f"import sys; hasattr(sys, 'addaudithook') and eval(compile({_HOOK!a}, 'hook', 'exec'), {names!a})\n"
    folders = {folder.resolve() for folder in prefix.glob("lib/python3*/site-packages")} if stand_ins else set()
    hooks = [folder / "feedwright-rehearsal.pth" for folder in folders]
    for hook in hooks:
        hook.write_text(line, encoding="ascii")
    try:
        yield
    finally:
        for hook in hooks:
            remove(hook)
