"""Remembers what was worked out from a hand-written recipe, for as long as nothing that it can read has changed."""

import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from feedwright.resolved import ResolvedJob
from feedwright.system.cache import cache_dir
from feedwright.system.conda_build import rattler_build_release
from feedwright.system.files import MAX_TEXT_BYTES, digest, write_files
from feedwright.system.own_files import OwnFiles
from feedwright.system.trees import Entry, TooLarge, Tree, hashed, scan

_Answer = TypeVar("_Answer")
_MOST_ENTRIES = 5000
_CLOCK_STEP_NS = 20 * 10**6
_TEXTS = (".yaml", ".yml", ".sh", ".bat")
_ELSEWHERE = re.compile(r"""(?m)\.\.[/\\][\w./\\+-]*|(?:(?<=source )|(?<=\. )|(?<=sh ))["']?/[\w./+-]+""")
"""These are the paths by which a recipe may lead out of its folder."""


def files_under(root: Path, most: float = float("inf")) -> Tree:
    """Lists a file or folder with the content of each file, also through links. Large files count by their times."""
    ours = OwnFiles([])
    tree = scan(root, lambda folder, names: ours(folder, names) | {".git", "__pycache__"}, most)
    tree |= {n: Entry.of(e.path, os.stat(e.path)) for n, e in tree.items() if e.is_link and os.path.isfile(e.path)}
    tree |= {name: one._replace(content=str(one.stamp)) for name, one in tree.items() if one.size > MAX_TEXT_BYTES}
    return hashed(tree, root / "recipe")


@cache
def _our_code() -> str:
    """An upgrade or an edit of feedwright gives its files new times."""
    code = scan(Path(__file__).parent.parent, lambda *_: {"__pycache__", "demo"})
    return digest([(name, one.size, one.stamp) for name, one in code.items()], rattler_build_release(), sys.version)


class Memory:
    """This serves one project from the time at which it is opened."""

    def __init__(self, recipe_dir: Path, others: Callable[[], Iterable[Path]], opened: int) -> None:
        self._recipe_dir, self._others, self._opened = recipe_dir, others, opened

    @cached_property
    def _files(self) -> list[Entry] | None:
        """This is None if they cannot all be counted."""
        try:
            roots = filter(Path.exists, dict.fromkeys((self._recipe_dir, *self._others())))
            found = [entry for root in roots for entry in files_under(root, _MOST_ENTRIES).values()]
        except (OSError, TooLarge):
            return None
        return None if any(entry.is_link and os.path.isdir(entry.path) for entry in found) else found

    @cached_property
    def _texts(self) -> dict[str, str]:
        texts = (one.path for one in self._files or () if one.is_file and one.path.endswith(_TEXTS))
        return {path: Path(path).read_text(encoding="utf-8", errors="replace") for path in texts}

    @cached_property
    def _words(self) -> set[str]:
        """Any of these may be the name of a variable that is read. Scripts are followed without the caller's."""
        return {word for path, text in self._texts.items() if path.endswith("ml") for word in re.findall(r"\w+", text)}

    def _state(self) -> str:
        named = {
            found.strip("\"'").replace("\\", "/") for text in self._texts.values() for found in _ELSEWHERE.findall(text)
        }
        return digest(
            [(one.path, one.mode, one.content) for one in self._files or ()],
            {name: value for name, value in os.environ.items() if name in self._words},
            [_times(self._recipe_dir / name) for name in sorted(named)],
            _our_code(),
        )

    def recalled(
        self, question: object, work_out: Callable[[], tuple[_Answer, Sequence[ResolvedJob] | None]]
    ) -> _Answer:
        """Returns the last answer to `question`, or else a new one.

        `work_out` gives that with the jobs that it rests on, or with None if it is not to be kept.
        """
        if self._files is None:
            return work_out()[0]
        file, state = cache_dir("rendered") / f"{digest(self._recipe_dir, question)}.pickle", self._state().encode()
        with suppress(OSError, pickle.UnpicklingError, EOFError), file.open("rb") as stream:
            if stream.read(len(state)) == state:
                kept: _Answer = pickle.load(stream)
                return kept
        answer, jobs = work_out()
        is_known = jobs is not None and not any(one.volatile or set(one.variables) - self._words for one in jobs)
        # The project may have read a file before it was counted.
        settled = self._opened - _CLOCK_STEP_NS
        is_still = not any(one.stamp.ctime > settled or one.was_written() for one in self._files)
        if is_known and is_still and state == self._state().encode():
            write_files({file: state + pickle.dumps(answer)})
        return answer


def _times(path: Path) -> list[object]:
    """A folder stands for the files in it, since a variable may follow its name."""
    try:
        inside = sorted(path.iterdir()) if path.is_dir() else [path]
        return [Entry.of(str(one), one.stat()) for one in inside if one.is_file()]
    except OSError:
        return []
